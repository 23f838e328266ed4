"""Keeps one home connected to the broker, and ensures that no other daemon runs it.

Each home has its own connection, because a connection has only one last will. The client id is
derived from the home's name, and a broker allows one client per id, so a home never has two
owners. A daemon probes for an owner before it connects, so two do not keep evicting each other.
"""

import asyncio
import logging
import secrets
import socket
import ssl
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple, Protocol

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.mqtt.backoff import Backoff
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import AuthenticationError, Connection, Message, connect_to_broker
from prompting.mqtt.topics import Topics
from prompting.mqtt.unacknowledged import UnacknowledgedMessages

RESPONSE_TIMEOUT = 2.0
BACKLOG_THRESHOLD = 50
"""This many messages within one response timeout indicate a backlog, not normal traffic."""
ECHO_INTERVAL, MAX_MISSED_ECHOES = 60.0, 3
"""A broker can answer pings but deliver nothing, so the session publishes to itself."""
MIN_RECONNECT_DELAY, MAX_RECONNECT_DELAY = 0.1, 3.0
UPTIME_TOPIC = "$SYS/broker/uptime"

log = logging.getLogger(__name__)


class HomeAlreadyRunningError(PromptingError):
    """Another daemon is running this home."""


class BrokerProbe(NamedTuple):
    """What a temporary connection learned just before the session was resumed."""

    retained: dict[str, bytes]
    """The payloads that earlier runs left on the `status` and `owner` topics."""
    marker: bytes
    """The probe's own payload, which the broker queues at the end of the session's backlog."""
    broker_uptime: float | None


class SessionHandler(Protocol):
    """The callbacks of a `HomeSession`."""

    def handle_connect(self, session_present: bool, probe: BrokerProbe) -> bool:
        """Handle an accepted connection. Return True to request `verify_backlog`."""

    def verify_backlog(self, messages: list[Message]) -> None:
        """Inspect the queued messages up to the probe's marker, before any is handled."""

    def handle_messages(self, messages: list[Message], last_packet_id: int) -> None:
        """Handle a batch, and call `acknowledge_messages` once it is committed.

        `last_packet_id` includes the session's own messages, and is 0 if all were at QoS 0.
        """

    def defer_messages(self, messages: list[Message], dispatch: Callable[[], None]) -> bool:
        """Return True to delay a batch until `dispatch` is called, or the next one arrives."""

    def get_critical_topics(self) -> Collection[str]:
        """Return the topics whose newest message must survive a restart, even on a full disk."""

    def handle_online(self) -> None:
        """Handle the end of the backlog. Later messages are current."""

    def handle_disconnect(self, error: Exception) -> None:
        """Handle a lost connection or a failed attempt to connect."""


