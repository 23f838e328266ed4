"""Determines for which sensors the broker's persistent session lost nothing during an outage.

That is so only if all of these hold:

- The broker stayed up. Otherwise publishers had nowhere to send to, and many do not queue.
- The sensor publishes at QoS 1. A broker queues no QoS 0 message.
- The backlog's packet ids continue without a gap from the last one in the journal up to a marker
  that the daemon published just before reconnecting. A full queue drops the marker. A restored
  backup, a power cut or another daemon leaves a gap.

A broker that does not report its uptime, or numbers packets differently, never passes.
"""

from prompting.home import Home
from prompting.journal.state_store import StateStore
from prompting.mqtt.connection import Message
from prompting.mqtt.devices import get_sensor_topic

MAX_PACKET_ID = 65_535
MAX_UPTIME_AGE = 12.0
"""Mosquitto refreshes its retained uptime about every 11 seconds by default."""


class BacklogVerifier:
    """Tracks packet ids, each sensor topic's QoS and the broker's start time, in the journal."""

    def __init__(self, store: StateStore, home: Home) -> None:
        self._store = store
        self._last_packet_id: int = store.restored_values.get("last_packet_id", 0)
        self._broker_started_at: float | None = store.restored_values.get("broker_started_at")
        self._qos1_topics: set[str] = set(store.restored_values.get("qos1_topics", ()))
        self.set_home(home)

    def set_home(self, home: Home) -> None:
        """Track the sensors of `home`. Bridged entities are excluded: the bridge was down too."""
        self._topic_by_sensor = {
            id: sensor.topic or get_sensor_topic(home.name, id)
            for id, sensor in home.sensors.items()
            if not sensor.entity
        }
        self._sensor_topics = set(self._topic_by_sensor.values())
        self._set_qos1_topics(self._qos1_topics & self._sensor_topics)

    def track_messages(self, messages: list[Message], last_packet_id: int) -> None:
        """Store the QoS of `messages` and, unless it is 0, `last_packet_id` in the next commit."""
        if last_packet_id:
            self._last_packet_id = last_packet_id
            self._store.set_value("last_packet_id", last_packet_id)
        for topic, _, _, packet_id, _ in messages:
            if (packet_id > 0) != (topic in self._qos1_topics) and topic in self._sensor_topics:
                self._set_qos1_topics(self._qos1_topics ^ {topic})

    def record_broker_down(self) -> None:
        """Record that the broker refused a connection, so was not running."""
        self._set_broker_start(None)

    def check_broker_uptime(self, now: float, uptime: float | None) -> bool:
        """Store the broker's start time, and return whether it was up for the whole outage."""
        previous_start, outage_start = self._broker_started_at, self._store.last_received_at
        latest_start = None if uptime is None else now - uptime
        self._set_broker_start(latest_start)
        if latest_start is None or outage_start is None:
            return False
        is_same_run = previous_start is not None and latest_start <= previous_start + MAX_UPTIME_AGE
        return is_same_run or latest_start <= outage_start

    def find_lossless_sensors(self, backlog: list[Message]) -> list[str]:
        """Return the sensors that lost no event. `backlog` ends with the marker."""
        if not self._last_packet_id or not (marker_id := backlog[-1].id):
            return []
        received_ids = {message.id for message in backlog}
        expected_count = (marker_id - self._last_packet_id) % MAX_PACKET_ID
        expected_ids = {
            (self._last_packet_id + offset) % MAX_PACKET_ID + 1 for offset in range(expected_count)
        }
        if not expected_ids or not expected_ids <= received_ids:
            return []
        return [id for id, topic in self._topic_by_sensor.items() if topic in self._qos1_topics]

    def _set_qos1_topics(self, topics: set[str]) -> None:
        self._qos1_topics = topics
        self._store.set_value("qos1_topics", sorted(topics))

    def _set_broker_start(self, started_at: float | None) -> None:
        self._broker_started_at = started_at
        self._store.set_value("broker_started_at", started_at)
