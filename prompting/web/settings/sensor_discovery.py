"""Discover sensors at Home Assistant or at the broker, and track which ones are being activated."""

import re
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from prompting.errors import PromptingError
from prompting.home import Prefixes, Sensor
from prompting.home.power_units import WATTS_PER_UNIT
from prompting.integrations.home_assistant.api import Entity, HomeAssistantApi, get_entity_error
from prompting.integrations.home_assistant.states import State
from prompting.mqtt.broker import Broker
from prompting.mqtt.devices import get_sensor_topic
from prompting.mqtt.payloads import InvalidPayloadError, decode_payload, get_json_value, parse_json
from prompting.mqtt.topic_scan import scan_topics
from prompting.onboarding.guess import Settings, guess_kind, guess_settings
lazy from prompting.onboarding.sensor_scan import SensorScan, is_sos_press_entity

SCAN_DURATION, IDLE_TIMEOUT = 20.0, 30.0
"""Seconds. Scans of the broker are repeated until no request has come for `IDLE_TIMEOUT`."""
RETAINED_MESSAGE_DELAY = 0.7
"""The time allowed for the broker to deliver its retained messages."""
MAX_QUEUED_MESSAGES, MAX_QUEUED_PAYLOAD_BYTES = 2000, 2000

_GENERIC_NAME_SUFFIX = re.compile(r"(?i)( (contact|sensor|power|opening|state|kontakt|leistung))+$")


class SensorUsage(NamedTuple):
    """Whether a sensor is on, and how often it has turned on since discovery started."""

    is_on: bool
    activation_count: int
    error: str = ""


class SensorDiscovery(Protocol):
    """A source of sensors. Its methods block, and raise `PromptingError` with text for the user."""

    prefixes: Prefixes | None
    """The base topics on which hubs were observed."""
    is_incremental: bool
    """Whether `list_sensors` grows as sensors are activated."""
    units: Mapping[str, str]
    """The unit of each power meter, by entity id."""

    def list_sensors(self) -> dict[str, Settings]:
        """Return the settings of each sensor, by a suggested id."""

    def poll_usage(self, sensors: Mapping[str, Sensor]) -> dict[str, SensorUsage]:
        """Return the usage of those `sensors` that have reported. It may be called each second."""


class _ActivationCounter:
    def __init__(self) -> None:
        self.states: dict[str, bool] = {}
        self._counts = Counter[str]()

    def record_state(self, key: str, is_on: bool | None, count_first: bool = False) -> None:
        if is_on is not None:
            self._counts[key] += is_on and not self.states.get(key, not count_first)
            self.states[key] = is_on

    def get_usage(self, key: str) -> SensorUsage:
        return SensorUsage(self.states.get(key, False), self._counts[key])


class HomeAssistantDiscovery:
    """The entities that can show an activity or a hazard, with Home Assistant's rooms."""

    prefixes: Prefixes | None = None
    is_incremental = False

    def __init__(self, api: HomeAssistantApi) -> None:
        self._api, self._counter = api, _ActivationCounter()
        self._previous_states: dict[str, State] = {}
        self._sensors: dict[str, Settings] = {}
        entities = api.fetch_inventory().sensors
        self.units: Mapping[str, str] = {e.id: e.unit for e in entities if e.unit in WATTS_PER_UNIT}
        for entity in entities:
            if settings := _guess_entity_settings(entity):
                object_id = entity.id.partition(".")[2]
                self._sensors[entity.id if object_id in self._sensors else object_id] = settings

    def list_sensors(self) -> dict[str, Settings]:
        """Return the sensors that existed when discovery started."""
        return self._sensors

    def poll_usage(self, sensors: Mapping[str, Sensor]) -> dict[str, SensorUsage]:
        """Return each sensor's usage, with an `error` if its entity is missing or unavailable."""
        entity_ids = {key: sensor.entity for key, sensor in sensors.items() if sensor.entity}
        states, usage = self._api.fetch_states(set(entity_ids.values())), {}
        for key, entity_id in entity_ids.items():
            state, previous = states.get(entity_id), self._previous_states.get(key)
            if error := get_entity_error(entity_id, state):
                usage[key] = SensorUsage(False, 0, error)
            elif state:
                self._previous_states[key], sensor = state, sensors[key]
                was_pressed = sensor.is_button and previous and previous.value != state.value
                # The same value with a later timestamp means that it toggled between two polls.
                toggled = previous and previous.value == state.value and previous.time != state.time
                if was_pressed or toggled:
                    self._counter.record_state(key, False)
                    self._counter.record_state(key, True)
                is_on = not sensor.is_button and sensor.is_active(state.value)
                self._counter.record_state(key, is_on)
                usage[key] = self._counter.get_usage(key)
        return usage


