import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from prompting.errors import PromptingError
from prompting.events import ActivityMark, StepTag
from prompting.journal.database import _SCHEMA
from prompting.logs import read_logs

TABLE = """\
Date Time SensorID Status Annotation Prompt
2009-05-21 14:59:54 D010 CLOSE cook-3 no-prompt
2009-05-21 14:59:58 M001 ON none no-prompt
2009-05-21 15:00:07 M002 ON cook-burner-off prompt
2009-05-21 15:00:09 A001 2.5 none no-prompt
"""
HEADERLESS_TABLE = TABLE.partition("\n")[2]
CSV = TABLE.replace(" ", ",")
START = datetime(2009, 5, 21, 14, 59, 54, tzinfo=UTC).timestamp()


def get_events(log):
    return list(zip(log.sensors, log.values, strict=True))


def get_spans(log):
    return [(attempt.activity, attempt.first_row, attempt.last_row) for attempt in log.attempts()]


def format_lines(*payloads, interval=1):
    timestamps = (datetime.fromtimestamp(START + n * interval, UTC) for n in range(len(payloads)))
    return "".join(
        f"{timestamp:%F %T} {payload}\n"
        for timestamp, payload in zip(timestamps, payloads, strict=True)
    )


def convert_to_12_hour(text):
    for old, new in [("14:59:54", "2:59:54 PM"), ("14:59:58", "2:59:58 pm")]:
        text = text.replace(old, new)
    return text.replace("15:00:07", "3:00:07 PM").replace("15:00:09", "03:00:09PM")


def reorder_columns(separator):
    rows = (line.split() for line in convert_to_12_hour(TABLE).replace(" PM", "~PM").splitlines())
    rows = ([*row[-4:][::-1], " ".join(row[1:-4]), row[0]] for row in rows)
    return "\n".join(map(separator.join, rows)).replace("~", " ")


