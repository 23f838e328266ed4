"""A home's time: the system clock, its jumps, outages, and the plausibility of timestamps."""

import time
from collections import deque
from enum import StrEnum
from math import inf
from typing import NamedTuple

from prompting.daemon.outbox import Outbox
from prompting.daemon.throttled_log import ThrottledLog
from prompting.formatting import DAY
from prompting.journal.records import OutageEndRecord, OutageStartRecord
from prompting.journal.state_store import StateStore
from prompting.mqtt.session import HomeSession

JUMP_THRESHOLD = 10.0
"""A smaller correction of the system clock, in seconds, is ignored."""
STALL_THRESHOLD = 25.0
"""A process suspended for this many seconds has missed its keep-alive, or is about to."""
OFFSET_TOLERANCE = 3.0
MIN_OFFSET_DURATION = 10.0
MAX_MESSAGE_AGE = 7 * DAY
"""An older timestamp comes from a clock that was never set."""


class TimeSource(StrEnum):
    """The values of `--clock`."""

    WALL = "wall"
    EVENTS = "events"


class ClockReading(NamedTuple):
    """The system time, and what the monotonic clock shows since the previous reading."""

    now: float
    elapsed: float
    has_jumped: bool


class WallClock:
    """The system clock, checked against the monotonic clock."""

    def __init__(self) -> None:
        self._last_time, self._last_monotonic = time.time(), time.monotonic()
        self._sender_offsets: deque[tuple[float, float]] = deque(maxlen=8)

    def read_time(self) -> ClockReading:
        """Read both clocks, and compare them with the previous reading."""
        now, monotonic = time.time(), time.monotonic()
        elapsed = monotonic - self._last_monotonic
        has_jumped = abs(now - self._last_time - elapsed) > JUMP_THRESHOLD
        self._last_time, self._last_monotonic = now, monotonic
        return ClockReading(now, elapsed, has_jumped)

    def is_sender_clock_slow(self, now: float, timestamp: float) -> bool:
        """Return whether an old `timestamp` comes from a slow clock, not a delayed message.

        Delayed messages arrive in a burst, whereas a slow clock keeps a constant offset.
        """
        offset = now - timestamp
        for known_offset, first_seen_at in self._sender_offsets:
            if abs(offset - known_offset) <= OFFSET_TOLERANCE:
                return now - first_seen_at >= MIN_OFFSET_DURATION
        self._sender_offsets.append((offset, now))
        return False


class HomeClock:
    """Passes time, outages and jumps to the engine. Without `wall_clock`, messages set the time."""

    def __init__(
        self, wall_clock: WallClock | None, store: StateStore, outbox: Outbox, log: ThrottledLog
    ) -> None:
        self.wall_clock = wall_clock
        self.in_outage = False
        self._store, self._outbox, self._log = store, outbox, log

    @property
    def now(self) -> float:
        """The current time. Unlike `check_time`, this has no side effects."""
        return time.time() if self.wall_clock else self._outbox.engine.now or time.time()

    @property
    def seconds_until_due(self) -> float:
        """The delay before the engine next needs `advance_engine`."""
        return max(self._outbox.engine.due - self.now, 0) if self.wall_clock else inf

    def check_time(self, session: HomeSession) -> float:
        """Handle a clock jump or a suspension of the process, and return the current time."""
        if not self.wall_clock:
            return self.now
        now, elapsed, has_jumped = self.wall_clock.read_time()
        if elapsed > STALL_THRESHOLD and session.online and session.connection:
            self._store.last_received_at = now - elapsed
            self.start_outage(now - elapsed)
            session.connection.abort(f"this process was suspended for {elapsed:.0f} s")
        elif has_jumped:
            self._log.log_once("clock", "the system's clock jumped; check that it is right")
            self._outbox.add_decisions(self._outbox.engine.set_clock(now))
            self._store.request_snapshot()
            self._store.commit(self._outbox.engine)
        if session.online and not self.in_outage:
            self._store.last_received_at = now
        return now

    def advance_engine(self, now: float) -> None:
        """Run the engine's timers up to `now`."""
        if self.wall_clock:
            self._outbox.add_decisions(self._outbox.engine.advance(now))

    def start_outage(self, since: float) -> None:
        """Record that no event has been received after `since`. Repeated calls are harmless."""
        if self.wall_clock:
            since = max(since, self._outbox.engine.now or since)
            self._outbox.add_decisions(self._outbox.engine.start_outage(since))
            if not self.in_outage:
                self._store.append_record(OutageStartRecord(since))
            self.in_outage = True

    def record_takeover(self, now: float) -> None:
        """Record that the home was monitored until `now`, but not into this journal."""
        if self.wall_clock:
            self.start_outage(now)
            self._outbox.add_decisions(self._outbox.engine.record_lost_history(now))

    def end_outage(self, now: float, is_paused: bool) -> None:
        """Record that events are received from `now` on, unless recording `is_paused`."""
        if self.wall_clock:
            self._outbox.add_decisions(self._outbox.engine.end_outage(now))
        if self.in_outage and not is_paused:
            self._store.append_record(OutageEndRecord(now))
        self.in_outage, self._store.last_received_at = False, now

    def get_max_queue_delay(self, now: float, session: HomeSession) -> float:
        """Return how long the broker may have queued the messages that are arriving now."""
        is_resumed = session.connection is not None and session.connection.session_present
        if session.online or not (self.wall_clock and is_resumed):
            return 0.0
        return (
            inf if self._store.last_received_at is None else abs(now - self._store.last_received_at)
        )
