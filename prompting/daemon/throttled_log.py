"""A rate-limited log, which a faulty device cannot flood."""

import logging
import time
from math import inf

from prompting.formatting import HOUR

WINDOW_DURATION = HOUR
MAX_KEYS_PER_WINDOW = 50

log = logging.getLogger(__name__)


class ThrottledLog:
    """Logs one message per key and hour. Below ERROR, the number of keys is limited too."""

    def __init__(self, home_name: str) -> None:
        self._home_name = home_name
        self._logged_keys: set[str] = set()
        self._window_end = -inf

    def log_once(self, key: str, message: str, level: int = logging.WARNING) -> bool:
        """Log `message` unless `key` has been used in this window. Return whether it was logged."""
        if (now := time.monotonic()) >= self._window_end:
            self._logged_keys, self._window_end = set(), now + WINDOW_DURATION
        is_over_limit = level < logging.ERROR and len(self._logged_keys) >= MAX_KEYS_PER_WINDOW
        if key in self._logged_keys or is_over_limit:
            return False
        self._logged_keys.add(key)
        log.log(level, "%s: %s", self._home_name, message)
        return True
