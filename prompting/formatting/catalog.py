"""The gettext catalogs. Each is read at its first use, so an English home never imports Babel."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple
lazy from gettext import c2py

lazy from babel.messages.pofile import read_po

SOURCE_LANGUAGE = "en"
LANGUAGES = {"en": "English", "de": "Deutsch", "es": "Español", "fr": "Français"}
"""Each language's name for itself, by its code."""
CATALOG_DIRECTORY = Path(__file__).with_name("catalogs")
CONTEXT_SEPARATOR = "\x04"
"""Separates a context from its message id in a key, as in gettext."""


class Catalog(NamedTuple):
    """The translations of one language. Each value has one string for each plural form."""

    translations: dict[str, tuple[str, ...]]
    get_plural_index: Callable[[int], int]
    script_keys: tuple[str, ...] = ()
    """The keys that JavaScript files use."""


def resolve_language(tag: str) -> str:
    """Return the key of `LANGUAGES` for a tag such as "de-AT", or English if there is none."""
    code = tag.partition("-")[0].lower()
    return code if code in LANGUAGES else SOURCE_LANGUAGE


def build_key(context: str | None, message_id: str) -> str:
    """Return the key of a message in `Catalog.translations`."""
    return f"{context}{CONTEXT_SEPARATOR}{message_id}" if context else message_id


@cache
def load_catalog(language: str) -> Catalog:
    """Return the complete translations for `language`, which is a key of `LANGUAGES`."""
    if language == SOURCE_LANGUAGE:
        return Catalog({}, lambda count: int(count != 1))
    with (CATALOG_DIRECTORY / f"{language}.po").open("rb") as file:
        entries = read_po(file, ignore_obsolete=True)
    translations, script_keys = {}, []
    for entry in entries:
        key = build_key(entry.context, entry.id if isinstance(entry.id, str) else entry.id[0])
        forms = (entry.string,) if isinstance(entry.string, str) else tuple(entry.string or ())
        if key and forms and all(forms):
            translations[key] = forms
            if any(path.endswith(".js") for path, _line in entry.locations):
                script_keys.append(key)
    return Catalog(translations, c2py(entries.plural_expr), tuple(script_keys))
