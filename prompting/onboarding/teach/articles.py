"""The definite article of a sensor's or a room's label, as the direct object of a verb."""

_NOUNS_BY_ARTICLE = {
    "de": {
        "den": "schrank herd ofen hahn kocher topf becher löffel teller kessel toaster fernseher "
        "eimer korb schalter knopf deckel beutel behälter schlüssel kaffee tee zucker flur raum "
        "keller garten eingang spüler trockner kamm rasierer spender automat kasten hörer bereich",
        "die": "tür küche tasse kanne dose schublade lade maschine lampe mikrowelle dusche wanne "
        "toilette spüle platte pfanne schüssel schale flasche box schachtel bürste seife milch "
        "butter gabel truhe taste klingel diele kammer stube garage kommode heizung marmelade",
        "das": "zimmer bad fenster wasser licht glas messer brot fach becken radio telefon tuch "
        "regal bett sofa feld klo wc büro müsli tor besteck geschirr gerät",
    },
    "es": {
        "el": "frigorífico refrigerador congelador armario cajón grifo horno microondas hervidor "
        "fregadero lavabo vaso plato cazo cuchillo tenedor bote tarro pan café té azúcar agua "
        "baño dormitorio salón comedor pasillo cuarto recibidor jardín televisor teléfono botón "
        "cepillo jabón peine pastillero lavavajillas fogón inodoro cubo tostador interruptor",
        "la": "nevera puerta ventana cocina taza tetera cafetera tostadora cuchara olla sartén "
        "botella caja lata leche mantequilla despensa alacena ducha bañera luz lámpara radio "
        "televisión tele lavadora placa vitrocerámica estufa toalla habitación sala entrada jarra",
    },
    "fr": {
        "le": "frigo réfrigérateur congélateur placard tiroir robinet four micro-ondes lavabo "
        "grille-pain verre bol couteau pot pain café thé sucre lait beurre salon séjour couloir "
        "jardin bureau téléphone téléviseur bouton savon peigne pilulier lave-vaisselle buffet",
        "la": "porte fenêtre cuisine tasse théière cafetière bouilloire cuillère fourchette "
        "casserole poêle bouteille boîte douche baignoire lumière lampe radio télévision télé "
        "machine plaque cuisinière gazinière brosse serviette chambre salle poubelle",
        "l'": "armoire assiette eau évier entrée interrupteur",
        "les": "toilettes wc",
    },
}
_QUOTED_TEMPLATES = {"de": "„{}“", "es": "«{}»", "fr": "« {} »"}


def add_article(language: str, label: str) -> str:
    """Return `label` with its article, or in quotation marks if its gender is not known."""
    if language == "en":
        return f"the {label}"
    head_noun = (label.lower().split() or [""])[0]
    # The gender of a German compound is that of its longest known ending.
    matches = [
        (len(noun), article)
        for article, nouns in _NOUNS_BY_ARTICLE[language].items()
        for noun in nouns.split()
        if head_noun == noun or (language == "de" and len(noun) > 2 and head_noun.endswith(noun))
    ]
    if not matches:
        return _QUOTED_TEMPLATES[language].format(label)
    article = max(matches)[1]
    initial = label[0].upper() if language == "de" else label[0].lower()
    separator = "" if article.endswith("'") else " "
    return f"{article}{separator}{initial}{label[1:]}"
