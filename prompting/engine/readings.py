"""Converts a sensor's readings to changes of its state, and to evidence of its health."""

import math
from typing import Any, NamedTuple

from prompting.engine.rules.base import Rule
from prompting.engine.rules.check_ins import MIN_SILENCE
from prompting.engine.rules.medicine import MedicineBox
from prompting.engine.scheduler import RuleScheduler
from prompting.engine.state import Fault, SensorState
from prompting.engine.timestamps import Span
from prompting.home.sensors import SensorNotice, parse_notice

MAX_CACHED_VALUES = 64
MAX_CACHED_VALUE_LENGTH = 64


class SensorRoute(NamedTuple):
    """All that is needed to dispatch a reading of one sensor."""

    state: SensorState
    value_cache: dict[str, bool]
    """Whether each value that has been received means active."""
    on_listeners: list[Rule[Any]]
    off_listeners: list[Rule[Any]]
    is_momentary: bool


class ReadingDispatcher:
    """Handles every reading that the fast path of `Engine.sense` does not."""

    def __init__(self, rules: RuleScheduler) -> None:
        self._context, self._health, self._rules = rules.context, rules.health, rules
        self._sensors, states = rules.context.home.sensors, rules.context.state.sensors
        self._boxes = {rule.sensor: rule for rule in rules.rules if isinstance(rule, MedicineBox)}
        subscriptions = rules.context.subscriptions
        subscriptions.register_rules(rules.rules)
        on_listeners, off_listeners = subscriptions.on_listeners, subscriptions.off_listeners
        self.routes = {
            name: SensorRoute(
                states[name], {}, on_listeners[name], off_listeners[name], sensor.is_momentary
            )
            for name, sensor in self._sensors.items()
        }
        self.min_silence = MIN_SILENCE if rules.context.home.health.faults else math.inf
        """A reading after a silence of at least this length is evidence of the sensor's health."""

    def handle_live_reading(self, time: float, sensor: str, value: str) -> bool | None:
        """Return whether a live `value` means active, or None if it was handled as no activity."""
        state, value_cache, _, _, is_momentary = self.routes[sensor]
        if (active := value_cache.get(value)) is None:
            active = self._sensors[sensor].is_active(value)
        if active is None or (state.fault == Fault.UNAVAILABLE and not is_momentary):
            self.handle_restated_reading(time, sensor, value)  # the time of any change is unknown
            return None
        if len(value_cache) < MAX_CACHED_VALUES and len(str(value)) <= MAX_CACHED_VALUE_LENGTH:
            value_cache[value] = active
        if active and state.active and sensor in self._boxes:
            self._boxes[sensor].handle_repeated_open(time, (time, time))
        self._record_report(time, sensor, active)
        return active

    def handle_restated_reading(
        self,
        time: float,
        sensor: str,
        value: str,
        is_stored: bool = False,
        span: Span | None = None,
    ) -> None:
        """Set the state of `sensor` with no activity; see `Engine.set_sensor_state`."""
        state, is_momentary = self.routes[sensor].state, self.routes[sensor].is_momentary
        if (active := self._sensors[sensor].is_active(value)) is None:
            self._handle_notice(time, sensor, parse_notice(value), is_stored)
            return
        is_press = is_momentary and active and span is not None
        active = active and not is_momentary
        is_change, was_known = active is not state.active, state.active is not None
        if is_press or (is_change and (was_known or span)):
            for listener in self._rules.listeners[sensor]:
                listener.handle_late_change(time, sensor, is_press or active, span)
        elif active and span and sensor in self._boxes:
            self._boxes[sensor].handle_repeated_open(time, span)
        if is_press or (is_change and (was_known or (span and active))):
            state.lossy_until = time  # rules that track only live changes have missed this one
        if not is_stored:
            self._record_report(time, sensor, active or is_press)
        elif state.fault in (Fault.UNAVAILABLE, Fault.UNHEARD, Fault.UNREADABLE) or (
            is_change and state.fault in (Fault.SILENT, Fault.STUCK)
        ):
            self._health.clear_fault(time, sensor)
        if is_change:
            state.active, state.changed_at, state.is_cached = active, time, is_stored
            if not was_known:
                state.known_since = time
            elif is_stored:
                state.silent_since = time
        if is_change or is_press:
            self._context.request_review()

    def _record_report(self, time: float, sensor: str, active: bool) -> None:
        """Record a valid reading that came from the sensor itself, and not from a cache."""
        state = self.routes[sensor].state
        if time - state.silent_since >= self.min_silence or state.reported_at < state.silent_since:
            self._health.record_report(time, sensor, is_change=active is not state.active)
        if state.fault not in (Fault.NONE, Fault.CHATTERING) and (
            state.fault != Fault.STUCK or not active
        ):
            self._health.clear_fault(time, sensor)
        if state.is_cached:
            state.is_cached = False
            self._context.request_review()
        if state.known_since is None:
            state.known_since = time
        state.reported_at = state.silent_since = time

    def _handle_notice(
        self, time: float, sensor: str, notice: SensorNotice | None, is_stored: bool
    ) -> None:
        state, health = self.routes[sensor].state, self._health
        match notice:
            case "online" | "available":
                health.records[sensor].has_availability |= notice == "available"
                if state.fault in (Fault.UNAVAILABLE, Fault.UNHEARD):
                    health.clear_fault(time, sensor)
                    if not is_stored:  # a hub's recovery must not mask a dead sensor
                        state.silent_since = time
                self._context.request_review()
            case "hub heard":
                if state.fault == Fault.UNHEARD:
                    health.clear_fault(time, sensor)
            case "battery low" | "battery good":
                self._rules.batteries.record_level(sensor, is_low=notice == "battery low")
            case "unavailable" | "unheard":
                health.set_fault(time, sensor, Fault(notice), self._is_in_use(sensor))
            case "no reading" if state.known_since is not None:
                pass  # it has sent valid readings, so this message was about other properties
            case _:
                health.set_fault(time, sensor, Fault.UNREADABLE, self._is_in_use(sensor))

    def _is_in_use(self, sensor: str) -> bool:
        written = self._rules.written
        activities = self._rules.escalation.list_tracked_activities()
        return any(name not in written or sensor in written[name].sensors for name in activities)
