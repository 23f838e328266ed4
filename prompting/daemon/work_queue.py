"""Spreads a burst of work from many homes over loop iterations, so that events are read between.

asyncio runs every ready callback before it polls its sockets again. If 1,000 homes each needed a
millisecond at the same moment, a sensor event would wait a second for its prompt.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

MAX_SLICE = 0.25
"""Seconds for which jobs may run without a poll of the sockets."""
MIN_CONTENDED_INTERVAL = 0.005
"""A shorter loop iteration is ordinary traffic, which need not share its time."""


class WorkQueue:
    """Runs one job per loop iteration. If messages saturate the loop, jobs get half of its time."""

    def __init__(self) -> None:
        self._urgent_jobs: deque[Callable[[], None]] = deque()
        self._other_jobs: deque[Callable[[], None]] = deque()
        self._is_scheduled = False

    def submit_job(self, job: Callable[[], None], is_urgent: bool = False) -> None:
        """Call `job` soon, from the running loop. Urgent jobs run first."""
        (self._urgent_jobs if is_urgent else self._other_jobs).append(job)
        if not self._is_scheduled:
            self._schedule_slice()

    def _schedule_slice(self) -> None:
        self._is_scheduled = True
        asyncio.get_running_loop().call_soon(self._run_slice, time.monotonic())

    def _run_slice(self, scheduled_at: float) -> None:
        now = time.monotonic()
        deadline = now + min(now - scheduled_at - MIN_CONTENDED_INTERVAL, MAX_SLICE)
        try:
            while jobs := self._urgent_jobs or self._other_jobs:
                jobs.popleft()()
                if time.monotonic() >= deadline:
                    break
        finally:
            self._is_scheduled = False
            if self._urgent_jobs or self._other_jobs:
                self._schedule_slice()
