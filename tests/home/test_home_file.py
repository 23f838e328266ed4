"""Parsing and validation of home files."""

import codecs
import contextlib
import subprocess
import sys
from datetime import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.cli import main
from prompting.engine.engine import Engine
from prompting.home import HomeError, Sensor, load_home, parse_home

ROOT = Path(__file__).parents[2]
HOME_HEADER = "name: a\nzone: UTC\n"
TEA_HOME_TEXT = (ROOT / "configs/tea.yaml").read_text()


def get_error_lines(text):
    with pytest.raises(HomeError) as error:
        parse_home(text)
    return str(error.value).splitlines()[1:]


def test_yaml_does_not_guess_types():
    home = parse_home("""
name: no
zone: UTC
policy: {quiet: [22:30, 07:30], fading: no}
sensors:
  on: {map: {off: on, 010: off}}
  007:
activities:
  14.10:
    steps: [14.1, 14.10, {id: 1e3, wording: yes}]
""")
    assert (home.name, list(home.sensors)) == ("no", ["on", "007"])
    assert (home.policy.quiet, home.policy.fading) == ((time(22, 30), time(7, 30)), False)
    assert home.sensors["on"].map == {"off": True, "010": False}
    assert [step.id for step in home.activities["14.10"].steps] == ["14.1", "14.10", "1e3"]


def test_every_error_has_line_and_suggestion():
    error_lines = get_error_lines("""name: a
zone: London
mode: shadwo
policy:
  pause: 30
  quite: 22:00-07:00
sensors:
  cupboard: {kind: door}
  kettle: {above: high}
  cupboard: {kind: door}
activities:
  tea:
    steps:
      - id: mug
        evidence: cupbord
  wash:
    steps:
      - {id: wet, evidence: kettle}
      - {id: dry, evidence: kettle, after: wett}
medicine:
  am: {sensor: cupboard}
""")
    assert [line.strip() for line in error_lines] == [
        'line 2: zone: no time zone "London"; did you mean "Europe/London"?',
        'line 3: mode: cannot be "shadwo"; did you mean "shadow"?',
        "line 5: policy.pause: 30 needs a unit: write 30s for seconds or 30m for minutes",
        'line 6: policy.quite: no such setting; did you mean "quiet"?',
        'line 9: sensors.kettle.above: expected a number, such as 2.5, got "high"',
        "line 10: sensors.cupboard: already given on line 8; keep one of them",
        "line 15: activities.tea.steps[0].evidence[0]: "
        'no sensor "cupbord"; did you mean "cupboard"?',
        "line 19: activities.wash.steps[1].after: "
        'no required step "wett" comes before; did you mean "wet"?',
        "line 21: medicine.am.window: this is required; add window:",
    ]


