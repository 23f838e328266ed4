"""The Days view and the view of one day, in a real browser."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from prompting.daemon.commands import SetMode
from prompting.engine.decisions import Prompt
from prompting.home import load_home, parse_home
from prompting.journal.database import Journal, get_journal_path
from prompting.journal.records import LateEventRecord
from tests.browser import is_within_phone_width, list_accessibility_violations
from tests.web.daemon_support import DAY, HOUR, NOON, find_button, run_daemon

FORMAT_1 = Path(__file__).parents[1] / "journal" / "format-1"
MIDNIGHT = NOON - 12 * HOUR
HOME = """
name: flat
zone: UTC
mode: live
sensors:
  bed: {kind: motion, room: bedroom, sends_off: false}
  cooker: {kind: motion, room: kitchen, sends_off: false}
  hall: {kind: motion, room: hall, sends_off: false}
  front: {kind: door, room: hall}
  box: {kind: door, room: kitchen}
presence: {outer_doors: [front], bedroom: bedroom, night: 22:00-08:00}
routines:
  lunch: {rooms: [kitchen], window: 12:00-13:30, takes: 3m, meal: true}
medicine:
  pills: {sensor: box, window: 09:00-10:00, early: 1h}
"""


def generate_day_events(day_index):
    """Return the events of rising at eight, a dose, lunch, an outing and bedtime."""
    movements = [(7.9, "bed"), *((8 + n / 20, "hall") for n in range(8)), (10, "hall")]
    movements += [(12.2 + n / 120, "cooker") for n in range(14)]
    movements += [(14, "hall"), (16.01, "hall"), (19, "hall"), (22.5, "bed"), (22.52, "bed")]
    events = [(hours * HOUR, sensor, "ON") for hours, sensor in movements] + [
        (HOUR, "box", "CLOSE")
    ]
    for hours, sensor in [(8.5, "box"), (14.005, "front"), (16, "front")]:
        events += [(hours * HOUR, sensor, "OPEN"), (hours * HOUR + 5, sensor, "CLOSE")]
    return [(MIDNIGHT + day_index * DAY + seconds, *rest) for seconds, *rest in sorted(events)]


def test_chart_shows_sleep_outings_meals_and_doses_and_opens_a_day(broker, tab, tmp_path):
    with run_daemon(broker, tmp_path, parse_home(HOME)) as live:
        for event in generate_day_events(0) + generate_day_events(1) + generate_day_events(2)[:-3]:
            live.publish_event(*event)
        live.advance_clock(NOON + 2 * DAY + 5 * HOUR)
        assert is_within_phone_width(tab)
        live.open_view(tab)
        for text in ("Up at0", "Hall, at 16:00", "Lunch at 12:1", "box opened at 08:30"):
            expect(tab.locator("#facts")).to_contain_text(text)
        expect(tab.locator("#verdict")).to_have_text("All seems well")

        tab.get_by_role("link", name="Days").click()
        rows = tab.locator("#chart .day")
        expect(rows).to_have_count(3)
        for selector in ("rect.asleep", "rect.out", ".meal", ".dose"):
            expect(rows.nth(1).locator(selector).first).to_be_attached()
        expect(tab.locator("#doses-weeks")).to_contain_text("3 of 3 (100%)")
        assert is_within_phone_width(tab) and list_accessibility_violations(tab) == []
        tab.emulate_media(media="print")
        expect(tab.get_by_role("navigation")).to_be_hidden()
        tab.emulate_media(media="screen")

        tab.get_by_label("A day to open").fill("2026-03-05")
        find_button(tab, "Open day").click()
        expect(tab.locator("#day-summary")).to_contain_text("Pills: box opened at 08:30")
        activations = tab.request.get(f"{live.url}day?date=2026-03-05").json()["activations"]
        assert (
            activations["sensor_indices"].count(1) == 14
        )  # every ON of a sensor that never sends OFF
        tab.get_by_role("link", name="Day before").click()
        expect(tab.get_by_role("link", name="Day after")).to_be_visible()
        expect(tab.get_by_role("link", name="Day before")).to_be_hidden()

        live.handle.execute_command(SetMode("away"))
        live.advance_clock(NOON + 4 * DAY)
        live.open_view(tab, "days")
        expect(tab.locator("#chart")).to_contain_text("Pills: due at 09:00, while away")
        expect(tab.locator("#doses-weeks")).to_contain_text("3 of 3 (100%)")
        expect(tab.locator("#chart .missed-dose")).to_have_count(0)

        for day, text in [("0001-01-01", "Nothing is kept"), ("tuesday", "A day is written as")]:
            live.open_view(tab, f"days/{day}")
            expect(tab.locator("main")).to_contain_text(text)


def test_late_events_are_drawn_at_their_real_time_or_span(broker, tab, tmp_path):
    restart, outage_start = MIDNIGHT + DAY + 6.5 * HOUR, MIDNIGHT + 22 * HOUR
    journal = Journal(get_journal_path(tmp_path, "flat"))
    journal.pending_events.append((NOON, "hall", "ON", True))
    journal.pending_events.extend((restart, sensor, "OPEN", False) for sensor in ("box", "front"))
    journal.append_record(LateEventRecord(restart, "box", "OPEN", outage_start, restart))
    door_time = outage_start + HOUR
    journal.append_record(LateEventRecord(restart, "front", "OPEN", door_time, door_time))
    journal.commit({})
    journal.close()
    with run_daemon(broker, tmp_path, parse_home(HOME)) as live:
        live.advance_clock(NOON + DAY)
        live.open_view(tab, "days/2026-03-04")
        expect(tab.locator(".chart .span.warn > title").last).to_have_text(
            "box: between 22:00 and 06:30 on Thu 5 Mar"
        )
        first_day, second_day = (
            tab.request.get(f"{live.url}day?date={date}").json()["activations"]["time_deltas"]
            for date in ("2026-03-04", "2026-03-05")
        )
        assert (first_day, second_day) == ([NOON * 10, (door_time - NOON) * 10], [])


def test_day_of_format_1_journal_is_displayed(broker, tab, tmp_path):
    shutil.copy(FORMAT_1 / "sample.sqlite", tmp_path)
    with run_daemon(broker, tmp_path, load_home(FORMAT_1 / "sample.yaml")) as live:
        prompts = live.read_records(Prompt)
        live.open_view(tab, "days")
        tab.locator("#chart summary").last.click()
        expect(tab.locator("#chart .legend")).to_contain_text("Watched")
        expect(tab.locator("#chart")).not_to_contain_text("Not known where")
        find_button(tab, "Open this day").last.click()
        expect(tab.locator("#entries")).to_contain_text(prompts[0].text)
        find_button(tab, "Helpful").first.click()
        expect(find_button(tab, "Helpful").first).to_have_attribute("aria-pressed", "true")
