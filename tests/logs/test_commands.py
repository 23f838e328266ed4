import csv
import gzip
import io
import subprocess
import sys

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.home import parse_home
from prompting.logs import read_logs, write_log
from tests.logs.support import IRREGULAR_LOG


@pytest.fixture
def log_path(tmp_path):
    (tmp_path / "p1.txt").write_text(IRREGULAR_LOG)
    return str(tmp_path / "p1.txt")


def test_events_prints_csv_to_stdout_and_summary_to_stderr(log_path):
    result = CliRunner().invoke(main, ["events", log_path, "--zone", "Asia/Kolkata"])
    assert list(csv.reader(io.StringIO(result.stdout)))[:5] == [
        ["time", "sensor", "value", "activity", "step", "prompt"],
        ["2009-05-11 14:59:54.000000", "D010", "CLOSE", "cook", "3", "0"],
        ["2009-05-11 14:59:58.000000", "M001", "ON", "cook", "", "1"],
        ["2009-05-11 14:59:58.000000", "Stove_1", "ON", "cook", "10", "0"],
        ["2009-05-11 17:00:00.250000", "'=cmd()", "-2.5", "pills", "1", "0"],
    ]
    assert f"{log_path}:4" in result.stderr


def test_events_output_round_trips(parse_content):
    text = IRREGULAR_LOG.replace("cook-3", "cook-3,cook-4").replace("pills-2", "pills-2,tea-1")
    [log] = parse_content(CliRunner().invoke(main, ["events", "-"], input=text).stdout).logs
    [expected] = parse_content(text).logs
    assert (log.times, log.steps, log.cues) == (expected.times, expected.steps, expected.cues)
    assert log.marks == expected.marks


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_gzip_log_is_read_from_pipe(path):
    command = [sys.executable, "-m", "prompting", "events", path]
    result = subprocess.run(command, input=gzip.compress(b"9:05:00 M1 ON\n"), capture_output=True)
    assert result.stdout.splitlines()[1:] == [b"09:05:00.000000,M1,ON,,,0"]


def test_inspect_shows_span_sensors_activities_prompts_gaps_and_problems(log_path):
    text = " ".join(CliRunner().invoke(main, ["inspect", log_path]).stdout.split())
    for expected in [
        "p1.txt 2009-05-11 14:59:54 2009-05-11 17:00:02 6 1",
        "Sensors: 6",
        "cook 1 0:00:04 1 3 10",
        "Prompts: 1 in 1 log, 1 of them during an activity",
        "2:00:02 p1.txt 2009-05-11 14:59:58",
        f"{log_path}:4",
    ]:
        assert expected in text


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["events"], 1, "no sensor events found"),
        (["inspect"], 1, "no sensor events found"),
        (["events", "--zone", "Mars"], 2, 'no time zone "Mars"'),
    ],
)
def test_invalid_input_exits_with_its_cause(tmp_path, arguments, exit_code, message):
    result = CliRunner().invoke(main, [*arguments, str(tmp_path)])
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code == exit_code
    assert message in result.stderr


def test_names_resolve_to_home_ids_ignoring_case(tmp_path):
    home = parse_home(
        "name: flat\nzone: UTC\nsensors: {M001: {}}\nactivities: {cook: {steps: [boil]}}"
    )
    (tmp_path / "p1").write_text("2009-05-11 14:59:54 m001 on COOK-BOIL PROMPT\n")
    [log] = read_logs(tmp_path, home)
    assert (log.sensors, log.steps) == (["M001"], [(0, "cook", "boil")])
    assert {mark.activity for mark in log.marks} == {"cook"}


STEP_MARK_LOG = """\
Date Time SensorID Status Annotation Prompt
2026-03-04 10:00:00 M1 ON none no-prompt
2026-03-04 10:00:10 - - tea-start no-prompt
2026-03-04 10:00:20 - - tea-boil no-prompt
2026-03-04 10:00:25 - - none prompt
2026-03-04 10:00:30 - - tea-pour no-prompt
2026-03-04 10:00:30 M1 OFF tea-pour no-prompt
2026-03-04 10:00:40 - - tea-end no-prompt
2026-03-04 10:00:41 - - soup-start no-prompt
2026-03-04 10:00:42 - - soup-end no-prompt
2026-03-04 10:00:50 - - nap-start no-prompt
2026-03-04 10:00:55 M1 ON none no-prompt
"""


def test_step_mark_without_event_round_trips(parse_content):
    logs = parse_content(STEP_MARK_LOG)
    [log], output = logs, io.StringIO()
    tea, soup = log.attempts()
    steps = [(time - log.times[0], step) for time, step in log.get_step_times(tea)]
    assert (steps, soup.activity) == ([(20, "boil"), (30, "pour"), (30, "pour")], "soup")
    write_log(log, output)
    assert output.getvalue() == STEP_MARK_LOG
    [restored] = read_logs(logs.to_frame())
    assert (restored.step_marks, restored.attempts()) == (log.step_marks, log.attempts())
    printed = CliRunner().invoke(main, ["events", "-"], input=STEP_MARK_LOG).stdout
    assert [line.partition(",")[2] for line in printed.splitlines()[1:]] == [
        "M1,ON,,,0",
        ",,tea,boil,1",
        ",,tea,pour,0",
        "M1,OFF,tea,pour,0",
        "M1,ON,,,0",
    ]
    assert parse_content(printed)[0].step_marks == log.step_marks
