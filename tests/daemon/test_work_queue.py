import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from prompting.daemon import work_queue
from prompting.daemon.work_queue import WorkQueue


def run_jobs(monkeypatch, iteration_seconds):
    """Return the order of six jobs of 10 ms, and of the loop iterations (`|`) between them."""
    clock, order = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(work_queue, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def run_job(name):
        clock.now += 0.01
        order.append(name)
        if name == "b":
            raise ValueError("a failed job must not stop the queue")

    async def run_queue():
        queue = WorkQueue()
        for name in "abcdeF":
            queue.submit_job(partial(run_job, name), is_urgent=name.isupper())
        for _ in range(8):
            clock.now += iteration_seconds
            await asyncio.sleep(0)
            order.append("|")

    asyncio.run(run_queue())
    return "".join(order).rstrip("|")


@pytest.mark.parametrize(
    ("iteration_seconds", "expected_order"), [(0.001, "F|a|b|c|d|e"), (0.03, "Fab|cde")]
)
def test_jobs_share_the_loop(monkeypatch, iteration_seconds, expected_order):
    assert run_jobs(monkeypatch, iteration_seconds) == expected_order
