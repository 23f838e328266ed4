"""The study view during an outage, in a real browser."""

from playwright.sync_api import expect

from prompting.home import parse_home
from tests.daemon.support import make_home_yaml
from tests.web.daemon_support import find_button, run_daemon


def test_attempt_marked_while_the_broker_is_down_shows_warnings(mosquitto, tmp_path, tab):
    with run_daemon(mosquitto, tmp_path, parse_home(make_home_yaml()), clock="wall") as daemon:
        daemon.open_view(tab, "study")
        warning = tab.locator("#outage-warning")
        expect(tab.locator("#marks")).to_have_text("None.")
        expect(warning).to_be_hidden()
        mosquitto.stop()
        expect(warning).to_contain_text("No sensor can be heard")
        find_button(tab, "Start").click()
        find_button(tab, "End").click()
        expect(tab.locator("#marks")).to_contain_text("it is not trained on", timeout=15_000)
        mosquitto.start()
        expect(warning).to_be_hidden(timeout=30_000)
