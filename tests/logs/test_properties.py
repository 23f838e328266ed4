import gzip
import io
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log, StepTag
from prompting.home import parse_home
from prompting.logs import write_log
from prompting.logs.csv_export import format_events_csv
from prompting.logs.overview import format_overview
from prompting.onboarding.log_draft import render_home_from_logs
from tests.logs.support import create_zip

FAST_SETTINGS = settings(max_examples=40, deadline=None, derandomize=True, database=None)
# Twenty minutes before Berlin's clocks went back.
START = datetime(2025, 10, 26, 0, 40, tzinfo=UTC).timestamp()

LAYOUTS = {
    "table 1": "{t:%F %T.%f} {sensor} {value} none no-prompt",
    "spreadsheet": "{t:%d.%m.%Y};{t:%I:%M:%S.%f %p};{sensor};{value};none;no-prompt",
    "assessment": "{t:%T.%f} {sensor} {value} 9.1",
    "unlabelled": "{t:%F}\t{t:%T.%f}\t{sensor}\t{value}",
    "marks": "{t:%F %T.%f} {sensor} {value} Sleeping begin",
    "labels": "{t:%F %T.%f} {sensor} {value} Sleep",
    "one place": "{t:%F %T.%f} {sensor} Hall {value} Sleep",
    "two places": "{t:%F %T.%f} {sensor} Hall Door {value} Sleep",
    "residents": "{t:%F %T.%f} {sensor} {value} 1 6 2 7",
    "csv": '{t:%F},{t:%T.%f},{sensor},{value},Step_Out="begin"',
    "history": "{sensor},{value},{t:%FT%T.%f}Z",
}
event_lists = st.lists(
    st.tuples(
        st.integers(1, 40_000_000_000),
        st.sampled_from(["M001", "M19", "D002", "T101", "LS007"]),
        st.sampled_from(["ON", "OFF", "OPEN", "CLOSE", "21.5", "0", "-3"]),
    ),
    min_size=1,
    max_size=20,
)


def assign_timestamps(events):
    now = 0
    for microseconds, sensor, value in events:
        now += microseconds
        yield START + now / 1e6, sensor, value


def format_log(layout, events):
    header = "entity_id,state,last_changed\n" if layout == "history" else ""
    return header + "".join(
        LAYOUTS[layout].format(t=datetime.fromtimestamp(time, UTC), sensor=sensor, value=value)
        + "\n"
        for time, sensor, value in events
    )


def create_recorder_database(events):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE states_meta (metadata_id, entity_id)")
        database.execute(
            "CREATE TABLE states (metadata_id, state, last_updated_ts, last_changed_ts)"
        )
        for key, (time, sensor, value) in enumerate(events):
            database.execute("INSERT INTO states_meta VALUES (?, ?)", (key, sensor))
            database.execute("INSERT INTO states VALUES (?, ?, ?, NULL)", (key, value, time))
        return database.serialize()


@pytest.mark.parametrize("layout", [*LAYOUTS, "recorder"])
@FAST_SETTINGS
@given(events=event_lists)
def test_events_round_trip_in_each_layout(parse_content, layout, events):
    events = list(assign_timestamps(events))
    times, sensors, values = map(list, zip(*events, strict=True))
    [log] = parse_content(
        create_recorder_database(events) if layout == "recorder" else format_log(layout, events)
    ).logs
    shift = 0 if log.has_dates else round((log.times[0] - times[0]) / 86_400) * 86_400
    assert [time - shift for time in log.times] == pytest.approx(times, abs=1e-5, rel=0)
    assert (log.sensors, [value.upper() for value in log.values]) == (sensors, values)


ambiguous_names = [
    "-",
    "none",
    "PM",
    "a.m.",
    "UTC",
    "Z",
    "-05",
    "end",
    "Start",
    "a-b",
    "3",
    "9.3",
    "x-3",
    "Door",
    "door",
    "=1",
    "5,5",
]
names = st.sampled_from(ambiguous_names) | st.text(
    st.characters(codec="utf-8"), min_size=1, max_size=6
)


