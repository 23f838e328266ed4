"""Detection of text that is about medicine, in the built-in languages.

Patterns match normalized text: lower case, with no accents or punctuation. A false match costs only
a request for other words, but a miss can cause a second dose.
"""

import re
import unicodedata
from functools import cache, lru_cache

_GENERIC_WORDS = r"""
    pills? pill\ ?box meds? medicines? medications? drugs? doses? dosage dosette blister\ packs?
    capsules? caplets? lozenges? inhalers? puffers? nebuli[sz]ers? injections? suppositor(y|ies)
    ointment painkillers? pain\ relief laxatives? antacids? steroids? statins? vitamins? supplements
    (eye|ear|nose|your)\ ?drops (nasal|nose|angina|gtn)\ spray cough\ (syrup|mixture)
    (your|pain|new|memory)\ patch blood\ thinners? beta\ ?blockers? \d+\ ?(mg|mcg|ug|g?iu|ie|ui)
    pillen? kapseln? dosis medizin spritzen? dragees? zapfchen salbe inhalator inhalieren dosett
    blutverdunner hustensaft (nasen|asthma|nitro)spray (schmerz|wirkstoff)pflaster vitamine
    (schmerz|schlaf|abfuhr|beruhigungs|herz|blutdruck)mittel
    pastillas? pastillero pildoras? medicinas? medicacion farmacos? comprimidos? capsulas? grageas?
    gotas jarabe inyeccion(es)? inhalador supositorios? pomada colirio parches? laxantes? vitaminas?
    calmantes? somnifer[oe]s?
    cachets? comprimes? pilules? pilulier semainier gelules? gouttes piqures? traitement collyre
    suppositoires? pommade inhalateur laxatifs? antidouleurs? (ton|votre)\ (sirop|patch) medocs?
"""
_GENERIC_PREFIXES = r"""
    medicament insulin antibioti anticoagul antidepres antihistam antiinflam diuretic diuretiq
    diuretik analgesi antalgiq
"""
_COMPOUND_PARTS = "medikament arznei tabletten tropfen\\b pillendose"
_DRUG_STEMS = r"""
    statin pril sartan olol prazol dipin oxetin triptylin triptilin ipramin azepam azolam c[ei]ll?in
    xaban gatran stigmin parin gliptin gliflozin glutid glitazon formin semid thiazid tiazid
    floxacin m[yi]cin c[yi]clin conazol nidazol dronat triptan setron tidin profen fenac coxib
    oxicam codon morphon peridon peridol apin pram osin azosin asterid fenacin lukast terol tropium
    etason ethason isolon ortison oprost fibrat gabalin racetam afaxin umab ciclovir
"""
"""The endings of international nonproprietary names. Languages differ only in a final vowel."""
_DRUG_NAMES = r"""
    aspirin paracetamol acetaminophen warfarin acenocumarol acenocoumarol phenprocoumon donepezil
    memantin galantamin levot[hi]+y?roxin thyroxin digoxin digitoxin levodopa carbidopa ropinirol
    pramipexol rasagilin prednison codein co\ ?codamol morphin morfin tramadol tilidin fentan[iy]l
    buprenorphin metamizol naproxen allopurinol alopurinol colchicin amiodaron diltiazem verapamil
    carvedilol spironolacton espironolacton indapamid bumetanid gliclazid glimepirid glipizid
    ezetimib nitroglycerin nitroglicerin isosorbid sertralin trazodon lithium zopiclon zolpidem
    melatonin lamotrigin valproat carbamazepin phenytoin oxybutynin mirabegron salbutamol budesonid
    fluticason cetirizin loratadin lactulos macrogol senna loperamid methotrexat metotrexat
    clopidogrel prasugrel ticagrelor gabapentin estatin
    tamoxifen timolol folic\ acid folsaure acido\ folico acide\ folique
    aricept exelon ebixa namenda axura reminyl eliquis xarelto pradaxa lixiana coumadin marcumar
    sintrom previscan plavix kardegic adiro lasix lasilix seguril lipitor crestor tahor synthroid
    levothyrox euthyrox eutirox lantus ozempic januvia jardiance ventolin tylenol panadol advil
    nurofen doliprane dafalgan efferalgan gelocatil nolotil novalgin voltaren valium xanax tavor
    orfidal lexomil temesta madopar sinemet movicol laxido gaviscon nexium
"""
_STEM_EXCEPTIONS = frozenset({"cholesterol", "colesterol", "golosina", "limosina", "abtropfen"})
_TABLET_PATTERN = re.compile(r"\btablet(s|te|tes|a|as)?\b")
_COMPUTER_PATTERN = re.compile(r"\b(charg\w+|screen|video|call|plug|\w*laden|cargar?|ecran)\b")


def _join_alternatives(words: str) -> str:
    """Convert patterns that are separated by unescaped whitespace to one alternation."""
    return "|".join(re.split(r"(?<!\\)\s+", words.strip()))


@cache
def _compile_pattern() -> re.Pattern[str]:
    return re.compile(
        rf"\b({_join_alternatives(_GENERIC_WORDS)})\b"
        rf"|\b({_join_alternatives(_GENERIC_PREFIXES)})"
        rf"|{_join_alternatives(_COMPOUND_PARTS)}"
        rf"|\b({_join_alternatives(_DRUG_NAMES)}|[a-z]{{3,20}}({_join_alternatives(_DRUG_STEMS)}))"
        r"[aeo]?s?\b"
    )


@lru_cache(maxsize=256)
def mentions_medicine(text: str) -> bool:
    """Return whether `text` names medicine. A tablet that is charged or has a screen is none."""
    ascii_text = unicodedata.normalize("NFKD", text.casefold().replace("\u2019", "'"))
    words = re.split(r"[\W_]+", ascii_text.encode("ascii", "ignore").decode())
    normalized = " ".join(word for word in words if word.removesuffix("s") not in _STEM_EXCEPTIONS)
    if _compile_pattern().search(normalized):
        return True
    return bool(_TABLET_PATTERN.search(normalized)) and not _COMPUTER_PATTERN.search(normalized)
