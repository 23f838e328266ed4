"""Guess a sensor's settings in the home file from its name, unit and readings."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from prompting.home.power_units import (
    MAX_KILOWATT_READING,
    MIN_WATT_READING,
    WATTS_PER_UNIT,
    is_kilowatt_name,
)
from prompting.home.sensors import is_sos_name

type Settings = dict[str, Any]
"""The keys and values of one sensor or activity in the home file."""

BURNER_TOKENS = frozenset({"burner", "stove", "hob", "cooker", "cooktop", "oven"})
ALARM_KINDS = ("leak", "smoke", "gas")
IN_USE_WATTS, _MAX_STANDBY_WATTS = 10, 50

# The first matching kind wins. The shortest tokens are the prefixes of CASAS sensor ids.
_TOKENS_BY_KIND = {
    "other": "temperature humidity illuminance energy voltage factor outage tamper ls t",
    "motion": "motion occupancy presence pir radar mmwave m ma",
    "vibration": "vibration ss",
    "power": "power consumption watts p",
    "smoke": "smoke",
    "leak": "leak flood moisture",
    "light": "light lamp l ll",
    "door": "door contact opening window cupboard cabinet drawer fridge d",
    "burner": " ".join(BURNER_TOKENS),
    "gas": "gas monoxide",
    "water": "water tap faucet",
    "item": "i",
}
_DIAGNOSTIC_TOKENS = frozenset(
    {"battery", "tamper", "test", "fault", "connectivity", "online", "update", "identify", "seen"}
    | {"linkquality", "rssi", "lqi", "voltage", "firmware"}
)
_CASAS_ID = re.compile(r"(?:^|[\W_](?=[A-Z]+\d\d))([A-Za-z]{1,2})\d+$")
_MEDICINE_TOKEN = re.compile(
    r"meds?|medi[ck]\w+|pills?|pillbox|tablets?|tabletten\w*|pillen\w*|doses?|dosette|pilulier|pastill\w+"
)
_FOREIGN_TOKEN_PATTERNS = {
    "hob": r"(elektro|gas|induktions|kuchen)?herd(platte)?|\w*kochfeld|kochplatte"
    r"|cuisiniere|cuisson|vitroceramica|fogon",
    "oven": r"backofen|horno",
    "fridge": r"k(u|ue)hlschrank\w*|frigo|refrigerateur|frigorifico|nevera",
    "freezer": r"gefrier\w+|congelateur|congelador",
    "kettle": r"wasserkocher|bouilloire|hervidor",
    "iron": r"b(u|ue)geleisen|repasser|plancha",
    "front": r"(haus|wohnungs|eingangs)t(u|ue)re?|eingang|entree|entrada",
    "patio": r"(balkon|terrassen|garten)t(u|ue)re?",
    "door": r"t(u|ue)re?|porte|puerta",
    "window": r"\w*fenster|fenetre|ventana",
    "cupboard": r"\w*schrank|placard|armoire|armario",
    "motion": r"bewegung(smelder)?|mouvement|movimiento",
    "smoke": r"rauch(warn)?melder|fumee|humo",
    "temperature": r"temperatura?",
}
"""German, French and Spanish tokens, without accents, by the English token that they stand for."""
_FOREIGN_TOKEN = re.compile(
    "|".join(f"(?P<{token}>{pattern})" for token, pattern in _FOREIGN_TOKEN_PATTERNS.items())
)
_ROOMS = ("kitchen", "bathroom", "bedroom", "hall", "living", "lounge", "dining", "toilet")
_ROOM_AND_ID = re.compile(r"([A-Za-z_ ]{3,})[_ -][A-Z]{1,2}\d{2,}")


def split_name(name: str) -> set[str]:
    """Return the lower-case tokens of a name such as `LivingRoom_door2`, without accents.

    A token in `_FOREIGN_TOKEN_PATTERNS` is replaced by its English equivalent.
    """
    name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    tokens = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return {_translate_token(token.lower()) for token in tokens}


def _translate_token(token: str) -> str:
    match = _FOREIGN_TOKEN.fullmatch(token)
    return (match and match.lastgroup) or token


def is_medicine_name(name: str) -> bool:
    """Return whether any token of the identifier `name` denotes medicine."""
    return any(map(_MEDICINE_TOKEN.fullmatch, split_name(name)))


def is_sos_entity(name: str) -> bool:
    """Return whether `name` denotes the press of an SOS device, not one of its diagnostics."""
    return is_sos_name(name) and not split_name(name) & _DIAGNOSTIC_TOKENS


def guess_kind(name: str) -> str | None:
    """Return the kind that a name such as `hall motion`, `M003` or `Kitchen_D002` suggests."""
    casas_id, tokens = _CASAS_ID.search(name), split_name(name)
    if tokens & {"gas", "co"} and tokens & {"leak", "alarm", "detector"}:  # not `gas hob`
        tokens = tokens - {"leak", *BURNER_TOKENS} | {"gas"}
    id_prefix = {casas_id[1].lower()} if casas_id else set()
    for candidates in (id_prefix, {token for token in tokens if len(token) > 2}):
        for kind, kind_tokens in _TOKENS_BY_KIND.items():
            if candidates.intersection(kind_tokens.split()):
                return kind
    return None


def guess_room(name: str) -> str:
    """Return a room that `name` mentions, else the text before a CASAS id, else ""."""
    tokens = {token.removesuffix(suffix) for token in split_name(name) for suffix in ("", "room")}
    room = min(tokens.intersection(_ROOMS), default="")
    if not room and (match := _ROOM_AND_ID.fullmatch(name)):
        return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", match[1]).lower()
    return f"{room} room" if room in ("living", "dining") else room


def guess_settings(
    name: str, kind: str | None = None, unit: str = "", readings: Sequence[float] = ()
) -> Settings:
    """Return a sensor's `kind` and `room`, and for a meter the threshold `above`.

    `kind` and `unit` are the hub's metadata, if any. A meter has a `unit` or `readings`.
    """
    is_binary = set(readings) <= {0, 1}
    kind = kind or ("power" if unit in WATTS_PER_UNIT else guess_kind(name))
    if kind in (None, "button") and is_binary and is_sos_entity(name):
        kind = "sos"
    elif kind == "power" and split_name(name) & BURNER_TOKENS:
        kind = "burner"  # this can only add a safety rule
    elif kind is None or (kind in ALARM_KINDS and not is_binary):
        kind = "other"  # a gas meter or a soil moisture sensor is no alarm
    settings: Settings = {"kind": kind}
    if room := guess_room(name):
        settings["room"] = room
    levels = sorted(readings)
    if kind in ("power", "burner") and (unit or levels):
        watts_per_unit = guess_watts_per_unit(name, unit, levels)
        settings["above"] = _compute_power_threshold(levels or [0], watts_per_unit, kind)
    elif levels and kind != "sos":
        settings["above"] = _compute_range_threshold(levels)
    return settings


def _compute_range_threshold(levels: Sequence[float]) -> float:
    """Return the value a quarter of the way from the 5th to the 95th percentile of `levels`."""
    low, high = levels[len(levels) // 20], levels[-1 - len(levels) // 20]
    return round(low + (high - low) / 4, 4)


def _compute_power_threshold(
    levels: Sequence[float], watts_per_unit: float | None, kind: str
) -> float:
    """Return a threshold just above the standby of a meter whose sorted readings are `levels`."""
    if watts_per_unit is None:
        # A stove must not be missed: this is 100 W if the unit is kW, and any draw if it is W.
        return 0.1 if kind == "burner" else IN_USE_WATTS
    low, peak = levels[len(levels) // 20] * watts_per_unit, levels[-1] * watts_per_unit
    if low > _MAX_STANDBY_WATTS and kind != "burner" and len(levels) > 20:
        return _compute_range_threshold(levels)  # never idle, as with a whole-home meter
    is_standby = 0 < low <= _MAX_STANDBY_WATTS and (kind == "burner" or peak > 10 * low)
    standby_watts = low if is_standby else 0
    margin_watts = min(max(peak / 100, IN_USE_WATTS), 50)
    return float(f"{(standby_watts + margin_watts) / watts_per_unit:.2g}")


def guess_watts_per_unit(name: str, unit: str, readings: Sequence[float]) -> float | None:
    """Return the watts that a reading of 1 stands for, or None if W and kW are both possible."""
    if is_kilowatt_name(name):
        unit = unit or "kW"
    low, peak = min(readings, default=0), max(readings, default=0)
    if unit in WATTS_PER_UNIT or peak >= MAX_KILOWATT_READING:
        return WATTS_PER_UNIT.get(unit, 1.0)
    has_fine_resolution = any(0 < reading < MIN_WATT_READING for reading in readings)
    return 1e3 if (low < MIN_WATT_READING and peak > 0.5) or has_fine_resolution else None
