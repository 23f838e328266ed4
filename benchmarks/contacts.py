"""The cost in memory and latency of contacts and the Home Assistant bridge.

python -m benchmarks.contacts
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.table import BenchmarkResult, print_results
from tests.brokers import RecordingClient, start_mosquitto, wait_until
from tests.daemon.support import DaemonProcess, write_home
from tests.integrations.home_assistant.mock_server import MockHomeAssistant
from tests.integrations.notifications.servers import RecordingServer

HOME_COUNT = 1000
ROUND_COUNT = 40
ALERTS = {"quiet": "none", "summary": "never"}


@contextmanager
def run_daemon(
    home_count: int, **settings: object
) -> Iterator[tuple[psutil.Process, RecordingClient]]:
    """Start `prompting run` with its page and no model. Yield it and a client of its broker."""
    with TemporaryDirectory() as name, start_mosquitto(directory := Path(name)) as broker:
        (directory / "homes").mkdir()
        for index in range(home_count):
            write_home(directory / "homes", f"h{index}", alerts=ALERTS, **settings)
        with (
            RecordingClient(broker, "prompting/+/prompt", "prompting/+/alert") as listener,
            DaemonProcess(
                directory / "homes", broker.url, directory / "state", "--page-port", "0"
            ) as run,
        ):
            run.wait_for_log("online at", home_count, timeout=600)
            yield psutil.Process(run.process.pid), listener


def measure_footprint(
    home_count: int, server: RecordingServer | None, **settings: object
) -> tuple[float, int]:
    """Return the resident megabytes and peak thread count, after each home has sent an alert."""
    with run_daemon(home_count, **settings) as (process, listener):
        initial_count, thread_counts = len(server.accepted_requests) if server else 0, []
        for index in range(home_count):
            listener.publish(f"prompting/h{index}/sensor/hob", "ON")

        def is_all_sent() -> bool:
            thread_counts.append(process.num_threads())
            alerts = [item for _, item in list(listener.messages) if item.topic.endswith("alert")]
            return (
                len(server.accepted_requests) - initial_count if server else len(alerts)
            ) >= home_count

        wait_until(is_all_sent, 600)
        time.sleep(3)
        return process.memory_info().rss / 1e6, max(thread_counts)


def measure_prompt_delay(**settings: object) -> float:
    """Return the median milliseconds from an out-of-order step to its prompt, during an alert."""
    steps = [
        {"id": "first", "evidence": "caddy"},
        {"id": "second", "evidence": "hall", "after": "first", "starts": True},
    ]
    pair = {"steps": steps, "rest": "0s", "look_back": "0s", "patience": "5s"}
    policy = {"per_hour": "none", "per_day": "none"}
    with run_daemon(1, activities={"pair": pair}, policy=policy, **settings) as (_, listener):
        listener.publish("prompting/h0/sensor/hob", "ON")
        wait_until(lambda: listener.get_payloads("prompting/h0/alert"))
        listener.publish("prompting/h0/sensor/hob", "OFF")
        delays = []
        for _ in range(ROUND_COUNT):
            time.sleep(0.2)
            listener.messages.clear()
            sent_at = time.time()
            listener.publish("prompting/h0/sensor/hall", "ON")
            wait_until(lambda: listener.get_payloads("prompting/h0/prompt"))
            received_at = next(at for at, item in listener.messages if "/prompt" in item.topic)
            delays.append(received_at - sent_at)
            for sensor, value in (("hall", "OFF"), ("caddy", "ON"), ("caddy", "OFF")):
                listener.publish(f"prompting/h0/sensor/{sensor}", value)
        return median(delays) * 1000


def iter_results() -> Iterator[BenchmarkResult]:
    with RecordingServer() as server, MockHomeAssistant() as hass:
        contacts = {"contacts": {"carer": server.contact_url}}
        bridge = {"home_assistant": {"url": hass.url, "token": hass.token}}
        for label, home_count, settings, limit in (
            ("one home with a contact and the bridge", 1, contacts | bridge, 100),
            (f"{HOME_COUNT:,} homes with a contact each", HOME_COUNT, contacts, 1000),
        ):
            measured, baseline = (
                measure_footprint(home_count, server, **settings),
                measure_footprint(home_count, None),
            )
            cells = (
                "{:.0f} MB, {} threads".format(*footprint) for footprint in (measured, baseline)
            )
            yield BenchmarkResult(f"memory: {label}", *cells, f"{limit:,} MB", measured[0] < limit)
        server.status = None
        measured_ms, baseline_ms = measure_prompt_delay(**contacts), measure_prompt_delay()
        label, met = "event to prompt while a contact hangs, median", measured_ms < baseline_ms + 1
        yield BenchmarkResult(
            label, f"{measured_ms:.1f} ms", f"{baseline_ms:.1f} ms", "within 1 ms", met
        )


if __name__ == "__main__":
    print_results(iter_results())
