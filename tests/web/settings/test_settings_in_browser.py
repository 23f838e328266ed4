"""Back, reloads, copying and the replacement of an MQTT device, in one browser session."""

import re
from urllib.parse import unquote

import segno
from playwright.sync_api import expect

from prompting.home import load_home
from prompting.web.keys import OPERATOR, Keys
from tests.brokers import RecordingClient, find_free_port, wait_until
from tests.daemon.support import DaemonProcess
from tests.integrations.notifications.servers import RecordingServer
from tests.web.settings.support import BrowserPage
from tests.web.settings.test_concurrent_edits import BAG_STEP, replace_in_file
from tests.web.settings.test_settings import HOME, PREVIEW

BOX = "box: {kind: door, name: pill box, preset: zigbee2mqtt, device: Old box}"


def check_back_restores_only_edits(page, home_path):
    page.open_entry("Activities")
    page.expect_title("Activities")
    page.open_entry("Tea")
    page.expect_title("Tea")
    page.open_entry("Boil")
    page.fill_field("A gentle hint", "My words")
    page.click_button(PREVIEW)
    page.expect_text("Nothing is saved yet")
    replace_in_file(home_path, "after: bag,", "after: bag, optional: true,")
    replace_in_file(home_path, BAG_STEP, f"      - {{id: milk, evidence: fridge}}\n{BAG_STEP}")
    page.tab.go_back()
    page.expect_title("Boil", "step after back")
    expect(page.view.get_by_label("A gentle hint")).to_have_value("My words")
    expect(page.view.get_by_label("It may be left out")).to_be_checked()

    page.view.get_by_label("It may be left out").uncheck()
    page.click_button(PREVIEW)
    replace_in_file(home_path, "Is the kettle on?", "Her words")
    page.click_button("Save")
    page.expect_text("was changed meanwhile, to: “Her words”")
    page.check_layout("conflict")
    expect(page.view.get_by_label("A gentle hint")).to_have_value("My words")
    page.click_button(PREVIEW)
    page.click_button("Save")
    page.expect_text("Saved: Change boil")
    boil = load_home(home_path).activities["tea"].steps[2]
    assert (boil.wording.hint, boil.wording.instruction) == ("My words", "Her words")

    replace_in_file(home_path, "optional: false", "optional: true")
    page.tab.evaluate("history.go(-4)")
    page.expect_title("Boil", "step after back")
    expect(page.view.get_by_label("It may be left out")).to_be_checked()


def check_topic_is_stable_and_copyable(page, home_path, service):
    page.click_button("Settings")
    page.open_entry("Who is alerted")
    page.open_entry("ntfy app")
    page.fill_field("Their name", "Son")
    topic = page.view.get_by_label("Topic").input_value()
    page.tab.reload()
    expect(page.view.get_by_label("Topic")).to_have_value(topic)
    page.click_button("Copy")
    page.expect_text("Copied.")
    page.view.get_by_label("Server").fill("")
    page.tab.keyboard.press("ControlOrMeta+V")
    expect(page.view.get_by_label("Server")).to_have_value(topic)
    page.click_button("Show a QR code")
    expect(image := page.view.get_by_role("img")).to_be_visible()
    modules = re.search(r"<path class='qrline'.*?/>", unquote(image.get_attribute("src")))[0]
    assert re.search(r" d='(.*?)'", modules)[1] in segno.make_qr(topic).svg_inline()
    page.check_layout("topic")
    page.fill_field("Server", service.url)
    page.view.get_by_label("language of their messages").locator("visible=true").select_option("de")
    page.click_button("Add")
    page.expect_text("Son is now a contact")
    page.check_layout("contact added")
    contact = load_home(home_path).contacts["Son"]
    assert (topic in contact.url.read_value(), contact.language) == (True, "de")
    expect(page.view.get_by_label("Topic")).not_to_have_value(topic)


def check_faulty_sensor_is_replaced(page, home_path, hub):
    page.click_button("Settings")
    page.expect_text("Not working: pill box.")
    page.check_layout("settings with fault")
    page.click_button("Check or replace a sensor")
    page.view.get_by_label("Use: hob").uncheck()
    expect(page.view.get_by_text("it has no safety rule")).to_be_visible()
    page.check_layout("sensors with fault")
    page.view.get_by_label("Use: hob").check()
    hub.publish("zigbee2mqtt/Pill box", {"contact": True})
    select = page.view.locator(".sensor-fault").get_by_label("Replace it with")
    select.select_option(label="pill box (Pill box)")
    with page.tab.expect_request(lambda request: request.method == "POST") as submission:
        page.click_button(PREVIEW)
    assert submission.value.post_data.count(".initial=") == 1  # unedited rows are omitted
    page.expect_text("“pill box” is now read from Pill box. Its rules are kept.")
    page.click_button("Save")
    page.expect_text("Saved: Change the sensors")
    assert load_home(home_path).medicine["morning"].sensor == "box"

    def is_fault_cleared():
        hub.publish("zigbee2mqtt/Pill box", {"contact": False})
        page.tab.reload()
        return "Not working" not in page.view.locator("main").inner_text()

    wait_until(is_fault_cleared)


def test_edits_survive_back_and_reload_and_a_device_is_replaced(tab, broker, home_directory, state):
    page, home_path = BrowserPage(tab, skips_tap_delay=True), home_directory / "flat.yaml"
    home_path.write_text(HOME.replace("box: {kind: door}", BOX) + "health: {grace: 0}\n")
    port = find_free_port()
    with (
        RecordingClient(broker) as hub,
        RecordingServer() as service,
        DaemonProcess(home_directory, broker.url, state, "--page-port", port) as run,
    ):
        hub.publish("zigbee2mqtt/Old box/availability", "offline", retain=True)
        hub.wait_for_status("flat")
        run.wait_for_log(f":{port}")
        tab.goto(f"http://127.0.0.1:{port}/?key={Keys(state).create_link_key(OPERATOR)}")
        page.click_button("Settings")
        check_back_restores_only_edits(page, home_path)
        check_topic_is_stable_and_copyable(page, home_path, service)
        check_faulty_sensor_is_replaced(page, home_path, hub)
