"""Tracks the QoS 1 messages that the broker must keep because they are not yet committed."""

from collections.abc import Collection, Iterable

from prompting.mqtt.connection import MAX_BATCH_SIZE, RECEIVE_MAXIMUM, Connection, Message

MIN_BROKER_WINDOW = 10
"""No broker stops delivering with fewer unacknowledged messages than this."""


class UnacknowledgedMessages:
    """Those of one connection. On a full disk they accumulate until the broker stops delivering.

    Receiving nothing is worse than losing history, so at that point most are acknowledged anyway.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._topic_by_id: dict[int, str] = {}
        self._window_size = RECEIVE_MAXIMUM - MAX_BATCH_SIZE

    def __len__(self) -> int:
        return len(self._topic_by_id)

    @property
    def is_window_full(self) -> bool:
        """Whether there are as many as the broker is known to allow in flight."""
        return len(self) >= self._window_size

    def add_messages(self, messages: Iterable[Message]) -> None:
        """Track those of `messages` that came at QoS 1."""
        self._topic_by_id.update((message.id, message.topic) for message in messages if message.id)

    def acknowledge_all(self) -> None:
        """Acknowledge all tracked messages. Call it after a successful commit."""
        if self._topic_by_id:
            self._connection.acknowledge_packets(self._topic_by_id)
            self._topic_by_id.clear()

    def release_non_critical(self, critical_topics: Collection[str]) -> bool:
        """Acknowledge all but the newest on each of `critical_topics`. Return whether any were.

        The rest are redelivered after a restart, so a burner that was turned on is still known.
        """
        if len(self) < MIN_BROKER_WINDOW:
            return False
        self._window_size = min(self._window_size, len(self))
        newest_id_by_topic = {
            topic: id for id, topic in self._topic_by_id.items() if topic in critical_topics
        }
        critical_ids = list(newest_id_by_topic.values())[: len(self) // 2]
        # The last message stays too: its digest marks the earlier ones as duplicates.
        kept_ids = {*critical_ids, next(reversed(self._topic_by_id))}
        self._connection.acknowledge_packets(id for id in self._topic_by_id if id not in kept_ids)
        self._topic_by_id = {id: topic for id, topic in self._topic_by_id.items() if id in kept_ids}
        return True
