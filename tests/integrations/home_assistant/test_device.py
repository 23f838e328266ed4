"""The home's device, as the real Home Assistant discovers it."""

import json

from prompting.formatting import _, translate
from prompting.mqtt.discovery import build_discovery_message
from tests.brokers import wait_until
from tests.daemon.support import create_daemon, publish_readings, start_home

BUTTON, SELECT = "button.prompting_flat_acknowledge", "select.prompting_flat_acknowledge_an_alert"
CONCERN = "binary_sensor.prompting_flat_concern"


def test_button_and_select_acknowledge_the_intended_alert(real_hass, broker, listener, tmp_path):
    def fetch_state(entity_id):
        states = {state["entity_id"]: state for state in real_hass.send_request("GET", "states")}
        return states.get(entity_id, {"state": "unavailable", "attributes": {}})

    def get_open_kinds():
        return [alert.kind for alert in handle.get_status().engine.alerts]

    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        wait_until(
            lambda: fetch_state("sensor.prompting_flat_presence")["attributes"].keys() > {"since"}
        )
        wait_until(lambda: fetch_state(CONCERN)["state"] == "off")
        publish_readings(listener, "box", "OPEN", "CLOSE", "OPEN")
        wait_until(lambda: fetch_state(BUTTON)["attributes"].get("alert"))
        real_hass.send_request("POST", "services/button/press", {"entity_id": BUTTON})
        wait_until(lambda: not get_open_kinds())

        publish_readings(listener, "hob", "ON")
        wait_until(lambda: len(fetch_state(SELECT)["attributes"].get("options", [])) == 2)
        wait_until(
            lambda: fetch_state(BUTTON)["state"] == "unavailable"
        )  # it may mean the medicine
        choice = {"entity_id": SELECT, "option": fetch_state(SELECT)["attributes"]["options"][1]}
        assert "hob" in choice["option"] and get_open_kinds() == ["hazard"]
        real_hass.send_request("POST", "services/select/select_option", choice)
        wait_until(lambda: fetch_state("sensor.prompting_flat_open_alerts")["state"] == "0")
        assert fetch_state(CONCERN)["state"] == "on"  # the hob is acknowledged, and still on
        publish_readings(listener, "hob", "OFF")
        wait_until(lambda: fetch_state(CONCERN)["state"] == "off")
    assert "mqtt" not in (real_hass.directory / "log").read_text()


def test_entity_ids_do_not_depend_on_the_language(real_hass, broker, tmp_path):
    def fetch_names():
        states = real_hass.send_request("GET", "states")
        return {
            state["entity_id"]: state["attributes"]["friendly_name"]
            for state in states
            if "prompting" in state["entity_id"]
        }

    with create_daemon(broker, tmp_path) as daemon:
        home = start_home(daemon, language="de").home
        entity_count = len(json.loads(build_discovery_message(home)[1])["components"])
        wait_until(lambda: len(fetch_names()) == entity_count)
        names = fetch_names()
    assert names.keys() > {BUTTON, SELECT, CONCERN, "sensor.prompting_flat_open_alerts"}
    assert names[SELECT].endswith(translate(_("Acknowledge an alert"), "de"))
    assert "Acknowledge" not in names[SELECT]
    assert "mqtt" not in (real_hass.directory / "log").read_text()
