"""`prompting helped`, on journals of a real engine's decisions."""

import csv
import shutil
from datetime import UTC, datetime

import pytest

import prompting
from prompting.daemon.commands import SendMessage, SendPrompt
from prompting.engine.decisions import Progress, Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.journal.database import Journal, get_journal_path
from prompting.journal.records import (
    ActivityRecord,
    AttemptAnnotation,
    CorrectionRecord,
    OutageEndRecord,
    OutageStartRecord,
    StepRecord,
    UnsentRecord,
)
from tests.journal.test_export import WRITTEN, run_study
from tests.sample_study import REPOSITORY_ROOT

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
HOME = """
name: flat
zone: UTC
mode: live
policy: {adapt: false, fading: false, per_hour: 50, per_day: 50}
sensors:
  caddy: {kind: door}
  kettle: {kind: power}
  cup: {kind: item}
  hob: {kind: burner}
activities:
  tea:
    patience: 1m
    rest: 0s
    look_back: 0s
    steps:
      - {id: bag, evidence: caddy}
      - {id: boil, evidence: [kettle, cup], needs: all}
  soup: {steps: [{id: pan}, {id: heat}, {id: serve}]}
hazards:
  hob: {sensor: hob, after: 5m}
"""


class Recorder:
    """An engine and its journal, as the daemon would write it. Offsets are seconds from `NOON`."""

    def __init__(self, directory):
        self.directory = directory
        (directory / "home.yaml").write_text(HOME)
        self.home = prompting.load_home(directory / "home.yaml")
        self.engine = Engine(self.home)
        self.journal = Journal(get_journal_path(directory, "flat"))

    def append_records(self, *records):
        for record in records:
            self.journal.append_record(record)

    def call_engine(self, method, offset, *arguments):
        """Call `method`, a function of `Engine`, and record the decisions that it returns."""
        decisions = method(self.engine, NOON + offset, *arguments)
        self.append_records(*decisions)
        return decisions

    def send_readings(self, offset, sensor, *values):
        for value in values:
            self.journal.pending_events.append((NOON + offset, sensor, value, True))
            self.call_engine(Engine.sense, offset, sensor, value)

    def simulate_tea(self, offset, boil_delay):
        """Start tea at `offset`. Prompts for the kettle follow after 60, 120 and 180 s."""
        self.send_readings(offset, "caddy", "ON", "OFF")
        self.send_readings(offset, "cup", "ON", "OFF")
        if boil_delay:
            self.send_readings(offset + boil_delay, "kettle", "ON", "OFF")

    def compute_rows(self, **options):
        """Close the journal, and return the rows of `helped` without `share`, with -1 for NaN."""
        self.journal.commit({})
        self.journal.close()
        frame = prompting.helped(self.directory, self.home, **options)
        assert "not a controlled comparison" in frame.attrs["caveat"]
        return frame.drop(columns="share").fillna(-1).to_numpy().tolist()


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path)


def test_rows_are_grouped_by_level_and_delivery(recorder, run_cli, tmp_path):
    for index, boil_delay in enumerate([70, 80, 135, 30]):
        recorder.simulate_tea(1000 * index, boil_delay)
    recorder.call_engine(Engine.set_mode, 4000, "shadow")
    for index, boil_delay in enumerate([110, 220, 600], start=5):
        recorder.simulate_tea(1000 * index, boil_delay)
    assert recorder.compute_rows() == [
        ["tea", 1, "said", "sensors", 3, 2, 15, 0],
        ["tea", 1, "shadow", "sensors", 3, 1, 50, 0],
        ["tea", 2, "said", "sensors", 1, 1, 15, 0],
        ["tea", 2, "shadow", "sensors", 2, 0, -1, 0],
        ["tea", 3, "shadow", "sensors", 2, 1, 40, 0],
    ]
    assert recorder.compute_rows(within=12)[0] == ["tea", 1, "said", "sensors", 3, 1, 10, 0]
    command = ["helped", "--home", tmp_path / "home.yaml"]
    output = run_cli(*command, "--state", tmp_path, "-o", tmp_path / "helped.csv")
    assert "2 of 3 (67%)" in output
    assert "This is not a controlled comparison" in output
    with (tmp_path / "helped.csv").open() as file:
        assert next(csv.DictReader(file))["share"] == "0.667"
    for options, message in [
        (["--state", tmp_path, "-o", tmp_path / "flat.sqlite"], "one of the inputs"),
        (["--state", tmp_path, "--within", "nan"], "above 0"),
        (["--state", tmp_path / "missing"], "there is no journal"),
    ]:
        assert message in run_cli(*command, *options, expect_failure=True)


