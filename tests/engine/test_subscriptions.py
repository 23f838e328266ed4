"""Narrowed subscriptions and idle rules change no prompt and no alert."""

from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.engine.subscriptions import Subscriptions
from prompting.home import load_home
from prompting.logs import read_logs
from tests.engine.driver import CONFIGS


def replay_lapses(handle_event):
    home = load_home(CONFIGS / "everyday.yaml")
    (log,) = read_logs(CONFIGS.parent / "data/everyday/lapses.txt", home)
    engine, events = Engine(home), zip(log.times, log.sensors, log.values, strict=True)
    decisions = [decision for event in events for decision in handle_event(engine, *event)]
    return [(d.time, d.text) for d in decisions if isinstance(d, Prompt | Alert)]


def test_decisions_equal_those_of_evaluating_every_rule_on_every_event(monkeypatch):
    actual = replay_lapses(Engine.sense)
    set_sensors = Subscriptions.set_sensors

    def subscribe_to_all(self, rule, sensors):
        set_sensors(self, rule, rule.sensors)

    def sense_and_review(engine, time, sensor, value):
        return engine.sense(time, sensor, value) + engine.acknowledge_message(time, "unknown id")

    monkeypatch.setattr(Subscriptions, "set_sensors", subscribe_to_all)
    assert len(actual) >= 5
    assert actual == replay_lapses(sense_and_review)