TABLE_VARIANTS = {
    "clean": TABLE,
    "no header": HEADERLESS_TABLE,
    "no header, commas": CSV.partition("\n")[2],
    "no header, empty cells": HEADERLESS_TABLE.replace(" ", "\t").replace("none", ""),
    "tabs and spaces": TABLE.replace(" ", " \t"),
    "tabs": TABLE.replace(" ", "\t").replace("SensorID", "Sensor ID"),
    "semicolons": TABLE.replace(" ", ";").replace("2.5", "2,5").replace("2009-05-21", "21.05.09"),
    "quotes": "".join('"' + line.replace(" ", '","') + '"\n' for line in TABLE.splitlines()),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "letter case": CSV.replace("ON,", "on,").replace("prompt", "PROMPT").replace("none", "None"),
    "title and empty rows": "Sensor study, May,,\n,,,\n" + CSV.replace("\n", "\n,,,,,\n\n"),
    "typed states": CSV.replace("CLOSE", "Close.").replace("ON,", "\uff2f\uff2e,"),
    "AM/PM": convert_to_12_hour(TABLE),
    "AM/PM, commas": convert_to_12_hour(CSV).replace("2009-05-21", "5/21/2009"),
    "reordered": reorder_columns(","),
    "reordered, spaces": reorder_columns(" "),
    "one time column": CSV.replace("Date,Time", "Timestamp").replace("-21,", "-21T"),
    "month names": CSV.replace("2009-05-21", '"Thursday, May 21, 2009"'),
    "short month": TABLE.replace("2009-05-21", "21-May-09"),
    "day count": CSV.replace("2009-05-21", "39954"),
    "date with midnight": CSV.replace("2009-05-21", "2009-05-21 00:00:00"),
    "no header, prompts as 0 and 1": HEADERLESS_TABLE.replace("no-prompt", "0").replace(
        "prompt", "1"
    ),
    "no header, prompts only where given": HEADERLESS_TABLE.replace(" no-prompt", ""),
    "no header, a remark": HEADERLESS_TABLE.replace(" ", ",").replace(
        ",prompt", ",prompt,looked lost"
    ),
    "no header, quoted tabs": re.sub(r"\S+", r'"\g<0>"', HEADERLESS_TABLE).replace(" ", "\t"),
    "no header, month names": HEADERLESS_TABLE.replace(" ", "\t").replace(
        "2009-05-21", "21 May 2009"
    ),
    "no header, midnight": HEADERLESS_TABLE.replace(" ", "\t").replace("-21", "-21 00:00:00"),
    "no header, decimal commas": re.sub(
        r"(:\d\d)\t", r"\1,0\t", HEADERLESS_TABLE.replace(" ", "\t")
    ),
    "spaces among tabs": TABLE.replace(" ", "\t").replace("\tprompt", " prompt"),
    "doubled tabs": TABLE.replace(" ", "\t").replace("\tprompt", "\t\tprompt"),
    "p.m.": convert_to_12_hour(TABLE).replace(" PM", " p.m."),
    "PM set apart": convert_to_12_hour(TABLE).replace(" PM", "  PM").replace(" pm", "\tpm"),
    "PM after a narrow space": convert_to_12_hour(CSV).replace(" PM", "\u202fPM"),
    "plural headings": CSV.replace("Annotation,Prompt", "Annotations,Prompts"),
    "an extra column": re.sub(r"(Status|CLOSE|ON|2\.5) ", r"\1 Room ", TABLE),
    "a remark of two lines": re.sub(r"(Status|CLOSE|ON|2\.5),", r'\1,"a\nb",', CSV),
    "a typo": TABLE.replace("M002 ON", "M002 ONM026"),
    "no-break spaces and NULs": TABLE.replace(" ON", "\xa0ON").replace("D010", "D010\0"),
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_table_1_variants_parse_identically(parse_content, variant):
    [log] = parse_content(TABLE_VARIANTS[variant]).logs
    assert log.times == [START, START + 4, START + 13, START + 15]
    assert get_events(log) == [("D010", "CLOSE"), ("M001", "ON"), ("M002", "ON"), ("A001", "2.5")]
    assert log.steps == [StepTag(0, "cook", "3"), StepTag(2, "cook", "burner-off")]
    assert (log.cues, get_spans(log)) == ([START + 13], [("cook", 0, 2)])


@pytest.mark.parametrize("header", ["", "Date Time Sensor Status Annotation\n"])
@pytest.mark.parametrize("separator", [" ", ","])
def test_steps_need_no_prompt_column(parse_content, header, separator):
    text = header + format_lines(
        "M1 ON cook-start", "M1 OFF cook-2", "M1 ON cook-stir", "M2 ON cook-end"
    )
    [log] = parse_content(text.replace(" ", separator)).logs
    assert (log.steps, get_spans(log)) == (
        [(1, "cook", "2"), (2, "cook", "stir")],
        [("cook", 0, 3)],
    )


def test_tab_separated_names_may_contain_spaces(parse_content):
    [log] = parse_content(
        '2009-05-21\t10:00:00\tHall light\tON\t"make tea-1,make tea-2"\tprompt\n'
    ).logs
    assert (get_events(log), log.steps[1]) == ([("Hall light", "ON")], (0, "make tea", "2"))
    [log] = parse_content("2009-05-21\t10:00:00\tHall light\tON\tmake tea-1\tprompt\n").logs
    assert (get_events(log), log.steps) == ([("Hall light", "ON")], [(0, "make tea", "1")])


def test_activity_may_contain_hyphen_if_step_column_exists(parse_content):
    cells = ["make-tea,fill", "make-tea,", "make-tea,2", "none,none"]
    rows = (f"10:00:0{n},M1,ON,{cell}\n" for n, cell in enumerate(cells))
    [log] = parse_content("time,sensor,value,activity,step\n" + "".join(rows)).logs
    assert log.steps == [(0, "make-tea", "fill"), (2, "make-tea", "2")]
    assert get_spans(log) == [("make-tea", 0, 2)]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_label_column_needs_no_header_name(parse_content, separator):
    text = "date time sensor message\n" + format_lines("M1 ON Nap~begin", "M1 OFF", "M2 ON Nap~end")
    assert get_spans(parse_content(text.replace(" ", separator).replace("~", " ")).logs[0]) == [
        ("Nap", 0, 2)
    ]


def test_unused_column_is_reported(parse_content):
    summary = parse_content(CSV.replace("Prompt", "Help")).summary()
    assert "ignoring the columns under 'Help'" in summary


def test_another_activity_or_a_long_gap_ends_a_run_of_steps(parse_content):
    tags = ["make-tea-1", "none", "make-tea-2", "cook-1", "cook-2", "none", "none", "none"]
    text = format_lines(
        *(f"M1 ON {tag} no-prompt" for tag in [*tags, "cook-1", "Cook-2"]), interval=300
    )
    assert get_spans(parse_content(text).logs[0]) == [
        ("make-tea", 0, 2),
        ("cook", 3, 4),
        ("cook", 8, 9),
    ]


def test_sparse_labels_split_attempts_at_long_gaps(parse_content):
    tags = ["nap", "nap", "none", "nap", "nap"]
    text = format_lines(*(f"M1 ON {tag} no-prompt" for tag in tags), interval=3600)
    assert get_spans(parse_content(text).logs[0]) == [("nap", 0, 1), ("nap", 3, 4)]


def test_ambiguous_day_and_month_require_option(parse_content):
    ambiguous_text = CSV.replace("2009-05-21", "05/11/2009")
    with pytest.raises(PromptingError, match=r"05/11/2009.*--day-first or --month-first"):
        parse_content(ambiguous_text)
    for day_first, date in [(True, "2009-11-05"), (False, "2009-05-11")]:
        [log] = parse_content(ambiguous_text, day_first=day_first).logs
        assert log.clock(log.times[0]).startswith(date)
    [log] = parse_content(ambiguous_text + "13/11/2009,10:00:00,M1,ON,none,no-prompt\n").logs
    assert log.clock(log.times[0]).startswith("2009-11-05")


def test_assessment_tags_cues_and_marks_on_non_event_lines(parse_content):
    [log] = parse_content(
        "10:00:00.5 M001 ON\n"
        "10:00:01 system ERROR: owad() loop. 14-start\n"
        "10:00:02 M002 ON 14.10,14.2\n"
        "10:00:03 P001 1064 14.4 -44.0\n"
        "10:00:04 P001 1064 59.5\n"
        "10:00:05 Kitchen <do>/cues/K6101.wav</do> 14-end\n"
        "10:00:06 Kitchen <do>idle</do>\n"
        "10:00:07 M001 OFF 3-start.3.1\n"
        "10:00:08 M001 ON 3end\n"
    ).logs
    ten_o_clock = log.times[0] - 0.5
    assert not log.has_dates
    assert log.sensors == ["M001", "M002", "P001", "P001", "M001", "M001"]
    assert log.marks[:2] == [
        ActivityMark(1, ten_o_clock + 1, "14", True),
        ActivityMark(3, ten_o_clock + 5, "14", False),
    ]
    assert log.steps == [(1, "14", "10"), (1, "14", "2"), (2, "14", "4"), (4, "3", "1")]
    assert (log.cues, get_spans(log)) == ([ten_o_clock + 5], [("14", 1, 3), ("3", 4, 5)])


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        (["M1 ON 9-start", "M1 OFF", "M2 ON 9-end"], [("9", 0, 2)]),
        (
            ["M1 ON R1_Eat begin", "M1 OFF TV begin", "M2 ON R1_Eat end", "M3 ON Nap begin"],
            [("R1_Eat", 0, 2)],
        ),
        (['M1 ON Step_Out="begin"', 'M1 OFF Step_Out="end"'], [("Step_Out", 0, 1)]),
        (
            ["Hall ON Eat", "Hall OFF Eat", "Hall ON Other_Activity", "Hall OFF Eat", "Bed ON Eat"],
            [("Eat", 0, 1), ("Eat", 3, 4)],
        ),
        (
            ["M19 ON 1 6", "M2 ON 2 7", "M19 OFF 1 6 2 7", "M2 OFF 1 8", "M3 ON 2 7 1 8"],
            [("6", 0, 2), ("7", 1, 4), ("8", 3, 4)],
        ),
        (["M1 ON 1 6", "M2 ON 2 6", "M1 OFF 1 6", "M2 OFF 2 6"], [("6", 0, 3)]),
        (
            ["M1 ON R1 wake begin", "M2 ON R2 wake begin", "M1 OFF R2 wake end R1 wake end"],
            [("R1 wake", 0, 2), ("R2 wake", 1, 2)],
        ),
        (["M1 ON Task-1 begin", "M1 OFF", "M2 ON", "M2 OFF Task-1 end"], [("Task-1", 0, 3)]),
        (["M1 ON Wash-Up", "M1 OFF Wash-Up", "M2 ON none"], [("Wash-Up", 0, 1)]),
        (["M1 ON 1 6", "M1 OFF 1 6 2"], [("6", 0, 1)]),
        (["M1 ON Eat", "M1 OFF Eat", "M1 ON Day_End"], [("Eat", 0, 1)]),
        (["M1 ON cook-1", "M1 OFF none", "M1 ON cook-2"], [("cook", 0, 2)]),
    ],
)
@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_casas_annotations(parse_content, payloads, expected, separator):
    text = "".join(
        separator.join(line.split(" ", 4)) + "\n" for line in format_lines(*payloads).splitlines()
    )
    [log] = parse_content(text).logs
    assert get_events(log) == [tuple(payload.split()[:2]) for payload in payloads]
    assert get_spans(log) == expected


