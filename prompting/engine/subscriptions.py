"""Which rules receive the live changes of each sensor."""

from bisect import insort
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from prompting.home import Sensor
lazy from prompting.engine.rules.base import Rule


class Subscriptions:
    """A rule starts with all of its `sensors`, and may narrow them while it has no use for some."""

    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self.on_listeners: dict[str, list[Rule[Any]]] = {name: [] for name in sensors}
        self.off_listeners: dict[str, list[Rule[Any]]] = {name: [] for name in sensors}
        """By sensor id, in the order in which the rules run. The lists are updated in place."""
        self._momentary_sensors = {name for name in sensors if sensors[name].is_momentary}
        self._indices: dict[Rule[Any], int] = {}
        self._sensors_by_rule: dict[Rule[Any], Collection[str]] = {}

    def register_rules(self, rules: Sequence[Rule[Any]]) -> None:
        """Subscribe each of `rules` to its `sensors`."""
        for index, rule in enumerate(rules):
            self._indices[rule], self._sensors_by_rule[rule] = index, ()
            self.set_sensors(rule, rule.sensors)

    def set_sensors(self, rule: Rule[Any], sensors: Collection[str]) -> None:
        """Subscribe `rule` to exactly `sensors`. Call this only from `run_due_actions`.

        It returns at once if `sensors` is the same object as in the previous call.
        """
        if sensors is (previous := self._sensors_by_rule[rule]):
            return
        self._sensors_by_rule[rule] = sensors
        for name in set(previous).symmetric_difference(sensors):
            listener_lists = [self.on_listeners[name]]
            if not (rule.ignores_implied_off and name in self._momentary_sensors):
                listener_lists.append(self.off_listeners[name])
            for listeners in listener_lists:
                if rule in listeners:
                    listeners.remove(rule)
                else:
                    insort(listeners, rule, key=self._indices.__getitem__)
