"""Outages, late events and time limits in `prompting export`."""

import time
from datetime import UTC, datetime

import pytest

from prompting.daemon.commands import MarkActivity, MarkHelpNeeded, MarkStep
from prompting.home import load_home
from prompting.journal.database import Journal, get_journal_path
from prompting.journal.records import (
    ActivityRecord,
    BacklogRecord,
    LateEventRecord,
    OutageEndRecord,
    OutageStartRecord,
)
from prompting.logs import read_logs
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import create_daemon, publish_readings, start_home, write_home
from tests.journal.test_export import LEARNED, START, run_cli

HALL_EVENTS = [(0, "hall", "ON"), (110, "hall", "OFF"), (310, "hall", "ON"), (900, "hall", "OFF")]


def run_export(directory, *options, **settings):
    """Return the output of `export`, and its log or None."""
    home, path = write_home(directory, **LEARNED, **settings), directory / "log.txt"
    result = run_cli("export", "--home", home, "--state", directory, "-o", path, *options)
    return result.output, None if result.exit_code else read_logs([path], load_home(home))[0]


def write_journal(directory, *records, events=HALL_EVENTS):
    """Write attempts at soup from 100 to 200 s and from 300 to 400 s after `START`."""
    journal = Journal(get_journal_path(directory, "flat"))
    journal.pending_events.extend((START + offset, *event, True) for offset, *event in events)
    for offset in (100, 200, 300, 400):
        journal.append_record(ActivityRecord(START + offset, "soup", offset in (100, 300)))
    for record in records:
        journal.append_record(record)
    journal.commit({})
    journal.close()


def get_attempt_offsets(log):
    return [attempt.start - START for attempt in log.attempts()]


def test_attempt_marked_while_the_broker_is_down_is_not_trained_on(mosquitto, tmp_path):
    with create_daemon(mosquitto, tmp_path) as daemon:
        handle = start_home(daemon, **LEARNED)
        handle.execute_command(MarkActivity("dust", True))
        with RecordingClient(mosquitto) as hub:
            publish_readings(hub, "hall", "ON", "OFF")
        wait_until(lambda: len(handle.journal.read_events()) == 2)
        handle.execute_command(MarkActivity("dust", False))
        mosquitto.stop()
        wait_until(lambda: not handle.get_status().online)
        handle.execute_command(MarkActivity("soup", True))
        handle.execute_command(MarkStep("soup", "pan"))
        handle.execute_command(MarkHelpNeeded())
        handle.execute_command(MarkActivity("soup", False))
    output, log = run_export(tmp_path)
    assert [attempt.activity for attempt in log.attempts()] == ["dust"]
    assert (log.step_marks, log.cues) == ([], [])
    assert '"soup" from' in output
    assert "has an outage from" in output


def test_late_event_is_exported_at_its_own_time(broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon, RecordingClient(broker) as hub:
        journal = start_home(daemon, **LEARNED).journal
        late_time = round(time.time()) - 120
        publish_readings(hub, "hall", "ON")
        publish_readings(hub, "caddy", *[{"value": "OPEN", "time": late_time}] * 2)
        wait_until(lambda: len(journal.read_events()) == 3)
    _, log = run_export(tmp_path)
    assert (log.sensors, log.times[0]) == (["caddy", "hall"], late_time)


@pytest.mark.parametrize(
    ("lossless_sensors", "earliest", "expected_offsets"),
    [
        ((), 150, [300]),
        (("hall", "caddy"), 150, [100, 300]),
        (("caddy",), 150, [300]),
        (("hall", "caddy"), 120, [300]),  # the late event has no timestamp
    ],
)
def test_outage_is_a_gap_unless_its_backlog_is_complete_and_timed(
    tmp_path, lossless_sensors, earliest, expected_offsets
):
    write_journal(
        tmp_path,
        OutageStartRecord(START + 120),
        BacklogRecord(START + 250, lossless_sensors),
        LateEventRecord(START + 250, "caddy", "OPEN", START + earliest, START + 150),
        OutageEndRecord(START + 250),
    )
    output, log = run_export(tmp_path)
    assert get_attempt_offsets(log) == expected_offsets
    assert ("not trained on" in output) == (100 not in expected_offsets)
    assert ("caddy" in log.sensors) == (earliest == 150)
    assert ("no timestamp, and are left out: 1." in output) == (earliest != 150)


@pytest.mark.parametrize(("sensor", "expected_offsets"), [("hall", [300]), ("box", [100, 300])])
def test_unavailable_sensor_is_a_gap_only_if_the_activity_uses_it(
    tmp_path, sensor, expected_offsets
):
    fault_events = [(120, sensor, "unavailable"), (250, sensor, "OFF")]
    write_journal(tmp_path, events=sorted(HALL_EVENTS + fault_events))
    assert get_attempt_offsets(run_export(tmp_path)[1]) == expected_offsets


def test_late_mark_is_reported(tmp_path):
    write_journal(tmp_path, ActivityRecord(START + 500, "dust", True, live=False))
    assert "marks that arrived late, and are left out: 1." in run_export(tmp_path)[0]


@pytest.mark.parametrize(
    "split_time",
    ["2026-05-28 12:04", "2026-05-28T12:02:30", "2026-05-28T10:04Z"],
)
def test_time_of_day_splits_a_day_between_participants(tmp_path, split_time):
    assert datetime.fromtimestamp(START, UTC).hour == 10  # noon in Berlin
    write_journal(tmp_path)
    first, second = (
        run_export(tmp_path, option, split_time, zone="Europe/Berlin")[1]
        for option in ("--until", "--since")
    )
    assert (get_attempt_offsets(first), get_attempt_offsets(second)) == ([100], [300])
    assert first.times + second.times == [START + offset for offset, _, _ in HALL_EVENTS]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--since", "13:30"], "neither a date"),
        (["--until", "2026-05-28T25:00"], "neither a date"),
        (["--since", "2026-05-29", "--until", "2026-05-28"], "--since is after --until"),
        (["--since", "2026-05-28T11:00", "--until", "2026-05-28T10:00"], "is after --until"),
        (["--until", "0001-01-01"], "no sensor events"),
    ],
)
def test_invalid_period_is_rejected(tmp_path, options, message):
    write_journal(tmp_path)
    output, log = run_export(tmp_path, *options)
    assert log is None
    assert message in output
