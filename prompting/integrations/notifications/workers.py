"""Runs blocking calls to external services off the event loop, and rations polls to each server."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet, WeakValueDictionary

from prompting.errors import PromptingError
from prompting.formatting import _

MAX_THREADS = 6
MAX_THREADS_PER_SERVER = 2
CALL_TIMEOUT = 45.0
POLL_BURST, POLL_REFILL_INTERVAL = 20, 10.0
"""ntfy allows an address 60 requests and then one in 5 s. The rest of that is left for alerts."""


class PollBudget:
    """A token bucket for the polls of one server. Half of it is reserved for urgent alerts."""

    def __init__(self) -> None:
        self._token_count, self._refilled_at = float(POLL_BURST), time.monotonic()

    def acquire_token(self, urgent: bool) -> float:
        """Take a token and return 0, or return the seconds until one is available."""
        now = time.monotonic()
        refill_count = (now - self._refilled_at) / POLL_REFILL_INTERVAL
        self._token_count = min(self._token_count + refill_count, POLL_BURST)
        self._refilled_at = now
        required_count = 1 if urgent else 1 + POLL_BURST / 2
        if self._token_count < required_count:
            return (required_count - self._token_count) * POLL_REFILL_INTERVAL
        self._token_count -= 1
        return 0.0


class WorkerPool:
    """The threads and rate limits that all homes share. A thread lives for one call.

    Urgent calls have `MAX_THREADS` of their own, and one server may occupy at most
    `MAX_THREADS_PER_SERVER`. So neither a backlog nor a hung server delays an urgent alert.
    A `ThreadPoolExecutor` does not fit: a hung thread would block the process's exit.
    """

    def __init__(self) -> None:
        self._thread_limits = {urgent: asyncio.Semaphore(MAX_THREADS) for urgent in (True, False)}
        # Weak, because a server key may contain a secret of a contact who is later removed.
        self._server_limits = WeakValueDictionary[tuple[str, bool], asyncio.Semaphore]()
        self._poll_budgets = WeakValueDictionary[str, PollBudget]()
        self._heartbeats: dict[str, WeakSet[object]] = {}

    def get_heartbeats(self, server: str) -> WeakSet[object]:
        """Return the mutable set of heartbeats that share the limits of `server`."""
        return self._heartbeats.setdefault(server, WeakSet())

    def get_poll_budget(self, server: str) -> PollBudget:
        """Return the budget of `server`, which lasts while any caller holds a reference."""
        return self._poll_budgets.setdefault(server, PollBudget())

    async def run_in_thread[Result](
        self, server_key: str, function: Callable[[], Result], urgent: bool = False
    ) -> Result:
        """Return the result of `function`, or raise a `PromptingError` that contains no secret."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result | PromptingError] = loop.create_future()

        def run_function() -> None:
            outcome = _capture_outcome(function)
            with suppress(RuntimeError):  # the event loop has closed
                loop.call_soon_threadsafe(future.set_result, outcome)

        server_limit = self._server_limits.setdefault(
            (server_key, urgent), asyncio.Semaphore(MAX_THREADS_PER_SERVER)
        )
        async with server_limit, self._thread_limits[urgent]:
            try:
                threading.Thread(target=run_function, name="contacts", daemon=True).start()
            except RuntimeError:
                raise PromptingError(_("this computer is overloaded")) from None
            await asyncio.wait([future], timeout=CALL_TIMEOUT)
        if not future.done():
            raise PromptingError(_("the server does not answer"))
        if isinstance(outcome := future.result(), PromptingError):
            raise outcome
        return outcome


def _capture_outcome[Result](function: Callable[[], Result]) -> Result | PromptingError:
    try:
        return function()
    except PromptingError as error:
        return error
    except Exception as error:  # a library's message may contain the URL
        return PromptingError(_("an unexpected {error} stopped it", error=type(error).__name__))
