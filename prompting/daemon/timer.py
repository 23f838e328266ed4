"""Schedules a home's ticks: when its engine is due, and for periodic maintenance."""

import asyncio
import random
import time
from collections.abc import Callable
from functools import partial
from math import inf

from prompting.daemon.work_queue import WorkQueue

MAINTENANCE_INTERVAL = 10.0
"""Seconds between publishing an idle home's state and storing its last receive time."""
EXPEDITED_MAINTENANCE_DELAY = 0.5
STAGGER_STEP, STAGGER_SLOT_COUNT = 0.001, 250
"""Models score at the same times in all homes. Simultaneous ticks would delay events."""


class TickTimer:
    """Queues `on_tick(is_maintenance_due)` at the earliest time that has been scheduled."""

    def __init__(
        self, on_tick: Callable[[bool], None], home_index: int, work_queue: WorkQueue
    ) -> None:
        self._on_tick, self._work_queue = on_tick, work_queue
        self._stagger = home_index % STAGGER_SLOT_COUNT * STAGGER_STEP
        self._handle: asyncio.TimerHandle | None = None
        self._maintenance_at = time.monotonic() + random.uniform(0, MAINTENANCE_INTERVAL)
        self._due_at, self._deferred_until = inf, 0.0
        self._is_cancelled = False

    def schedule_tick(self, delay: float, expedite_maintenance: bool = False) -> None:
        """Tick after `delay` seconds, or when maintenance is due if that is sooner."""
        now, self._is_cancelled = time.monotonic(), False
        if expedite_maintenance:
            expedited_at = now + EXPEDITED_MAINTENANCE_DELAY + self._stagger
            self._maintenance_at = min(self._maintenance_at, expedited_at)
        self._due_at = min(self._due_at, max(now + delay + self._stagger, self._deferred_until))
        self._set_timer()

    def defer_ticks(self, seconds: float) -> None:
        """Schedule only maintenance ticks for the next `seconds`."""
        self._deferred_until = time.monotonic() + seconds

    def cancel(self) -> None:
        """Cancel the scheduled tick, and any that is queued."""
        if self._handle:
            self._handle.cancel()
        self._handle, self._is_cancelled = None, True

    def _set_timer(self) -> None:
        tick_at = min(self._maintenance_at, self._due_at)
        if self._handle and tick_at >= self._handle.when() - 0.001:
            return
        if self._handle:
            self._handle.cancel()
        self._handle = asyncio.get_running_loop().call_at(tick_at, self._submit_tick)

    def _submit_tick(self) -> None:
        self._handle, now = None, time.monotonic()
        if is_maintenance_due := now >= self._maintenance_at:
            self._maintenance_at = now + MAINTENANCE_INTERVAL
        else:
            self._due_at = inf
        job = partial(self._run_tick, is_maintenance_due)
        self._work_queue.submit_job(job, is_urgent=not is_maintenance_due)
        self._set_timer()  # the engine may fall due while maintenance is queued

    def _run_tick(self, is_maintenance_due: bool) -> None:
        if not self._is_cancelled:
            self._on_tick(is_maintenance_due)
