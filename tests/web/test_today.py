"""The Today and Messages views, in a real browser, with a real daemon and broker."""

import re

from playwright.sync_api import expect

from prompting.daemon.commands import SetMode
from prompting.engine.decisions import Prompt
from prompting.home import parse_home
from prompting.journal.records import (
    AckRecord,
)
from prompting.web.home_list import list_homes_by_severity
from tests.brokers import wait_until
from tests.browser import (
    get_legend_shapes,
    is_visible_without_scrolling,
    is_within_phone_width,
    list_accessibility_violations,
    move_focus_to,
)
from tests.daemon.support import make_home_yaml
from tests.integrations.notifications.servers import RecordingServer
from tests.web.daemon_support import HOUR, KETTLE_PROMPT, NOON, find_button, run_daemon

JARGON = re.compile(r"level \d|apprise|broker|mqtt|\dh\d+m|outer_doors", re.IGNORECASE)
WATCHED_HOME = """
name: flat
title: Бабушка <b>
zone: UTC
mode: live
sensors:
  hall: {kind: motion, room: hall, sends_off: false}
watch:
  no_movement: {after: 2h}
"""


def test_today_shows_current_state_and_escapes_names(live, tab):
    live.publish_event(NOON, "hall", "ON")
    live.start_stalled_activity()
    live.open_view(tab)
    facts = tab.locator("#facts")
    expect(facts).to_contain_text("Making tea</script>: boil water (a guess)")
    expect(facts).to_contain_text("at 12:00")
    expect(tab.locator("#entries")).to_contain_text(f"Said: “{KETTLE_PROMPT}”")
    expect(tab.locator("#silence")).to_contain_text("The next prompt is due at 12:03")
    expect(tab.locator("#sensors")).to_contain_text("=1+1 (<b>kitchen</b>)")
    expect(tab.locator(".chart [data-key=said]")).to_have_count(1)
    assert tab.locator("main b, main i").count() == 0
    shapes = get_legend_shapes(tab, "(await import('/files.page/entries.js')).LEGEND")
    assert len(set(shapes)) == len(shapes)
    assert is_within_phone_width(tab)
    assert is_visible_without_scrolling(tab.locator("#overview"))

    live.advance_clock(NOON + 500)
    expect(tab.locator("#verdict")).to_have_text("1 alert needs you")
    expect(facts).to_contain_text(
        'no sign of "boil water"'
    )  # the need is listed as well as its alert
    expect(tab.locator("#entries")).to_contain_text("Alert")
    tab.get_by_role("slider").press("End")
    expect(tab.locator("#why")).to_contain_text("The carer has been alerted")
    assert is_visible_without_scrolling(tab.locator("#alerts li"))
    tab.locator("#health summary").click()
    assert not JARGON.search(tab.locator("main").inner_text())
    assert list_accessibility_violations(tab) == []

    live.open_view(tab, "study")
    expect(tab.locator("#alert-banner")).to_contain_text("1 alert needs you")
    expect(tab.locator("#alert-banner")).to_be_in_viewport()
    expect(tab.locator("#entries")).to_contain_text("Said, at level 1")
    assert list_accessibility_violations(tab) == []


def test_list_of_homes_shows_the_newest_alerts_with_their_dates(live, tab):
    for index, sensor in enumerate(("caddy", "kettle", "tap", "soap")):
        live.publish_event(NOON + index * 2 * HOUR + 1, sensor, "unavailable")
    live.advance_clock(NOON + 13 * HOUR)
    tab.goto(live.page.get_sign_in_link())
    reasons = tab.locator("#homes li", has_text="one:").locator("small")
    expect(reasons.nth(0)).to_contain_text(re.compile('19:00 on Wed 4 Mar: .*"evening pills"'))
    expect(reasons.nth(1)).to_contain_text(re.compile('on Wed 4 Mar: .*"soap"'))
    expect(reasons.last).to_contain_text("on its page")
    assert is_within_phone_width(tab) and list_accessibility_violations(tab) == []

    live.daemon.homes["two"].execute_command(SetMode("shadow"))
    tab.dispatch_event("body", "visibilitychange")
    expect(tab.locator("#homes li", has_text="two:")).to_contain_text("in shadow mode")
    live.page.close()
    tab.dispatch_event("body", "visibilitychange")
    expect(tab.get_by_role("alert")).to_have_text("The prompting system is not answering.")
    expect(tab.locator("#homes")).to_be_hidden()


