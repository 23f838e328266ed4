"""Annotation commands round-trip exactly through `prompting export`."""

import csv
import io
import json
import random
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.daemon.commands import (
    CorrectAnnotation,
    MarkActivity,
    MarkHelpNeeded,
    MarkStep,
    RatePrompt,
    SendMessage,
    SendPrompt,
    SetMode,
    Snooze,
)
from prompting.engine.decisions import Progress, Prompt
from prompting.errors import PromptingError
from prompting.journal.annotations import Annotations
from prompting.journal.database import Journal, get_journal_path
from prompting.journal.records import AttemptAnnotation, HelpAnnotation
from prompting.logs import read_logs
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import create_daemon, start_home, write_home

START = datetime(2026, 5, 28, 10, tzinfo=UTC).timestamp()
MIDNIGHT = 14 * 3600
STEPS = {"soup": ["pan", "heat", "serve"], "dust": ["cloth", "wipe"]}
LEARNED = {
    "mode": "shadow",
    "medicine": {},
    "activities": {name: {"steps": [{"id": id} for id in ids]} for name, ids in STEPS.items()},
}
WRITTEN = {"mode": "shadow", "medicine": {}}


class Study:
    """A running home whose clock the test moves, in seconds from START."""

    def __init__(self, handle, listener, directory, home):
        self.handle, self.listener, self.directory, self.home = handle, listener, directory, home

    def advance_to(self, seconds, sensor=None, value=None):
        topic = f"prompting/flat/sensor/{sensor}" if sensor else "prompting/flat/clock"
        self.listener.publish(topic, {"value": value, "time": START + seconds})
        wait_until(lambda: self.handle.get_status().time == START + seconds)
        return self.handle

    def run_export(self, *options):
        """Return the command's output, and the log that it wrote."""
        path = self.directory / "log.txt"
        result = run_cli(
            "export", "--home", self.home, "--state", self.directory, "-o", path, *options
        )
        return result.output, read_logs([path])[0] if result.exit_code == 0 else None

    def read_feature_rows(self):
        path = self.directory / "steps.csv"
        result = run_cli("features", self.directory / "log.txt", "--home", self.home, "-o", path)
        assert result.exit_code == 0, result.output
        return [
            (row["activity"], row["step"], row["prompt"])
            for row in parse_csv_rows(path.read_text())
        ]


@contextmanager
def run_study(broker, directory, settings):
    with (
        create_daemon(broker, directory, clock="events") as daemon,
        RecordingClient(broker) as listener,
    ):
        yield Study(
            start_home(daemon, **settings), listener, directory, write_home(directory, **settings)
        )


@pytest.fixture
def study(broker, tmp_path):
    with run_study(broker, tmp_path, LEARNED) as running:
        yield running


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def parse_csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_step_without_event_keeps_its_time_and_prompt(study):
    study.advance_to(0).execute_command(MarkActivity("soup", True))
    study.advance_to(1).execute_command(MarkStep("soup", "pan"))
    study.advance_to(5, "hall", "ON")
    study.advance_to(20).execute_command(MarkStep("soup", "heat"))
    study.advance_to(80).execute_command(SendPrompt(activity="soup", step="heat"))
    study.advance_to(85).execute_command(SendMessage("I will ring at six."))
    study.advance_to(88).execute_command(MarkStep("soup", "serve"))
    study.advance_to(90, "hall", "OFF")
    study.advance_to(95).execute_command(MarkActivity("soup", False))
    _, log = study.run_export()
    assert [mark.time - START for mark in log.step_marks] == [1, 20, 88]
    assert log.cues == [START + 80]
    assert study.read_feature_rows() == [
        ("soup", "pan", "0"),
        ("soup", "heat", "1"),
        ("soup", "serve", "0"),
    ]


