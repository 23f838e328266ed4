"""The report on the assessment logs, and the live page on 90 days of a real home.

python -m benchmarks.pages DATA [MODEL]

Needs Chromium and Mosquitto. With no MODEL, one is trained first.
"""

import multiprocessing
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from statistics import quantiles
from urllib.request import urlopen

import psutil

from benchmarks.page_journal import DAY_COUNT, HOME_NAME, fill_journal, repeat_log_days, write_home
from benchmarks.replay import build_replay_arguments, measure_command
from benchmarks.table import BenchmarkResult, print_results
from prompting.web.keys import Grant, Keys, Role
from tests.brokers import RecordingClient, find_free_port, start_mosquitto, wait_until
from tests.browser import start_chromium

LOG = "casas-homes/hh112.txt"  # the busiest
# An activity whose End mark brings a prompt at once, so that the prompt's delay can be timed.
LATENCY_PROBE_SETTINGS = {
    ("policy",): {"pause": "0s", "escalate": False, "fading": False}
    | dict.fromkeys(["quiet", "per_hour", "per_day"], "none"),
    ("sensors", "a"): {"kind": "door"},
    ("sensors", "b"): {"kind": "door"},
    ("activities", "task"): {"steps": [{"id": "a", "evidence": "a"}, {"id": "b", "evidence": "b"}]},
}
BROWSER_COUNT, PROMPT_COUNT = 10, 500


def measure_load_time(url: str, selector: str) -> float:
    """Return the seconds from navigating to `url` until `selector` matches an element."""
    with start_chromium() as browser:
        tab = browser.new_page()
        start = time.perf_counter()
        tab.goto(url)
        tab.wait_for_selector(selector, state="attached")
        return time.perf_counter() - start


def measure_report(data: Path, model: Path | None, scratch: Path) -> Iterator[BenchmarkResult]:
    path, blank = scratch / "study.html", scratch / "blank.html"
    build_seconds = measure_command(*build_replay_arguments(data, model), "--report", path)
    size = path.stat().st_size / 1e6
    logs = sum(log.stat().st_size for log in (data / "casas-assessment/data").iterdir()) / 1e6
    measured = f"{size:.1f} MB, made in {build_seconds:.0f} s"
    yield BenchmarkResult(
        "report on every log", measured, f"the logs {logs:.0f} MB", "under 25 MB", size < 25
    )
    blank.write_text("<p>Nothing")
    seconds = measure_load_time(path.as_uri(), "#timeline[data-shown]")
    baseline = f"a blank page {measure_load_time(blank.as_uri(), 'p'):.2f} s"
    yield BenchmarkResult(
        "opening it, to the timeline", f"{seconds:.2f} s", baseline, "2 s", seconds <= 2
    )


@contextmanager
def run_daemon(
    seed_directory: Path, *options: object
) -> Iterator[tuple[psutil.Process, RecordingClient]]:
    """Run the daemon on a copy of `seed_directory`, with a private broker."""
    state = Path(tempfile.mkdtemp(dir=seed_directory.parent))
    shutil.copytree(seed_directory, state, dirs_exist_ok=True)
    with (
        start_mosquitto(state, "set_tcp_nodelay true") as broker,
        RecordingClient(broker) as listener,
    ):
        listener.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = ["run", "--home", state / "home.yaml", "--state", state, "--broker", broker.url]
        command = [sys.executable, "-m", "prompting", *map(str, [*arguments, *options])]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                listener.wait_for_status(HOME_NAME)
                time.sleep(6)
                yield process, listener
            finally:
                process.terminate()