def test_dose_is_listed_all_day_and_uncertain_dose_is_not_shown_as_missed(live, tab):
    live.publish_event(NOON + 1, "hob", "OFF")
    live.publish_event(NOON + 1, "hall", "ON")
    live.publish_event(NOON + 1, "box", "CLOSE")
    live.advance_clock(NOON + 2)
    live.open_view(tab)
    facts = tab.locator("#facts")
    expect(facts).to_contain_text("Evening pills: due 18:00 to 19:00; box not opened yet")
    expect(tab.locator("#verdict")).to_have_text("All seems well")

    live.publish_event(NOON + 5 * HOUR, "box", "OPEN")
    live.publish_event(NOON + 5 * HOUR + 9, "box", "CLOSE")
    live.advance_clock(NOON + 8 * HOUR)
    expect(facts).to_contain_text("Evening pills: box opened at 17:00")

    live.publish_event(NOON + 29 * HOUR, "box", "unavailable")
    live.advance_clock(NOON + 30.5 * HOUR)
    expect(facts).to_contain_text("Evening pills: not known")
    expect(facts).not_to_contain_text("not opened")


def test_double_tap_acknowledges_one_alert_and_undo_reopens_it(live, tab):
    live.publish_event(NOON + 1, "tap", "unavailable")
    live.publish_event(NOON + 2, "hob", "ON")
    live.advance_clock(NOON + HOUR)
    alert_count = len(live.get_engine_status().alerts)
    assert alert_count > 1
    assert is_within_phone_width(tab)
    live.open_view(tab)
    first_button = find_button(tab, "I have seen this").first
    first_button.scroll_into_view_if_needed()
    box = first_button.bounding_box()
    for _ in range(2):
        tab.mouse.click(box["x"] + box["width"] - 5, box["y"] + 10)
        tab.wait_for_timeout(200)
    expect(find_button(tab, "Undo")).to_be_enabled()
    assert len(live.read_records(AckRecord)) == 1
    assert all(alert.kind != "hazard" for alert in live.get_engine_status().alerts)
    expect(tab.locator("#facts .fault").first).to_contain_text("Hob: on since 12:00")

    find_button(tab, "Undo").click()
    expect(find_button(tab, "I have seen this")).to_have_count(alert_count)
    assert len(live.get_engine_status().alerts) == alert_count
    expect(tab.locator("#entries")).to_contain_text("Seen. 13:00: Opened again.")
    assert tab.locator("#entries li", has_text="Opened again").inner_text().count("Not yet") == 1


def test_acknowledged_condition_stays_on_top_until_carer_resolves_it(broker, tab, tmp_path):
    with run_daemon(broker, tmp_path, parse_home(WATCHED_HOME)) as live:
        live.publish_event(NOON, "hall", "ON")
        live.advance_clock(NOON + 3 * HOUR)
        assert is_within_phone_width(tab)
        live.open_view(tab)
        expect(tab.locator("#verdict")).to_have_text("1 alert needs you")
        find_button(tab, "I have seen this").click()
        expect(tab.locator("#verdict")).to_have_text("Seen, but not over")

        tab.reload()
        condition = tab.locator("#alerts li")
        expect(condition).to_contain_text("Not over · Since 4 Mar, 14:00")
        assert is_visible_without_scrolling(condition) and is_within_phone_width(tab)
        assert condition.bounding_box()["y"] < tab.locator("#facts").bounding_box()["y"]
        expect(tab.get_by_role("heading", level=1)).to_have_text("Бабушка <b>")
        (row,) = list_homes_by_severity(live.daemon.homes)
        assert (row.verdict.text, row.needs_attention) == ("Seen, but not over", True)
        assert row.display_name == "Бабушка <b>"

        find_button(condition, "I have checked: it is over").click()
        expect(tab.locator("#verdict")).to_have_text("All seems well")
        expect(condition).to_have_count(0)
        assert [record.checked for record in live.read_records(AckRecord)] == [False, True]

        find_button(tab, "Away").click()
        expect(tab.locator("#verdict")).to_have_text("Away: the resident is not being watched")


