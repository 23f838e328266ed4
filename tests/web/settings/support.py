"""Helpers for the settings tests: a simulated history, and page objects for browser and client."""

import html
import os
import re
import time
from contextlib import contextmanager
from datetime import date, datetime
from html.parser import HTMLParser
from pathlib import Path
from typing import ClassVar
from urllib.parse import urljoin, urlsplit
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from prompting.daemon.config_loader import ConfigLoader, Shard
from prompting.web.app import create_app
from prompting.web.keys import OPERATOR, Keys
from prompting.web.settings import register_settings
from prompting.web.settings.installation import Installation
from tests.brokers import wait_until
from tests.browser import PHONE_VIEWPORT, list_accessibility_violations
from tests.daemon.support import create_daemon
from tests.web.settings.plain_language import assert_plain_language

ROOT = Path(__file__).parents[3]
LIST_VISIBLE_ELEMENT_TYPES = """[...document.querySelectorAll("main *")]
    .filter((element) => element.checkVisibility())
    .map((element) => `${element.tagName}.${element.className} ${element.type}`)"""
SCREENSHOT_DIRECTORY = os.environ.get("PROMPTING_TEST_PICTURES")
"""The directory in which the browser tests save a screenshot of every page."""


def iter_simulated_history():
    """Yield (time, sensor, value) for ten simulated days, shifted to end just before now."""
    rows = [line.split() for line in (ROOT / "data/everyday/history.txt").read_text().splitlines()]
    shift = date.today() - date.fromisoformat(rows[-1][0])
    for day, clock, sensor, value in rows:
        local_time = datetime.fromisoformat(f"{day} {clock}") + shift
        if (
            timestamp := local_time.replace(tzinfo=ZoneInfo("Europe/London")).timestamp()
        ) < time.time() - 90:
            yield timestamp, sensor, value


def add_simulated_history(hass):
    """Add the simulated history, and its missing sensors, to the Home Assistant stub."""
    for room in ("Bathroom", "Living room"):
        entity = f"binary_sensor.{room.lower().replace(' ', '_')}_motion"
        hass.add_entity(entity, "off", room, friendly_name=f"{room} motion", device_class="motion")
    hass.add_entity(
        "binary_sensor.fridge", "off", "Kitchen", friendly_name="Fridge", device_class="door"
    )
    for timestamp, sensor, value in iter_simulated_history():
        state = "off" if value.startswith("CLOSE") else "on"
        hass.insert_history(timestamp, f"binary_sensor.{sensor}", state)
        if sensor.endswith("motion"):
            hass.insert_history(timestamp + 5, f"binary_sensor.{sensor}", "off")


def is_settings_url(url):
    return "/settings/" in url or "/set.up/" in url


class BrowserPage:
    """A page object for a phone-sized tab or frame. It checks width, wording and accessibility."""

    _audited_pages: ClassVar = set()
    """axe is slow, so a test run audits a view again only if it has new types of element."""

    def __init__(self, tab, framed=False, skips_tap_delay=False):
        tab.set_viewport_size(PHONE_VIEWPORT)
        if skips_tap_delay:
            tab.add_init_script("sessionStorage.removeItem('prompting-tapped')")
        self.tab, self.view = tab, tab.frame_locator("iframe") if framed else tab

    def expect_title(self, title, screenshot_name=""):
        expect(self.view.locator("h2.title")).to_have_text(title)
        self.check_layout(screenshot_name or title)

    def check_layout(self, name):
        assert (
            self.view.locator("html").evaluate("page => page.scrollWidth")
            <= PHONE_VIEWPORT["width"]
        )
        frame = self.tab.frames[-1]
        if is_settings_url(frame.url):
            assert_plain_language(self.view.locator("main").text_content())
            element_types = frozenset(frame.evaluate(LIST_VISIBLE_ELEMENT_TYPES))
            view = urlsplit(frame.url).path.rpartition("/")[2]
            if not any(view == v and element_types <= types for v, types in self._audited_pages):
                self._audited_pages.add((view, element_types))
                frame.wait_for_load_state()
                assert not list_accessibility_violations(frame), name
        if SCREENSHOT_DIRECTORY:
            self.tab.wait_for_load_state()
            suffix = "" if self.view is self.tab else "-framed"
            file = re.sub(r"\W+", "-", name.lower()) + suffix
            self.tab.screenshot(path=f"{SCREENSHOT_DIRECTORY}/{file}.png", full_page=True)

    def click_button(self, name):
        exact_match = {"name": name, "exact": True}
        button, link = (self.view.get_by_role(role, **exact_match) for role in ("button", "link"))
        button.or_(link).click()

    def open_entry(self, text):
        self.view.locator("a.entry, summary").filter(has_text=text).first.click()

    def fill_field(self, label, text):
        self.view.get_by_label(label).locator("visible=true").fill(text)

    def expect_text(self, text):
        expect(self.view.locator("main")).to_contain_text(text)


