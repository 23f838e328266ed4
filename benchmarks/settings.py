"""The settings pages on a real home's month: memory, how long the work takes, and what it delays.

python -m benchmarks.settings DATA

DATA holds casas-homes/hh112.txt. Home Assistant is the tests' stand-in, given 2,000 entities.
"""

import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from urllib.parse import urljoin

import psutil
import requests

from benchmarks.table import BenchmarkResult, print_results
from prompting.formatting import DAY
from prompting.home.yaml_editor import edit_home
from prompting.journal.database import get_journal_path
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from tests.brokers import RecordingClient, start_mosquitto, wait_until
from tests.daemon.support import DaemonProcess
from tests.integrations.home_assistant.mock_server import MockHomeAssistant
from tests.integrations.notifications.servers import RecordingServer
from tests.web.settings.support import fetch_page

DAYS, ENTITIES = 28, 2000
LEAKS = [f"leak_{number}" for number in range(40)]


class Browser:
    """The subset of Flask's test client that the page helpers use, over real HTTP."""

    def __init__(self, link):
        self.link, self.session = link, requests.Session()
        self.session.get(link)

    def get(self, address, method="GET", data=None, **_):
        response = self.session.request(method, urljoin(self.link, address), data=data)
        request = SimpleNamespace(full_path=response.url)
        return SimpleNamespace(
            status_code=response.status_code, text=response.text, request=request
        )

    def post(self, address, data, **_):
        return self.get(address, "POST", data)


def measure_latency(hub, leaks, should_continue):
    """Measure the milliseconds from each leak message to its alert, while `should_continue()`."""
    latencies = []
    for leak in takewhile(lambda _: should_continue(), leaks):
        message_count, sent = len(hub.messages), time.time()
        hub.publish(f"prompting/home/sensor/{leak}", "on", qos=0)
        latencies.append(1000 * (wait_until(lambda n=message_count: hub.messages[n:])[0][0] - sent))
        time.sleep(0.05)
    return (
        f"median {median(latencies):.1f} ms, worst {max(latencies):.0f} ms, of {len(latencies)}",
        max(latencies),
    )


def run_benchmark(data, directory, broker, hass, contact):
    (log,) = read_logs(data / "casas-homes/hh112.txt")
    shift = (time.time() - log.times[-1]) // DAY * DAY
    rows = zip(log.times, log.sensors, log.values, strict=True)
    events = [(t + shift, *row, True) for t, *row in rows if t > log.times[-1] - DAYS * DAY]
    edits = {
        **{("sensors", leak): {"kind": "leak"} for leak in LEAKS},
        ("sensors", "box"): {"kind": "door", "entity": "binary_sensor.pill_box"},
        ("activities",): None,
        ("health", "faults"): False,
        ("contacts", "carer"): {"url": contact.contact_url},
        ("home_assistant",): {"url": hass.url, "token": hass.token},
    }
    text = re.sub(r", preset: \w+", "", render_home_from_logs([log], "home"))
    (file := directory / "home.yaml").write_text(edit_home(text, edits))
    for number in range(ENTITIES):
        hass.add_entity(
            f"sensor.other_{number}", "1", "Hall", friendly_name="x" * 40, more="x" * 600
        )

    with (
        RecordingClient(broker, "prompting/home/alert") as hub,
        DaemonProcess(file, broker.url, directory, "--page-port", 0) as run,
    ):
        run.wait_for_log("online")
        run.wait_for_log("sign in with")
        browser = Browser(re.search(r"sign in with (\S+)", run.read_log())[1])
        daemon, journal = psutil.Process(run.process.pid), get_journal_path(directory, "home")
        with closing(sqlite3.connect(journal, timeout=30)) as database, database:
            database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", events)
        fetch_page(browser, "/home/settings/contacts").submit_form("Send a test")
        before = daemon.memory_info().rss / 1e6

        start_time = time.perf_counter()
        command = [sys.executable, "-m", "prompting", "suggest", journal, "--home", file]
        subprocess.run(command, check=True, capture_output=True)
        by_command, start_time = time.perf_counter() - start_time, time.perf_counter()
        suggestions = (
            fetch_page(browser, "/home/settings/routines")
            .submit_form("Look for routines")
            .wait_for_job()
        )
        by_page, start_time = time.perf_counter() - start_time, time.perf_counter()
        preview = suggestions.submit_form("Keep the ticked ones").wait_for_job()
        by_replay = time.perf_counter() - start_time
        assert "would have had" in preview.text

        idle, _ = measure_latency(hub, LEAKS[:20], lambda: True)
        suggestions.submit_form("Look again")
        wait_until(daemon.children)
        busy, worst = measure_latency(hub, LEAKS[20:], daemon.children)
        wait_until(lambda: not daemon.children(), 120)
        preview.submit_form("Save")
        for view in (
            "",
            "sensors",
            "sensors/uses",
            "speakers",
            "safety",
            "trial",
            "edit?entry=home",
        ):
            assert fetch_page(browser, f"/home/settings/{view}").status == 200
        after = daemon.memory_info().rss / 1e6

    return [
        BenchmarkResult(
            "memory after every page",
            f"{after:.0f} MB",
            f"{before:.0f} MB before",
            "< 100 MB",
            after < 100,
        ),
        BenchmarkResult(
            f"finding routines in {len(events):,} events",
            f"{by_page:.1f} s",
            f"{by_command:.1f} s by command",
            "< 60 s",
            by_page < 60,
        ),
        BenchmarkResult(
            "trying a change on a week", f"{by_replay:.1f} s", "", "< 10 s", by_replay < 10
        ),
        BenchmarkResult(
            "sensor to alert, during a search", busy, f"idle: {idle}", "< 100 ms", worst < 100
        ),
    ]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary,
        start_mosquitto(Path(temporary), "set_tcp_nodelay true") as mosquitto,
        MockHomeAssistant() as stand_in,
        RecordingServer() as recorder,
    ):
        print_results(
            run_benchmark(Path(sys.argv[1]), Path(temporary), mosquitto, stand_in, recorder)
        )
