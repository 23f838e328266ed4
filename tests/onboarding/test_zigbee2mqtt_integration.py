"""Zigbee2MQTT's messages, through Mosquitto, to the real daemon."""

import json
from contextlib import contextmanager

import pytest

from prompting.daemon.daemon import Daemon
from prompting.home import parse_home
from prompting.mqtt.broker import Broker
from tests.brokers import RecordingClient, wait_until

HOME = """
name: flat
zone: UTC
mode: live
policy: {quiet: none}
sensors:
  caddy: {kind: door, preset: zigbee2mqtt}
  kettle: {kind: power, above: 100, preset: zigbee2mqtt}
  bell: {kind: door, preset: zigbee2mqtt}
activities:
  tea:
    patience: 1s
    steps:
      - {id: teabag, evidence: caddy}
      - {id: boil, evidence: kettle}
"""
PROMPT, ALERT = "prompting/flat/prompt", "prompting/flat/alert"


@pytest.fixture
def hub(mosquitto):
    with RecordingClient(mosquitto, "prompting/#", "homeassistant/device/#") as client:
        yield client


@pytest.fixture
def run_home(mosquitto, tmp_path):
    @contextmanager
    def run_home(extra_yaml=""):
        with Daemon(Broker(mosquitto.host, mosquitto.port), tmp_path) as daemon:
            home = daemon.add_home(parse_home(HOME + extra_yaml))
            daemon.wait_online()
            yield home

    return run_home


def wait_until_active(home, sensor):
    wait_until(lambda: home.get_status().engine.sensors[sensor].active)


def test_real_opening_starts_tea_and_the_stall_is_prompted(hub, run_home):
    with run_home():
        hub.publish("zigbee2mqtt/caddy", {"contact": False})
        assert wait_until(lambda: hub.get_json_payloads(PROMPT))[0]["step"] == "boil"


def test_unavailable_sensor_raises_fault_and_suppresses_its_step_prompt(hub, run_home):
    with run_home("health: {grace: 1s}\nhazards: {bell: {sensor: bell, after: 2s}}") as home:
        hub.publish("zigbee2mqtt/kettle/availability", {"state": "offline"}, retain=True)
        hub.publish("zigbee2mqtt/caddy", {"contact": False})
        wait_until_active(home, "caddy")
        assert home.get_status().engine.activity == "tea"
        # The hazard's prompt is due after the step's, and is published in order on the same topic.
        hub.publish("zigbee2mqtt/bell", {"contact": False})
        prompts = wait_until(lambda: hub.get_json_payloads(PROMPT))
        assert home.get_status().engine.sensors["kettle"].fault == "unavailable"
        [alert] = wait_until(lambda: hub.get_json_payloads(ALERT))
    assert alert["kind"] == "sensor" and "kettle" in alert["text"]
    assert [prompt["activity"] for prompt in prompts] == ["bell"]


def test_bridge_restart_that_resends_every_state_starts_nothing(hub, run_home):
    with run_home() as home:
        hub.publish("zigbee2mqtt/caddy", {"contact": True})
        hub.publish("zigbee2mqtt/bridge/state", {"state": "offline"}, retain=True)
        hub.publish("zigbee2mqtt/bridge/state", {"state": "online"}, retain=True)
        hub.publish("zigbee2mqtt/caddy", {"contact": False})
        hub.publish("zigbee2mqtt/kettle", {"power": 0})
        hub.publish("zigbee2mqtt/bell", {"contact": False})
        wait_until_active(home, "bell")
        assert home.get_status().engine.sensors["caddy"].active
        assert home.get_status().engine.activity is None
    assert not hub.get_json_payloads(PROMPT) and not hub.get_json_payloads(ALERT)


def test_retained_state_starts_nothing(hub, run_home):
    hub.publish("zigbee2mqtt/caddy", {"contact": False}, retain=True)
    with run_home() as home:
        wait_until_active(home, "caddy")
        assert home.get_status().engine.activity is None


def test_commands_that_discovery_announces_reach_the_daemon(hub, run_home):
    config = "homeassistant/device/prompting_flat/config"
    with run_home() as home:
        entities = wait_until(lambda: hub.get_json_payloads(config))[0]["components"]
        snooze, mode = entities["snooze"], entities["mode"]
        hub.publish(snooze["command_topic"], snooze["payload_on"])
        hub.publish(mode["command_topic"], "away")
        wait_until(lambda: json.loads(hub.get_payloads(mode["state_topic"])[-1])["mode"] == "away")
        assert hub.get_json_payloads(snooze["state_topic"])[-1]["snoozed_until"]
        hub.publish(snooze["command_topic"], snooze["payload_off"])
        wait_until(lambda: not home.get_status().engine.snoozed_until)
        hub.publish("homeassistant/status", "online")
        wait_until(lambda: len(hub.get_json_payloads(config)) == 2)
