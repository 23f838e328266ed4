"""A carer adds a visit, follows it, and marks alerts as normal, in a phone-sized browser."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from prompting.daemon.config_loader import ConfigLoader, Shard
from prompting.daemon.daemon import Daemon
from prompting.formatting import DAY, HOUR
from prompting.home import load_home
from prompting.journal.records import AlertRatingRecord
from prompting.mqtt.broker import Broker
from prompting.web.server import start_server
from prompting.web.settings import register_settings
from prompting.web.settings.installation import Installation
from prompting.web.settings.session import EditSession
from prompting.web.settings.suggestions import SuggestedSetting, SuggestionResult
from tests.brokers import RecordingClient
from tests.web.daemon_support import RunningDaemon
from tests.web.settings.support import BrowserPage

HOME = """\
name: flat
zone: UTC
mode: live
sensors:
  hall: {kind: motion, room: hall, sends_off: false}
  kitchen: {kind: motion, room: kitchen, sends_off: false}
  bedroom: {kind: motion, room: bedroom, sends_off: false}
  door: {kind: door, room: hall}
presence: {outer_doors: [door], bedroom: bedroom, night: 22:00-07:00}
routines:
  breakfast: {rooms: [kitchen], window: 07:00-09:00, meal: true}
watch:
  not_back: {after: 2h}
"""
MIDNIGHT = (time.time() // DAY - 2) * DAY
"""Recent, because a preview replays the last week of the wall clock."""


@pytest.fixture
def home_path(home_directory):
    (path := home_directory / "flat.yaml").write_text(HOME)
    return path


@pytest.fixture
def running(broker, home_path, state):
    daemon = Daemon(Broker(broker.host, broker.port), state, clock="events").__enter__()
    try:
        files = ConfigLoader(daemon, home_path.parent, None, Shard())
        assert not files.load_all()
        daemon.wait_online()
        extend = partial(register_settings, Installation(daemon, files, can_add=False))
        with (
            start_server(daemon.homes, state, port=0, extend=extend) as server,
            RecordingClient(broker) as listener,
        ):
            running = RunningDaemon(daemon, server, listener)
            running.advance_clock(MIDNIGHT + 6 * HOUR)
            yield running
    finally:
        with ThreadPoolExecutor() as executor:  # Playwright owns this thread's event loop
            executor.submit(daemon.__exit__).result()


def publish_movement(running, room, start_hour, end_hour):
    for offset in range(round(start_hour * HOUR) + 40, round(end_hour * HOUR), 45):
        running.publish_event(MIDNIGHT + offset, room, "ON")


def publish_passage(running, hour):
    running.publish_event(MIDNIGHT + hour * HOUR, "door", "OPEN")
    running.publish_event(MIDNIGHT + hour * HOUR + 5, "door", "CLOSE")


def save_previewed_change(page):
    page.click_button("Look at the change")
    page.expect_text("Nothing is saved yet")
    page.click_button("Save")
    page.expect_text("Saved:")


def test_carer_adds_a_visit_and_sees_when_it_happened(tab, running, home_path):
    page = BrowserPage(tab)
    running.open_view(tab, "settings/")
    page.open_entry("Pets, visitors and outings")
    page.click_button("Add a visit")
    page.fill_field("Name", "<b>home</b> carer")
    for day in tab.locator("[name=days]").all():
        day.check()
    page.expect_title("Add a visit")
    save_previewed_change(page)
    page.expect_text("08:00 to 08:45, every day")
    page.check_layout("household")
    page.click_button("Settings")
    page.open_entry("Routines")
    page.click_button("Add up at night")
    page.fill_field("What to say", "It is still night, Mum.")
    page.expect_title("Add up at night")
    save_previewed_change(page)
    assert load_home(home_path).watch.up_at_night.wording == "It is still night, Mum."

    publish_movement(running, "hall", 7.8, 8)
    publish_passage(running, 8)
    publish_movement(running, "kitchen", 8, 8.5)
    publish_passage(running, 8.5)
    publish_movement(running, "hall", 8.5, 8.7)
    running.advance_clock(MIDNIGHT + 12 * HOUR)
    page.click_button("Today")
    expect(tab.locator("#facts")).to_contain_text("<b>home</b> carer: came at 08:00, left at 08:30")
    expect(tab.locator("#facts")).to_contain_text("Breakfast: a visitor was there")
    expect(tab.locator("#verdict")).to_have_text("All seems well")
    page.check_layout("today with a visit")
    running.advance_clock(MIDNIGHT + DAY + 12 * HOUR)
    page.click_button("Days")
    expect(tab.locator(".day-bar .visit")).to_have_count(1)
    expect(tab.locator(".day-bar .missed-visit")).to_have_count(1)
    page.check_layout("days with visits")


def test_normal_alert_is_journalled_and_changes_nothing_until_saved(tab, running, home_path):
    publish_movement(running, "hall", 11.8, 12)
    publish_passage(running, 12)
    publish_passage(running, 14.5)
    publish_movement(running, "hall", 14.5, 14.7)
    running.advance_clock(MIDNIGHT + 15 * HOUR)
    page = BrowserPage(tab)
    running.open_view(tab)
    page.click_button("I have seen this")
    button = tab.locator("#alerts").get_by_role("button", name="This was normal")
    expect(button).to_be_enabled()
    page.check_layout("alert seen")
    button.click()
    page.expect_title("This was normal")
    assert [record.is_normal for record in running.read_records(AlertRatingRecord)] == [True]
    page.click_button("Look at the change")
    page.expect_text("3 hours (it was 2 hours)")
    expect(tab.locator("#replay")).to_contain_text("1 → 0", timeout=60_000)
    page.check_layout("normal preview")
    assert home_path.read_text() == HOME
    page.click_button("Save")
    page.expect_text("Saved:")
    assert running.handle.home.watch.not_back.after == 3 * HOUR
    page.click_button("Today")
    expect(tab.locator("#entries")).to_contain_text("Marked as normal")
    page.click_button("Clear")
    expect(tab.locator("#entries")).to_contain_text("Mark taken back")


def test_suggestions_ask_about_a_pet_and_leave_an_offer_unticked(tab, running, monkeypatch):
    offer = SuggestedSetting(("outings", "club"), "club", "Tue", "Twice.", {}, None, is_offer=True)
    job = SimpleNamespace(is_done=True, result=SuggestionResult(10, [offer], [], "it moves"))
    monkeypatch.setattr(EditSession, "get_analysis", lambda *arguments: job)
    page = BrowserPage(tab)
    running.open_view(tab, "settings/routines")
    page.expect_text("The history looks like it: it moves.")
    expect(tab.locator("[name=keep]")).not_to_be_checked()
    page.check_layout("routines with a pet")
    page.click_button("Yes")
    page.click_button("Save")
    page.expect_text("Saved: There is a pet.")
    assert running.handle.home.pets
