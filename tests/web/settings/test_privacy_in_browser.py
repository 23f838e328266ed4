"""Consent, pause, download and erasure in a browser, with a real ntfy server."""

from zipfile import ZipFile

from playwright.sync_api import expect

from prompting.web.server import start_server
from prompting.web.settings import register_settings
from tests.brokers import wait_until
from tests.browser import list_accessibility_violations
from tests.daemon.support import write_home
from tests.integrations.notifications.conftest import ntfy, start_ntfy  # noqa: F401
from tests.web.settings.support import BrowserPage, serve_settings


def test_consent_pause_download_and_erasure(tab, broker, listener, ntfy, home_directory, state):  # noqa: F811
    (secret := home_directory / "secrets/0123456789abcdef").parent.mkdir()
    secret.write_text(ntfy.get_contact_url("son"))
    url = {"file": "secrets/0123456789abcdef"}
    write_home(home_directory, contacts={"son": {"url": url}}, alerts={"heartbeat": {"url": url}})
    page = BrowserPage(tab)
    tab.add_init_script("sessionStorage.clear()")  # skips the double-tap delay

    def check_page(title, name):
        page.expect_title(title, name)
        assert not list_accessibility_violations(tab)

    with (
        serve_settings(broker, home_directory, state) as server,
        start_server(
            server.daemon.homes,
            state,
            port=0,
            extend=lambda app: register_settings(server.app.extensions["installation"], app),
        ) as web_server,
    ):
        server.daemon.wait_online()
        tab.goto(web_server.get_sign_in_link())
        page.click_button("Read out what is recorded, and ask")
        check_page("Their agreement", "consent")
        page.expect_text("deleted after 90 days")
        tab.get_by_label("They agreed themselves").check()
        page.fill_field("Name of the person", "<b>Resident</b>")
        page.click_button("Record the answer")
        check_page("Privacy", "privacy")
        page.expect_text("<b>Resident</b>, who lives here, agreed.")

        page.click_button("Pause recording")
        page.expect_text("It resumes by itself at")
        page.check_layout("privacy paused")
        wait_until(lambda: "Nothing is watched" in str(ntfy.fetch_messages("son")))
        page.click_button("Today")
        expect(tab.locator("#verdict")).to_have_text("Recording is paused: nothing is watched")
        page.check_layout("today paused")
        page.click_button("Resume recording")
        page.expect_text("Recording is on")

        with tab.expect_download() as download:
            page.click_button("Download everything")
        assert "state/flat.consent" in ZipFile(download.value.path()).namelist()

        assert "silent-flat" in str(ntfy.fetch_messages("son", scheduled=1))
        page.click_button("Erase this home…")
        page.fill_field("To confirm", "flot")
        page.click_button("Erase everything")
        page.expect_text("Nothing was erased.")
        check_page("Erase this home", "erase")
        page.fill_field("To confirm", "Flat")
        page.click_button("Erase everything")
        page.expect_text("The home is erased")
        page.check_layout("erased")
        page.click_button("Continue")
        page.expect_title("Welcome")
        server.files.load_all()
        assert not server.daemon.homes
    assert "silent-flat" not in str(ntfy.fetch_messages("son", scheduled=1))
    assert listener.get_payloads("prompting/flat/status")[-1] == ""
    assert not list(state.glob("flat*"))
    assert [path.name for path in home_directory.rglob("*.*")] == ["flat.yaml.erased"]
    assert not secret.exists()