@st.composite
def generate_logs(draw):
    gaps = draw(st.lists(st.integers(0, 4000), min_size=1, max_size=8))
    times = [START + sum(gaps[: n + 1]) / 4 for n in range(len(gaps))]
    rows = st.integers(0, len(times) - 1)
    activities = st.sampled_from(draw(st.lists(names, min_size=1, max_size=3)))
    tags = st.lists(st.builds(StepTag, rows, activities, names), max_size=5)
    marks = [
        ActivityMark(
            row, times[row] + (-0.125 if starts else 0.125) * is_between_events, activity, starts
        )
        for row, is_between_events, activity, starts in draw(
            st.lists(st.tuples(rows, st.booleans(), activities, st.booleans()), max_size=4)
        )
    ]
    cues = draw(st.lists(st.sampled_from(times) | st.just(START + 100.0625), max_size=3))
    return Log(
        "log.txt",
        times,
        [draw(names) for _ in times],
        [
            draw(st.sampled_from(["ON", "OFF", "-2.5", "ON72"]) | names.map("<{}>".format))
            for _ in times
        ],
        sorted(marks, key=lambda mark: (mark.row, mark.time)),
        sorted(draw(tags), key=lambda tag: tag.row),
        sorted(cues),
        zone=draw(st.sampled_from([UTC, ZoneInfo("Europe/Berlin")])),
    )


@settings(FAST_SETTINGS, max_examples=300)
@given(log=generate_logs())
def test_write_log_round_trips(parse_content, log):
    text = io.StringIO()
    write_log(log, text)
    assert not any(cell[0] in "=@+" for cell in text.getvalue().split())
    [restored] = parse_content(text.getvalue(), zone=log.zone).logs
    if not log.marks:
        restored.marks = []  # the parser infers them from the tags
    assert restored == log


@FAST_SETTINGS
@given(log=generate_logs())
def test_any_log_drafts_valid_home(log):
    home = parse_home(render_home_from_logs([log], "flat"))
    assert set(home.sensors) == {
        name for name in log.sensors if name.isprintable() and name.strip()
    }


CORRUPT_FRAGMENTS = [
    *(bytes([byte]) for byte in b'\0\n\r\t ,;|":-./%+09TZ\xff\x1c'),
    *"PM|nan|1e999|9999|+23:59| begin|-end|prompt|none|<do>|²|٣|\u2028".encode().split(b"|"),
    b"\nDate,Time,Sensor,Value,Prompt\n",
    b"\nSensor Time Value\n",
]


def insert_corruption(content, rng):
    for _ in range(rng.randint(1, 8)):
        offset = rng.randrange(len(content) + 1)
        fragment = rng.choice([*CORRUPT_FRAGMENTS, b"", rng.randbytes(1)])
        deleted_count = rng.choice([0, 1, len(fragment), len(fragment), 12])
        content = content[:offset] + fragment + content[offset + deleted_count :]
    return content


def test_corrupt_file_parses_or_raises_prompting_error(parse_content, trial_count=1000, seed=0):
    events = list(
        assign_timestamps([(10**6, "M001", "ON"), (10**9, "T101", "21.5"), (5, "D002", "OPEN")])
    )
    samples = [format_log(layout, events).encode() for layout in LAYOUTS]
    samples += [
        b"Date Time Sensor Status Annotation Prompt\n" + samples[0],
        create_recorder_database(events),
    ]
    samples += [gzip.compress(samples[0], mtime=0), create_zip({"log": samples[0]})]
    rng = random.Random(seed)
    success_count = 0
    for _ in range(trial_count):
        zone = rng.choice([UTC, ZoneInfo("Europe/Berlin")])
        try:
            logs = parse_content(insert_corruption(rng.choice(samples), rng), zone=zone)
        except PromptingError:
            continue
        success_count += 1
        for log in logs:
            assert len(log.times) == len(log.sensors) == len(log.values) > 0
            assert "".join(format_events_csv(log, include_log_name=True)).count("\n") >= len(
                log.times
            )
        assert list(format_overview(logs, 5))
    assert trial_count / 4 < success_count < trial_count
