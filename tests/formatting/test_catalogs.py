"""Every marked text is valid, and has a translation in each catalog."""

import pytest

from prompting.formatting.catalog import LANGUAGES, SOURCE_LANGUAGE
from prompting.formatting.extraction import read_catalog
from prompting.formatting.scanner import find_marked_text, list_source_files
from tests.formatting.pseudo_locale import get_source_messages
from tests.formatting.source_checks import (
    find_invalid_calls,
    find_shadowed_calls,
    find_translation_error,
    find_unmarked_html,
)

UPDATE_HINT = "run `python -m prompting.formatting`, and translate the new messages"


def list_findings(find_problems, paths):
    return [f"{path}:{line}: {text}" for path in paths for line, text in find_problems(path)]


def index_entries(catalog):
    return {(entry.context, entry.id): entry for entry in catalog if entry.id}


def is_used_by_script(entry):
    return any(path.endswith(".js") for path, _ in entry.locations)


@pytest.mark.parametrize("language", sorted(LANGUAGES.keys() - {SOURCE_LANGUAGE}))
def test_catalog_translates_exactly_the_marked_messages(language):
    catalog = read_catalog(language)
    expected, entries = index_entries(get_source_messages()), index_entries(catalog)
    assert not entries.keys() ^ expected.keys(), UPDATE_HINT
    assert not catalog.obsolete, UPDATE_HINT
    for key, entry in entries.items():
        assert is_used_by_script(entry) == is_used_by_script(expected[key]), UPDATE_HINT
        assert not find_translation_error(entry.id, entry.string), key


def test_marked_calls_are_valid():
    paths = list_source_files()
    assert list_findings(find_invalid_calls, paths) == []
    assert list_findings(find_shadowed_calls, paths) == []


def test_templates_have_no_unmarked_text():
    """The study report in `evaluation` is English by design."""
    paths = [p for p in list_source_files() if p.suffix == ".html" and "evaluation" not in p.parts]
    assert paths
    assert list_findings(find_unmarked_html, paths) == []


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", '# Translators: hint\n_("a {x}", x=ngettext("b", "c", 2, y=pgettext("k", "d")))'),
        (
            "a.js",
            '// Translators: hint\n_("a {x}", { x: `${ngettext("b", "c", pgettext("k", "d"))}` })',
        ),
        (
            "a.html",
            '{# Translators: hint #}\n{{ _("a {x}", x=ngettext("b", "c", pgettext("k", "d"))) }}',
        ),
    ],
)
def test_scanner_finds_nested_calls(tmp_path, name, source):
    (path := tmp_path / name).write_text(source)
    assert [(call.context, call.templates, call.comment) for call in find_marked_text(path)] == [
        (None, ("a {x}",), "hint"),
        (None, ("b", "c"), "hint"),
        ("k", ("d",), "hint"),
    ]


@pytest.mark.parametrize(
    ("find_problems", "name", "source"),
    [
        (find_invalid_calls, "a.py", '_(f"{x}")'),
        (find_invalid_calls, "a.py", '_("{x}", y=1)'),
        (find_invalid_calls, "a.js", '_("{x}", { y })'),
        (find_invalid_calls, "a.html", '{{ _("{x}") }}'),
        (find_shadowed_calls, "a.py", 'def f(p):\n    _, x = p\n    return [_("a") for y in x]'),
        (find_unmarked_html, "a.html", '<p>{{ _("a") }} and</p>'),
        (find_unmarked_html, "a.html", '<a title="Back"></a>'),
    ],
)
def test_checks_report_errors(tmp_path, find_problems, name, source):
    (path := tmp_path / name).write_text(source)
    assert len(list(find_problems(path))) == 1