def test_locations_name_sensor_without_id(parse_content):
    [log] = parse_content(
        format_lines("Bed Bed ON Sleep", "Bed Closet ON Sleep", "Bed Ignore OFF Sleep")
    ).logs
    assert log.sensors == ["Bed", "Bed_Closet", "Bed"]
    [log] = parse_content(
        format_lines("Bed Closet ON Nap", "Bed ON Nap", "Bed Closet OFF Nap")
    ).logs
    assert get_events(log) == [("Bed_Closet", "ON"), ("Bed", "ON"), ("Bed_Closet", "OFF")]
    [log] = parse_content(
        format_lines("M1 Hall Door ON Control4-Motion Go", "T1 Ignore Den 21 Control4-T Go")
    ).logs
    assert (get_events(log), get_spans(log)) == ([("M1", "ON"), ("T1", "21")], [("Go", 0, 1)])
    assert log.rooms == {"M1": "Hall", "T1": "Den"}


def test_home_assistant_history_is_sorted_and_parsed_as_utc(parse_content):
    logs = parse_content(
        "entity_id,state,last_changed,current_temperature\n"
        "binary_sensor.door,on,2009-05-21T14:59:54.000Z\n"
        "binary_sensor.door,unavailable,2009-05-21T14:59:55.000Z\n"
        "binary_sensor.door,off,2009-05-21T14:59:58.000Z\n"
        'sensor.tv,"News, then sport",2009-05-21T14:59:56.500Z,21\n',
        zone=ZoneInfo("Asia/Tokyo"),
    )
    assert logs.logs[0].times == [START, START + 2.5, START + 4]
    assert logs.logs[0].values == ["on", "News, then sport", "off"]
    assert "unavailable or unknown" in logs.summary()
    assert "log.txt:3" in logs.summary()


