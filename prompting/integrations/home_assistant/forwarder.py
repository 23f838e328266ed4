"""Converts entity states to messages on a home's sensor topics. No I/O and no clock."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

from prompting.home import Home
from prompting.home.entity_states import convert_state, is_available, is_event_entity
from prompting.integrations.home_assistant.states import TIME_TOLERANCE, State
from prompting.mqtt.devices import get_sensor_topic


class Publication(NamedTuple):
    """One MQTT message."""

    topic: str
    payload: str


class StateForwarder:
    """Tracks the last forwarded state of each entity, so that a missed change is sent once."""

    def __init__(self, home: Home, forwarded_until: float | None) -> None:
        """`forwarded_until` is None if no state was ever forwarded, so that none was missed."""
        self.sensors_by_entity: dict[str, list[str]] = defaultdict(list)
        self.entity_by_battery: dict[str, str] = {}
        for sensor_id, sensor in home.sensors.items():
            if sensor.entity:
                self.sensors_by_entity[sensor.entity].append(sensor_id)
        self._home = home
        initial_time = inf if forwarded_until is None else forwarded_until
        self._forwarded_until = dict.fromkeys(self.sensors_by_entity, initial_time)

    def convert_change(self, previous_state: State | None, state: State) -> Iterator[Publication]:
        """Convert a live change. It has no timestamp, so the two clocks need not agree."""
        # An engine that detects faults itself treats a sensor's return as a check-in only.
        defers_to_engine = self._home.health.faults and not is_event_entity(state.entity)
        return self._build_publications(state, _is_available(previous_state) or defers_to_engine)

    def select_missed(self, states: Iterable[State]) -> list[State]:
        """Return those `states` that are newer than the last forwarded state of their entity."""
        return [
            state
            for state in states
            if state.time > self._forwarded_until.get(state.entity, inf) + TIME_TOLERANCE
        ]

    def find_lossless_sensors(
        self,
        history: list[State],
        snapshot: Mapping[str, State],
        history_start: float,
        gap_start: float,
    ) -> list[str]:
        """Return the sensors for which `history` has every change from `gap_start` to `snapshot`.

        Call it before `convert_backlog`.
        """
        # A restart of Home Assistant renews every state, and the recorder has a hole there.
        ran_throughout = any(0 < state.time <= gap_start for state in snapshot.values())
        is_history_usable = ran_throughout and history_start <= gap_start

        def is_lossless(state: State | None) -> bool:
            if not state or not _is_available(state):
                return False
            if not self.select_missed([state]):
                return True
            rows = [row for row in history if row.entity == state.entity]
            initial_index = len(rows) - len(self.select_missed(rows)) - 1
            return (
                is_history_usable
                and initial_index >= 0
                and rows[-1].time + TIME_TOLERANCE >= state.time
                and all(map(_is_available, rows[initial_index:]))
            )

        return [
            sensor_id
            for entity, sensor_ids in self.sensors_by_entity.items()
            if is_lossless(snapshot.get(entity))
            for sensor_id in sensor_ids
        ]

    def convert_backlog(
        self,
        history: Iterable[State],
        snapshot: Mapping[str, State],
        is_from_pause: Callable[[float], bool] = lambda _: False,
    ) -> Iterator[Publication]:
        """Yield each missed change with its timestamp, and then every current state.

        A change whose timestamp `is_from_pause` is omitted, unless it is a call for help.
        """
        states = sorted([*history, *snapshot.values()], key=lambda state: state.time)
        missed_states = {
            state
            for state in self.select_missed(states)
            if not is_from_pause(state.time) or self._is_sos_press(state)
        }
        previous_states: dict[str, State] = {}
        restored_entities: set[str] = set()
        for state in states:
            previous_state, previous_states[state.entity] = previous_states.get(state.entity), state
            if state in missed_states and previous_state and previous_state.value != state.value:
                if state.entity not in restored_entities:
                    # Otherwise the first change would only end the sensor's unavailability.
                    restored_entities.add(state.entity)
                    yield from self._build_publications(previous_state)
                yield from self._build_publications(
                    state, _is_available(previous_state), with_timestamp=True
                )
        for entity in self.sensors_by_entity:
            yield from self._build_publications(snapshot.get(entity, State(0.0, entity, None)))
        for battery in self.entity_by_battery.keys() & snapshot.keys():
            yield from self._build_publications(snapshot[battery])

    def mark_all_unavailable(self) -> Iterator[Publication]:
        """Report every sensor as unavailable, so that the engine does not infer inactivity."""
        for entity in self.sensors_by_entity:
            yield from self._build_publications(State(0.0, entity, None))

    def _is_sos_press(self, state: State) -> bool:
        value = convert_state(state.entity, state.value, True).value
        sensor_ids = self.sensors_by_entity[state.entity]
        return any(self._home.sensors[id].is_sos_press(value) for id in sensor_ids)

    def _build_publications(
        self, state: State, was_available: bool = False, with_timestamp: bool = False
    ) -> Iterator[Publication]:
        home_name, entity = self._home.name, state.entity
        if entity in self.entity_by_battery and (payload := _format_battery_payload(state)):
            sensor_id = self.sensors_by_entity[self.entity_by_battery[entity]][0]
            yield Publication(get_sensor_topic(home_name, sensor_id), payload)
        if entity not in self.sensors_by_entity:
            return
        if state.time:
            self._forwarded_until[entity] = state.time
        reading = convert_state(entity, state.value, was_available)
        fields: dict[str, object] = {"value": reading.value, "live": reading.live}
        if with_timestamp:
            fields["time"] = state.time
        for sensor_id in self.sensors_by_entity[entity]:
            yield Publication(get_sensor_topic(home_name, sensor_id), json.dumps(fields))


def _is_available(state: State | None) -> bool:
    return state is not None and is_available(state.entity, state.value)


def _format_battery_payload(state: State) -> str:
    if state.value in ("on", "off"):
        return json.dumps({"battery_low": state.value == "on"})
    try:
        return json.dumps({"battery": float(str(state.value))})
    except ValueError:
        return ""
