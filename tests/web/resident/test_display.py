"""The resident's tablet, in a real browser."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from prompting.daemon.commands import Acknowledge, SendMessage, SendPrompt, SetMode
from prompting.engine.decisions import Prompt
from prompting.formatting import translate
from prompting.home import parse_home
from prompting.journal.records import AckRecord
from prompting.web.keys import Role
from prompting.web.resident.display_view import TEXTS
from prompting.web.server import start_server
from tests.brokers import find_free_port, wait_until
from tests.browser import (
    PHONE_VIEWPORT,
    is_visible_without_scrolling,
    list_accessibility_violations,
)
from tests.web.daemon_support import DAY, HOUR, KETTLE_PROMPT, NOON, find_button, run_daemon
from tests.web.resident.support import (
    SOUND_RECORDER,
    assert_display_is_accessible,
    create_photo,
)

HOME = """
name: flat
zone: UTC
mode: live
health: {faults: false}
sensors:
  hall: {kind: motion, room: hall}
  kitchen: {kind: motion, room: kitchen}
visits:
  anna: {name: Anna visits, window: 16:00-17:00, days: [wed], alert: false}
  nurse: {name: insulin, window: 15:00-15:30, alert: false}
outings:
  day_centre: {window: 10:00-15:00, days: [thu], alert: false}
routines:
  supper: {rooms: [kitchen], window: 17:00-19:00, meal: true, prompt: false}
