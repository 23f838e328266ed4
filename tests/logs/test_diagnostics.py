from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from prompting.errors import PromptingError


def get_intervals(log):
    return [round(later - earlier, 3) for earlier, later in pairwise(log.times)]


def get_diagnostic_lines(logs):
    """Return the line numbers of each diagnostic, keyed by the first three words of its reason."""
    return {
        " ".join(diagnostic.reason.split()[:3]): [line for _, lines in locations for line in lines]
        for diagnostic, locations in logs.diagnostics.locations.items()
    }


def test_invalid_lines_are_reported_and_valid_lines_are_parsed(parse_content):
    logs = parse_content(
        "2010-11-04 00:03:50.2 M003 ON\n"
        "2010-11-04 00:03:50.2 M003 ON\n"
        "\n"
        "2010-11-04 00:03:50 M003 OF\n"
        "2010-11-04 00:03:52 M004 ONM026\n"
        "2010-11-04 25:03:53 M004 OFF\n"
        "2010-02-30 00:03:53 M004 OFF\n"
        "2010-11-04 00:03:99 M004 OFF\n"
        "nonsense\n"
        "2010-11-04 00:03:54 M004\n"
        "2010-11-04 00:03:55 M 004 OFF\n"
        "2010-11-04 00:03:56 D001 CLOSE\n"
        "2010-11-04 00:03:57 D001 CLO"
    )
    assert logs.logs[0].values == ["ON", "OFF", "ON", "CLOSE"]
    assert get_diagnostic_lines(logs) == {
        "the same as": [2],
        "time steps back": [4],
        "a mistyped value,": [4, 5],
        "no date and": [6, 7, 8, 9],
        "no sensor and": [10],
        "the value is": [11],
        "cut off": [13],
    }
    assert "8 lines skipped" in logs.summary()
    assert "log.txt:6, 7, 8, 9" in logs.summary()


def test_line_numbers_are_correct_after_header_and_across_blocks(parse_content):
    rows = [f"2009-05-11,14:59:{n / 1000:09.6f},M1,ON,none,no-prompt" for n in range(30_000)]
    rows[-2] = rows[-2].replace("no-prompt", "maybe")
    logs = parse_content("\n".join(["Title", "Date,Time,Sensor,Value,Annotation,Prompt", *rows]))
    assert get_diagnostic_lines(logs) == {"above the header": [1], "the prompt column": [30_001]}
    assert len(logs.logs[0].times) == 29_999


@pytest.mark.parametrize("end", ["M1 ON", "M1 ON cook-1", "M1 ON cook-12 "])
def test_last_row_without_prompt_cell_is_skipped_as_truncated(parse_content, end):
    logs = parse_content(
        "".join(f"10:00:0{n} M1 ON cook-1 no-prompt\n" for n in range(5)) + f"10:01 {end}"
    )
    assert (len(logs.logs[0].times), get_diagnostic_lines(logs)) == (5, {"cut off": [6]})


def test_unrepairable_value_is_reported(parse_content):
    payloads = ["M1 ON", "T1 21.5", "Button TAP"] * 60 + ["M1 OcFF", "T1 28.55c"]
    logs = parse_content("".join(f"10:00:00 {payload}\n" for payload in payloads))
    assert get_diagnostic_lines(logs) == {"a value that": [181, 182]}


def test_timestamp_of_concatenated_line_is_not_parsed_as_step(parse_content):
    logs = parse_content("2010-11-04 10:00:00 M1 ON2010-11-04 10:00:11.5 M4 ON\n")
    assert (logs.logs[0].steps, get_diagnostic_lines(logs)) == ([], {"a mistyped value,": [1]})


def test_complete_last_line_needs_no_newline(parse_content):
    assert parse_content("10:00:00 D1 OPENING\n10:00:01 D1 ON").logs[0].values == ["OPENING", "ON"]


@pytest.mark.parametrize(
    "value",
    ["ONLINE", "Online", "OPENED", "CLOSED_TIGHT", "OFF-PEAK", "ON/OFF", "OPEN50%", "ONline"],
)
def test_value_with_state_prefix_is_not_repaired(parse_content, value):
    assert parse_content(f"10:00:00 X1 {value}\n").logs[0].values == [value]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Küche", "Tür_Süß", "Entrée", "Baño", "Œuf", "Кухня", "台所"])
