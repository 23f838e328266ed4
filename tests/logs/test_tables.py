"""Database exports: interval tables, location tables, and columns that distinguish rows."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.errors import PromptingError
from prompting.logs import read_logs

START = datetime(2026, 4, 20, 8, tzinfo=UTC)


def get_events(log):
    """Return (seconds after START, sensor, value) for each event."""
    seconds = [time - START.timestamp() for time in log.times]
    return list(zip(seconds, log.sensors, log.values, strict=True))


def format_table(header, *rows, separator=",", time_format="%Y-%m-%d %H:%M:%S"):
    """Format `rows` under the comma-separated `header`. An integer is seconds after START."""
    lines = [header.split(",")] if header else []
    lines += [
        [
            (START + timedelta(seconds=cell)).strftime(time_format)
            if isinstance(cell, int)
            else cell
            for cell in row
        ]
        for row in rows
    ]
    return "".join(separator.join(cells) + "\n" for cells in lines)


INTERVAL_EVENTS = [(0, "7", "ON"), (10, "12", "ON"), (15, "12", "OFF"), (30, "7", "OFF")]


@pytest.mark.parametrize("separator", ["\t", "\t\t", "   \t", ",", ";", "  "])
@pytest.mark.parametrize("time_format", ["%d-%b-%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"])
def test_interval_table_gives_on_and_off_events(parse_content, separator, time_format):
    rows = [(0, 30, "7", "1"), (10, 15, "12", "1")]
    options = {"separator": separator, "time_format": time_format}
    [log] = parse_content(format_table("Start time,End time,ID,Val", *rows, **options))
    assert get_events(log) == INTERVAL_EVENTS


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("sensor,end,start", [("7", 30, 0), ("12", 15, 10)]),
        ("id,device,from,to,state", [("1", "7", 0, 30, "on"), ("2", "12", 10, 15, "true")]),
        (
            "sensor,start date,start time,end date,end time",
            [
                ("7", "2026-04-20", "08:00:00", "2026-04-20", "08:00:30"),
                ("12", "2026-04-20", "08:00:10", "2026-04-20", "08:00:15"),
            ],
        ),
    ],
)
def test_interval_columns_may_be_in_any_order(parse_content, header, rows):
    [log] = parse_content(format_table(header, *rows))
    assert get_events(log) == INTERVAL_EVENTS


def test_only_active_interval_has_end_event(parse_content):
    rows = [(0, 5, "door", "OPEN"), (10, 15, "lamp", "0"), (20, 25, "T", "1"), (30, 35, "T", "2.5")]
    logs = parse_content(format_table("start,end,sensor,value", *rows, (40, "", "door", "OPEN")))
    assert get_events(logs[0]) == [
        (0, "door", "OPEN"),
        (5, "door", "CLOSE"),
        (10, "lamp", "OFF"),
        (20, "T", "1"),
        (30, "T", "2.5"),
    ]
    assert "skipped 1 line, no end after the start" in logs.summary()


@pytest.mark.parametrize(
    "time_format", ["%d-%b-%Y %H:%M:%S", "%a %d %B %Y %H:%M", "%m/%d/%y %H:%M"]
)
@pytest.mark.parametrize("header", ["", "Start time,End time,ID"])
def test_end_time_is_never_parsed_as_sensor(parse_content, header, time_format):
    row = (0, 60, "7") if header else (0, 60, "7", "1")
    with pytest.raises(PromptingError, match="two times"):
        parse_content(format_table(header, row, separator="\t", time_format=time_format))


VISITS = [("bo", "Hall", 5), ("al", "Back Door", 9), ("al", "Hall", 0), ("bo", "Hall", 7)]
VISIT_EVENTS = {
    "al": [(0, "Hall", "ON"), (9, "Back Door", "ON")],
    "bo": [(5, "Hall", "ON"), (7, "Hall", "ON")],
}


@pytest.mark.parametrize("subject", ["patient_id", "Participant", "home id", "household"])
@pytest.mark.parametrize("columns", ["location_name,date", "room,timestamp", "sensor,time,value"])
def test_subject_column_splits_table_into_sorted_logs(parse_content, subject, columns):
    rows = [(*row, "ON") for row in VISITS] if "value" in columns else VISITS
    logs = parse_content(format_table(f"{subject},{columns}", *rows))
    assert {log.name: get_events(log) for log in logs} == VISIT_EVENTS
    assert "ignoring" not in logs.summary()


def test_subject_column_splits_frame_and_interval_table(parse_content):
    frame = pd.DataFrame(VISITS, columns=["person", "room", "time"])
    frame["time"] = START + pd.to_timedelta(frame["time"], unit="s")
    assert {log.name: get_events(log) for log in read_logs(frame)} == VISIT_EVENTS
    text = format_table("start,end,home,sensor", (0, 9, "a", "M1"), (3, 4, "b", "M1"))
    assert [get_events(log) for log in parse_content(text)] == [
        [(0, "M1", "ON"), (9, "M1", "OFF")],
        [(3, "M1", "ON"), (4, "M1", "OFF")],
    ]


def test_single_subject_retains_file_name(parse_content):
    [log] = parse_content(format_table("person,room,time", ("al", "Hall", 0), ("al", "Den", 1)))
    assert log.name == "log.txt"


def test_row_without_subject_is_reported(parse_content):
    logs = parse_content(format_table("person,room,time", *VISITS, ("", "Hall", 20)))
    assert {log.name: get_events(log) for log in logs} == VISIT_EVENTS
    assert "the person or home is missing" in logs.summary()
    assert "log.txt:6" in logs.summary()


def test_events_output_with_log_names_round_trips(parse_content):
    text = format_table("person,room,time", *VISITS)
    output = CliRunner().invoke(main, ["events", "-", "--log-names"], input=text).stdout
    assert {log.name: get_events(log) for log in parse_content(output)} == VISIT_EVENTS


def test_location_table_with_possible_value_column_is_rejected(parse_content):
    with pytest.raises(PromptingError, match="the header has no value column"):
        parse_content(format_table("person,room,time,occupied", ("al", "Hall", 0, "0")))


@pytest.mark.parametrize("qualifier", ["attribute", "_field", "Measurement", "type"])
def test_qualifier_column_separates_series_of_one_sensor(parse_content, qualifier):
    rows = [(0, "hall", "motion", "ON"), (0, "hall", "battery", "97"), (1, "tap", "flow", "2")]
    [log] = parse_content(format_table(f"time,sensor,{qualifier},value", *rows))
    assert get_events(log) == [(0, "hall_motion", "ON"), (0, "hall_battery", "97"), (1, "tap", "2")]


def test_qualifier_that_restates_the_state_is_ignored(parse_content):
    rows = [(0, "door", "opening", "1"), (1, "door", "closing", "0")]
    [log] = parse_content(format_table("time,sensor,type,value", *rows))
    assert log.sensors == ["door", "door"]


@pytest.mark.parametrize(
    ("name", "cells"), [("wing", "abababab"), ("wing", "12121212"), ("hub_id", "aaaabbbb")]
)
def test_unknown_column_that_separates_series_is_rejected(parse_content, name, cells):
    rows = [(index, "M1", "ON", cell) for index, cell in enumerate(cells)]
    with pytest.raises(PromptingError, match=f"line 1: column '{name}' distinguishes rows"):
        parse_content(format_table(f"time,sensor,value,{name}", *rows))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("event_id", list("12345678")),
        ("phase", list("aaaabbbb")),
        ("strength", ["-60", "-61"] * 4),
        ("observed", ["", "tired", "", ""] * 2),
        ("user_id", ["al", "", "", "", "bo", "", "", ""]),
        ("note", list("abababab")),
    ],
)
def test_column_that_is_not_a_key_is_ignored_with_warning(parse_content, name, cells):
    rows = [(index, "M1", "ON", cell) for index, cell in enumerate(cells)]
    logs = parse_content(format_table(f"time,sensor,value,{name}", *rows))
    assert [log.sensors for log in logs] == [["M1"] * 8]
    assert f"ignoring the columns under '{name}'" in logs.summary()


def test_unnamed_value_column_after_room_is_parsed_by_position(parse_content):
    [log] = parse_content(format_table("time,room,temperature", (0, "Hall", "21.5")))
    assert get_events(log) == [(0, "Hall", "21.5")]


@pytest.mark.parametrize("variant", ["küche", "Küche.", "Ku\u0308che", "\uff2büche"])
def test_variant_spelling_of_sensor_is_merged_with_warning(parse_content, variant):
    logs = parse_content(format_table("time,room", (0, variant), (1, "Küche"), (2, "Küche")))
    assert logs[0].sensors == ["Küche"] * 3
    assert "commonest spelling" in logs.summary()
    assert "log.txt:2" in logs.summary()


def test_interval_numbers_may_be_floats_and_missing_values_are_skipped(parse_content):
    rows = [(0, 30, "7.0", "1e0"), (10, 15, "12", "1.00"), (40, 45, "7", "NaN")]
    logs = parse_content(format_table("start,end,id,val", *rows))
    assert get_events(logs[0]) == INTERVAL_EVENTS
    assert "skipped 1 line, no sensor and value" in logs.summary()
