"""A home with sub-second timeouts, and helpers that run the daemon in a thread or a process."""

import os
import subprocess
import sys
import time

import yaml

from prompting.daemon.daemon import Daemon
from prompting.home import parse_home
from prompting.journal.database import JournalReader, get_journal_path
from prompting.mqtt.broker import Broker
from tests.brokers import wait_until


def make_home_yaml(name="flat", **overrides):
    """Return a home file in which the caddy starts tea, which stalls, and the hob soon alerts."""
    now = time.time()
    window = "-".join(time.strftime("%H:%M", time.gmtime(now + hours * 3600)) for hours in (2, 3))
    policy = {"quiet": "none", "pause": "0s", "escalate": False, "adapt": False, "fading": False}
    settings = {
        "name": name,
        "zone": "UTC",
        "mode": "live",
        "policy": policy | overrides.pop("policy", {}),
        "sensors": {
            "caddy": {"kind": "door"},
            "kettle": {"kind": "power"},
            "hob": {"kind": "burner"},
            "box": {"kind": "door"},
            "hall": {"kind": "motion"},
        },
        "activities": {
            "tea": {
                "patience": "1s",
                "rest": "0s",
                "look_back": "0s",
                "steps": [
                    {"id": "teabag", "evidence": "caddy"},
                    {"id": "boil", "evidence": "kettle", "wording": "Is the kettle on?"},
                ],
            }
        },
        "medicine": {"pills": {"sensor": "box", "window": window, "same_opening": "0s"}},
        "hazards": {
            "hob": {"sensor": "hob", "after": "0.1s", "alert_after": "0.1s", "ignore_breaks": "0s"}
        },
    }
    return yaml.safe_dump(settings | overrides)


def write_home(directory, name="flat", **overrides):
    path = directory / f"{name}.yaml"
    path.write_text(make_home_yaml(name, **overrides))
    return path


def create_daemon(broker, state_directory, **options):
    return Daemon(Broker(broker.host, broker.port), state_directory, **options)


def start_home(daemon, name="flat", wait=True, **overrides):
    handle = daemon.add_home(parse_home(make_home_yaml(name, **overrides)))
    if wait:
        daemon.wait_online()
    return handle


def publish_readings(hub, name, *values):
    for value in values:
        hub.publish(f"prompting/flat/sensor/{name}", value)


def get_alert_kinds(hub):
    """Return the kind of each distinct alert that `hub` has received, ignoring repeats."""
    alerts = hub.get_json_payloads("prompting/flat/alert")
    return [*{alert["id"]: alert["kind"] for alert in alerts if not alert["repeat"]}.values()]


def open_journal(state_directory, name="flat"):
    return JournalReader(get_journal_path(state_directory, name))


class DaemonProcess:
    """`prompting run` in a subprocess."""

    def __init__(self, home, url, state_directory, *options, **environment):
        state_directory.parent.mkdir(parents=True, exist_ok=True)
        self.log = state_directory.parent / f"run-{time.time_ns()}.log"
        arguments = ["run", "--home", home, "--broker", url, "--state", state_directory, *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "prompting", *map(str, arguments)],
                stderr=log,
                env=os.environ | environment,
            )

    def read_log(self):
        return self.log.read_text()

    def wait_for_log(self, text, times=1, timeout=30):
        def is_logged():
            has_exited = self.process.poll() is not None
            has_match = self.read_log().count(text) >= times
            assert has_match or not has_exited, self.read_log()
            return has_match

        wait_until(is_logged, timeout)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.read_log(), self.read_log()
