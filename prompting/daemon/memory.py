"""Keeps the daemon's resident memory small. The allocator calls apply to glibc only."""

import gc
import sys
from contextlib import suppress
lazy import ctypes

_M_ARENA_MAX = -8


def limit_malloc_arenas() -> None:
    """Share one arena among all threads, which saves about 10 MB."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Collect reference cycles, such as a replaced engine, and return free pages to the system."""
    gc.collect()
    _call_glibc("malloc_trim", 0)


def _call_glibc(function_name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            getattr(ctypes.CDLL(None), function_name)(*arguments)
