"""Detects QoS 1 messages that the broker delivers again after they have been processed.

That happens in two cases. If the daemon crashed before acknowledging messages, the broker resends
them with the DUP flag. If the broker crashed, it rolls back to its last save, which may contain
an old backlog, and delivers that without the flag.
"""

from collections import deque
from zlib import crc32

from prompting.journal.state_store import StateStore, split_digests
from prompting.mqtt.connection import Message

MAX_BACKLOG_DIGESTS = 2_000


class MessageDeduplicator:
    """Keeps digests of the most recent QoS 1 messages, and of recent backlogs."""

    def __init__(self, store: StateStore) -> None:
        self._store, self._recent_digests = store, store.recent_digests
        stored_digests = split_digests(store.restored_values.get("backlog", b""))
        self._backlog_digests = deque(stored_digests, MAX_BACKLOG_DIGESTS)
        self._rolled_back_digests: set[bytes] = set()

    @property
    def checksum_payload(self) -> str:
        """A payload to retain at the broker. After a rollback, the broker has an older one."""
        if not self._backlog_digests:
            return ""
        return f"backlog {crc32(b''.join(self._backlog_digests)):08x}"

    def start_connection(self, session_present: bool, retained_checksum: bytes) -> None:
        """Prepare for a connection to a broker that has `retained_checksum`."""
        if not session_present:  # packet ids restart
            self._recent_digests.clear()
            self._backlog_digests.clear()
        is_current = retained_checksum == self.checksum_payload.encode()
        self._rolled_back_digests = set() if is_current else set(self._backlog_digests)

    def filter_new_messages(self, messages: list[Message], is_backlog: bool) -> list[Message]:
        """Return the `messages` that are not duplicates, and store the QoS 1 ones' digests."""
        if is_backlog:
            messages = [
                message
                for message in messages
                if _compute_digest(message) not in self._rolled_back_digests
            ]
            self._backlog_digests.extend(
                _compute_digest(message)
                for message in messages
                if message.id and not message.retained
            )
            self._store.set_value("backlog", b"".join(self._backlog_digests).hex())
        # A broker resends in the original order, so those before a duplicate are duplicates too.
        duplicate_positions = (
            position
            for position, message in enumerate(messages, 1)
            if message.resent and _compute_digest(message) in self._recent_digests
        )
        prefix_length = max(duplicate_positions, default=0)
        new_messages = [message for message in messages[:prefix_length] if not message.resent]
        new_messages += messages[prefix_length:]
        self._recent_digests.extend(
            _compute_digest(message) for message in new_messages if message.id
        )
        return new_messages


def _compute_digest(message: Message) -> bytes:
    checksum = crc32(message.payload, crc32(message.topic.encode()))
    return message.id.to_bytes(2) + checksum.to_bytes(4)[:2]
