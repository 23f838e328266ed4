"""The language of the pages, in a browser against a real daemon."""

import re
from html import unescape
from zoneinfo import available_timezones

import pytest
from babel.dates import get_day_names, get_month_names
from playwright.sync_api import expect

from prompting.formatting import LANGUAGES
from prompting.home import load_home
from prompting.home.phrases import BUILT_IN_PHRASES
from prompting.web.keys import Role
from tests.formatting.pseudo_locale import find_words, pseudo_locale  # noqa: F401
from tests.formatting.source_checks import TextCollector
from tests.web.conftest import HOME
from tests.web.daemon_support import NOON, run_daemon
from tests.web.settings.support import serve_settings

GERMAN_HOME = HOME.replace("NAME", "one") + "language: de\n"
DATE_NAMES = [
    name
    for get_names in (get_day_names, get_month_names)
    for width in ("wide", "abbreviated")
    for name in get_names(width, locale="de").values()
]
EXPECTED_WORDS = find_words(" ".join([re.sub(r"\w+:", "", GERMAN_HOME), *DATE_NAMES]))
EXPECTED_WORDS |= find_words(" ".join(["caddy hob hall box um", *BUILT_IN_PHRASES["de"].values()]))
"""The user's own words, the German prompts, and those of the browser's German dates."""
PROPER_NAMES = {*LANGUAGES.values(), *(zone.replace("_", " ") for zone in available_timezones())}


@pytest.fixture
def german_daemon(broker, tmp_path):
    (path := tmp_path / "one.yaml").write_text(GERMAN_HOME)
    with run_daemon(broker, tmp_path, load_home(path)) as daemon:
        daemon.advance_clock(NOON)
        daemon.start_stalled_activity()
        daemon.publish_event(NOON + 130, "hob", "ON")
        daemon.advance_clock(NOON + 3 * 3600)
        yield daemon


def read_status(tab, daemon):
    return tab.request.get(f"{daemon.url}now").text()


def test_browser_may_choose_a_language_but_mqtt_and_the_resident_keep_the_homes(german_daemon, tab):
    german_daemon.open_view(tab)
    expect(tab.locator("html")).to_have_attribute("lang", "de")
    assert re.search(r"\d (Minuten|Stunden)", read_status(tab, german_daemon))

    tab.get_by_role("link", name="Français").click()
    tab.goto(german_daemon.url)
    expect(tab.locator("html")).to_have_attribute("lang", "fr")
    assert re.search(r"\d (minutes|heures)", status := read_status(tab, german_daemon))
    assert not re.search("Minuten|Stunden", status)
    alerts = german_daemon.listener.get_json_payloads("prompting/one/alert")
    assert any(re.search("Minuten|Stunden", alert["text"]) for alert in alerts)

    tab.goto(f"{german_daemon.url}?lang=../../en")
    expect(tab.locator("html")).to_have_attribute("lang", "fr")
    tab.goto(german_daemon.get_sign_in_link(Role.RESIDENT))
    expect(tab.locator("html")).to_have_attribute("lang", "de")


def find_unmarked_text(html):
    texts = {text for _, text in TextCollector(html).texts} - PROPER_NAMES
    return {text for text in texts if find_words(text) - EXPECTED_WORDS}


def test_text_that_scripts_render_is_marked(pseudo_locale, german_daemon, tab):  # noqa: F811
    unmarked = set()
    for view in ("", "days", "messages", "study", "tablet", "voice", "resident"):
        german_daemon.open_view(tab, view)
        tab.wait_for_load_state("networkidle")
        assert "§" in tab.inner_text("body")
        unmarked.update((view, text) for text in find_unmarked_text(tab.content()))
    assert not unmarked, "\n".join(map(str, sorted(unmarked)))


def test_text_of_every_linked_page_is_marked(pseudo_locale, broker, tmp_path):  # noqa: F811
    (home_directory := tmp_path / "homes").mkdir()
    (home_directory / "one.yaml").write_text(GERMAN_HOME)
    unmarked, urls = set(), ["/", "/one/"]
    with serve_settings(broker, home_directory, tmp_path / "state") as server:
        server.client.get("/?lang=de")
        for url in urls:
            response = server.client.get(url, follow_redirects=True)
            if response.mimetype == "text/html":
                unmarked.update((url, text) for text in find_unmarked_text(response.text))
                for link in re.findall(r'<a [^>]*href="(/[^"#]*)', response.text):
                    if (target := unescape(link)) not in urls and "key=" not in target:
                        urls.append(target)
    assert len(urls) > 20
    assert not unmarked, "\n".join(map(str, sorted(unmarked)))