def _guess_entity_settings(entity: Entity) -> Settings | None:
    domain, _, object_id = entity.id.partition(".")
    description = f"{entity.name} {object_id}"
    if is_sos_press_entity(entity.id, entity.name, entity.device_class):
        settings = guess_settings(description, "sos")
    elif domain == "event":
        settings = guess_settings(description, "button")
    elif domain == "sensor":
        if entity.unit not in WATTS_PER_UNIT:
            return None
        settings = guess_settings(description, "power", entity.unit)
    else:
        kind = guess_kind(entity.device_class)
        if entity.device_class and kind in (None, "light", "other", "power"):
            return None  # battery, connectivity, update and similar classes
        settings = guess_settings(description, kind)
    name = _GENERIC_NAME_SUFFIX.sub("", entity.name)[:100]
    room = {"room": entity.room} if entity.room else {}
    return settings | room | {"name": name, "entity": entity.id}


class BrokerDiscovery:
    """The sensors whose messages the broker carries. More appear as they are activated."""

    is_incremental = True

    def __init__(self, broker: Broker, home_name: str) -> None:
        self._broker, self.home_name = broker, home_name
        self._scan, self._counter = SensorScan(home_name), _ActivationCounter()
        self._messages: deque[tuple[str, bytes, bool]] = deque(maxlen=MAX_QUEUED_MESSAGES)
        self._lock, self._ready = threading.Lock(), threading.Event()
        self._requested_at = self._subscribed_at = time.monotonic()
        self._error: PromptingError | None = None
        self._thread: threading.Thread | None = None
        self.prefixes: Prefixes | None = None
        self.units: Mapping[str, str] = {}

    def list_sensors(self) -> dict[str, Settings]:
        """Return all sensors observed so far."""
        self._ensure_listening()
        with self._lock:
            draft = self._scan.build_draft()
        self.prefixes = draft.prefixes
        return draft.sensors

    def poll_usage(self, sensors: Mapping[str, Sensor]) -> dict[str, SensorUsage]:
        """Return each sensor's usage. One without a topic uses the native topic of its key."""
        ids_by_topic: dict[str, list[str]] = {}
        for id, sensor in sensors.items():
            ids_by_topic.setdefault(
                sensor.topic or get_sensor_topic(self.home_name, id), []
            ).append(id)
        with self._lock:
            while self._messages:
                topic, payload, is_live = self._messages.popleft()
                for id in ids_by_topic.get(topic, ()):
                    is_on = _parse_state(sensors[id], payload)
                    self._counter.record_state(id, is_on, count_first=is_live)
                    if is_on and sensors[id].is_momentary:
                        self._counter.record_state(id, False)
            return {id: self._counter.get_usage(id) for id in sensors if id in self._counter.states}

    def _ensure_listening(self) -> None:
        with self._lock:
            self._requested_at = time.monotonic()
            if is_starting := not (self._thread and self._thread.is_alive()):
                self._error = None
                self._ready.clear()
                self._thread = threading.Thread(target=self._run_scans, name="scan", daemon=True)
                self._thread.start()
        self._ready.wait()
        if self._error:
            raise self._error
        time.sleep(RETAINED_MESSAGE_DELAY if is_starting else 0)

    def _run_scans(self) -> None:
        def handle_subscribed() -> None:
            self._subscribed_at = time.monotonic()
            self._ready.set()

        try:
            while time.monotonic() < self._requested_at + IDLE_TIMEOUT:
                scan_topics(self._broker, SCAN_DURATION, self._handle_message, handle_subscribed)
        except PromptingError as error:
            self._error = error
        finally:
            self._ready.set()

    def _handle_message(self, topic: str, payload: bytes) -> None:
        with self._lock:
            self._scan.handle_message(topic, payload)
            if len(payload) <= MAX_QUEUED_PAYLOAD_BYTES:
                is_live = time.monotonic() > self._subscribed_at + RETAINED_MESSAGE_DELAY
                self._messages.append((topic, payload, is_live))


def _parse_state(sensor: Sensor, payload: bytes) -> bool | None:
    with suppress(InvalidPayloadError):
        text = decode_payload(payload)
        if text.startswith("{"):
            return sensor.is_active(get_json_value(parse_json(text), sensor.key or "value"))
        return sensor.is_active(text)
    return None
