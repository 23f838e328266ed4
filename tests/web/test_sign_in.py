"""From the printed link to signing out, in real browsers, and under a path prefix."""

import re

from playwright.sync_api import expect
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from prompting.daemon.commands import SendPrompt
from prompting.web.keys import Role
from prompting.web.server import start_server
from tests.web.daemon_support import HOUR, KETTLE_PROMPT, NOON, find_button

PREFIX = "/api/frame/abc"


def mount_under_prefix(app):
    app.wsgi_app = DispatcherMiddleware(NotFound(), {PREFIX: app.wsgi_app})


def walk_main_path(live, tab, link):
    """Visit the list of homes, an alert, a mark, the days and the resident's view, and sign out."""
    live.start_stalled_activity()
    live.advance_clock(NOON + 500)
    tab.goto(link)
    homes = tab.locator("#homes li")
    expect(homes).to_contain_text(["Needs attention", "two: Nothing has been heard yet"])
    expect(homes.first).to_contain_text("1 alert needs you")
    expect(tab).not_to_have_url(re.compile("key="))
    homes.get_by_role("link", name="one").click()
    expect(tab.locator("#entries")).to_contain_text(KETTLE_PROMPT)
    find_button(tab, "I have seen this").click()
    expect(find_button(tab, "Undo")).to_be_visible()

    tab.get_by_role("link", name="Study").click()
    find_button(tab, "Start").click()
    expect(find_button(tab, "End")).to_be_enabled()
    live.advance_clock(NOON + HOUR)
    find_button(tab, "Change").click()
    tab.get_by_label("End time", exact=True).fill("2026-03-04T12:10:30")
    find_button(tab, "Save").click()
    expect(tab.locator("#marks")).to_contain_text("from 12:08:20 to 12:10:30")

    tab.get_by_role("link", name="Days").click()
    tab.locator("#chart summary").first.click()
    find_button(tab, "Open this day").click()
    expect(tab.locator("#entries")).to_contain_text(KETTLE_PROMPT)

    tab.get_by_role("link", name="Links").click()
    expect(tab.get_by_label("The resident's link")).to_have_value(re.compile("^http.*key="))
    resident_link = tab.get_by_label("The resident's link").input_value()
    find_button(tab, "Sign out").click()
    expect(tab.get_by_label("Secret")).to_be_visible()
    tab.goto(resident_link)
    live.handle.execute_command(SendPrompt("Hello."))
    find_button(tab, "Thank you").click()
    tab.goto(resident_link.partition("resident")[0])
    expect(tab.get_by_label("Secret")).to_be_visible()


def test_main_path_under_url_prefix(live, tab, tmp_path):
    missing_urls = []
    tab.on(
        "response", lambda response: response.status == 404 and missing_urls.append(response.url)
    )
    with start_server(live.daemon.homes, tmp_path, port=0, extend=mount_under_prefix) as page:
        walk_main_path(live, tab, page.describe_links().split()[4].replace("/?", f"{PREFIX}/?"))
    assert not missing_urls
    assert {cookie["path"] for cookie in tab.context.cookies()} == {f"{PREFIX}/"}


def test_secret_form_accepts_miscased_home_and_external_link_opens(live, tab, tmp_path):
    tab.goto(f"{live.page.get_url('One')}study")
    tab.get_by_label("Secret").fill("a guess")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("not this home's secret")
    tab.get_by_label("Secret").fill((tmp_path / "one.secret").read_text())
    tab.keyboard.press("Enter")
    expect(find_button(tab, "Start")).to_be_visible()

    (external_page := tmp_path / "letter.html").write_text(f'<a href="{live.url}">Mum</a>')
    tab.goto(external_page.as_uri())
    tab.get_by_role("link").click()
    expect(tab.locator("#facts")).to_contain_text("Faults")
    old_link = live.get_sign_in_link(Role.RESIDENT)
    (tmp_path / "one.secret").unlink()
    expect(tab.get_by_label("Secret")).to_be_visible()
    tab.goto(old_link)
    expect(tab.get_by_role("alert")).to_contain_text("That link does not work")
