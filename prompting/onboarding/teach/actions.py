"""The name and the spoken instruction of a taught step, in each built-in language.

These are not in the catalogs, since the article depends on the label's gender and on the verb.
"""

from typing import NamedTuple

from prompting.onboarding.teach.articles import add_article


class Action(NamedTuple):
    """`name` completes the default phrases. `instruction` is a sentence, or "" for the default."""

    name: str
    instruction: str = ""


_VERBS_BY_KIND = {
    "motion": ("enter", "leave"),
    "door": ("open", "close"),
    "item": ("take", "return"),
    "water": ("turn_on", "turn_off"),
    "burner": ("heat_on", "heat_off"),
    "power": ("switch_on", "switch_off"),
    "light": ("switch_on", "switch_off"),
    "button": ("press", "release"),
}
_DEFAULT_VERBS = ("use", "finish")
_TEMPLATES = {
    "en": {
        "enter": Action("go to {}"),
        "leave": Action("leave {}"),
        "open": Action("open {}"),
        "close": Action("close {}"),
        "take": Action("take {}"),
        "return": Action("put {} back"),
        "turn_on": Action("turn on {}"),
        "turn_off": Action("turn off {}"),
        "heat_on": Action("turn on {}"),
        "heat_off": Action("turn off {}"),
        "switch_on": Action("switch on {}"),
        "switch_off": Action("switch off {}"),
        "press": Action("press {}"),
        "release": Action("let go of {}"),
        "use": Action("use {}"),
        "finish": Action("finish with {}"),
    },
    "de": {
        "enter": Action("in {} gehen", "Bitte gehen Sie jetzt in {}."),
        "leave": Action("{} verlassen", "Bitte verlassen Sie jetzt {}."),
        "open": Action("{} öffnen", "Bitte öffnen Sie jetzt {}."),
        "close": Action("{} schließen", "Bitte schließen Sie jetzt {}."),
        "take": Action("{} nehmen", "Bitte nehmen Sie jetzt {}."),
        "return": Action("{} zurücklegen", "Bitte legen Sie jetzt {} zurück."),
        "turn_on": Action("{} aufdrehen", "Bitte drehen Sie jetzt {} auf."),
        "turn_off": Action("{} abstellen", "Bitte stellen Sie jetzt {} ab."),
        "heat_on": Action("{} einschalten", "Bitte schalten Sie jetzt {} ein."),
        "heat_off": Action("{} ausschalten", "Bitte schalten Sie jetzt {} aus."),
        "switch_on": Action("{} einschalten", "Bitte schalten Sie jetzt {} ein."),
        "switch_off": Action("{} ausschalten", "Bitte schalten Sie jetzt {} aus."),
        "press": Action("{} drücken", "Bitte drücken Sie jetzt {}."),
        "release": Action("{} loslassen", "Bitte lassen Sie jetzt {} los."),
        "use": Action("{} benutzen", "Bitte benutzen Sie jetzt {}."),
        "finish": Action("{} nicht mehr benutzen", "Bitte benutzen Sie {} jetzt nicht mehr."),
    },
    "es": {
        "enter": Action("entrar en {}", "Por favor, entre ahora en {}."),
        "leave": Action("dejar {}", "Por favor, deje ahora {}."),
        "open": Action("abrir {}", "Por favor, abra ahora {}."),
        "close": Action("cerrar {}", "Por favor, cierre ahora {}."),
        "take": Action("sacar {}", "Por favor, saque ahora {}."),
        "return": Action("guardar {}", "Por favor, guarde ahora {}."),
        "turn_on": Action("abrir {}", "Por favor, abra ahora {}."),
        "turn_off": Action("cerrar {}", "Por favor, cierre ahora {}."),
        "heat_on": Action("encender {}", "Por favor, encienda ahora {}."),
        "heat_off": Action("apagar {}", "Por favor, apague ahora {}."),
        "switch_on": Action("encender {}", "Por favor, encienda ahora {}."),
        "switch_off": Action("apagar {}", "Por favor, apague ahora {}."),
        "press": Action("pulsar {}", "Por favor, pulse ahora {}."),
        "release": Action("soltar {}", "Por favor, suelte ahora {}."),
        "use": Action("usar {}", "Por favor, use ahora {}."),
        "finish": Action("dejar de usar {}", "Por favor, deje ahora de usar {}."),
    },
    "fr": {
        "enter": Action("aller dans {}", "Veuillez maintenant aller dans {}."),
        "leave": Action("quitter {}", "Veuillez maintenant quitter {}."),
        "open": Action("ouvrir {}", "Veuillez maintenant ouvrir {}."),
        "close": Action("fermer {}", "Veuillez maintenant fermer {}."),
        "take": Action("prendre {}", "Veuillez maintenant prendre {}."),
        "return": Action("ranger {}", "Veuillez maintenant ranger {}."),
        "turn_on": Action("ouvrir {}", "Veuillez maintenant ouvrir {}."),
        "turn_off": Action("fermer {}", "Veuillez maintenant fermer {}."),
        "heat_on": Action("allumer {}", "Veuillez maintenant allumer {}."),
        "heat_off": Action("éteindre {}", "Veuillez maintenant éteindre {}."),
        "switch_on": Action("allumer {}", "Veuillez maintenant allumer {}."),
        "switch_off": Action("éteindre {}", "Veuillez maintenant éteindre {}."),
        "press": Action("appuyer sur {}", "Veuillez maintenant appuyer sur {}."),
        "release": Action("relâcher {}", "Veuillez maintenant relâcher {}."),
        "use": Action("utiliser {}", "Veuillez maintenant utiliser {}."),
        "finish": Action("laisser {}", "Veuillez maintenant laisser {}."),
    },
}


def build_action(language: str, sensor_kind: str, label: str, is_off: bool) -> Action:
    """Return the step that turns a sensor on or off. In any other `language` it is only `label`."""
    code = language.partition("-")[0]
    if code not in _TEMPLATES:
        return Action(label)
    templates = _TEMPLATES[code][_VERBS_BY_KIND.get(sensor_kind, _DEFAULT_VERBS)[is_off]]
    noun_phrase = add_article(code, label)
    return Action(*(template.format(noun_phrase) for template in templates))