def test_unsent_prompt_is_excluded_and_unobserved_ones_are_censored(recorder):
    recorder.simulate_tea(0, None)
    decisions = recorder.call_engine(Engine.advance, 61)
    [prompt] = [decision for decision in decisions if isinstance(decision, Prompt)]
    recorder.append_records(UnsentRecord(NOON + 60, prompt.id, "the broker was unreachable"))
    recorder.send_readings(70, "kettle", "ON", "OFF")
    recorder.simulate_tea(1000, 90)
    recorder.append_records(OutageStartRecord(NOON + 1065), OutageEndRecord(NOON + 1085))
    recorder.simulate_tea(2000, None)
    recorder.call_engine(Engine.advance, 2061)
    assert recorder.compute_rows() == [["tea", 1, "said", "sensors", 0, 0, -1, 2]]


def test_shadow_prompt_after_a_manual_prompt_is_censored(recorder):
    recorder.call_engine(Engine.set_mode, 0, "shadow")
    recorder.simulate_tea(0, None)
    recorder.call_engine(Engine.send_prompt, 10, "", "tea", "boil", 2)
    recorder.send_readings(75, "kettle", "ON")
    assert recorder.compute_rows() == [
        ["tea", 1, "shadow", "sensors", 0, 0, -1, 1],
        ["tea", 2, "by hand", "sensors", 1, 1, 65, 0],
    ]


def test_corrected_marks_take_priority_over_the_tracker(recorder):
    recorder.append_records(
        Progress(NOON, "soup", "pan"),
        Progress(NOON + 21, "soup", "heat"),
        ActivityRecord(NOON, "soup", starts=True),
        StepRecord(NOON + 1, "soup", "pan"),
    )
    recorder.call_engine(Engine.send_prompt, 20, "Where is the pan?")
    steps = ((NOON + 1, "pan"), (NOON + 50, "heat"))
    corrected = AttemptAnnotation(activity="soup", start=NOON, end=NOON + 100, steps=steps)
    recorder.append_records(
        StepRecord(NOON + 90, "soup", "heat"),
        ActivityRecord(NOON + 100, "soup", starts=False),
        CorrectionRecord(NOON + 200, f"attempt@{NOON}@soup", before=None, after=corrected),
        Progress(NOON + 1000, "soup", "pan"),
        Progress(NOON + 1045, "soup", "heat"),
        Suppressed(NOON + 1005, "soup", "heat", "slow", "unproven"),
    )
    assert recorder.compute_rows() == [
        ["soup", 1, "by hand", "marks", 1, 1, 30, 0],
        ["soup", 1, "unproven", "tracker", 1, 1, 40, 0],
    ]


def test_hazard_prompt_is_completed_when_the_sensor_turns_off(recorder):
    recorder.send_readings(0, "hob", "ON")
    recorder.send_readings(310, "hob", "ON")
    recorder.send_readings(345, "hob", "OFF")
    assert recorder.compute_rows() == [["hob", 1, "said", "sensors", 1, 1, 45, 0]]


def test_daemon_journal_is_read(broker, tmp_path, run_cli):
    with run_study(broker, tmp_path, WRITTEN) as study:
        study.advance_to(0, "caddy", "OPEN")
        study.advance_to(10).execute_command(SendPrompt(activity="tea", step="boil", level=2))
        study.advance_to(12).execute_command(SendMessage("Lunch is at one."))
        study.advance_to(25, "kettle", "ON")
    output = run_cli("helped", "--home", study.home, "--state", tmp_path)
    assert [" ".join(line.split()) for line in output.splitlines()[1:4]] == [
        "tea 1 shadow sensors 1",
        "tea 2 by hand sensors 1 of 1 (100%) 15 s",
        "",
    ]


def test_format_1_journal_is_read(tmp_path):
    fixture_directory = REPOSITORY_ROOT / "tests" / "journal" / "format-1"
    journal = shutil.copy(fixture_directory / "sample.sqlite", tmp_path)
    frame = prompting.helped(journal, prompting.load_home(fixture_directory / "sample.yaml"))
    assert frame.set_index("activity").followed.to_dict() == {"morning": 1, "tea": 4}
