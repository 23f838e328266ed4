"""From an empty folder to a prompt and an alert, on a phone, with `prompting run` as it is started.

`real_hass` is real Home Assistant, where there is one; `hass` is that and its stand-in in turn.
"""

import re

import psutil
from playwright.sync_api import expect

from prompting.home import load_home
from tests.brokers import RecordingClient, find_free_port, wait_until
from tests.daemon.support import DaemonProcess
from tests.integrations.home_assistant.mock_server import MockHomeAssistant
from tests.integrations.notifications.servers import RecordingServer
from tests.web.settings.supervisor import IngressProxy, SupervisorApi
from tests.web.settings.support import BrowserPage, add_simulated_history

SHORT_TIMEOUT_MINUTES = "0.01"
LARDER_DOOR = "binary_sensor.larder_door"
"""An outer door's prompts depend on the time of day, and an opened pill box suppresses its own."""


def add_larder_door(hass):
    if isinstance(hass, MockHomeAssistant):
        hass.add_entity(
            LARDER_DOOR, "off", "Kitchen", friendly_name="Larder door", device_class="door"
        )
    else:
        hass.add_entity(LARDER_DOOR, "off", friendly_name="Larder door", device_class="door")


def get_operator_link(run):
    run.wait_for_log("open this link")
    return re.search(r"http://\S+", run.read_log().partition("open this link")[2])[0]


def submit_welcome_form(browser_page):
    browser_page.expect_title("Welcome")
    browser_page.fill_field("A short name", "Mum's flat")
    browser_page.view.get_by_label("time zone").select_option("Europe/London")
    browser_page.click_button("Next")


def finish_setup(browser_page, hass, son):
    """From the sensors to the start, with a test of the speaker and of each contact."""
    browser_page.expect_title("Sensors")
    door = browser_page.view.locator(".sensor", has_text="Front door")
    expect(door).to_contain_text("Door or lid, Hall")
    expect(browser_page.view.locator(".sensor", has_text="battery")).to_have_count(0)
    browser_page.tab.wait_for_event("response", lambda response: response.url.endswith("/uses"))
    hass.set("binary_sensor.front_door", "on")
    expect(door).to_have_class(re.compile("lit"))
    expect(browser_page.view.locator(".lit")).to_have_count(1)
    browser_page.check_layout("sensors lit")
    hass.set("binary_sensor.front_door", "off")
    browser_page.open_entry("Hob")
    browser_page.fill_field("They call it", "cooker")
    browser_page.check_layout("sensor opened")
    browser_page.click_button("Next")

    browser_page.expect_title("Pets, visitors and outings")
    browser_page.click_button("Next")

    browser_page.expect_title("Routines", "routines waiting")
    if isinstance(hass, MockHomeAssistant):  # a new Home Assistant has no history
        browser_page.expect_text("Found in")
        browser_page.check_layout("routines found")
        # These would alert at some times of day, as the history ends where the test begins.
        for rule in browser_page.view.locator("[name=keep]:not([value$=breakfast])").all():
            rule.uncheck()
        browser_page.click_button("Keep the ticked ones")
        browser_page.expect_text("Meals and other routines")
    else:
        browser_page.expect_text("Go on without routines. Prompting keeps its own history")
    browser_page.check_layout("routines")
    browser_page.click_button("Next")

    browser_page.expect_title("Medicine and hazards")
    browser_page.click_button("Add morning medicine")
    browser_page.expect_title("Add morning medicine")
    expect(browser_page.view.get_by_label("sensor on the box")).to_have_value("pill_box")
    browser_page.click_button("Save")
    browser_page.click_button("Add door left open")
    browser_page.view.locator("[name=sensor]").select_option("larder_door")
    browser_page.fill_field("Ask them to check it after", SHORT_TIMEOUT_MINUTES)
    browser_page.click_button("Save")
    browser_page.open_entry("The cooker on")
    browser_page.fill_field("Ask them to check it after", SHORT_TIMEOUT_MINUTES)
    browser_page.fill_field("alert you after", SHORT_TIMEOUT_MINUTES)
    browser_page.check_layout("hazard")
    browser_page.click_button("Save")
    browser_page.expect_title("Medicine and hazards", "safety chosen")
    browser_page.click_button("Next")

    browser_page.expect_title("Speaker")
    browser_page.view.get_by_label("(Kitchen)").check()
    browser_page.fill_field("Words for a test", "Testing")
    browser_page.click_button("Say a test")
    browser_page.expect_text("The test was sent")
    wait_until(lambda: hass.utterances == [("media_player.kitchen", "Testing")])
    browser_page.click_button("Next")

    browser_page.expect_title("Who is alerted")
    browser_page.open_entry("Add a phone with Home Assistant")
    browser_page.fill_field("Their name", "Daughter")
    browser_page.click_button("Add")
    browser_page.click_button("Send a test")
    browser_page.expect_text("A test was sent to Daughter")
    wait_until(lambda: "only a test" in str(hass.pushed))
    browser_page.open_entry("ntfy app")
    browser_page.fill_field("Their name", "Son")
    browser_page.fill_field("Server", son.url)
    browser_page.check_layout("contacts adding")
    browser_page.click_button("Add")
    browser_page.view.get_by_role("button", name="Send a test").nth(1).click()
    browser_page.expect_text("A test was sent to Son")
    assert b"only a test" in son.accepted_requests[0].body
    browser_page.check_layout("contacts")
    browser_page.click_button("Next")

    browser_page.expect_title("Their agreement")
    browser_page.expect_text("it sends a message to: Daughter and Son.")
    browser_page.view.get_by_label("They agreed themselves").check()
    browser_page.fill_field("Name of the person", "Resident")
    browser_page.click_button("Record the answer")

    browser_page.expect_title("Ready to start")
    browser_page.click_button("Start in shadow mode")
    browser_page.expect_title("What it would have said", "trial new")


