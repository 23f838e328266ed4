"""Reduces the memory of parsed homes, which a daemon never modifies, by sharing equal parts."""

import sys
from functools import cache
from weakref import WeakValueDictionary

from pydantic import BaseModel

from prompting.home import Home

_EMPTY_LIST: list[object] = []
_section_by_key: WeakValueDictionary[tuple[type, str], BaseModel] = WeakValueDictionary()


def intern_home(home: Home) -> Home:
    """Make `home` share memory with other interned homes, and return it. Do not modify it later.

    A provider's homes often have the same activities and sensors. No secret is among those.
    """
    home.activities.update({id: _intern_section(id, item) for id, item in home.activities.items()})
    home.sensors.update({id: _intern_section(id, item) for id, item in home.sensors.items()})
    return home


def _intern_section[Section: BaseModel](id: str, section: Section) -> Section:
    """Return the latest section with this type and `id` if it equals `section`."""
    known_section = _section_by_key.get((type(section), id))
    if isinstance(known_section, type(section)) and known_section == section:
        return known_section
    _section_by_key[type(section), id] = _intern_values(section)
    return section


def _intern_values[Section: BaseModel](section: Section) -> Section:
    """Share the strings, and the set of field names that pydantic creates for each instance."""
    field_names = _get_shared_set(frozenset(section.model_fields_set))
    object.__setattr__(section, "__pydantic_fields_set__", field_names)
    vars(section).update({name: _intern_value(value) for name, value in vars(section).items()})
    return section


def _intern_value(value: object) -> object:
    if type(value) is str:
        return sys.intern(value)
    if isinstance(value, list):
        return [_intern_value(item) for item in value] if value else _EMPTY_LIST
    if isinstance(value, BaseModel):
        return _intern_values(value) if value.model_fields_set else _intern_section("", value)
    return value


@cache
def _get_shared_set(field_names: frozenset[str]) -> set[str]:
    return set(field_names)