"""
QUESTION = "Is everything all right? If so, please move about a little."


@contextmanager
def run_home(broker, state_directory, port, text=HOME):
    """Run the home `text` with its page on `port`, which a tablet can reach across restarts."""
    with (
        run_daemon(broker, state_directory, parse_home(text)) as running,
        start_server(running.daemon.homes, state_directory, port=port) as running.page,
    ):
        yield running


def expect_display(tab, *lines):
    """Wait until the whole page reads `lines`, so that no technical line can be on it."""
    pattern = r"\s+".join(re.escape(word) for line in lines for word in line.split())
    expect(tab.locator("body")).to_have_text(re.compile(rf"^\s*{pattern}\s*$"), use_inner_text=True)


def test_tablet_left_open_over_a_restart_and_a_night(broker, tmp_path, tab):
    port, page_loads = find_free_port(), []
    tab.add_init_script(SOUND_RECORDER)
    tab.on("load", page_loads.append)
    tab.clock.install(time=0)  # the tablet's own clock is wrong
    with run_home(broker, tmp_path, port) as home:
        home.advance_clock(NOON)
        tab.goto(home.get_sign_in_link(Role.RESIDENT))
        afternoon = ("Wednesday afternoon", "12:00", "4 March 2026")
        expect_display(tab, *afternoon, "Coming up today", "Anna visits, 4:00 PM", "Supper")
        assert_display_is_accessible(tab)
        home.handle.execute_command(SendMessage("Hello, Mum."))
        expect_display(tab, "A message for you", "Hello, Mum.", "Thank you")

    tab.clock.fast_forward("01:00")
    expect(tab.locator("#words")).to_be_empty()
    tab.clock.fast_forward("11:00:00")
    expect(tab.locator("#heading")).to_have_text("It is night")
    expect(tab.locator("main")).to_have_css("background-color", "rgb(0, 0, 0)")
    expect(tab.locator("body")).to_have_text(
        re.compile(r"^It is night\s+11:0\d$"), use_inner_text=True
    )
    assert_display_is_accessible(tab)

    tab.context.clear_cookies()
    with run_home(broker, tmp_path, port) as home:
        home.advance_clock(NOON + DAY - 4 * HOUR)
        tab.clock.fast_forward("00:05")
        morning = ("Thursday morning", "8:00", "5 March 2026")
        expect_display(tab, *morning, "Coming up today", "Day centre, 10:00 AM", "Supper")
        home.handle.execute_command(SendMessage("Good morning."))
        expect(tab.locator("#words")).to_have_text("Good morning.")
        assert tab.evaluate("sounds") == [["local", "Hello, Mum."], ["local", "Good morning."]]
    assert len(page_loads) == 1


def test_question_is_answered_and_a_call_for_help_survives_an_outage(broker, tmp_path, tab):
    tab.clock.install()
    with run_home(broker, tmp_path, 0, HOME + "watch: {no_movement: {after: 1h}}") as home:
        home.publish_event(NOON, "hall", "ON")
        home.publish_event(NOON + 5, "hall", "OFF")
        home.advance_clock(NOON + 0.9 * HOUR)
        tab.goto(home.get_sign_in_link(Role.RESIDENT))
        expect_display(tab, "Wednesday afternoon", QUESTION, "I am fine", "I need help")
        assert_display_is_accessible(tab)
        find_button(tab, "I am fine").click()
        wait_until(lambda: home.read_records(AckRecord))
        home.advance_clock(NOON + 1.8 * HOUR)
        assert home.get_engine_status().alerts == []

        tab.route("**/help", lambda route: route.abort())
        find_button(tab, "I need help").click()
        tab.clock.fast_forward("00:05")
        notice = tab.locator("#help-notice")
        expect(notice).to_contain_text("has not got through yet")
        with tab.expect_response("**/help"):
            tab.unroute("**/help")
        expect(notice).to_have_text("We are trying to reach someone for you.")
        assert_display_is_accessible(tab)
        (alert,) = wait_until(lambda: home.listener.get_json_payloads("prompting/flat/alert"))
        assert (alert["kind"], alert["urgent"]) == ("sos", True)
        assert '"I need help" on the tablet at 13:47' in alert["text"]
        home.handle.execute_command(Acknowledge(alert["id"]))
        expect(notice).to_have_text("Someone has seen your call for help.")


@pytest.mark.parametrize(
    ("language", "heading", "button"),
    [("de", "Mittwoch", translate(TEXTS["thanks"], "de")), ("nl", "woensdag", "OK")],
)
def test_display_is_in_the_language_of_the_home(broker, tmp_path, tab, language, heading, button):
    keys = "hint instruction skipped start carry_on check check_sensor check_medicine not_opened"
    phrases = "".join(f"  {key}: {key}\n" for key in keys.split())
    text = f"{HOME}language: {language}\n" + (f"phrases:\n{phrases}" if language == "nl" else "")
    with run_home(broker, tmp_path, 0, text) as home:
        home.advance_clock(NOON)
        tab.goto(f"{home.get_sign_in_link(Role.RESIDENT)}&lang=fr")
        expect(tab.locator("#heading")).to_contain_text(heading)
        home.handle.execute_command(SendMessage("Hallo."))
        expect(tab.locator("#done")).to_have_text(button)


def test_prompt_stays_past_its_expiry_and_done_is_retried(live, tab):
    tab.add_init_script(SOUND_RECORDER)
    live.start_stalled_activity()
    tab.goto(live.get_sign_in_link(Role.RESIDENT))
    expect_display(tab, "Making tea</script>", KETTLE_PROMPT, "Done")
    live.advance_clock(NOON + 170)
    assert live.read_records(Prompt)[-1].expires < NOON + 170
    tab.reload()
    expect(find_button(tab, "Done")).to_be_focused()
    assert tab.evaluate("sounds") == []

    tab.route("**/done", lambda route: route.abort())
    with tab.expect_event("requestfailed"):
        find_button(tab, "Done").click()
    expect(tab.locator("#words")).to_be_empty()
    with tab.expect_response("**/done"):
        tab.unroute("**/done")
    assert live.read_records(AckRecord)[0].id == live.read_records(Prompt)[0].id

    live.handle.execute_command(SetMode("shadow"))
    live.publish_event(NOON + 171, "hob", "ON")
    live.advance_clock(NOON + 1900)
    live.handle.execute_command(SendMessage("Hello."))
    live.advance_clock(NOON + 2000)
    assert live.read_records(Prompt)[-1].shadow  # about the hob
    expect(tab.locator("#words")).to_have_text("Hello.")

    for size, length in [({"width": 1024, "height": 768}, 200), (PHONE_VIEWPORT, 500)]:
        tab.set_viewport_size(size)
        text = live.handle.execute_command(SendPrompt(("Put the kettle on. " * 30)[:length])).text
        expect(tab.locator("#words")).to_have_text(text)
        assert is_visible_without_scrolling(tab.locator("#words"))
        assert is_visible_without_scrolling(tab.locator("#done"))


def test_linked_picture_is_displayed_inline(broker, tmp_path, tab):
    link = "http://127.0.0.1:1/fridge.jpg"
    activity = f"activities: {{tea: {{steps: [{{id: milk, wording: {{media: '{link}'}}}}]}}}}"
    tab.route(link, lambda route: route.fulfill(body=create_photo(), content_type="image/jpeg"))
    with run_home(broker, tmp_path, 0, HOME + activity) as home:
        home.advance_clock(NOON)
        tab.goto(home.get_sign_in_link(Role.RESIDENT))
        home.handle.execute_command(SendPrompt(activity="tea", step="milk", level=3))
        expect(tab.get_by_role("img")).to_have_attribute("src", link)
        home.handle.execute_command(SendMessage("Hello."))
        expect(tab.get_by_role("img")).to_have_count(0)


def test_carer_sees_whether_the_tablet_is_connected_awake_and_able_to_speak(live, tab, chromium):
    live.open_view(tab, "resident")  # a carer's preview is no tablet
    expect(tab.locator("#heading")).to_have_text("Wednesday afternoon")
    live.open_view(tab, "tablet")
    status = tab.locator("#tablet-status")
    expect(status).to_have_text("No tablet shows the prompts.")
    with chromium.new_context() as context:
        tablet = context.new_page()
        # As over plain HTTP, and before the first touch.
        tablet.add_init_script(
            SOUND_RECORDER + "delete Navigator.prototype.wakeLock;"
            "Object.defineProperty(AudioContext.prototype, 'state', "
            "{get: () => window.isTouched ? 'running' : 'suspended'});"
        )
        tablet.goto(tab.get_by_label("The resident's link").input_value())
        expect(status).to_contain_text("until somebody touches its screen")
        assert list_accessibility_violations(tab) == []
        tablet.wait_for_function("() => document.querySelector('video').currentTime > 0")

        def report_after(script):
            with tablet.expect_response("**/report"):
                tablet.evaluate(f"{script}; document.dispatchEvent(new Event('visibilitychange'))")
            return [
                line["text"] for line in tab.request.get(f"{live.url}tablet/status").json()["lines"]
            ]

        assert report_after("isTouched = true") == [
            "The tablet is connected, and its screen is awake.",
            "The tablet can speak, and play recordings.",
        ]
        assert "has no voice" in report_after("voices.pop()")[1]
        grant_lock = "navigator.wakeLock = {request: async () => (window.lock = {released: false})}"
        assert "held awake" in report_after(grant_lock)[0]
        assert "held awake" in report_after("lock.released = true")[0]  # it is renewed
        hide_page = "Object.defineProperty(document, 'hidden', {value: true})"
        assert report_after(hide_page) == ["The tablet's screen is off, or shows something else."]