def enable_live_mode_and_expect_prompt(browser_page, hass):
    browser_page.click_button("Today")
    expect(browser_page.view.locator("#facts")).to_contain_text(re.compile(r"Still on\s*Nothing"))
    browser_page.check_layout("today")
    hass.set(LARDER_DOOR, "on")
    browser_page.expect_text("Please check the larder door.")
    hass.set(LARDER_DOOR, "off")
    browser_page.click_button("See what it would have said")
    browser_page.expect_text("“Please check the larder door.”")
    assert len(hass.utterances) == 1
    browser_page.open_entry("Go live without waiting")
    browser_page.check_layout("trial")
    browser_page.click_button("Go live")
    browser_page.expect_title("Prompting is live")

    hass.set("sensor.hob_power", "1500")
    wait_until(lambda: ("media_player.kitchen", "Please check the cooker.") in hass.utterances, 60)
    wait_until(lambda: any("cooker" in push["message"] for push in hass.pushed))


def edit_dose_window(browser_page, run):
    browser_page.click_button("Settings")
    browser_page.expect_title("Settings")
    browser_page.open_entry("Medicine and hazards")
    browser_page.open_entry("Morning medicine")
    browser_page.fill_field("When it is due: until", "10:30")
    browser_page.click_button("Look at the change")
    browser_page.expect_text("08:00 to 10:30 (it was 08:00 to 10:00)")
    browser_page.expect_text("would have had")
    browser_page.check_layout("change")
    browser_page.click_button("Save")
    browser_page.expect_text("Saved: Change morning medicine.")
    browser_page.check_layout("saved")

    daemon = psutil.Process(run.process.pid)
    assert not any("numpy" in item.path for item in daemon.memory_maps())
    assert daemon.memory_info().rss < 100e6
    assert not daemon.children()


def check_saved_files(home_directory, hass, son):
    home = load_home(file := home_directory / "Mums-flat.yaml")
    assert (home.mode, str(home.medicine["morning_medicine"].window)) == ("live", "08:00-10:30")
    assert hass.token not in file.read_text()
    assert {item.stat().st_mode & 0o777 for item in (home_directory / "secrets").iterdir()} == {
        0o600
    }
    assert any("/silent-Mums-flat" in item.path for item in son.accepted_requests)  # the heartbeat