def test_value_error_does_not_mask_section_error():
    error_lines = get_error_lines(f"""{HOME_HEADER}sensors:
  a: {{kind: dor}}
  b: {{preset: statestream}}
activities:
  x:
    steps:
      - {{id: one, evidence: aa}}
      - {{id: two, evidence: b}}
      - {{id: two, evidence: b}}
""")
    assert [int(error_line.split()[1][:-1]) for error_line in error_lines] == [4, 5, 9, 11]


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))
TWO_DOSES = (
    "sensors: {b: }\nmedicine: {x: {sensor: b, window: 23:00-01:00}, y: {sensor: b, window: "
)


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("", "expected settings"),
        ("name: a", "time zone"),
        (HOME_HEADER + "version: 2", "upgrade"),
        (HOME_HEADER + "sensors:\n\tdoor: x", "line 4: not YAML"),
        (HOME_HEADER + "---\nname: b", "one home"),
        (HOME_HEADER + "mode: !secret mode", "tags"),
        ("# été\n".encode() + b"# caf\xe9", "line 2: not UTF-8"),
        ("a: &a [*a]", "no finished &anchor"),
        pytest.param(ALIAS_BOMB, "counting aliases", id="bomb"),
        pytest.param(DEEP_ALIASES, "levels deep", id="deep aliases"),
        pytest.param("- " * 100_000, "levels deep", id="deep"),
        pytest.param("[" * 100_000, "line 1", id="brackets"),
        pytest.param("#" * 1_000_001, "bytes", id="big"),
        pytest.param(
            HOME_HEADER + "sensors:" + "".join(f"\n  s{n}:" for n in range(2001)), "2000", id="many"
        ),
        (HOME_HEADER + "policy: {quiet: 10-7pm}", "am or pm"),
        (HOME_HEADER + "policy: {quiet: 25:00-07:00}", "not a time of day"),
        (HOME_HEADER + "policy: {repeat_after: 0s}", "cannot be zero"),
        (HOME_HEADER + "sensors: {a: {above: nan}}", "a number"),
        (HOME_HEADER + "sensors: {a: {topic: a/#}}", "whole topic"),
        (HOME_HEADER + "sensors: {a: {preset: statestream}}", "whole entity id"),
        (HOME_HEADER + "language: nl", "add phrases"),
        (HOME_HEADER + "phrases: {check_medicine: Take your pills}", "cannot be reworded"),
        (HOME_HEADER + TWO_DOSES + "00:30-02:00}}", "keep the windows apart"),
        (
            HOME_HEADER + "sensors: {a: }\nactivities: {x: {steps: [{id: s, evidence: a}, t]}}",
            "no sensor",
        ),
        (HOME_HEADER + "activities: {x: {steps: [s, s]}}", "two steps"),
        (HOME_HEADER + "activities: {x: {start: {window: 1pm-2pm, day: mon}}}", '"days"'),
    ],
)
def test_invalid_file_reports_cause(text, expected_error):
    (error_line,) = get_error_lines(text)
    assert expected_error in error_line


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TEA_HOME_TEXT.encode(),
        TEA_HOME_TEXT.replace("\n", "\r\n").encode("utf-16"),
        "---\n"
        + TEA_HOME_TEXT.replace("kind: door", "kind: Door").replace("15m", "15 Minutes")
        + "...\n",
        TEA_HOME_TEXT.replace("23:00-06:00", "11pm to 6 AM").replace("state: off", "state: OFF"),
    ],
    ids=["bom", "utf-16", "case", "am-pm"],
)
def test_editor_encodings_and_newlines_parse_identically(content):
    assert parse_home(content) == parse_home(TEA_HOME_TEXT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("room", ["Küche", "salle à manger", "baño", "entrée\xa0: cœur"])
def test_name_is_decoded_in_each_encoding(room, encoding):
    text = HOME_HEADER + f"sensors: {{a: {{room: '{room}'}}}}"
    assert parse_home(text.encode(encoding)) == parse_home(text)


@pytest.mark.parametrize(
    "line",
    ["mode:~live", "mode~: live", "~mode: live", "sensors: {a: {kind:~door}}", "sensors:~\n  a:"],
)
def test_no_break_space_is_reported(line):
    with pytest.raises(HomeError, match="line 3: there is a no-break space"):
        parse_home(HOME_HEADER + line.replace("~", "\xa0") + "\n")


def test_malformed_flow_entry_is_repaired():
    steps = "[{id: one, evidence: a, b, wording: Yes, please}]"
    text = f"# été\nsensors: {{a: {{kind:door}}, b: }}\nactivities: {{t: {{steps: {steps}}}}}"
    home = parse_home(HOME_HEADER + text)
    step = home.activities["t"].steps[0]
    assert (home.sensors["a"].kind, step.evidence) == ("door", ["a", "b"])
    assert step.wording.hint == "Yes, please"
    assert list(parse_home(HOME_HEADER + "# été\nsensors: {é, b: {room: }}").sensors) == ["é", "b"]


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 90_000}]", "4,000,000 characters"),
        (f"a: &a {{{'x' * 500}: }}\nb: [{'*a,' * 40_000}]", "4,000,000 characters"),
        (f"? {'x' * 500_000}\n: [{'a,' * 90_000}]", "a key is over"),
        (f"a: *{'x' * 500_000}", "xxx"),
        (f"policy: {{pause: {'1' * 500_000}}}", "111"),
        ("".join(f"setting{n}: 1\n" for n in range(20_000)), "and 19900 more"),
    ],
    ids=["text", "keys", "long key", "long alias", "long value", "many errors"],
)
def test_oversized_file_is_rejected_with_short_message(text, expected_error):
    with pytest.raises(HomeError, match=expected_error) as error:
        parse_home(HOME_HEADER + text)
    assert len(str(error.value)) < 50_000


@pytest.mark.parametrize(
    "text", ["contacts: {a: {url: ntfys://h/SECRET?x=[1}}", "mode: x://SECRET", "x://SECRET: 1"]
)
def test_url_is_never_quoted(text):
    with pytest.raises(HomeError) as error:
        parse_home(HOME_HEADER + text)
    assert "SECRET" not in str(error.value)


def test_misspelt_setting_is_matched_in_any_named_section():
    text = (
        HOME_HEADER
        + "contacts: {a: {phone: p, sumary: no}}\nwatch: {too_long: {hall: {mesage: x}}}"
    )
    with pytest.raises(HomeError, match=r'(?s)mean "summary".*mean "message"'):
        parse_home(text)


