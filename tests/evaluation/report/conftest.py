import pytest
from playwright.sync_api import expect

from tests.browser import chromium, tab  # noqa: F401
from tests.sample_study import *  # noqa: F403


@pytest.fixture
def open_file(tab):  # noqa: F811
    """A function that opens a report offline, and waits until its first log is drawn."""

    def open_path(path):
        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.context.set_offline(True)
        tab.goto(path.as_uri())
        expect(tab.locator("#timeline")).to_have_attribute("data-shown", "0")

    return open_path


@pytest.fixture
def open_report(run_cli, open_file, tmp_path):
    """A function that runs `prompting replay`, opens its report, and returns its output."""

    def replay_and_open(*arguments):
        output = run_cli("replay", *arguments, "--report", tmp_path / "study.html")
        open_file(tmp_path / "study.html")
        return output

    return replay_and_open
