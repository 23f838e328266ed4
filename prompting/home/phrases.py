"""The default texts of prompts, and the neutral checks that a home file cannot change."""

from prompting.home.values import Section, Text


class Phrases(Section):
    """`{name}` stands for the name of the step, activity or sensor."""

    hint: Text
    instruction: Text
    skipped: Text
    start: Text
    carry_on: Text
    check: Text
    check_sensor: Text
    check_medicine: Text
    not_opened: Text
    meal: Text = ""
    all_well: Text = ""
    long_stay: Text = ""
    night: Text = ""
    """Without these four, routines and watch rules speak only if they have their own wording."""


BUILT_IN_PHRASES = {
    "en": {
        "meal": "It may be a good time for something to eat.",
        "all_well": "Is everything all right? If so, please move about a little.",
        "long_stay": "You have been in here for a while. Is everything all right?",
        "night": "It is still night. This is a good time to rest.",
        "hint": "When you are ready, the next step is: {name}.",
        "instruction": "Please do this now: {name}.",
        "skipped": "One step may still be left: {name}.",
        "start": "It may be a good time for this: {name}.",
        "carry_on": "There is no hurry. What comes next?",
        "check": "Please pause for a moment and check that everything is safe.",
        "check_sensor": "Please check the {name}.",
        "check_medicine": "Please check your medicine. If you are not sure, ask for help.",
        "not_opened": "Please check your medicine box. If you may have had your medicine "
        "already, leave it and ask for help.",
    },
    "de": {
        "meal": "Jetzt wäre eine gute Zeit, etwas zu essen.",
        "all_well": "Ist alles in Ordnung? Dann bewegen Sie sich bitte ein wenig.",
        "long_stay": "Sie sind schon eine Weile hier. Ist alles in Ordnung?",
        "night": "Es ist noch Nacht. Jetzt ist eine gute Zeit zum Ausruhen.",
        "hint": "Wenn Sie so weit sind, kommt als Nächstes: {name}.",
        "instruction": "Bitte jetzt: {name}.",
        "skipped": "Vielleicht fehlt noch ein Schritt: {name}.",
        "start": "Jetzt wäre eine gute Zeit dafür: {name}.",
        "carry_on": "Lassen Sie sich Zeit. Was kommt als Nächstes?",
        "check": "Bitte halten Sie kurz inne und schauen Sie, ob alles sicher ist.",
        "check_sensor": "Bitte schauen Sie hier nach: {name}.",
        "check_medicine": "Bitte schauen Sie nach Ihren Medikamenten. "
        "Wenn Sie unsicher sind, bitten Sie um Hilfe.",
        "not_opened": "Bitte schauen Sie in Ihre Medikamentenbox. Falls Sie Ihre Medikamente "
        "vielleicht schon hatten, lassen Sie sie liegen und bitten Sie um Hilfe.",
    },
    "es": {
        "meal": "Puede ser un buen momento para comer algo.",
        "all_well": "¿Va todo bien? Si es así, muévase un poco, por favor.",
        "long_stay": "Lleva un rato aquí. ¿Va todo bien?",
        "night": "Todavía es de noche. Es un buen momento para descansar.",
        "hint": "Cuando quiera, el siguiente paso es: {name}.",
        "instruction": "Por favor, haga esto ahora: {name}.",
        "skipped": "Puede que aún falte un paso: {name}.",
        "start": "Puede ser un buen momento para esto: {name}.",
        "carry_on": "No hay prisa. ¿Qué viene ahora?",
        "check": "Por favor, pare un momento y compruebe que no hay ningún peligro.",
        "check_sensor": "Por favor, revise esto: {name}.",
        "check_medicine": "Por favor, revise su medicación. Si tiene dudas, pida ayuda.",
        "not_opened": "Por favor, mire su pastillero. Si cree que quizá ya ha tomado su "
        "medicación, déjela y pida ayuda.",
    },
    "fr": {
        "meal": "C'est peut-être le bon moment pour manger quelque chose.",
        "all_well": "Tout va bien ? Si oui, bougez un peu, s'il vous plaît.",
        "long_stay": "Vous êtes ici depuis un moment. Tout va bien ?",
        "night": "Il fait encore nuit. C'est le moment de se reposer.",
        "hint": "Quand vous voulez, l'étape suivante est : {name}.",
        "instruction": "Maintenant, s'il vous plaît : {name}.",
        "skipped": "Il reste peut-être une étape : {name}.",
        "start": "C'est peut-être le bon moment pour ceci : {name}.",
        "carry_on": "Rien ne presse. Quelle est la suite ?",
        "check": "Arrêtez-vous un instant et vérifiez qu'il n'y a pas de danger.",
        "check_sensor": "Veuillez vérifier ceci : {name}.",
        "check_medicine": "Veuillez vérifier vos médicaments. En cas de doute, demandez de l'aide.",
        "not_opened": "Veuillez regarder votre pilulier. Si vous avez peut-être déjà eu vos "
        "médicaments, laissez-les et demandez de l'aide.",
    },
}
