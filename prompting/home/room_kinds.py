"""Recognises kitchens, bathrooms and bedrooms by their names, in five languages."""

import re
from typing import Literal

type RoomKind = Literal["kitchen", "bathroom", "bedroom"]

_TOKENS_BY_KIND = frozendict(
    kitchen={"kitchen", "kitchenette", "küche", "kueche", "cocina", "cuisine"},
    bathroom={"bath", "toilet", "wc", "shower", "bad", "badezimmer", "baño", "bain", "bains"},
    bedroom={"bed", "schlafzimmer", "dormitorio", "chambre"},
)


def is_room(room: str, kind: RoomKind) -> bool:
    """Return whether the name `room` denotes a room of `kind`."""
    tokens = re.findall(r"[^\W\d_]+", room.lower())
    return any(token.removesuffix("room") in _TOKENS_BY_KIND[kind] for token in tokens)