def test_history_skips_initial_states_hourly_means_and_recoveries(parse_content):
    [log] = parse_content(
        "entity_id,state,last_changed\n"
        "sensor.kettle,41.5,2026-03-01T00:00:00.000Z\n"
        "sensor.kettle,12.25,2026-03-01T01:00:00.000Z\n"
        "sensor.kettle,0,2026-03-01T01:17:03.100Z\n"
        "sensor.kettle,1800,2026-03-01T07:00:02.300Z\n"
        "binary_sensor.door,on,2026-03-01T01:17:03.100Z\n"
        "binary_sensor.door,unavailable,2026-03-01T02:00:01.000Z\n"
        "binary_sensor.door,on,2026-03-01T02:00:09.000Z\n"
        "binary_sensor.door,off,2026-03-01T08:00:00.000Z\n"
    ).logs
    assert get_events(log) == [("sensor.kettle", "1800"), ("binary_sensor.door", "off")]
    [log] = parse_content(
        "entity_id,state,last_changed\n"
        "binary_sensor.door,on,2026-03-01T00:00:00.000Z\n"
        "binary_sensor.door,off,2026-03-01T08:00:00.000Z\n"
    ).logs
    assert log.values == ["off"]


@pytest.mark.parametrize("header", ["", "Start time~End time~Location~Type~Place\n---~---\n"])
@pytest.mark.parametrize("separator", ["  ", "\t\t", ","])
def test_interval_line_produces_on_and_off_events(parse_content, header, separator):
    text = header + (
        "2009-05-21 14:59:54~2009-05-21 15:00:34~Fridge~Magnetic~Kitchen\n"
        "2009-05-21 14:59:55~2009-05-21 14:59:56~Door~PIR~Living\n"
        "2009-05-21 15:00:54~2009-05-21 15:00:55~Door~PIR~Bedroom\n"
        "2009-05-21 15:00:59~2009-05-21 15:00:00~Fridge~Magnetic~Kitchen\n"
    )
    logs = parse_content(text.replace("~", separator))
    assert [time - START for time in logs[0].times] == [0, 1, 2, 40, 60, 61]
    assert logs[0].sensors == ["Fridge", *["Door_Living"] * 2, "Fridge", *["Door_Bedroom"] * 2]
    assert logs[0].values == ["ON", "ON", "OFF", "OFF", "ON", "OFF"]
    assert (logs[0].rooms["Fridge"], logs[0].kinds["Fridge"]) == ("Kitchen", "door")
    assert "no end after the start" in logs.summary()


