"""A catalog that erases every marked word, so that any English that remains is unmarked."""

import re
from functools import cache

import pytest

from prompting.formatting import jinja, message
from prompting.formatting.catalog import Catalog, build_key
from prompting.formatting.extraction import extract_messages
from tests.formatting.source_checks import PROPER_NAMES

get_source_messages = cache(extract_messages)


@cache
def build_pseudo_catalog():
    translations, script_keys = {}, []
    for entry in get_source_messages():
        templates = entry.id if entry.pluralizable else (entry.id,)
        key = build_key(entry.context, templates[0])
        translations[key] = tuple(
            " ".join(["§", *re.findall(r"<[^>]*>|\{[^}]*\}", template)]) for template in templates
        )
        if any(path.endswith(".js") for path, _ in entry.locations):
            script_keys.append(key)
    return Catalog(translations, lambda count: int(count != 1), tuple(script_keys))


@pytest.fixture
def pseudo_locale(monkeypatch):
    """Replace the catalog of every language but English."""
    for module in (message, jinja):
        monkeypatch.setattr(module, "load_catalog", lambda language: build_pseudo_catalog())


def find_words(text):
    return set(re.findall(r"[a-z]{2,}", PROPER_NAMES.sub("", text).lower()))