class HomeSession:
    """One home's persistent session at the broker, across any number of connections."""

    def __init__(
        self, broker: Broker, topics: Topics, subscriptions: list[str], handler: SessionHandler
    ) -> None:
        self.connection: Connection | None = None
        self.online = False
        """Whether the session is connected and has received its backlog."""
        self.was_online = False
        self.error_message = ""
        """A sentence for the carer while there is no connection."""
        self.discard_stored_session = False
        """Set it to delete the broker's session, with its backlog, before the next connection."""
        self._broker, self._topics, self._handler = broker, topics, handler
        self._subscriptions = subscriptions
        self._retained_payloads: dict[str, str] = {}
        self._deferred_messages: list[Message] = []
        self._unacknowledged: UnacknowledgedMessages | None = None

    async def run(self) -> None:
        """Reconnect until cancelled. Raise `PromptingError` if rejected or the home is taken."""
        backoff = Backoff(MIN_RECONNECT_DELAY, MAX_RECONNECT_DELAY, jitter=0.5)
        client_id, will = self._topics.client_id, (self._topics.status, "offline")
        while True:
            try:
                probe = await probe_broker(self._broker, self._topics)
                if self.discard_stored_session:
                    await delete_session(self._broker, self._topics)
                    self.discard_stored_session = False
                async with connect_to_broker(self._broker, client_id, will) as connection:
                    backoff.reset()
                    should_verify = self._handler.handle_connect(connection.session_present, probe)
                    await self._serve_connection(
                        connection, probe.marker if should_verify else None
                    )
            except OSError as error:
                self._report_connection_error(error)
                self._handler.handle_disconnect(error)
            await asyncio.sleep(backoff.get_next_delay())

    def publish_retained(self, topic: str, payload: str, if_changed: bool = False) -> None:
        """Publish a retained message if online. Otherwise do nothing."""
        if if_changed and self._retained_payloads.get(topic) == payload:
            return
        if self.online and self.connection:
            self._retained_payloads[topic] = payload
            self.connection.publish(topic, payload, retain=True)

    def acknowledge_messages(self) -> None:
        """Acknowledge every message that has been passed to the handler."""
        if self._unacknowledged:
            self._unacknowledged.acknowledge_all()

    def set_subscriptions(self, topics: list[str]) -> None:
        """Replace the subscriptions, as after a reload."""
        removed_topics, self._subscriptions = sorted({*self._subscriptions} - {*topics}), topics
        if self.connection:
            self.connection.update_subscriptions(topics, removed_topics)

    def _report_connection_error(self, error: OSError) -> None:
        broker, reason = self._broker, self._broker.describe_error(error)
        if (
            isinstance(error, AuthenticationError | ssl.SSLCertVerificationError)
            and not self.was_online
        ):
            raise PromptingError(f"cannot connect to {broker}: {reason}") from error
        if not self.error_message:
            self.error_message = _(
                "Prompting has lost its connection to the sensors and speakers, and keeps trying. "
                "If this lasts, restart the hub or tell whoever set the system up."
            )
            message = "%s: no connection to %s: %s. Trying again."
            log.warning(message, self._topics.home, broker, reason)

    async def _serve_connection(self, connection: Connection, marker: bytes | None) -> None:
        topics, self.connection, self._retained_payloads = self._topics, connection, {}
        pending = self._unacknowledged = UnacknowledgedMessages(connection)
        try:
            all_topics = [topics.owner, topics.status, *self._subscriptions]
            if denied := await connection.subscribe(all_topics):
                log.error("%s: the broker's access list denies %s", topics.home, ", ".join(denied))
            if marker:
                await self._receive_verified_backlog(connection, pending, marker)
            if not (supports_echo := await self._drain_queue(connection, pending)):
                message = "%s: nothing comes back on %s; does the broker's access list allow it?"
                log.warning(message, topics.home, topics.owner)
            self.online, self.error_message = True, ""
            self._handler.handle_online()
            self.was_online = True
            self.publish_retained(topics.status, "online")
            log.info("%s: online at %s", topics.home, self._broker)
            await self._receive_messages(connection, pending, supports_echo)
        except asyncio.CancelledError:
            if self.online:
                self.online = False
                with suppress(OSError):
                    async with asyncio.timeout(RESPONSE_TIMEOUT):
                        await connection.publish_and_wait(topics.status, "offline", retain=True)
                    connection.close()
            raise
        finally:
            connection.abort("closed")  # triggers the will if the clean shutdown failed
            self.connection, self._unacknowledged, self.online = None, None, False
            self._deferred_messages = []  # they are unacknowledged, so the broker resends them

    async def _receive_messages(
        self, connection: Connection, pending: UnacknowledgedMessages, supports_echo: bool
    ) -> None:
        """Dispatch messages until the connection fails, which raises `ConnectionError`."""
        missed_echo_count = 0
        while missed_echo_count < MAX_MISSED_ECHOES:
            async for messages in connection.iter_batches(ECHO_INTERVAL):
                if not self._deferred_messages and self._handler.defer_messages(
                    messages, self._dispatch_deferred_messages
                ):
                    self._deferred_messages = messages
                    continue
                self._dispatch_messages(connection, pending, messages)
                if pending:
                    break  # the commit failed: check that the broker still delivers
            if await self._drain_queue(connection, pending) or not supports_echo:
                missed_echo_count = 0
            else:
                missed_echo_count += 1
        raise ConnectionError("the broker has stopped delivering messages")

    async def _receive_verified_backlog(
        self, connection: Connection, pending: UnacknowledgedMessages, marker: bytes
    ) -> None:
        """Buffer the backlog up to `marker`, so that it can be verified before it is handled."""
        backlog: list[Message] = []
        async for messages in connection.iter_batches(RESPONSE_TIMEOUT):
            backlog += messages
            if any(message.payload == marker for message in messages):
                marker_index = [message.payload for message in backlog].index(marker)
                self._handler.verify_backlog(backlog[: marker_index + 1])
                break
        if backlog:
            self._dispatch_messages(connection, pending, backlog)

    async def _drain_queue(self, connection: Connection, pending: UnacknowledgedMessages) -> bool:
        """Dispatch all messages that the broker has queued. Return whether the end was reached.

        An echo message queues behind them, so its arrival marks the end. A full queue drops the
        echo, so it is published again for as long as a backlog is arriving.
        """
        echo, received_count = f"echo {secrets.token_hex(8)}".encode(), BACKLOG_THRESHOLD
        while received_count >= BACKLOG_THRESHOLD or pending.release_non_critical(
            self._handler.get_critical_topics()
        ):
            connection.publish(self._topics.owner, echo.decode())
            received_count = 0
            async for messages in connection.iter_batches(RESPONSE_TIMEOUT):
                received_count += len(messages)
                self._dispatch_messages(connection, pending, messages)
                if any(message.payload == echo for message in messages):
                    return True
        return False

    def _dispatch_deferred_messages(self) -> None:
        if self._deferred_messages and self.connection and self._unacknowledged is not None:
            self._dispatch_messages(self.connection, self._unacknowledged, [])

    def _dispatch_messages(
        self, connection: Connection, pending: UnacknowledgedMessages, messages: list[Message]
    ) -> None:
        if self._deferred_messages:
            messages, self._deferred_messages = self._deferred_messages + messages, []
        owner, status = control_topics = self._topics.owner, self._topics.status
        control_messages = [message for message in messages if message.topic in control_topics]
        home_messages = [message for message in messages if message.topic not in control_topics]
        last_packet_id = next((message.id for message in reversed(messages) if message.id), 0)
        pending.add_messages(home_messages)
        self._handler.handle_messages(home_messages, last_packet_id)
        if pending.is_window_full:
            pending.release_non_critical(self._handler.get_critical_topics())
        connection.acknowledge_packets(message.id for message in control_messages if message.id)
        for topic, payload, retained, _id, _resent in control_messages:
            if topic == status and payload == b"offline" and not retained:
                self.publish_retained(status, "online")  # overrides an earlier connection's will
            elif topic == owner and payload.startswith(b"who ") and not retained:
                connection.publish(owner, f"mine {socket.gethostname()}")