@pytest.mark.parametrize("is_open", [False, True])
def test_recorder_database_is_read_without_modification(tmp_path, is_open):
    path = tmp_path / "home #1?.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id TEXT);
            CREATE TABLE states (state_id INTEGER PRIMARY KEY, entity_id TEXT, state TEXT,
                last_changed_ts FLOAT, last_updated_ts FLOAT, metadata_id INTEGER);
            INSERT INTO states_meta VALUES (1, 'binary_sensor.door'), (2, 'sensor.kettle');
            INSERT INTO states VALUES (1, NULL, 'on', NULL, {START}, 1),
                (2, NULL, 'on', {START}, {START + 1}, 1), (3, NULL, NULL, NULL, {START + 2}, 1),
                (4, NULL, 'off', NULL, {START + 4}, 1), (5, NULL, '900', NULL, {START + 3}, 2);
        """)
        if not is_open:
            database.close()
        before = sorted(tmp_path.iterdir()), path.read_bytes()
        logs = read_logs([path])
        assert (sorted(tmp_path.iterdir()), path.read_bytes()) == before
    assert logs.logs[0].times == [START, START + 3, START + 4]
    assert logs.logs[0].values == ["on", "900", "off"]
    assert "2 lines skipped" in logs.summary()


def test_journal_yields_only_live_events(tmp_path):
    with closing(sqlite3.connect(tmp_path / "flat.db")) as journal, journal:
        journal.executescript(_SCHEMA)
        rows = [(START, "door", "true", 0), (START + 1, "door", "false", 1)]
        journal.executemany("INSERT INTO events(time, sensor, value, live) VALUES (?,?,?,?)", rows)
    [log] = read_logs(tmp_path)
    assert (log.times, get_events(log)) == ([START + 1], [("door", "false")])
