"""Confirming routines on the day's chart, training on them, and accepting the result."""

import stat
from datetime import datetime, timedelta
from functools import partial

from playwright.sync_api import expect

from prompting.classifier.accepted_starts import get_starts_path
from prompting.demo import sample
from prompting.engine.rules.learned_start import LearnedStartRule
from prompting.home.yaml_editor import edit_home
from prompting.journal.annotations import Annotations
from prompting.web.keys import Grant, Role
from prompting.web.server import start_server
from prompting.web.settings import register_settings
from tests.browser import chromium, list_accessibility_violations, tab  # noqa: F401
from tests.web.settings.support import BrowserPage, iter_simulated_history, serve_settings
from tests.web.settings.test_settings import add_to_journal

# No breakfast takes 50 minutes, so the present rule prompts every day.
BREAKFAST = {"rooms": ["kitchen"], "window": "06:30-09:30", "takes": "50m", "meal": True}
ROUTINES = {"breakfast": BREAKFAST, "pills": {"sensors": ["fridge"], "window": "06:00-07:00"}}
STARTS_URL = "/everyday/settings/starts"


def tap_chart(browser_tab, hour):
    chart = browser_tab.locator("#timeline .chart")
    left, right = 96, chart.bounding_box()["width"] - 8
    chart.click(position={"x": left + (right - left) * hour / 24, "y": 30})


def uses_learned_start(server):
    rules = server.daemon.homes["everyday"]._listener.engine._rules.rules
    (rule,) = (rule for rule in rules if rule.key == "routine:breakfast")
    return isinstance(rule, LearnedStartRule)


def test_confirmed_days_train_a_start_that_the_daemon_uses(broker, home_directory, state, tab):  # noqa: F811
    home_path, starts_path = home_directory / "flat.yaml", get_starts_path(state, "everyday")
    edits = {("activities",): None, ("routines",): ROUTINES}
    home_path.write_text(home_text := edit_home(sample.EVERYDAY_HOME_PATH.read_text(), edits))
    with serve_settings(broker, home_directory, state) as server:
        add_to_journal(state, "events", [(*e, True) for e in iter_simulated_history()], "everyday")
        handle, page = server.daemon.homes["everyday"], BrowserPage(tab)
        extend = partial(register_settings, server.app.extensions["installation"])
        with start_server(server.daemon.homes, state, port=0, extend=extend) as web_server:
            tab.goto(web_server.get_sign_in_link(Grant("everyday", Role.CARER)))
            tab.goto(f"{web_server.get_url('everyday')}settings/starts")
            page.expect_text("Confirmed days: 0.")
            expect(tab.locator("main form.card h3")).to_have_text(["Breakfast"])  # not the pills
            page.click_button("Confirm another day")
            items = tab.locator("#routine-label-items")
            expect(items).to_contain_text("Breakfast: was it from 0")
            expect(tab.locator("#timeline .chart")).to_contain_text("To confirm")
            page.check_layout("confirm a routine")

            tap_chart(tab, 12.7)  # lunch, by mistake
            expect(items).to_contain_text("Breakfast: was it from 1")
            page.click_button("Yes, it was then")
            expect(items).to_contain_text("Breakfast: confirmed from 1")
            tap_chart(tab, 7.8)
            page.check_layout("correct a routine")
            assert not list_accessibility_violations(tab)
            items.get_by_role("button", name="No, it was from 0").click()
            expect(items).to_contain_text("Breakfast: confirmed from 0")
            (label,) = Annotations.read_from(handle.journal).attempts.values()
            start_time = datetime.fromtimestamp(label.start, handle.home.zone)
            assert 7 <= start_time.hour <= 8
            assert timedelta(minutes=10) < timedelta(seconds=label.end - label.start)

            for _ in range(4):
                page.click_button("‹ Day before")  # noqa: RUF001
                page.click_button("Yes, it was then")
                expect(items).to_contain_text("Breakfast: confirmed from 0")
            page.click_button("Learn from the confirmed days")
            page.expect_text("Confirmed days: 5.")
            page.click_button("Learn from these days")
            accept_button = tab.get_by_role("button", name="Use what was learned")
            expect(accept_button).to_be_visible(timeout=120_000)
            expect(tab.locator("tbody td")).to_have_text(["5", "5", "5", "0"])
            page.check_layout("offer of a learned start")
            assert not uses_learned_start(server)
            accept_button.click()
            page.expect_text("It usually counts as late from 0")
            page.check_layout("accepted start")
        assert uses_learned_start(server)
        assert stat.S_IMODE(starts_path.stat().st_mode) == 0o600
        assert home_path.read_text() == home_text

        engine = handle._listener.engine
        assert not server.files.load_all()
        assert handle._listener.engine is engine  # a reload leaves the home alone

        # An edit of the routine takes precedence, and a removed sensor does not stop the home.
        for edit in (
            {("routines", "breakfast", "takes"): "9m"},
            {("sensors", "hall_motion"): None},
        ):
            home_path.write_text(edit_home(home_text, edit))
            assert not server.files.load_all()
            assert not uses_learned_start(server)
            assert "what was learned is not in use" in server.get_page(STARTS_URL).text
        home_path.write_text(home_text)

    with serve_settings(broker, home_directory, state) as server:
        assert uses_learned_start(server)
        starts_page = server.get_page(STARTS_URL)
        refused = starts_page.submit_form("Learn from these days", {"action": "accept"})
        assert (refused.status, "out of date" in refused.text) == (400, True)
        assert starts_page.submit_form("Learn from these days", {"id": "pills"}).status == 400
        assert "Confirmed days: 5." in starts_page.submit_form("Remove what was learned").text
        assert not uses_learned_start(server)
        assert not starts_path.exists()

        starts_path.write_text("{corrupt")
        assert not server.files.load_all()
        assert not uses_learned_start(server)