def test_controls_work_by_keyboard(live, tab):
    live.start_stalled_activity()
    live.publish_event(NOON + 126, "soap", "unavailable")
    live.advance_clock(NOON + 200)
    live.open_view(tab)
    expect(tab.locator("#health-summary")).to_contain_text("1 of 7 with a fault")

    def press_button(name):
        move_focus_to(tab, find_button(tab, name).first)
        tab.keyboard.press("Enter")

    press_button("I have seen this")
    expect(find_button(tab, "Seen")).to_be_focused()
    press_button("Visitor")
    expect(find_button(tab, "Visitor")).to_have_attribute("aria-pressed", "true")
    press_button("30 min")
    expect(tab.locator("#mode-description")).to_contain_text("Snoozed until 12:33")
    status = live.get_engine_status()
    assert (status.alerts, status.mode) == ([], "visitor")

    move_focus_to(tab, tab.get_by_role("slider"))
    tab.keyboard.press("PageDown")
    expect(tab.locator("#why")).to_contain_text(KETTLE_PROMPT)
    press_button("Help was needed at this moment")
    (help_mark,) = wait_until(lambda: live.read_marks().help_annotations).values()
    assert help_mark.time == live.read_records(Prompt)[0].time

    press_button("Unwanted")
    expect(find_button(tab, "Unwanted").first).to_have_attribute("aria-pressed", "true")
    expect(find_button(tab, "Unwanted").first).to_be_focused()
    assert list(live.read_marks().ratings.values()) == [False]
    press_button("Clear")
    wait_until(lambda: not live.read_marks().ratings)


def test_broker_outage_is_reported_and_does_not_change_last_received_time(broker, tab, tmp_path):
    with run_daemon(broker, tmp_path, parse_home(make_home_yaml()), clock="wall") as live:
        live.listener.publish("prompting/flat/sensor/hall", "ON")
        received_at = wait_until(lambda: live.get_engine_status().sensors["hall"].last_received_at)
        live.open_view(tab)
        expect(tab.locator("#health-summary")).to_contain_text("no faults")
        broker.stop()
        expect(tab.locator("#verdict")).to_have_text("The home cannot be heard")
        expect(tab.locator("#health-summary")).to_contain_text("none can be heard")
        expect(tab.locator("main")).not_to_contain_text("Errno")
        expect(tab.locator("main")).not_to_contain_text(JARGON)
        broker.start()
        expect(tab.locator("#health-summary")).to_contain_text("no faults")
        assert live.get_engine_status().sensors["hall"].last_received_at == received_at


def test_delivery_status_and_unreachable_contacts_are_shown(broker, tab, tmp_path):
    with (
        RecordingServer() as phone,
        run_daemon(broker, tmp_path, parse_home(make_home_yaml()), clock="wall") as live,
    ):
        live.open_view(tab)
        expect(tab.locator("#unreachable")).to_contain_text("contact")
        live.daemon.add_home(
            parse_home(make_home_yaml(contacts={"daughter": {"url": phone.contact_url}}))
        )
        expect(tab.locator("#unreachable")).to_be_hidden()
        live.listener.publish("prompting/flat/sensor/hob", "ON")
        expect(tab.locator("#alerts")).to_contain_text("Sent to daughter")
        phone.status = 500
        find_button(tab, "Send a test").click()
        expect(tab.locator("#notice")).to_contain_text("did not reach daughter")
        expect(tab.locator("#entries")).to_contain_text("Sent to daughter")
        assert "SECRET" not in tab.content()