def test_setup_from_empty_directory_to_prompt_and_alert(
    tab, real_hass, broker, home_directory, state
):
    browser_page, hass = BrowserPage(tab), real_hass
    add_larder_door(hass)
    with (
        RecordingServer() as son,
        DaemonProcess(home_directory, broker.url, state, "--page-port", 0) as run,
    ):
        tab.goto(get_operator_link(run))
        submit_welcome_form(browser_page)
        browser_page.expect_title("Home Assistant")
        browser_page.fill_field("Its address", f"{hass.url}/lovelace/0")
        browser_page.fill_field("Token", "wrong")
        browser_page.click_button("Connect")
        browser_page.expect_text("Home Assistant refuses the token. Make a new")
        browser_page.check_layout("wrong token")
        browser_page.fill_field("Token", hass.token)
        browser_page.click_button("Connect")
        finish_setup(browser_page, hass, son)
        enable_live_mode_and_expect_prompt(browser_page, hass)
        edit_dose_window(browser_page, run)
    check_saved_files(home_directory, hass, son)
    assert hass.token in [item.read_text() for item in (home_directory / "secrets").iterdir()]


def test_app_is_set_up_in_the_sidebar(tab, hass, broker, home_directory, state):
    if isinstance(hass, MockHomeAssistant):
        add_simulated_history(hass)
    add_larder_door(hass)
    browser_page, port = BrowserPage(tab, framed=True, skips_tap_delay=True), find_free_port()
    no_broker = f"mqtt://127.0.0.1:{find_free_port()}"
    with (
        RecordingServer() as son,
        SupervisorApi(hass) as supervisor,
        IngressProxy(port) as ingress,
        DaemonProcess(
            home_directory, no_broker, state, "--page-port", port, **supervisor.environment
        ) as run,
    ):
        run.wait_for_log("sidebar")
        tab.goto(f"{ingress.url}/panel")
        browser_page.expect_text("install Mosquitto and start it")
        browser_page.check_layout("no broker")
        supervisor.offer_broker(broker)
        run.wait_for_log("sidebar", times=2)
        tab.reload()
        expect(browser_page.view.get_by_label("time zone")).to_have_value("Europe/London")
        expect(browser_page.view.get_by_role("alert")).to_have_count(0)
        submit_welcome_form(browser_page)
        finish_setup(browser_page, hass, son)
        enable_live_mode_and_expect_prompt(browser_page, hass)
        edit_dose_window(browser_page, run)
        assert not ingress.strayed
        assert "key=" not in run.read_log()
    check_saved_files(home_directory, hass, son)


def test_without_home_assistant_sensors_appear_as_they_are_used(tab, broker, home_directory, state):
    browser_page = BrowserPage(tab)
    with (
        RecordingClient(broker) as hub,
        DaemonProcess(home_directory, broker.url, state, "--page-port", 0) as run,
    ):
        hub.publish("zigbee2mqtt/Kitchen motion", {"occupancy": False}, retain=True)
        tab.goto(get_operator_link(run))
        submit_welcome_form(browser_page)
        browser_page.click_button("There is no Home Assistant")
        browser_page.expect_text("Movement, kitchen")
        hub.publish("zigbee2mqtt/Tea caddy", {"contact": False, "battery": 90})
        expect(tab.locator(".lit")).to_contain_text("Tea caddy")
        browser_page.check_layout("sensors at broker")
        browser_page.click_button("Next")
        browser_page.expect_title("Pets, visitors and outings", "household bare")
        browser_page.click_button("Yes")
        browser_page.click_button("Add an outing")
        browser_page.fill_field("Name", "day centre")
        browser_page.view.get_by_label("Tue").check()
        browser_page.click_button("Save")
        browser_page.expect_text("09:30 to 15:30, Tue")
        browser_page.click_button("Next")
        browser_page.expect_text("look again from Settings")
        browser_page.check_layout("routines none")
        for title in ("Routines", "Medicine and hazards", "Speaker", "Who is alerted"):
            browser_page.expect_title(title, f"{title} bare")
            browser_page.click_button("Next")
        browser_page.click_button("Ask them later")
        browser_page.expect_text("With no contact, alerts appear only on this page.")
        browser_page.click_button("Start in shadow mode")
        browser_page.expect_text("Prompts are spoken by the resident's tablet")
        hub.wait_for_status("Mums-flat")
        browser_page.click_button("send it a test")
        browser_page.click_button("Say a test")
        assert (
            "a test"
            in wait_until(lambda: hub.get_json_payloads("prompting/Mums-flat/prompt"))[0]["text"]
        )
    home = load_home(home_directory / "Mums-flat.yaml")
    assert home.pets and list(home.outings) == ["day_centre"]
    sensors = home.sensors
    assert sensors["tea_caddy"].topic == "zigbee2mqtt/Tea caddy"
    assert sensors["kitchen_motion"].key == "occupancy"
