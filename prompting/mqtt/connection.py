"""One MQTT connection on an asyncio loop. It cannot be reopened: create another.

paho implements the protocol, and asyncio reports when its socket is ready. paho's own loop is
unsuitable: it needs a thread per client, its `select` is limited to 1,024 descriptors, and after
a reconnection it resends every unconfirmed message, however late.
"""

import asyncio
import secrets
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from math import ceil
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from prompting.mqtt.broker import Broker

KEEPALIVE = 15
"""Seconds. The broker publishes the will after 1.5 times this without a packet."""
TIMEOUT = 10
MAX_BATCH_SIZE = 100
"""Messages read per callback, so that a flooded connection cannot starve the others."""
MAX_PACKET_SIZE = 2**18
"""An MQTT 5 broker silently drops larger packets. A smaller payload is rejected with an error."""
RECEIVE_MAXIMUM = 20_000
"""The number of unacknowledged messages that an MQTT 5 broker may have in flight."""
_NO_LINGER = struct.pack("ii", 1, 0)
_SESSION_NEVER_EXPIRES = 2**32 - 1
_CONNACK_ID = 0


class Message(NamedTuple):
    """A received message. `id` is its packet id, or 0 at QoS 0; `resent` is the DUP flag."""

    topic: str
    payload: bytes
    retained: bool
    id: int
    resent: bool


class AuthenticationError(ConnectionError):
    """The broker rejected the user name or password."""


class _UnsupportedProtocolError(ConnectionError):
    pass