def test_poll_failure_is_shown_until_polling_recovers(live, tab):
    polled_urls = re.compile("/(now|learned)$")
    tab.route(polled_urls, lambda route: route.abort())
    live.open_view(tab)
    expect(tab.locator("#poll-error")).to_contain_text("out of date")
    expect(tab.locator("#verdict")).to_have_text("Cannot tell just now")
    tab.unroute(polled_urls)
    expect(tab.locator("#poll-error")).to_be_hidden(timeout=10_000)
    expect(tab.locator("#facts")).to_contain_text("FaultsNone")

    live.page.close()
    expect(tab.locator("#facts")).to_contain_text("cannot reach the home")
    expect(tab.locator("#facts")).to_contain_text("Last news4 Mar, 12:00")
    expect(tab.locator("main")).not_to_contain_text(
        re.compile("FaultsNone|no faults|Live: prompts")
    )
    find_button(tab, "Away").click()
    expect(tab.locator("#notice")).to_contain_text("Not confirmed")


def test_reminders_with_an_interval_survive_removal_and_undo(live, tab):
    live.open_view(tab, "messages")
    for repeat, fields, expected in [
        ("Every few hours", {"at": "09:00", "until": "19:00"}, "until 19:00, every 2 hours"),
        ("Every few days", {"at": "08:00", "on": "2026-03-05"}, "and then every 2 days"),
    ]:
        tab.get_by_label(repeat).check()
        for name, value in (fields | {"text": "A drink."}).items():
            tab.locator(f"#reminder [name={name}]").fill(value)
        find_button(tab, "Set reminder").click()
        expect(tab.locator("#reminders")).to_contain_text(expected)
    find_button(tab, "Remove").first.click()
    expect(tab.locator("#reminders li")).to_have_count(1)
    find_button(tab, "Undo").click()
    expect(tab.locator("#reminders")).to_contain_text("until 19:00, every 2 hours")


def test_message_and_one_off_and_weekly_reminders(live, tab):
    live.open_view(tab, "messages")
    tab.get_by_label("Message").fill("I will ring at six.")
    find_button(tab, "Say it now").dblclick()
    expect(tab.locator("#notice")).to_contain_text("Message sent")

    def add_reminder(text, at):
        tab.get_by_label("Reminder").fill(text)
        tab.get_by_label("Time").fill(at)
        find_button(tab, "Set reminder").click()

    tab.get_by_label("Date").fill("2026-03-04")
    add_reminder("The nurse is coming.", "12:30")
    expect(tab.locator("#reminders")).to_contain_text("4 March 2026, at 12:30")
    tab.get_by_label("Every week").check()
    tab.get_by_label("Wednesday").check()
    add_reminder("Bins.", "23:30")
    expect(tab.locator("#notice")).to_contain_text("quiet hours")
    add_reminder("Bins.", "12:45")
    expect(tab.locator("#reminders")).to_contain_text("Every Wednesday, at 12:45")
    assert is_within_phone_width(tab) and list_accessibility_violations(tab) == []

    find_button(tab, "Remove").first.dblclick()
    expect(tab.locator("#reminders li")).to_have_count(1)
    find_button(tab, "Undo").click()
    expect(tab.locator("#reminders li")).to_have_count(2)
    live.publish_event(NOON + 1500, "hall", "ON")
    live.advance_clock(NOON + HOUR)
    wait_until(
        lambda: (
            live.get_published_texts() == ["I will ring at six.", "The nurse is coming.", "Bins."]
        )
    )
    expect(tab.locator("#reminders li")).to_have_count(1)