def test_aliases_share_settings():
    home = parse_home(
        HOME_HEADER + "sensors: {a: &m {kind: motion}, b: *m, c: {<<: *m, room: hall}}"
    )
    assert [(s.kind, s.name, s.room) for s in home.sensors.values()] == [
        ("motion", "a", ""),
        ("motion", "b", ""),
        ("motion", "c", "hall"),
    ]


def test_presets_fill_in_topic_key_and_value_map():
    home = parse_home(f"""{HOME_HEADER}
prefixes: {{zigbee2mqtt: z2m, statestream: ha/states}}
sensors:
  door: {{kind: door, preset: zigbee2mqtt, device: kitchen/door}}
  plug: {{kind: power, preset: zigbee2mqtt}}
  binary_sensor.hall: {{kind: motion, preset: statestream}}
""")
    door, plug, hall = home.sensors.values()
    assert (plug.is_active("0.4"), plug.is_active("900")) == (False, True)
    assert (door.topic, door.key) == ("z2m/kitchen/door", "contact")
    assert (door.is_active(True), door.is_active("false")) == (False, True)
    assert (hall.topic, hall.key) == ("ha/states/binary_sensor/hall/state", None)


@pytest.mark.parametrize(
    ("sensor", "expected_states"),
    [
        ({"kind": "item"}, {"ABSENT": True, "PRESENT": False, "unknown": None, "?": None}),
        ({"kind": "motion"}, {"present": True, " Off ": False, "1": True, "0": False}),
        ({"above": 5}, {"5.1": True, "5": False, "nan": None, "ON": True, "": None}),
        ({"kind": "button"}, {"double": True, "release": False, "unavailable": None}),
    ],
)
def test_is_active_interprets_readings(sensor, expected_states):
    assert {
        value: Sensor(**sensor).is_active(value) for value in expected_states
    } == expected_states


def test_model_path_is_relative_to_home_file(tmp_path):
    (tmp_path / "a.yaml").write_text(HOME_HEADER + "model: a.model")
    assert load_home(tmp_path / "a.yaml").model == tmp_path / "a.model"


REPLACEMENT_VALUES = [
    "",
    "0",
    "-1",
    "never",
    "[]",
    "{}",
    "[[a]]",
    "{a: {b: c}}",
    "kettle",
    "on",
    "1s",
    '"\\0"',
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_corrupted_file_raises_home_error_or_runs(data):
    lines = TEA_HOME_TEXT.splitlines()
    for row in data.draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=3)):
        key = lines[row].partition(":")[0]
        lines[row] = data.draw(
            st.sampled_from(["", *(f"{key}: {value}" for value in REPLACEMENT_VALUES)])
        )
    with contextlib.suppress(HomeError):
        home = parse_home("\n".join(lines))
        engine = Engine(home)
        for second, sensor in enumerate(home.sensors):
            engine.sense(1.8e9 + second, sensor, "on")
        assert engine.advance(1.8e9 + 3600) is not None and engine.due > engine.now


def test_check_accepts_example_homes_and_rejects_invalid_ones(tmp_path):
    result = CliRunner().invoke(main, ["check", str(ROOT / "configs")])
    assert result.exit_code == 0 and result.output.count("no mistakes") >= 4
    (tmp_path / "a.yaml").write_text(HOME_HEADER)
    (tmp_path / "b.yaml").write_text(HOME_HEADER)
    (tmp_path / "c.yaml").write_text(HOME_HEADER + "mod: live")
    result = CliRunner().invoke(main, ["check", str(tmp_path), "absent.yaml"])
    assert result.exit_code == 1
    for part in ("NOTHING IS SAID", "also named", "line 3: mod", "absent.yaml: cannot read"):
        assert part in result.output


def test_check_and_engine_import_no_heavy_libraries():
    code = (
        "import sys, prompting.engine.engine; from prompting.cli import main;"
        "main(['check', 'configs/tea.yaml'], standalone_mode=False);"
        "sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, capture_output=True)


def test_spelling_suggestions_stop_at_cost_limit():
    steps = ",".join(f"{{id: step{n:040}, evidence: s, after: stop{n:040}}}" for n in range(200))
    with pytest.raises(HomeError, match="did you mean") as error:
        parse_home(HOME_HEADER + f"sensors: {{s: }}\nactivities: {{a: {{steps: [{steps}]}}}}")
    assert error.value.problems[-1].message.endswith("check the spelling")
