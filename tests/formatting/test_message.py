"""Deferred messages: rendering, composition and storage."""

import copy
import json
import pickle
import subprocess
import sys
from datetime import UTC, date

import pytest
from babel.dates import get_day_names, get_month_names
from jinja2 import Environment

from prompting.engine.decisions import Alert, Reason, Silence
from prompting.engine.state import dump_state, load_state
from prompting.errors import PromptingError
from prompting.formatting import (
    DAY,
    LANGUAGES,
    DateStyle,
    Message,
    _,
    capitalize_first,
    end_sentence,
    format_date,
    format_duration,
    format_time,
    format_weekday,
    join_with_and,
    join_with_or,
    ngettext,
    translate,
    translate_data,
)
from prompting.formatting.jinja import install_translation
from prompting.journal.records import decode_record, encode_record

WEDNESDAY = date(2026, 3, 4)
USER_TEXT = '{last} %s <b>"Küche"</b> 台所'
NESTED = join_with_and([USER_TEXT, format_duration(1200 * DAY)])
NESTED_IN_GERMAN = f"{USER_TEXT} und 1.200 Tage"


@pytest.mark.parametrize(
    ("text", "english", "language", "expected"),
    [
        (NESTED, f"{USER_TEXT} and 1,200 days", "de-AT", NESTED_IN_GERMAN),
        (format_duration(0), "0 seconds", "fr", "0 seconde"),
        (format_duration(0), "0 seconds", "es", "0 segundos"),
        (format_duration(1), "1 second", "de", "1 Sekunde"),
        (format_duration(1), "1 second", "it", "1 second"),
        (format_time(0, UTC, DAY), "00:00 on Thu 1 Jan", "fr", "00:00 le jeu. 1 janv."),
        (format_date(WEDNESDAY, DateStyle.LONG_YEAR), "4 March 2026", "es", "4 de marzo de 2026"),
        (format_date(WEDNESDAY, "long_weekday"), "Wednesday 4 March", "de", "Mittwoch, 4. März"),
        (end_sentence(capitalize_first(format_weekday(0))), "Monday.", "es", "Lunes."),
        ("(" + format_weekday(0) + ")", "(Monday)", "de", "(Montag)"),
        (join_with_or("abc"), "a, b or c", "fr", "a, b ou c"),
        (_("{x:.1f} is new", x=2.5), "2.5 is new", "de", "2,5 is new"),
        (ngettext("{count} new", "{count} news", 2), "2 news", "de", "2 news"),
        (_("{error}!", error=PromptingError(format_weekday(0))), "Monday!", "de", "Montag!"),
    ],
)
def test_message_equals_its_english_and_renders_another_language(text, english, language, expected):
    assert text == english
    assert translate(text, language) == expected
    assert type(translate(text, "en")) is type(translate(text, language)) is str


@pytest.mark.parametrize("language", LANGUAGES)
def test_names_of_days_and_months_are_those_of_cldr(language):
    for width, style in (("wide", DateStyle.MONTH), ("abbreviated", DateStyle.SHORT_MONTH)):
        for index, name in get_day_names(width, locale=language).items():
            assert translate(format_weekday(index, width != "wide"), language) == name
        for month, name in get_month_names(width, locale=language).items():
            text = translate(format_date(date(2026, month, 1), style), language)
            assert text.startswith(f"{name} ")


def reload_from_journal(record):
    return decode_record(record.time, *json.loads(json.dumps(encode_record(record))))


def reload_from_state(record):
    return load_state(type(record), json.loads(json.dumps(dump_state(record))), "test")


@pytest.mark.parametrize(
    "reload_record",
    [
        reload_from_journal,
        reload_from_state,
        copy.deepcopy,
        lambda r: pickle.loads(pickle.dumps(r)),
    ],
)
@pytest.mark.parametrize(("text", "expected"), [(NESTED, NESTED_IN_GERMAN), ("Monday", "Monday")])
def test_stored_message_is_still_translatable(reload_record, text, expected):
    alert, silence = Alert("a", 1.0, "watch", text), Silence(1.0, (Reason("a", "", "c", text),))
    assert reload_record(alert) == alert
    assert translate(reload_record(alert).text, "de") == expected
    assert translate_data(reload_record(silence), "de")["reasons"][0]["text"] == expected


@pytest.mark.parametrize(
    "node", [[], ["text", "{missing}", {"x": 1}], ["plural", "a", "b", {}], ["join", "", 3], None]
)
def test_corrupt_node_falls_back_to_english(node):
    assert translate(Message("The hob is on.", node), "de") == "The hob is on."


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ text }}", "&lt;i&gt; und Montag"),
        ('{{ _("{items} or {last}", items="<", last=text) }}', "&lt; oder &lt;i&gt; und Montag"),
        ('{{ _html("<b>{last}</b>", last=text) }}', "<b>&lt;i&gt; und Montag</b>"),
    ],
)
def test_template_translates_and_escapes_arguments(source, expected):
    install_translation(environment := Environment(autoescape=True), lambda: "de")
    text = join_with_and(["<i>", format_weekday(0)])
    assert environment.from_string(source).render(text=text) == expected


def test_english_imports_no_babel_and_german_loads_no_locale_data():
    script = """
import sys
from prompting.formatting import format_weekday, translate
translate(format_weekday(0), "en")
assert "babel" not in sys.modules
assert translate(format_weekday(0), "de") == "Montag"
assert not sys.modules["babel.localedata"]._cache
"""
    subprocess.run([sys.executable, "-c", script], check=True)
