"""Connects a home to Home Assistant, as a separate client of the MQTT broker.

It publishes states on the home's sensor topics, and subscribes to its prompt topic. So the daemon
treats Home Assistant like any other hub and speaker.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from prompting.engine.policy.recordable import Utterance
from prompting.errors import PromptingError
from prompting.formatting import HOUR, MINUTE, _
from prompting.home import Home
from prompting.integrations.home_assistant.api import get_entity_error, get_output_error, read_token
from prompting.integrations.home_assistant.client import (
    PING_INTERVAL,
    AuthenticationError,
    Client,
    CommandError,
    HomeAssistantError,
    open_client,
)
from prompting.integrations.home_assistant.forwarder import Publication, StateForwarder
from prompting.integrations.home_assistant.player import PlayRequest, PromptPlayer
from prompting.integrations.home_assistant.push import BUTTON_EVENT, Button
from prompting.integrations.home_assistant.recordings import remove_recordings
from prompting.integrations.home_assistant.registry import find_batteries
from prompting.integrations.home_assistant.states import State, StateSubscription, wait_for_history
from prompting.mqtt.backoff import Backoff
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import Connection, Message, connect_to_broker
from prompting.mqtt.payloads import parse_time
from prompting.mqtt.topics import Topics, parse_fields

MIN_RETRY_DELAY, MAX_RETRY_DELAY = 0.25, 5.0
REJECTED_TOKEN_DELAY = 30 * MINUTE
MAX_BACKLOG_AGE = HOUR
DISCONNECT_DETECTION_DELAY = 2 * PING_INTERVAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BridgeCallbacks:
    """What the bridge reports to the daemon directly, and not through the broker."""

    on_button_press: Callable[[str, str], None]
    """Called with an alert's id and the contact who pressed its button."""
    on_playback_result: Callable[[str, str], None]
    """Called with a prompt's id and the reason that it was not played, which is "" if it was."""
    read_recording: Callable[[Utterance], bytes | None]
    """Returns the MP3 audio that replaces the voice for an utterance, if there is any."""
    on_backlog: Callable[[list[str]], None]
    """Called with the sensors that lost no change in a gap, before those changes are published."""
    is_from_pause: Callable[[float], bool]
    """Returns whether a change with this timestamp may be from a pause of recording."""


