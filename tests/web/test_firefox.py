"""The main workflow in Firefox, through Marionette, since Playwright drives only its own build."""

import shutil

import pytest

from prompting.daemon.commands import SendPrompt
from prompting.journal.records import AckRecord, AttemptAnnotation
from prompting.web.keys import Role
from tests.brokers import find_free_port, wait_until
from tests.web.daemon_support import HOUR, KETTLE_PROMPT, NOON

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.fixture
def firefox(tmp_path):
    if not FIREFOX:
        pytest.skip("Firefox is not installed")
    # Mozilla's driver may need modules that Python 3.13 has dropped.
    marionette = pytest.importorskip("marionette_driver.marionette")

    log_path = str(tmp_path / "firefox.log")
    browser = marionette.Marionette(
        "127.0.0.1",
        find_free_port(),
        app="fxdesktop",
        bin=FIREFOX,
        headless=True,
        gecko_log=log_path,
    )
    try:
        browser.start_session()
        browser.timeout.implicit = 20
        yield browser
    finally:
        browser.cleanup()


def test_sign_in_alert_mark_days_and_resident_view(live, firefox):
    def click_control(text):
        path = f"//*[self::button or self::a][.='{text}'][not(@aria-disabled='true')]"
        control = firefox.find_element("xpath", path)
        firefox.execute_script("arguments[0].scrollIntoView({block: 'center'})", [control])
        control.click()

    def wait_for_text(element_id, text):
        wait_until(lambda: text in firefox.find_element("id", element_id).text)

    live.start_stalled_activity()
    live.advance_clock(NOON + 500)
    firefox.navigate(live.get_sign_in_link())
    wait_for_text("verdict", "1 alert needs you")
    click_control("I have seen this")
    wait_until(lambda: live.read_records(AckRecord))

    click_control("Study")
    wait_for_text("entries", KETTLE_PROMPT)
    click_control("Start")
    wait_for_text("marks", "Under way")
    live.advance_clock(NOON + HOUR)
    click_control("Change")
    end = firefox.find_element("css selector", "[aria-label='End time']")
    firefox.execute_script("arguments[0].value = '2026-03-04T12:10:30'", [end])
    click_control("Save")
    wait_for_text("marks", "from 12:08:20 to 12:10:30")
    assert list(live.read_marks().attempts.values()) == [
        AttemptAnnotation(activity="tea", start=NOON + 500, end=NOON + 630)
    ]

    click_control("Days")
    firefox.find_element("css selector", "#chart summary").click()
    click_control("Open this day")
    wait_for_text("entries", KETTLE_PROMPT)
    click_control("Sign out")
    firefox.find_element("name", "secret")

    firefox.navigate(live.get_sign_in_link(Role.RESIDENT))
    prompt = live.handle.execute_command(SendPrompt("Hello."))
    wait_for_text("words", "Hello.")
    firefox.find_element("id", "done").click()
    wait_until(lambda: live.read_records(AckRecord)[-1].id == prompt.id)