def test_non_ascii_sensor_name_decodes_in_each_encoding(parse_content, name, encoding):
    text = "10:00:00 M1 ON\r\n" + f"10:00:01 {name} ON\r\n"
    if (content := text.encode(encoding, "ignore")).decode(encoding) == text:
        assert parse_content(content).logs[0].sensors == ["M1", name]
    else:
        assert encoding == "cp1252"


def test_last_label_that_prefixes_another_is_accepted(parse_content):
    text = "10:00:00 M1 ON Cook_Lunch\n10:00:01 M1 OFF Cooking\n10:00:02 M1 ON Cook"
    assert parse_content(text).logs == parse_content(text + "\n").logs


def test_frequent_value_is_not_repaired(parse_content):
    values = ["ON1", "ON2", "OFF"] * 2
    assert (
        parse_content("".join(f"10:00:00 Fan {value}\n" for value in values)).logs[0].values
        == values
    )


def test_undated_log_crosses_midnight_in_both_directions(parse_content):
    times = ["23:59:58", "00:00:00.1", "23:59:59.9", "00:00:01", "13:00:01", "11:00:01"]
    [log] = parse_content("".join(f"{time} M1 ON\n" for time in times)).logs
    assert get_intervals(log) == [2.1, -0.2, 1.1, 13 * 3600, -7200]


def test_daylight_saving_changes_preserve_intervals(parse_content):
    def build_text(day, *times):
        return "".join(f"{day} {time}:00 M1 ON\n" for time in times)

    zone = ZoneInfo("America/Los_Angeles")
    autumn = build_text("2010-11-07", "00:50", "01:10", "01:50", "01:05", "01:55", "02:05")
    assert get_intervals(parse_content(autumn, zone=zone).logs[0]) == [1200, 2400, 900, 3000, 600]
    assert get_intervals(
        parse_content(build_text("2010-03-14", "01:55", "03:05"), zone=zone).logs[0]
    ) == [600]
    assert "give the time zone" in parse_content(autumn).summary()


def test_descending_log_is_reversed(parse_content):
    [log] = parse_content("".join(f"2010-11-04 10:00:0{n} M{n} ON\n" for n in (4, 3, 2, 1))).logs
    assert log.sensors == ["M1", "M2", "M3", "M4"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no line has a time"),
        ("No data\n", "placeholder"),
        ("Dear reader,\n", "no line has a time"),
        ("Date,Time,Sensor,Status\n", "no line has a time"),
        ("Date,Time,Status,Prompt\n2009-05-11,10:00:00,ON,prompt\n", "no sensor column"),
        ("Date,Time,Sensor,Status\n2009-05-11,59:54.9,M1,ON\n", r"no date and time.*log.txt:2"),
        ("10:00 Küche ON\n".encode() + b"10:01 K\xfcche ON\n", "line 2: not UTF-8"),
        ("2009-05-11 10:00 M1 ON\n21/05/2009 10:01 M1 OFF\n", "21/05/2009 is not written like"),
        ("2026-03-03 07:10:00 INFO server has started\n", "layout is not known"),
        ("2026-03-03 07:10:00 ON M001\n", "layout is not known"),
        ("2026-03-03 07:10:00 0 1 0 0 1\n", "layout is not known"),
        ("time,warmth,damp\n2026-03-03 07:10:00,21,40\n", "layout is not known"),
        ("2026-03-03 07:10:00 sensor=M1 value=ON\n", "layout is not known"),
        ("2026-03-03 07:10:00 2026-03-03 07:10:40 Sleeping\n", "layout is not known"),
        ("2026-03-03 07:10:00 2026-03-03 07:10:40 24 1\n", "layout is not known"),
        (b"SQLite format 3\0" + b"x" * 200, "database can't be read"),
        (b"\x1f\x8b\x08 broken", "can't be unpacked"),
        (b"PK\x03\x04 broken", "can't be unpacked"),
    ],
)
def test_unusable_file_raises_with_cause(parse_content, content, cause):
    with pytest.raises(PromptingError, match=cause) as error:
        parse_content(content)
    assert "log.txt" in str(error.value)