class _FormParser(HTMLParser):
    """Parses each form's default field values and its buttons."""

    def __init__(self, text):
        super().__init__()
        self.forms, self._select, self._button = [], None, None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        if tag == "form":
            self.forms.append({"action": values.get("action", ""), "fields": {}, "buttons": []})
        elif tag == "select":
            self._select = values["name"]
        elif tag == "option" and self._select:
            if "selected" in values or self._select not in self.forms[-1]["fields"]:
                self.forms[-1]["fields"][self._select] = [values["value"]]
        elif tag == "input" and (values["type"] != "checkbox" or "checked" in values):
            self.forms[-1]["fields"].setdefault(values["name"], []).append(values.get("value", ""))
        elif tag == "button":
            self._button = {values["name"]: values.get("value", "")} if "name" in values else {}

    def handle_data(self, data):
        if self._button is not None:
            self.forms[-1]["buttons"].append((data.strip(), self._button))

    def handle_endtag(self, tag):
        self._select, self._button = None if tag == "select" else self._select, None


class RenderedPage:
    """One rendered response. Its forms can be submitted later, and repeatedly."""

    def __init__(self, client, response):
        self.client, self.status, self.html = client, response.status_code, response.text
        self.url = response.request.full_path
        self.text = " ".join(html.unescape(re.sub(r"<[^>]+>", " ", self.html)).split())
        if is_settings_url(self.url):
            # The errors of a manually edited file are quoted for its author, in English.
            body = re.sub(r'(?s)<script.*?</script>|<p [^>]*lang="en">.*?</p>', "", self.html)
            assert_plain_language(html.unescape(re.sub(r"<[^>]+>", " ", body)))

    def get_fields(self, button):
        return self._find_form(button, 0)[0]["fields"]

    def submit_form(self, button, overrides=(), nth=0):
        form, pressed = self._find_form(button, nth)
        data = form["fields"] | pressed | dict(overrides)
        address = urljoin(self.url, form["action"])
        response = self.client.post(address, data=data)
        while response.status_code == 307:  # Werkzeug's client would not send the body again
            response = self.client.post(response.location, data=data)
        if response.status_code == 303:
            return fetch_page(self.client, urljoin(address, response.location))
        return RenderedPage(self.client, response)

    def get_option_value(self, label):
        options = re.findall(r'<option value="([^"]+)"[^>]*>(.*?)</option>', self.html)
        return next(value for value, text in options if label in html.unescape(text))

    def follow_link(self, label):
        links = re.findall(r'<a [^>]*href="([^"]+)"[^>]*>(.*?)</a>', self.html, re.S)
        address = next(href for href, text in links if label in html.unescape(text))
        return fetch_page(self.client, html.unescape(address))

    def wait_for_job(self):
        """Poll the page until its background job is done, and return it."""

        def get_finished_page():
            time.sleep(0.1)
            return "data-waiting" not in (now := fetch_page(self.client, self.url)).html and now

        return wait_until(get_finished_page, 120)

    def _find_form(self, button, nth):
        forms = _FormParser(self.html).forms
        matches = [(f, sent) for f in forms for label, sent in f["buttons"] if label == button]
        assert matches, self.text
        return matches[nth]


def fetch_page(client, address):
    return RenderedPage(client, client.get(address, follow_redirects=True))


class SettingsServer:
    """A real daemon on a directory of home files, with its Flask app."""

    def __init__(self, daemon, home_directory):
        self.daemon, self.files = daemon, ConfigLoader(daemon, home_directory, None, Shard())
        assert self.files.is_empty or not self.files.load_all()
        self.keys = Keys(daemon.settings.state_directory)
        self.app = create_app(daemon.homes, self.keys)
        register_settings(Installation(daemon, self.files, can_add=True), self.app)
        self.client = self.create_client(OPERATOR)

    def create_client(self, grant):
        client = self.app.test_client()
        client.environ_base["HTTP_ACCEPT"] = "text/html"
        start = "/" if grant == OPERATOR else f"/{grant.home}/"
        client.get(start, query_string={"key": self.keys.create_link_key(grant), "lang": "en"})
        return client

    def get_page(self, address):
        return fetch_page(self.client, address)


@contextmanager
def serve_settings(broker, home_directory, state):
    with create_daemon(broker, state) as daemon:
        yield SettingsServer(daemon, home_directory)