async def delete_session(broker: Broker, topics: Topics) -> None:
    """Delete the home's persistent session, with its subscriptions and its queued messages."""
    async with connect_to_broker(broker, topics.client_id):  # no will, so a clean start
        pass


async def probe_broker(broker: Broker, topics: Topics) -> BrokerProbe:
    """Raise `HomeAlreadyRunningError` if another daemon responds for the home."""
    query = f"who {secrets.token_hex(8)}".encode()
    async with connect_to_broker(broker) as connection:
        await connection.subscribe([topics.status, topics.owner])
        connection.publish(topics.owner, query.decode())
        retained = await _wait_for_owner(connection, topics, query)
        return BrokerProbe(retained, query, await _read_uptime(connection))


async def _wait_for_owner(connection: Connection, topics: Topics, query: bytes) -> dict[str, bytes]:
    """Return the retained payloads once no owner has responded. A stale `online` times out."""
    retained_payloads: dict[str, bytes] = {}
    async for messages in connection.iter_batches(RESPONSE_TIMEOUT):
        for topic, payload, retained, _id, _resent in messages:
            if retained or topic == topics.status:
                retained_payloads[topic] = payload
            elif payload.startswith(b"mine "):
                host = payload[5:100].decode(errors="replace")
                raise HomeAlreadyRunningError(
                    f'home "{topics.home}" is already run by another daemon, on {host!r}. '
                    "Stop that one, or give this home another name."
                )
            elif payload == query and retained_payloads.get(topics.status) != b"online":
                return retained_payloads
    return retained_payloads


async def _read_uptime(connection: Connection) -> float | None:
    """Return the seconds in Mosquitto's retained `UPTIME_TOPIC`, or None if it is unavailable."""
    with suppress(OSError, ValueError):  # some brokers disconnect a client that subscribes to $SYS
        for _round in range(2):  # the retained message arrives between the two SUBACKs
            await connection.subscribe([UPTIME_TOPIC], qos=0)
        async for messages in connection.iter_batches(0):
            for message in messages:
                if message.topic == UPTIME_TOPIC:
                    return int(message.payload.removesuffix(b" seconds"))
    return None