def measure_prompt_delay(listener: RecordingClient) -> float:
    """Return the 99th percentile, in ms, from an end mark to the prompt for the skipped step."""
    delays = []
    for _ in range(PROMPT_COUNT):
        listener.publish(f"prompting/{HOME_NAME}/activity", {"activity": "task", "state": "start"})
        for value in ("OPEN", "CLOSE"):
            listener.publish(f"prompting/{HOME_NAME}/sensor/a", value)
        time.sleep(0.02)
        listener.messages.clear()
        sent_at = time.time()
        listener.publish(f"prompting/{HOME_NAME}/activity", {"activity": "task", "state": "end"})
        arrival_times = wait_until(
            lambda: [
                received_at
                for received_at, message in listener.messages
                if message.topic.endswith("/prompt")
            ]
        )
        delays.append((arrival_times[0] - sent_at) * 1000)
    return quantiles(delays, n=100)[-1]


def simulate_browsers(port: int, key: str) -> None:
    """Poll as open pages do, each beside a stalled connection.

    The chart of weeks is polled 60 times as often as a page does, to include it in the measurement.
    """

    def poll_path(path: str, seconds: float) -> None:
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(b"GET / HT")
            while True:
                with urlopen(f"http://127.0.0.1:{port}/{HOME_NAME}/{path}?key={key}") as response:
                    response.read()
                time.sleep(seconds)

    for _ in range(BROWSER_COUNT):
        for arguments in (("now", 1), ("day", 5), ("learned", 20), ("weeks", 5), ("prompt", 0.5)):
            threading.Thread(target=poll_path, args=arguments, daemon=True).start()
        time.sleep(0.13)
    threading.Event().wait()


def measure_live_page(data: Path, scratch: Path) -> Iterator[BenchmarkResult]:
    """Measure each view's load time, and the daemon's latency and memory with pages open."""
    (seed_directory := scratch / "seed_directory").mkdir()
    write_home(data / LOG, seed_directory / "home.yaml", LATENCY_PROBE_SETTINGS)
    fill_journal(
        seed_directory / "home.yaml", seed_directory, events := repeat_log_days(data / LOG)
    )
    key, port = Keys(seed_directory).create_link_key(Grant(HOME_NAME, Role.CARER)), find_free_port()
    with run_daemon(seed_directory, "--no-page") as (process, listener):
        bare_delay, bare_size = measure_prompt_delay(listener), process.memory_info().rss / 1e6
    with run_daemon(seed_directory, "--page-port", port) as (process, listener):
        start = f"http://127.0.0.1:{port}/{HOME_NAME}/"
        baseline = f"the sign-in form {measure_load_time(start, 'form'):.2f} s"
        for label, view, selector in [
            ("the first view", "", ".tick"),
            (f"the chart of {DAY_COUNT} days, with {len(events):,} events", "days", "#chart .day"),
            ("a day last month", f"days/{date.today() - timedelta(30)}", ".tick"),
        ]:
            seconds = measure_load_time(f"{start}{view}?key={key}", selector)
            yield BenchmarkResult(
                f"opening {label}", f"{seconds:.2f} s", baseline, "1 s", seconds <= 1
            )
        browsers = multiprocessing.get_context("spawn").Process(
            target=simulate_browsers, args=[port, key]
        )
        browsers.start()
        try:
            time.sleep(3)
            delay, size = measure_prompt_delay(listener), process.memory_info().rss / 1e6
        finally:
            browsers.terminate()
    label, baseline = (
        f"event to prompt, p99, {BROWSER_COUNT} browsers open",
        f"no page {bare_delay:.1f} ms",
    )
    yield BenchmarkResult(label, f"{delay:.1f} ms", baseline, "under 10 ms", delay < 10)
    label, baseline = "that daemon's memory, with no model", f"no page {bare_size:.0f} MB"
    yield BenchmarkResult(label, f"{size:.0f} MB", baseline, "under 150 MB", size < 150)


def run(data: Path, model: Path | None = None) -> list[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as scratch:
        return [
            *measure_report(data, model, Path(scratch)),
            *measure_live_page(data, Path(scratch)),
        ]


if __name__ == "__main__":
    print_results(run(*map(Path, sys.argv[1:3])))
