"""Edits to a home file preserve its comments, layout and encoding."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.errors import PromptingError
from prompting.home import load_home, parse_home
from prompting.home.home_file import HomeFile
from prompting.home.yaml_document import read_document
from prompting.home.yaml_editor import Commented, edit_home, get_comments, move_entry_up

HOME_TEXT = """\
# Mum's flat
name: flat
zone:   Europe/London   # not UTC
sensors:
    007: { kind: door,  name: on }
    14.10: {kind: door}
    tap:
    hall: &motion
        kind: motion
        # by the stairs
    porch: *motion

# What she does
activities:
  tea:
    <<: &slow {patience: 5m}
    start: {window: [07:30, 09:00]}
    steps:
    - evidence: 007
      id: cup
    - {id: pour, evidence: 14.10}  # last
  wash: {<<: *slow, name: washing}
"""


@pytest.mark.parametrize(
    ("key_path", "value", "old", "new"),
    [
        (("zone",), "UTC", "zone:   Europe/London ", "zone: UTC "),
        (("sensors", "007", "room"), "hall", "name: on }", "name: on, room: hall }"),
        (("sensors", "007", "kind"), None, "kind: door,  name", "name"),
        (("sensors", "007", "name"), None, "door,  name: on", "door"),
        (("sensors", "14.10", "kind"), None, "14.10: {kind: door}", "14.10:"),
        (("sensors", "tap", "kind"), "water", "tap:\n", "tap:\n      kind: water\n"),
        (("sensors", "tap"), None, "    tap:\n", ""),
        (("sensors", "none", "kind"), None, "", ""),
        (("sensors", "bed"), {}, "*motion\n", "*motion\n    bed: {}\n"),
        (("sensors", "porch", "room"), "x", " *motion", "\n      kind: motion\n      room: x"),
        (("activities", "wash", "patience"), "1m", "washing}", "washing, patience: 1m}"),
        (
            ("activities", "tea", "steps", 1),
            None,
            "    - {id: pour, evidence: 14.10}  # last\n",
            "",
        ),
        (("activities", "tea", "steps", 0, "evidence"), ["tap"], "ce: 007", "ce: [tap]"),
        (
            ("activities", "tea", "steps", 2),
            Commented({"id": "sit", "optional": True}, "Seen twice."),
            "# last\n",
            "# last\n    - id: sit\n      # Seen twice.\n      optional: true\n",
        ),
        (
            ("hazards", "tap"),
            Commented({"sensor": "tap", "after": Commented("9m", "at most 3m")}, "Why."),
            "washing}\n",
            "washing}\n\nhazards:\n  tap:\n    # Why.\n    sensor: tap\n"
            "    after: 9m # at most 3m\n",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_changed_text_differs(key_path, value, old, new, newline):
    edited = edit_home(HOME_TEXT.replace("\n", newline), {key_path: value})
    assert edited == HOME_TEXT.replace(old, new).replace("\n", newline)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text() | st.sampled_from(["on", "null", "~", "007", "a: b #c", "*x", "07:30", "<<"]))
def test_special_strings_round_trip(text_value):
    changes = {
        ("sensors", "007", "name"): text_value,
        ("sensors", "bed"): Commented({"name": Commented(text_value, text_value)}, text_value),
    }
    sensors = read_document(edit_home(HOME_TEXT, changes)).data["sensors"]
    assert sensors["007"]["name"] == text_value
    assert sensors["bed"] == {"name": text_value}


@pytest.mark.parametrize("path", sorted(Path("configs").glob("*.yaml")), ids=str)
def test_edit_of_example_home_is_reversible(path):
    text = path.read_text()
    added = edit_home(text, {("sensors", "new"): Commented({"kind": "door"}, "Why.")})
    assert parse_home(added).sensors["new"].kind == "door"
    assert edit_home(added, {("sensors", "new"): None}) == text


@pytest.mark.parametrize(
    ("key_path", "value", "expected_error"),
    [
        (("sensors", "007"), None, 'no sensor "007"'),
        (("sensors", "hall", "kind"), "door", "anchor"),
        (("activities", "tea"), None, "anchor"),
    ],
)
def test_edit_with_side_effects_is_rejected(key_path, value, expected_error):
    with pytest.raises(PromptingError, match=expected_error):
        edit_home(HOME_TEXT, {key_path: value})


@pytest.fixture
def path(tmp_path):
    (tmp_path / "home.yaml").write_text(HOME_TEXT + "model: mum.model\n", encoding="utf-8-sig")
    (tmp_path / "home.yaml").chmod(0o600)
    return tmp_path / "home.yaml"


def test_save_rejects_concurrently_modified_file(path):
    first, second = HomeFile.from_path(path), HomeFile.from_path(path)
    first.save_text(edit_home(first.text, {("support",): "high"}))
    with pytest.raises(PromptingError, match="changed since"):
        second.save_text(edit_home(second.text, {("support",): "low"}))
    assert load_home(path).support == "high"
    assert list(path.parent.iterdir()) == [path]


def test_copy_retains_mode_and_model_and_does_not_overwrite(path):
    file, copy = HomeFile.from_path(path), path.parent / "new" / "copy.yaml"
    copy.parent.mkdir()
    file.save_text(file.text, copy)
    file.save_text(file.text, copy)
    assert copy.stat().st_mode == path.stat().st_mode
    assert load_home(copy).model == load_home(path).model
    with pytest.raises(PromptingError, match="there already"):
        file.save_text(file.text + "support: low\n", copy)
    file.save_text(file.text + "support: low\n", copy, overwrite=True)
    assert load_home(copy).support == "low"


def test_get_comments_returns_only_those_of_key_path():
    assert get_comments(HOME_TEXT, ("activities",)) == ["What she does", "last"]
    assert get_comments(HOME_TEXT, ("activities", "tea", "steps", 1)) == ["last"]
    assert get_comments(HOME_TEXT, ("sensors",)) == ["by the stairs"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_edit_preserves_non_ascii_text_in_any_encoding(path, encoding):
    path.write_text(HOME_TEXT.replace("name: on", "name: Küchentür"), encoding=encoding)
    file = HomeFile.from_path(path)
    file.save_text(edit_home(file.text, {("support",): "high"}))
    assert load_home(path).sensors["007"].name == "Küchentür"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_entry_is_moved_up_with_its_comments(newline):
    start = "name: home\nzone: UTC\nsensors: # all of them\n"
    first = "  # above a\n  a:\n    kind: door # beside a\n    # under a\n"
    second = "  # above b\n  b: {kind: door, room: hall}\n"
    text = (start + first + "\n" + second + "# the end\n").replace("\n", newline)
    moved = move_entry_up(text, ("sensors", "b"))
    assert moved == (start + second + "\n" + first + "# the end\n").replace("\n", newline)
    assert "{room: hall, kind: door}" in move_entry_up(text, ("sensors", "b", "room"))
    for key_path in [("sensors", "a"), ("sensors", "c"), ("contacts", "c")]:
        with pytest.raises(PromptingError, match="cannot be moved up"):
            move_entry_up(text, key_path)


def test_section_with_one_key_is_added_to_flow_mapping():
    text = "name: a\nzone: UTC\nactivities:\n  cook: {hazard: true}\n"
    edited = edit_home(text, {("activities", "cook", "start", "window"): "18:00-19:00"})
    assert edited.endswith("cook: {hazard: true, start: {window: 18:00-19:00}}\n")
