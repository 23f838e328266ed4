import runpy
from itertools import pairwise

import pytest

from prompting.formatting import DAY
from prompting.home import parse_home
from prompting.logs import read_logs
from prompting.logs.diagnostics import Outcome
from prompting.onboarding.log_draft import render_home_from_logs

LOG_COUNTS = {
    "casas-assessment": 246,
    "casas-adlnormal": 121,
    "casas-adlerror": 100,
    "casas-free-living": 1,
    "home-assistant": 1,
}


@pytest.fixture(scope="module")
def logs_by_directory(shared_directory):
    return {
        directory: read_logs([shared_directory / "data" / directory]) for directory in LOG_COUNTS
    }


@pytest.fixture(scope="module")
def reference_parser(shared_directory):
    return runpy.run_path(str(shared_directory / "referee.py"))


def get_cued_attempts(log):
    return [attempt for attempt in log.attempts() if 9 <= int(attempt.activity) <= 16]


@pytest.mark.parametrize("directory", LOG_COUNTS)
def test_every_file_and_line_is_accounted_for(shared_directory, logs_by_directory, directory):
    logs = logs_by_directory[directory]
    files = [path for path in (shared_directory / "data" / directory).rglob("*") if path.is_file()]
    assert (
        len(logs.logs)
        == LOG_COUNTS[directory]
        == len(files) - logs.diagnostics.count_outcome(Outcome.FILE_IGNORED)
    )
    origins = {log.origin for log in logs.logs}
    lines = sum(
        bool(line.strip())
        for path in files
        if str(path) in origins
        for line in path.read_text().splitlines()
    )
    used_count = sum(len(log.times) + len(log.cues) for log in logs.logs)
    assert (
        used_count
        + logs.diagnostics.count_outcome(Outcome.LINE_SKIPPED)
        + (directory == "home-assistant")
        == lines
    )
    assert used_count > (0.9 if directory == "home-assistant" else 0.99) * lines


def test_attempts_and_cues_match_reference_parser(
    shared_directory, logs_by_directory, reference_parser
):
    need_count = 0
    for log in logs_by_directory["casas-assessment"].logs:
        expected_attempts = reference_parser["attempts"](
            shared_directory / "data/casas-assessment/data" / log.name
        )
        expected_attempts.sort(key=lambda attempt: (attempt.task, attempt.start))
        actual_attempts = sorted(
            get_cued_attempts(log), key=lambda attempt: (int(attempt.activity), attempt.start)
        )
        assert [attempt.activity for attempt in actual_attempts] == [
            str(attempt.task) for attempt in expected_attempts
        ]
        for actual, reference in zip(actual_attempts, expected_attempts, strict=True):
            times = [actual.start % DAY, actual.end % DAY]
            assert times == pytest.approx([reference.start, reference.end], abs=1e-6)
            cues = [cue % DAY for cue in log.cues if actual.start <= cue <= actual.end]
            firsts = [cue for previous, cue in pairwise([-DAY, *cues]) if cue - previous >= 60]
            lasts = [cue for cue, following in pairwise([*cues, 2 * DAY]) if following - cue >= 60]
            expected = [first for first, _ in reference.needs] + [
                last for _, last in reference.needs
            ]
            assert firsts + lasts == pytest.approx(expected, abs=1e-6)
            need_count += len(firsts)
    assert need_count == 257


@pytest.mark.parametrize("use_activity_marks", [False, True])
def test_stripped_logs_retain_events_and_only_supplied_marks(
    shared_directory, logs_by_directory, reference_parser, parse_content, use_activity_marks
):
    for original in logs_by_directory["casas-assessment"].logs[::12]:
        path = shared_directory / "data/casas-assessment/data" / original.name
        [log] = parse_content(reference_parser["strip"](path, use_activity_marks)).logs
        expected_times = [
            time
            for time, sensor in zip(original.times, original.sensors, strict=True)
            if sensor[0] != "E"
        ]
        assert (log.times, log.steps, log.cues) == (expected_times, [], [])
        expected = (
            [attempt.activity for attempt in get_cued_attempts(original)]
            if use_activity_marks
            else []
        )
        assert [attempt.activity for attempt in get_cued_attempts(log)] == expected


def test_begin_and_end_marks_give_each_persons_five_tasks(logs_by_directory):
    [log] = [log for log in logs_by_directory["casas-adlnormal"].logs if log.name == "data"]
    tasks = ["Phone_Call", "Wash_hands", "Cook", "Eat", "Clean"]
    assert sorted(attempt.activity for attempt in log.attempts()) == sorted(tasks * 24)


def test_inferred_marks_reproduce_free_living_labels(shared_directory, logs_by_directory):
    [log] = logs_by_directory["casas-free-living"].logs
    labels = ["Other_Activity"] * len(log.times)
    for start, end in zip(log.marks[::2], log.marks[1::2], strict=True):
        labels[start.row : end.row + 1] = [start.activity] * (end.row + 1 - start.row)
    lines = (shared_directory / "data/casas-free-living/data").read_text().splitlines()
    assert labels == [line.split()[-1] for line in lines]
    assert len(set(log.sensors)) == len({tuple(line.split()[2:4]) for line in lines})


@pytest.mark.parametrize("directory", LOG_COUNTS)
def test_a_drafted_home_loads_in_shadow_mode(logs_by_directory, directory):
    logs = logs_by_directory[directory].logs[:30]
    home = parse_home(render_home_from_logs(logs, "flat"))
    assert home.mode == "shadow"
    sensors = {sensor for log in logs for sensor in log.sensors}
    assert set(home.sensors) == {
        sensor for sensor in sensors if not sensor.startswith(("E0", "BAT"))
    }
    assert set(home.activities) >= {mark.activity for log in logs for mark in log.marks}
