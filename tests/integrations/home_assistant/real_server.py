"""A real Home Assistant on loopback, with the same methods as the stand-in.

`PROMPTING_TEST_HASS` names a Python that has it installed. `.ci/home-assistant` sets it.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import requests
import yaml

from tests.brokers import find_free_port, wait_until
from tests.integrations.home_assistant import household
from tests.integrations.notifications.servers import RecordingServer

PYTHON = os.environ.get("PROMPTING_TEST_HASS")
BLUEPRINT = Path(__file__).parents[3] / "deploy" / "blueprint.yaml"


class RealHomeAssistant:
    """Its MQTT integration uses `broker`. The phone's push service is a `RecordingServer`."""

    def __init__(self, directory, broker):
        self.directory, self.port, self._broker = directory, find_free_port(), broker
        self.url = f"http://127.0.0.1:{self.port}"
        self._states = household.build_initial_states()
        config = {
            "homeassistant": {
                "time_zone": household.ZONE,
                "country": "GB",
                "internal_url": self.url,
                "media_dirs": {"local": str(directory / "media")},
            },
            "http": {"server_host": ["127.0.0.1"], "server_port": self.port},
            "recorder": {"commit_interval": 2},
        }
        text = yaml.safe_dump(config) + "automation: !include automations.yaml\n"
        (directory / "configuration.yaml").write_text(text)
        (directory / "automations.yaml").write_text("[]")
        (directory / "media").mkdir()
        (directory / "blueprints/automation/prompting").mkdir(parents=True)
        shutil.copy(BLUEPRINT, directory / "blueprints/automation/prompting")

    def start(self):
        settings = {"test": self._recorder.url, "broker": self._broker.port, "states": self._states}
        (self.directory / "test.json").write_text(json.dumps(settings))
        started, log = self.directory / "started", self.directory / "log"
        started.unlink(missing_ok=True)
        script = Path(__file__).with_name("real_process.py")
        with log.open("a") as output:
            self._process = subprocess.Popen(
                [PYTHON, script, self.directory], stdout=output, stderr=output, env={}
            )
        wait_until(lambda: started.exists() or self._process.poll() is not None, 180)
        assert started.exists(), log.read_text()
        self.token = (self.directory / "token").read_text()

    def stop(self):
        self._process.terminate()
        self._process.wait(60)

    def send_request(self, method, path, body=None):
        """Return the response of Home Assistant's REST API."""
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.request(
            method, f"{self.url}/api/{path}", json=body, headers=headers, timeout=60
        )
        assert response.ok, response.text
        return response.json() if response.content else None

    def add_entity(self, entity, state, **attributes):
        """Create an entity that is in no registry, and so has no room."""
        self._states[entity] = state, attributes
        self.set(entity, state)

    def set(self, entity, state):
        attributes = self._states.get(entity, (None, {}))[1]
        self._states[entity] = state, attributes
        self.send_request("POST", f"states/{entity}", {"state": state, "attributes": attributes})

    def set_attributes(self, entity, **attributes):
        state = self.send_request("GET", f"states/{entity}")
        body = {"state": state["state"], "attributes": state["attributes"] | attributes}
        self.send_request("POST", f"states/{entity}", body)

    def remove(self, entity):
        self.send_request("DELETE", f"states/{entity}")

    def press_button(self, action):
        event = {"event_type": "mobile_app_notification_action", "event_data": {"action": action}}
        self.send_request("POST", f"webhook/{self._webhook}", {"type": "fire_event", "data": event})

    def use_blueprint(self, **inputs):
        """Replace the automations with one that is made from the blueprint."""
        blueprint = {"path": "prompting/blueprint.yaml", "input": inputs}
        automation = {"id": "prompting", "alias": "Prompting", "use_blueprint": blueprint}
        (self.directory / "automations.yaml").write_text(yaml.safe_dump([automation]))
        self.send_request("POST", "services/automation/reload")
        state = self.send_request("GET", "states/automation.prompting")["state"]
        assert state == "on", (self.directory / "log").read_text()

    @property
    def phone_device(self):
        template = "{{ integration_entities('mobile_app') | map('device_id') | list | to_json }}"
        return self.send_request("POST", "template", {"template": template})[0]

    @property
    def utterances(self):
        return [
            tuple(request.json)
            for request in self._recorder.accepted_requests
            if request.path == "/spoken"
        ]

    @property
    def played_recordings(self):
        requests = (r.json for r in self._recorder.accepted_requests if r.path == "/played")
        return [(speaker, bytes.fromhex(audio)) for speaker, audio in requests]

    @property
    def media_files(self):
        return list((self.directory / "media").rglob("*.mp3"))

    @property
    def pushed(self):
        return [
            request.json for request in self._recorder.accepted_requests if request.path == "/push"
        ]

    @property
    def pushes_fail(self):
        return self._recorder.status != 200

    @pushes_fail.setter
    def pushes_fail(self, should_fail):
        self._recorder.status = 500 if should_fail else 200

    def __enter__(self):
        self._recorder = RecordingServer().__enter__()
        try:
            self.start()
            required_keys = (
                "app_id",
                "app_name",
                "app_version",
                "manufacturer",
                "model",
                "os_name",
            )
            phone = dict.fromkeys((*required_keys, "device_id", "os_version"), "test") | {
                "device_name": "Pixel",
                "supports_encryption": False,
                "app_data": {"push_token": "test", "push_url": f"{self._recorder.url}/push"},
            }
            self._webhook = self.send_request("POST", "mobile_app/registrations", phone)[
                "webhook_id"
            ]
            wait_until(lambda: household.PHONE in str(self.send_request("GET", "services")))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._recorder.__exit__()