class Bridge:
    """Keep `run` running while the home does. A changed home file needs a new bridge."""

    def __init__(
        self,
        home: Home,
        broker: Broker,
        callbacks: BridgeCallbacks,
        forwarded_until: float | None,
        unavailable_sensors: Collection[str] = (),
    ) -> None:
        """`forwarded_until` is when the daemon last received states, or None if it never has.

        `unavailable_sensors` had failed by then, so the start of their gap is unknown.
        """
        assert home.home_assistant
        self._home, self._settings, self._broker = home, home.home_assistant, broker
        self._callbacks, self._topics = callbacks, Topics(home.name)
        self._forwarder = StateForwarder(home, forwarded_until)
        voices = [self._settings.voice] if self._settings.voice else []
        self._output_entities = [*voices, *self._settings.speakers]
        self._subscription = StateSubscription()
        self._client: Client | None = None
        self._connection: Connection | None = None
        """The connection to the broker, while the daemon is online there."""
        self._buffered_states: list[State] | None = []
        """Live changes that wait for the backlog to be published. None while in sync."""
        self._gap_start = forwarded_until
        self._lossy_sensors = set(unavailable_sensors)
        """Sensors that may have lost a change before `_gap_start`."""
        self._unconfirmed_count = 0
        self._resync_event = asyncio.Event()
        self._errors: dict[str, str] = {}

    @property
    def forwarded_until(self) -> float | None:
        """The time up to which every change has been published, for a replacement bridge."""
        return time.time() if self._buffered_states is None else self._gap_start

    def get_errors(self) -> list[str]:
        """Return the current errors, as sentences for the carer's page."""
        errors = list(self._errors.values())
        if self._client:
            for entity in self._forwarder.sensors_by_entity:
                state = self._subscription.states.get(entity)
                if not state or state.value is None:  # the engine reports an unavailable sensor
                    errors.append(get_entity_error(entity, state))
            errors += [get_output_error(name, self._subscription) for name in self._output_entities]
        return [error for error in errors if error]

    async def run(self) -> None:
        """Run until cancelled. Each of the two connections is maintained independently."""
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._run_websocket_client())
            self._tasks.create_task(self._run_mqtt_client())
            while True:
                await self._resync_event.wait()
                self._resync_event.clear()
                await self._publish_backlog()

    async def _run_websocket_client(self) -> None:
        backoff = Backoff(MIN_RETRY_DELAY, MAX_RETRY_DELAY)
        rejected_token, retry_at = "", 0.0
        while True:
            try:
                token = read_token(self._settings)
                if token != rejected_token or time.monotonic() > retry_at:
                    async with open_client(self._settings.url, token) as client:
                        await self._subscribe_events(client)
                        backoff.reset()
                        await client.wait_until_closed()
            except Exception as error:
                if isinstance(error, AuthenticationError):
                    rejected_token, retry_at = token, time.monotonic() + REJECTED_TOKEN_DELAY
                if self._client or "connection" not in self._errors:
                    self._request_resync()
                self._client = None
                self._set_error("connection", _describe_error(error))
            await asyncio.sleep(backoff.get_next_delay())

    async def _subscribe_events(self, client: Client) -> None:
        if any(contact.phone for contact in self._home.contacts.values()):
            try:
                await client.send_command(
                    "subscribe_events", self._handle_button_event, event_type=BUTTON_EVENT
                )
                self._set_error("buttons", "")
            except CommandError:
                self._set_error(
                    "buttons",
                    _(
                        "An alert's button on the phone does nothing, because the token for Home "
                        "Assistant is not an administrator's. Make the token as an administrator."
                    ),
                )
        with suppress(CommandError):  # only an administrator can upload or remove one
            await remove_recordings(client, self._home.name)  # left by a stop or a disconnect
        sensor_entities = self._forwarder.sensors_by_entity
        self._forwarder.entity_by_battery = await find_batteries(client, sensor_entities)
        entities = {*sensor_entities, *self._output_entities, *self._forwarder.entity_by_battery}
        self._subscription = StateSubscription(self._handle_state_change)
        await self._subscription.subscribe_entities(client, entities)
        self._client = client
        self._set_error("connection", "")
        self._request_resync()

    async def _run_mqtt_client(self) -> None:
        backoff = Backoff(MIN_RETRY_DELAY, MAX_RETRY_DELAY)
        while True:
            with suppress(OSError):  # the daemon reports an unreachable broker
                async with connect_to_broker(self._broker) as connection:
                    await connection.subscribe([self._topics.status, self._topics.prompt])
                    backoff.reset()
                    async for messages in connection.iter_batches():
                        for message in messages:
                            self._handle_message(connection, message)
            if self._unconfirmed_count:  # those count as forwarded, but may have been lost
                self._lossy_sensors.update(self._home.sensors)
            self._connection, self._unconfirmed_count = None, 0
            self._request_resync()
            await asyncio.sleep(backoff.get_next_delay())

    def _handle_message(self, connection: Connection, message: Message) -> None:
        if message.topic == self._topics.status:
            self._connection = connection if message.payload == b"online" else None
            self._request_resync()
        elif self._settings.speakers and not message.retained:
            with suppress(PromptingError):  # the payload is not a prompt
                prompt = parse_fields(message.payload, "id")
                expires_at = parse_time(prompt.get("expires"), self._home.zone)
                if expires_at and time.time() < expires_at and prompt.get("text"):
                    self._tasks.create_task(self._play_prompt(prompt, expires_at))

    def _request_resync(self) -> None:
        self._gap_start, self._buffered_states = self.forwarded_until, []
        self._resync_event.set()

    async def _publish_backlog(self) -> None:
        if not self._connection:
            return
        if not self._client:
            if "connection" in self._errors:
                self._publish_all(self._forwarder.mark_all_unavailable())
            return
        snapshot, history = dict(self._subscription.states), list[State]()
        history_start = time.time() - MAX_BACKLOG_AGE
        with suppress(HomeAssistantError):  # with no history, the gap is not filled
            missed_states = self._forwarder.select_missed(snapshot.values())
            history = await wait_for_history(self._client, missed_states, history_start)
        if self._resync_event.is_set():
            return  # a connection changed meanwhile, so this is called again
        self._report_lossless_sensors(history, snapshot, history_start)
        states = [*history, *snapshot.values(), *(self._buffered_states or [])]
        self._buffered_states, self._lossy_sensors = None, set()
        current_states, is_from_pause = self._subscription.states, self._callbacks.is_from_pause
        self._publish_all(self._forwarder.convert_backlog(states, current_states, is_from_pause))

    def _report_lossless_sensors(
        self, history: list[State], snapshot: dict[str, State], history_start: float
    ) -> None:
        if self._gap_start is None:
            return
        sensors = self._forwarder.find_lossless_sensors(
            history, snapshot, history_start + DISCONNECT_DETECTION_DELAY, self._gap_start
        )
        if sensors := [sensor for sensor in sensors if sensor not in self._lossy_sensors]:
            with suppress(PromptingError):  # the home is being stopped
                self._callbacks.on_backlog(sensors)

    def _handle_state_change(self, previous_state: State | None, state: State) -> None:
        if self._buffered_states is None:
            self._publish_all(self._forwarder.convert_change(previous_state, state))
        elif self._connection:
            self._buffered_states.append(state)

    def _publish_all(self, publications: Iterable[Publication]) -> None:
        if self._connection:
            for topic, payload in publications:
                self._unconfirmed_count += 1
                self._connection.publish(topic, payload, on_result=self._handle_confirmation)

    def _handle_confirmation(self, accepted: bool) -> None:
        self._unconfirmed_count -= 1
        if not accepted:
            self._lossy_sensors.update(self._home.sensors)

    def _handle_button_event(self, event: dict[str, Any]) -> None:
        button = Button.parse_event(event)
        if button and button.home_name == self._home.name:
            self._callbacks.on_button_press(button.alert_id, button.contact)

    async def _play_prompt(self, prompt: dict[str, Any], expires_at: float) -> None:
        failure = _("Home Assistant could not be reached")
        if self._client:
            text, activity, step, room = (
                str(prompt.get(key) or "") for key in ("text", "activity", "step", "room")
            )
            recording = self._callbacks.read_recording(Utterance(text, activity, step))
            player = PromptPlayer(
                self._client,
                self._home.name,
                self._settings,
                self._subscription,
                self._tasks,
                self._set_error,
            )
            failure = await player.play_prompt(PlayRequest(text, room, expires_at, recording))
        self._callbacks.on_playback_result(prompt["id"], failure)

    def _set_error(self, category: str, error_text: str) -> None:
        """Set the error in `category`, or clear it with "". Its start and its end are logged."""
        if error_text:
            if category not in self._errors:
                log.warning("%s: %s", self._home.name, error_text)
            self._errors[category] = error_text
        elif self._errors.pop(category, None):
            log.info("%s: Home Assistant works again", self._home.name)


def _describe_error(error: Exception) -> str:
    if isinstance(error, HomeAssistantError):
        return str(error)
    return _(
        "Home Assistant's answer could not be read ({error}). Please report this.",
        error=type(error).__name__,
    )