def test_inferred_steps_are_never_exported(broker, tmp_path):
    with run_study(broker, tmp_path, WRITTEN) as study:
        study.advance_to(0).execute_command(MarkActivity("tea", True))
        study.advance_to(0.25, "caddy", "OPEN")
        study.advance_to(0.5, "kettle", "ON")
        study.advance_to(0.75).execute_command(MarkActivity("tea", False))
        study.advance_to(4000, "caddy", "CLOSE")
        study.advance_to(4001, "kettle", "OFF")
        study.advance_to(5000, "caddy", "OPEN")
        (helpful, *_) = study.advance_to(5010).journal.read_records(Prompt, since=START + 5000)
        study.handle.execute_command(RatePrompt(helpful.id, True))
        assert any(record.step for record in study.handle.journal.read_records(Progress))
        result, log = study.run_export()
    assert [attempt.start for attempt in log.attempts()] == [START]
    assert (log.steps, log.step_marks, log.cues) == ([], [], [helpful.time])
    assert "no step marked" in result
    assert "outside any marked attempt" in result


def test_day_boundary_splits_no_attempt_and_adds_no_end(study):
    study.advance_to(MIDNIGHT - 60, "hall", "ON").execute_command(MarkActivity("soup", True))
    study.advance_to(MIDNIGHT + 10, "hall", "OFF").execute_command(MarkStep("soup", "heat"))
    study.advance_to(MIDNIGHT + 20).execute_command(MarkHelpNeeded())
    study.advance_to(MIDNIGHT + 30).execute_command(MarkActivity("soup", False))
    study.advance_to(MIDNIGHT + 500, "hall", "ON").execute_command(MarkActivity("dust", True))
    study.advance_to(MIDNIGHT + 900, "hall", "OFF")

    result, first = study.run_export("--until", "2026-05-28")
    assert [(attempt.start - START, attempt.end - START) for attempt in first.attempts()] == [
        (MIDNIGHT - 60, MIDNIGHT + 30)
    ]
    assert (len(first.times), len(first.step_marks), len(first.cues)) == (2, 1, 1)
    assert "runs on to 2026-05-29 00:00:30" in result

    result, second = study.run_export("--since", "2026-05-29")
    assert [(mark.activity, mark.is_start) for mark in second.marks] == [("dust", True)]
    assert (len(second.times), second.step_marks, second.cues) == (2, [], [])
    assert '"soup" from 2026-05-28 23:59:00 began before --since' in result
    assert '"dust" from 2026-05-29 00:08:20 has no End' in result

    assert "no sensor events in that period" in study.run_export("--until", "2020-01-01")[0]
    assert "one of the inputs" in study.run_export("-o", study.directory / "flat.sqlite")[0]


def test_annotations_of_release_0_1_0_are_read_and_correctable(broker, tmp_path):
    journal = Journal(get_journal_path(tmp_path, "flat"))
    journal.pending_events.append((START + 2, "hall", "ON", True))
    journal.commit({})
    journal.close()
    prompt_keys = {"expires": START + 34, "step": "pan", "level": 1, "text": "Hello", "reason": ""}
    for seconds, kind, data in [
        (0, "activity", {"activity": "soup", "starts": True, "live": True}),
        (1, "step", {"activity": "soup", "step": "pan"}),
        (3, "help_needed", {}),
        (4, "prompt", {"id": "prompt-1-1", "activity": "soup", "by_hand": False} | prompt_keys),
        (9, "activity", {"activity": "soup", "starts": False, "live": True}),
        (10, "feedback", {"id": "prompt-1-1", "helpful": True}),
    ]:
        with closing(sqlite3.connect(journal.path)) as database, database:
            row = (START + seconds, kind, json.dumps(data))
            database.execute("INSERT INTO records VALUES (?, ?, ?)", row)
    with run_study(broker, tmp_path, LEARNED) as study:
        assert study.run_export()[1].cues == [START + 3, START + 4]
        ((id, help),) = Annotations.read_from(study.advance_to(60).journal).help_annotations.items()
        study.handle.execute_command(CorrectAnnotation(id, help, None))
        log = study.run_export()[1]
    assert (log.cues, log.step_marks) == ([START + 4], [(START + 1, "soup", "pan")])


