"""Read the frozen fixtures, and restore engines from them."""

import json
import lzma
from functools import cache
from pathlib import Path

from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.home import load_home

DATA_DIRECTORY = Path(__file__).parent / "data"


def read_fixture(name):
    path = DATA_DIRECTORY / name
    if path.exists():
        return path.read_bytes()
    return lzma.decompress(path.with_name(f"{name}.xz").read_bytes())


def copy_fixture(name, directory):
    path = directory / name
    path.write_bytes(read_fixture(name))
    return path


@cache
def load_json_fixture(name):
    """Return the parsed fixture. It is shared between tests, so do not modify it."""
    return json.loads(read_fixture(name))


@cache
def load_home_fixture(name):
    return load_home(DATA_DIRECTORY / f"{name}.yaml")


class RestoredEngine:
    """An engine restored from a released state, and the decisions that it has made since."""

    def __init__(self, name, downtime=20):
        """The daemon was stopped for `downtime` seconds. With 0, no outage is reported."""
        entry = load_json_fixture("engine-states.json")[name]
        self.stored = entry["state"]
        self.engine: Engine = Engine(load_home_fixture(entry["home"]))
        self.engine.restore_state(json.loads(json.dumps(self.stored)))
        self.now, self.decisions = self.stored["shared"]["now"], []
        if downtime:
            self.decisions += self.engine.start_outage(self.now)
            self.now += downtime
            self.decisions += self.engine.end_outage(self.now)

    def advance_minutes(self, minutes):
        self.now += minutes * 60
        self.decisions += self.engine.advance(self.now)

    def send_reading(self, sensor, value):
        self.decisions += self.engine.sense(self.now, sensor, value)

    def simulate_movement(self, minutes):
        """Advance by `minutes`, with the resident moving between two rooms."""
        for minute in range(minutes):
            self.send_reading("hall" if minute % 2 else "lounge", "ON")
            self.advance_minutes(1)

    def get_prompts(self, activity=None):
        prompts = (decision for decision in self.decisions if isinstance(decision, Prompt))
        return [prompt for prompt in prompts if activity in (None, prompt.activity)]

    def get_alerts(self, kind):
        alerts = (decision for decision in self.decisions if isinstance(decision, Alert))
        return [alert for alert in alerts if alert.kind == kind]

    def get_stored_alert_id(self, kind):
        """Return the original id of the latest alert of `kind` in the stored state."""
        entries = self.stored["rules"]["alerts"]["kept"].items()
        return max((e["raised"], id) for id, e in entries if e["alert"]["kind"] == kind)[1]

    def get_alert_updates(self, alert_id):
        """Return the repeats and the resolution of the alert `alert_id`."""
        alerts = (decision for decision in self.decisions if isinstance(decision, Alert))
        return [alert for alert in alerts if alert.id.startswith(f"{alert_id}.")]
