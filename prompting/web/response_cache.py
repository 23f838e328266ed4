"""A response cache that bounds the CPU time that polling browsers take from the daemon."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

TTL_PER_CPU_SECOND = 100
"""A response's time to live, as a multiple of its CPU time. Each then uses at most 1% of a core."""


class _CacheEntry(NamedTuple):
    expires_at: float
    body: bytes


class ResponseCache:
    """Caches each response body for a time proportional to the cost of building it."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, str], _CacheEntry] = {}
        self._generations: defaultdict[str, int] = defaultdict(int)
        self._lock = threading.Lock()
        # One lock per view, so that building a slow chart does not block a status response.
        self._build_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def get_or_build(
        self, home_name: str, view: str, variant: str, build_body: Callable[[], bytes]
    ) -> bytes:
        """Return the cached body for `home_name`, `view` and `variant`, or call `build_body`."""
        key = home_name, view, variant
        with self._lock:
            build_lock = self._build_locks[view]
        with build_lock:
            with self._lock:
                self._remove_expired_entries()
                if entry := self._entries.get(key):
                    return entry.body
                generation = self._generations[home_name]
            cpu_start = time.thread_time()
            body = build_body()
            ttl = TTL_PER_CPU_SECOND * (time.thread_time() - cpu_start)
            with self._lock:
                if generation == self._generations[home_name]:
                    self._entries[key] = _CacheEntry(time.monotonic() + ttl, body)
            return body

    def invalidate_home(self, home_name: str) -> None:
        """Discard the responses of `home_name`, including any that are being built."""
        with self._lock:
            self._generations[home_name] += 1
            self._entries = {
                key: entry for key, entry in self._entries.items() if key[0] != home_name
            }

    def _remove_expired_entries(self) -> None:
        now = time.monotonic()
        self._entries = {
            key: entry for key, entry in self._entries.items() if entry.expires_at > now
        }