class RandomAnnotator:
    """Annotates and corrects at random, and keeps a model of the expected annotations."""

    def __init__(self, study, seed):
        self.study, self.handle, self.random = study, study.handle, random.Random(seed)
        self.attempts, self.helps, self.manual_prompts, self.events = [], [], {}, []
        self.open_attempt = None

    def run_steps(self, step_count):
        actions = (
            [self.send_event] * 3
            + [self.mark_next] * 5
            + [self.mark_help, self.send_prompt, self.rate_prompt]
        )
        actions += [self.cancel_attempt, self.edit_attempt, self.add_attempt, self.move_help]
        for index in range(step_count):
            self.now = START + 10 * index
            self.study.advance_to(10 * index)
            (self.random.choice(actions) if index else self.send_event)()
        if self.open_attempt:
            self.now += 10
            self.study.advance_to(self.now - START)
            self.end_attempt()

    def execute_once_or_twice(self, command):
        for _ in range(self.random.choice([1, 1, 2])):
            self.handle.execute_command(command)

    def send_event(self):
        self.events.append((self.now + 1, ("ON", "OFF")[len(self.events) % 2]))
        self.study.advance_to(self.now + 1 - START, "hall", self.events[-1][1])

    def mark_next(self):
        if not (attempt := self.open_attempt):
            activity = self.random.choice(list(STEPS))
            self.open_attempt = AttemptAnnotation(activity=activity, start=self.now)
            self.execute_once_or_twice(MarkActivity(activity, True))
        elif self.random.random() < 0.3:
            self.end_attempt()
        else:
            step = self.random.choice([s for s in STEPS[attempt.activity] if s != attempt.step])
            self.open_attempt = attempt.model_copy(
                update={"steps": (*attempt.steps, (self.now, step))}
            )
            self.execute_once_or_twice(MarkStep(attempt.activity, step))

    def end_attempt(self):
        self.execute_once_or_twice(MarkActivity(self.open_attempt.activity, False))
        self.attempts.append(self.open_attempt.model_copy(update={"end": self.now}))
        self.open_attempt = None

    def mark_help(self):
        self.execute_once_or_twice(MarkHelpNeeded())
        self.helps.append(HelpAnnotation(time=self.now))

    def send_prompt(self):
        self.manual_prompts[self.handle.execute_command(SendPrompt(activity="soup")).id] = [
            self.now,
            None,
        ]

    def rate_prompt(self):
        if self.manual_prompts:
            id = self.random.choice(list(self.manual_prompts))
            self.manual_prompts[id][1] = verdict = self.random.choice([True, False, None])
            self.execute_once_or_twice(RatePrompt(id, verdict))

    def cancel_attempt(self):
        if self.open_attempt:
            self.apply_correction(self.open_attempt, None, [self.open_attempt])
            self.open_attempt = None

    def edit_attempt(self):
        if self.attempts:
            before = self.random.choice(self.attempts)
            after = self.generate_attempt(before.start - 7, excluded=before)
            self.apply_correction(
                before, after if self.random.random() < 0.8 else None, self.attempts
            )

    def add_attempt(self):
        if after := self.generate_attempt(self.choose_past_time()):
            self.apply_correction(None, after, self.attempts)

    def move_help(self):
        before, after = (
            self.random.choice([None, *self.helps]),
            HelpAnnotation(time=self.choose_past_time()),
        )
        self.apply_correction(before, None if after in self.helps else after, self.helps)

    def choose_past_time(self):
        return self.now - 5 - 10 * self.random.randrange(int(self.now - START) // 10)

    def generate_attempt(self, begin, excluded=None):
        """Return a random attempt that starts at `begin`, or None if it would overlap another."""
        activity, end = self.random.choice(list(STEPS)), begin + self.random.randrange(4, 40)
        others = [(attempt.start, attempt.end) for attempt in self.attempts if attempt != excluded]
        others.append((self.open_attempt.start if self.open_attempt else self.now, self.now + 1e6))
        if any(first <= end and begin <= last for first, last in others):
            return None
        names = self.random.sample(STEPS[activity], self.random.randrange(3))
        times = sorted(self.random.sample(range(int(begin), int(end)), len(names)))
        steps = tuple(zip(times, names, strict=True))
        return AttemptAnnotation(activity=activity, start=begin, end=end, steps=steps)

    def apply_correction(self, before, after, expected_annotations):
        marks = Annotations.read_from(self.handle.journal)
        annotations = (marks.attempts | marks.help_annotations).items()
        (id,) = (
            [id for id, value in annotations if value == before] if before else [f"new{self.now}"]
        )
        self.execute_once_or_twice(CorrectAnnotation(id, before, after))
        expected_annotations[:] = [
            annotation
            for annotation in [*expected_annotations, after]
            if annotation and annotation is not before
        ]


@pytest.mark.parametrize("seed", range(4))
def test_random_annotations_round_trip(study, seed):
    annotator = RandomAnnotator(study, seed)
    annotator.run_steps(90)
    attempts = sorted(annotator.attempts, key=lambda attempt: attempt.start)
    manual_prompt_times = [
        time for time, verdict in annotator.manual_prompts.values() if verdict is not False
    ]
    cues = sorted(manual_prompt_times + [help.time for help in annotator.helps])
    steps = [
        (time, stop, attempt.activity, step)
        for attempt in attempts
        for (time, step), stop in zip(
            attempt.steps,
            [*(time for time, _ in attempt.steps[1:]), attempt.end + 0.001],
            strict=False,
        )
    ]
    assert len(steps) > 3

    _, log = study.run_export()
    assert list(zip(log.times, log.values, strict=True)) == annotator.events
    assert sorted(attempt[:3] for attempt in log.attempts()) == sorted(
        (attempt.activity, attempt.start, attempt.end) for attempt in attempts
    )
    assert log.step_marks == [(time, activity, step) for time, _, activity, step in steps]
    assert log.cues == cues

    def get_labels(time):
        activity = next(
            (attempt.activity for attempt in attempts if attempt.start <= time <= attempt.end), ""
        )
        return activity, next((step for first, stop, _, step in steps if first <= time < stop), "")

    listed = parse_csv_rows(run_cli("events", study.directory / "log.txt").stdout)
    times = [datetime.fromisoformat(f"{row['time']}Z").timestamp() for row in listed]
    marked = [row for row in zip(times, listed, strict=True) if row[1]["sensor"] or row[1]["step"]]
    assert [time for time, _ in marked] == sorted(log.times + [step[0] for step in steps])
    assert [(row["activity"], row["step"]) for _, row in marked] == [
        get_labels(t) for t, _ in marked
    ]
    prompted = {
        get_labels(time) for time, row in zip(times, listed, strict=True) if row["prompt"] == "1"
    }
    assert {get_labels(cue) for cue in cues if get_labels(cue)[1]} <= prompted

    assert study.read_feature_rows() == [
        (activity, step, str(int(any(first <= cue < stop for cue in cues))))
        for first, stop, activity, step in steps
    ]


def test_invalid_command_is_rejected_and_writes_no_record(study):
    def make_attempt(start, end, *steps, activity="soup"):
        steps = tuple((START + time, step) for time, step in steps)
        return AttemptAnnotation(
            activity=activity, start=START + start, end=START + end, steps=steps
        )

    handle = study.advance_to(100)
    handle.execute_command(CorrectAnnotation("first", None, make_attempt(10, 20)))
    before = handle.journal.read_records()
    for cause, command in [
        ("loud", SetMode("loud")),
        ("from 0", Snooze(-1)),
        ("coffee", MarkActivity("coffee", True)),
        ("stir", MarkStep("soup", "stir")),
        ("start before", MarkStep("soup", "pan")),
        ("some words", SendPrompt(" ")),
        ("at most", SendPrompt("x" * 501)),
        ("too late", SendMessage("Hello", 0)),
        ("no prompt", RatePrompt("prompt-0", True)),
        ("past", CorrectAnnotation("new", None, HelpAnnotation(time=1e12))),
        ("first day", CorrectAnnotation("new", None, HelpAnnotation(time=0))),
        ("after it starts", CorrectAnnotation("new", None, make_attempt(40, 30))),
        ("between", CorrectAnnotation("new", None, make_attempt(30, 40, (50, "pan")))),
        ("wipe", CorrectAnnotation("new", None, make_attempt(30, 40, (35, "wipe")))),
        ("overlaps", CorrectAnnotation("new", None, make_attempt(15, 30))),
        ("meanwhile", CorrectAnnotation("first", make_attempt(10, 19), None)),
    ]:
        with pytest.raises(PromptingError, match=cause):
            handle.execute_command(command)
    assert handle.journal.read_records() == before


def test_stopped_daemon_and_missing_journal_raise_clear_errors(broker, tmp_path):
    result = run_cli("export", "--home", write_home(tmp_path), "--state", tmp_path)
    assert "there is no journal" in result.output
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
    with pytest.raises(PromptingError, match="stopped"):
        handle.get_status()