class Connection:
    """An open connection, as `connect_to_broker` yields it."""

    def __init__(self, client_id: str, protocol: Any, will: tuple[str, str] | None = None) -> None:
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id or f"prompting.{secrets.token_hex(6)}",  # no home's client id has a dot
            clean_session=None if protocol == MQTTv5 else not will,
            protocol=protocol,
            manual_ack=bool(will),
            reconnect_on_failure=False,
        )
        if will:
            client.will_set(*will, qos=1, retain=True)
        self.session_present = False
        """CONNACK's session-present flag: the broker may have queued messages."""
        self.close_reason = ""
        """Why the connection ended, or an empty string while it is open."""
        self._client, self._loop = client, asyncio.get_running_loop()
        self._socket: Any = None
        self._messages: list[Message] = []
        self._response_by_id: dict[int, Any] = {}
        self._publish_callbacks: dict[int, Callable[[bool], object]] = {}
        self._state_changed = asyncio.Event()
        responses = self._response_by_id
        client.on_message = self._handle_message
        client.on_connect = lambda _, __, *connack: responses.update({_CONNACK_ID: connack})
        client.on_subscribe = lambda _, __, id, codes, ___: responses.update({id: codes})
        client.on_publish = lambda _, __, id, code, ___: self._handle_puback(id, code.is_failure)

    async def open(self, broker: Broker, **options: Any) -> None:
        """Connect to `broker`, passing `options` to paho's `Client.connect`."""

        def connect_socket() -> None:
            broker.configure_client(self._client).connect(
                broker.host, broker.port, KEEPALIVE, **options
            )
            if self.close_reason and (orphaned_socket := self._client.socket()):
                orphaned_socket.close()

        await asyncio.to_thread(connect_socket)  # name resolution and the TLS handshake block
        self._socket = self._client.socket()
        if self._socket is None:
            raise ConnectionError("the broker closed the connection")
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client.on_socket_close = lambda *_: self._mark_ended("the connection was closed")
        self._loop.add_reader(self._socket, self._read_packets)
        self._run_keepalive()
        flags, code, _ = await self._wait_for_response(_CONNACK_ID)
        if code in ("Not authorized", "Bad user name or password"):
            raise AuthenticationError(f"the broker refused the user name or password ({code})")
        if code == "Unsupported protocol version":
            raise _UnsupportedProtocolError(f"the broker refused the connection ({code})")
        if code.is_failure:
            raise ConnectionError(f"the broker refused the connection ({code})")
        self.session_present = flags.session_present

    async def subscribe(self, topics: list[str], qos: int = 1) -> list[str]:
        """Subscribe to `topics`, and return those that the broker denied."""
        _, id = self._client.subscribe([(topic, qos) for topic in topics])
        codes = await self._wait_for_response(id)
        return [topic for topic, code in zip(topics, codes, strict=False) if code.is_failure]

    def update_subscriptions(self, topics: list[str], removed_topics: list[str]) -> None:
        """Subscribe to `topics` and unsubscribe from `removed_topics`, without waiting."""
        self._client.subscribe([(topic, 1) for topic in topics])
        if removed_topics:
            self._client.unsubscribe(removed_topics)
        self._flush_writes()

    async def iter_batches(self, seconds: float | None = None) -> AsyncIterator[list[Message]]:
        """Yield received messages for `seconds`. Raise `ConnectionError` if the connection ends."""
        is_expired = False

        def set_expired() -> None:
            nonlocal is_expired
            is_expired = True
            self._state_changed.set()

        timer = None if seconds is None else self._loop.call_later(seconds, set_expired)
        try:
            while not is_expired or (self._messages and not self.close_reason):
                if self.close_reason:
                    raise ConnectionError(self.close_reason)
                if messages := self._messages:
                    self._messages = []
                    yield messages
                else:
                    self._state_changed.clear()
                    await self._state_changed.wait()
        finally:
            if timer:
                timer.cancel()

    def acknowledge_packets(self, ids: Iterable[int]) -> None:
        """Send a PUBACK for each of `ids`. Only a persistent session acknowledges manually."""
        for id in ids:
            if not self.close_reason:
                self._client.ack(id, 1)
        self._flush_writes()

    def publish(
        self,
        topic: str,
        payload: str,
        retain: bool = False,
        on_result: Callable[[bool], object] | None = None,
        properties: Properties | None = None,
    ) -> None:
        """Publish at QoS 1. The callback later receives whether the broker accepted it."""
        id = self._client.publish(topic, payload, 1, retain, properties).mid
        if on_result:
            self._publish_callbacks[id] = on_result
        self._flush_writes()

    def publish_within(
        self, topic: str, payload: str, timeout: float, on_result: Callable[[bool], object]
    ) -> None:
        """Publish, and abort the connection after `timeout`, so that TCP cannot deliver it late."""
        timer = self._loop.call_later(timeout, self.abort, "the broker stopped answering")

        def handle_result(is_accepted: bool) -> None:
            timer.cancel()
            on_result(is_accepted)

        properties = None
        if self._client.protocol == MQTTv5:  # the broker must not queue it past `timeout` either
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = ceil(timeout)
        self.publish(topic, payload, on_result=handle_result, properties=properties)

    async def publish_and_wait(self, topic: str, payload: str, retain: bool = False) -> None:
        """Publish, and wait for the PUBACK."""
        results: list[bool] = []
        self.publish(topic, payload, retain, results.append)
        await self._wait_until(lambda: results)

    def close(self) -> None:
        """Send DISCONNECT and close, so that the broker discards the will."""
        if self._socket and not self.close_reason:
            self._client.disconnect()
        self.abort("closed")

    def abort(self, reason: str) -> None:
        """Reset the connection and discard unsent data. The broker publishes the will."""
        was_open = self._socket and not self.close_reason
        self._mark_ended(reason)
        if was_open:
            with suppress(OSError):  # a normal close would still send the buffered data
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            self._socket.close()

    def _mark_ended(self, reason: str) -> None:
        if self._socket and not self.close_reason:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            self._state_changed.set()
        self.close_reason = self.close_reason or reason

    def _read_packets(self) -> None:
        self._state_changed.set()
        for _ in range(MAX_BATCH_SIZE):
            previous_count = len(self._messages)
            self._client.loop_read()
            if len(self._messages) == previous_count:
                break
        if self.close_reason:
            return
        if isinstance(self._socket, ssl.SSLSocket) and self._socket.pending():
            self._loop.call_soon(self._read_packets)  # decrypted bytes do not make it readable
        # Mosquitto uses Nagle's algorithm by default, and Linux would delay its ACK by 40 ms.
        if hasattr(socket, "TCP_QUICKACK"):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _flush_writes(self) -> None:
        """paho writes immediately. Write any remainder when the socket becomes writable."""

        def write_remainder() -> None:
            self._loop.remove_writer(self._socket)
            self._client.loop_write()
            self._flush_writes()

        if self._client.want_write() and not self.close_reason:
            self._loop.add_writer(self._socket, write_remainder)

    def _run_keepalive(self) -> None:
        if not self.close_reason:
            self._client.loop_misc()
            self._flush_writes()
            self._loop.call_later(KEEPALIVE / 5, self._run_keepalive)

    def _handle_message(self, _: Client, __: None, message: MQTTMessage) -> None:
        self._messages.append(
            Message(message.topic, bytes(message.payload), message.retain, message.mid, message.dup)
        )

    def _handle_puback(self, id: int, is_failure: bool) -> None:
        if callback := self._publish_callbacks.pop(id, None):
            self._loop.call_soon(callback, not is_failure)
            self._loop.call_soon(self._state_changed.set)

    async def _wait_for_response(self, id: int | None) -> Any:
        self._flush_writes()
        await self._wait_until(lambda: id in self._response_by_id)
        return self._response_by_id.pop(id or _CONNACK_ID)

    async def _wait_until(self, predicate: Callable[[], object]) -> None:
        async with asyncio.timeout(TIMEOUT):
            while not predicate():
                if self.close_reason:
                    raise ConnectionError(self.close_reason)
                self._state_changed.clear()
                await self._state_changed.wait()


@asynccontextmanager
async def connect_to_broker(
    broker: Broker,
    client_id: str = "",
    will: tuple[str, str] | None = None,
    max_packet_size: int = MAX_PACKET_SIZE,
) -> AsyncIterator[Connection]:
    """Connect with MQTT 5, or else 3.1.1. Raise `OSError` if `broker` is unreachable or rejects it.

    With a `will`, the session is persistent: the broker queues messages while the client is
    disconnected, and keeps each until it is acknowledged.
    """
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.MaximumPacketSize, properties.ReceiveMaximum = max_packet_size, RECEIVE_MAXIMUM
    properties.SessionExpiryInterval = _SESSION_NEVER_EXPIRES if will else 0
    try:  # probe without properties: amqtt misparses them, and never responds
        with closing(Connection("", MQTTv5)) as probe:
            await probe.open(broker)
        connection = Connection(client_id, MQTTv5, will)
        options = {"clean_start": not will, "properties": properties}
    except _UnsupportedProtocolError, TimeoutError:
        connection, options = Connection(client_id, MQTTv311, will), {}
    with closing(connection):
        await connection.open(broker, **options)
        yield connection
