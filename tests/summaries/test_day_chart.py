"""The chart of days, as data and in a browser."""

from datetime import datetime
from pathlib import Path

from click.testing import CliRunner

from prompting.cli import main
from prompting.engine.decisions import Alert, Outcome, Presence
from prompting.home import parse_home
from prompting.summaries.day_chart import build_day_chart
from tests.browser import PHONE_VIEWPORT, chromium, tab  # noqa: F401
from tests.engine.resident import EVERYDAY_HOME_TEXT, build_everyday_home

HOME = build_everyday_home(
    "lunch", medicine={"pills": {"sensor": "fridge", "window": "08:00-09:00"}}
)
LAPSES = Path(__file__).parents[2] / "data/everyday/lapses.txt"


def parse_time(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=HOME.zone).timestamp()


def test_night_is_split_at_midnight_and_follows_daylight_saving():
    decisions = [
        Presence(parse_time("03-27 09:00"), "up", parse_time("03-27 09:00")),
        Presence(parse_time("03-28 22:40"), "asleep", parse_time("03-28 22:30")),
        Presence(parse_time("03-29 07:00"), "up", parse_time("03-29 07:00")),
    ]
    first, second = build_day_chart(
        HOME, decisions, parse_time("03-28 00:00"), parse_time("03-29 12:00")
    )["rows"]
    assert first["spans"] == [[0, 22.5, "up"], [22.5, 24, "asleep"]]
    assert second["spans"] == [[0, 7, "asleep"], [7, 12, "up"]]
    assert second["summary"] == "Asleep or resting for 6 hours."


def test_late_dose_supersedes_miss_and_alert_repeats_are_omitted():
    decisions = [
        Outcome(parse_time("06-01 09:00"), "pills", parse_time("06-01 08:00"), "missed", True),
        Alert("a", parse_time("06-01 09:00"), "medicine", "Look."),
        Alert("a.1", parse_time("06-01 09:10"), "medicine", "Look.", repeat=1),
        Outcome(parse_time("06-01 09:30"), "pills", parse_time("06-01 08:00"), "done", True),
        Outcome(parse_time("06-01 15:30"), "lunch", parse_time("06-01 11:15"), "missed", True),
    ]
    (row,) = build_day_chart(HOME, decisions, parse_time("06-01 00:00"), parse_time("06-02 00:00"))[
        "rows"
    ]
    assert row["spans"] == [[0, 24, "unknown"]]
    marks = [(mark["hour"], mark["kind"]) for mark in row["marks"]]
    assert marks == [(9, "alert"), (9.5, "dose"), (13.5, "missed")]


def test_home_with_no_presence_estimate_is_watched_except_in_outages():
    home = parse_home("name: flat\nzone: Europe/London\nsensors: {hob: {kind: burner}}")
    outages = [("05-31 20:00", "06-01 01:00"), ("06-01 12:00", "06-01 13:25")]
    first, second = build_day_chart(
        home,
        [],
        parse_time("06-01 00:00"),
        parse_time("06-03 00:00"),
        outages=[tuple(map(parse_time, outage)) for outage in outages],
    )["rows"]
    assert [state for *_, state in first["spans"]] == ["unheard", "watched"] * 2
    assert first["summary"] == "The sensors were not heard for 2 hours 25 minutes."
    assert (second["spans"], second["summary"]) == ([[0, 24, "watched"]], "Nothing to note.")


def test_report_starts_with_day_chart_and_fits_a_phone(tab, tmp_path):  # noqa: F811
    home, report = tmp_path / "home.yaml", tmp_path / "report.html"
    home.write_text(EVERYDAY_HOME_TEXT.replace("Good morning.", "<img src=x onerror=alert(1)>"))
    arguments = ["replay", str(LAPSES), "--home", str(home), "--report", str(report)]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    tab.set_viewport_size(PHONE_VIEWPORT)
    tab.goto(report.as_uri())
    day = tab.locator(".day", has_text="Fri 15 May")
    day.locator("summary").click()
    assert tab.locator(".day").count() == 5
    assert tab.locator(".day").first.bounding_box()["y"] < PHONE_VIEWPORT["height"] / 2
    assert "08:45 Said: <img src=x onerror=alert(1)> How about" in day.inner_text()
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
