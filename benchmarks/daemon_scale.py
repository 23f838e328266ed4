"""The daemon's resource use: one decision, one idle home, a simulated year, and 1,000 homes.

Usage: python -m benchmarks.daemon_scale DATA [--scale-only]
"""

import json
import sys
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
from sklearn.ensemble import RandomForestClassifier

from benchmarks import daemon_rig as rig
from benchmarks.daemon import interleave_events, measure_latency, run_bare_paho, start_activities
from benchmarks.table import BenchmarkResult, print_results
from prompting.classifier.model_file import load_model
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.home import load_home
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import DaemonProcess

IDLE_SECONDS = 20
EVENTS_PER_DAY = 300
HOMES, RATE, SECONDS = 1000, 500, 20


def get_rss_megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


def measure_decision(data_directory: Path) -> BenchmarkResult:
    """Divide the engine's CPU time on real logs by the number of model scores."""
    home, model = load_home(rig.HOME), load_model(rig.train_model(data_directory))
    logs, score_count, elapsed = rig.read_held_out_logs(data_directory)[:5], 0, 0.0
    for log in logs:
        traced_engine, timed_engine = (
            Engine(home, model, use_activity_marks=True),
            Engine(home, model, use_activity_marks=True),
        )
        traced_engine.detector.trace = []
        list(play(traced_engine, log, told=True))
        score_count += len(traced_engine.detector.trace)
        started_at = time.process_time()
        list(play(timed_engine, log, told=True))
        elapsed += time.process_time() - started_at
    rows = np.random.default_rng(0).random((1000, 30))
    forest = RandomForestClassifier(100, random_state=0).fit(rows, rows[:, 0] > rows[:, 1])
    started_at = time.process_time()
    for row in rows[:100]:
        forest.predict_proba(row[None])
    engine_seconds, forest_seconds = elapsed / score_count, (time.process_time() - started_at) / 100
    return BenchmarkResult(
        "a decision for one home, with tracking, features and policy",
        f"{engine_seconds * 1e6:.0f} µs, {forest_seconds / engine_seconds:.0f} times faster",
        f"100-tree forest, one row: {forest_seconds * 1e6:,.0f} µs",
        "20 times faster",
        forest_seconds / engine_seconds >= 20,
    )


def measure_idle_home(data_directory: Path) -> BenchmarkResult:
    with (
        rig.run_mosquitto() as (broker, directory),
        rig.run_daemon(data_directory, broker, directory, 1) as run,
    ):
        pid = run.process.pid
        with run_bare_paho(broker) as baseline_pid:
            cpu_seconds = rig.get_cpu_seconds(pid)
            time.sleep(IDLE_SECONDS)
            cpu_fraction = (rig.get_cpu_seconds(pid) - cpu_seconds) / IDLE_SECONDS
            memory, baseline_memory = get_rss_megabytes(pid), get_rss_megabytes(baseline_pid)
    return BenchmarkResult(
        "one idle home, with model and page",
        f"{memory:.0f} MB, {cpu_fraction:.2%} of a core",
        f"bare paho: {baseline_memory:.0f} MB",
        "under 150 MB and 1%",
        memory < 150 and cpu_fraction < 0.01,
    )


def measure_year(data_directory: Path) -> BenchmarkResult:
    """Simulate a year in which each day replays a segment of a real log."""
    logs, known_sensors, memory = (
        rig.read_held_out_logs(data_directory),
        rig.build_home_settings("")["sensors"],
        [],
    )
    options = ["--model", rig.train_model(data_directory), "--clock", "events"]
    with (
        rig.run_mosquitto() as (broker, directory),
        DaemonProcess(
            rig.write_homes(directory, 1), broker.url, directory / "state", *options
        ) as run,
        RecordingClient(broker, "prompting/h0/owner") as hub,
        rig.connect_raw_sender(broker) as sender,
    ):
        run.wait_for_log("online at")
        for day in range(365):
            log = logs[day % len(logs)]
            first = day * 131 % (len(log.times) - EVENTS_PER_DAY)
            shift = 1_800_000_000 + day * 86_400 - log.times[first]
            packets = [
                rig.encode_publish(
                    f"prompting/h0/sensor/{log.sensors[row]}",
                    json.dumps({"value": log.values[row], "time": log.times[row] + shift}),
                )
                for row in range(first, first + EVENTS_PER_DAY)
                if log.sensors[row] in known_sensors
            ]
            hub.messages.clear()
            sender.sendall(
                b"".join(packets) + rig.encode_publish("prompting/h0/owner", "who is there")
            )
            wait_until(
                lambda: any(message.payload.startswith(b"mine") for _, message in hub.messages)
            )
            memory.append(get_rss_megabytes(run.process.pid))
    return BenchmarkResult(
        f"memory after a simulated year of {EVENTS_PER_DAY} events a day",
        f"{memory[-1]:.1f} MB",
        f"after its first month: {memory[30]:.1f} MB",
        "flat (within 2 MB)",
        memory[-1] < memory[30] + 2,
    )


def measure_thousand_homes(data_directory: Path) -> BenchmarkResult:
    """Every home is mid-activity, and each has one timer-driven prompt."""
    messages = interleave_events(data_directory, RATE * SECONDS, HOMES)
    stall = json.dumps({"activity": "pair", "state": "start"})
    for home in range(HOMES):
        messages[home * 7] = (f"prompting/h{home}/activity", stall)
    with (
        rig.run_mosquitto() as (broker, directory),
        rig.run_daemon(data_directory, broker, directory, HOMES) as run,
        RecordingClient(broker, "prompting/+/prompt") as hub,
        rig.connect_raw_sender(broker) as sender,
    ):
        start_activities(broker, HOMES)
        started_at, cpu_seconds = time.perf_counter(), rig.get_cpu_seconds(run.process.pid)
        for index, message in enumerate(messages):
            time.sleep(max(started_at + index / RATE - time.perf_counter(), 0))
            sender.sendall(rig.encode_publish(*message))
        cpu_fraction = (rig.get_cpu_seconds(run.process.pid) - cpu_seconds) / (
            time.perf_counter() - started_at
        )
        time.sleep(2)
        memory = get_rss_megabytes(run.process.pid)
    prompts = [(received_at, json.loads(message.payload)) for received_at, message in hub.messages]
    delays = [
        received_at - datetime.fromisoformat(prompt["time"]).timestamp()
        for received_at, prompt in prompts
        if prompt["activity"] == "pair"
    ]
    return BenchmarkResult(
        f"{HOMES:,} busy homes in one process, at {RATE} events/s",
        f"{memory:.0f} MB, {cpu_fraction:.0%} of a core; {len(delays):,} timed prompts came, "
        f"the latest {max(delays) * 1000:.0f} ms after it was due",
        f"{HOMES:,} timed prompts were due",
        "under 700 MB; none missed or a second late",
        memory < 700 and len(delays) == HOMES and max(delays) < 1,
    )


def measure_scale(data_directory: Path) -> list[BenchmarkResult]:
    return [
        measure_thousand_homes(data_directory),
        measure_latency(data_directory, HOMES, qos=1, has_burst=True),
    ]


def run(data_directory: Path) -> list[BenchmarkResult]:
    return [
        measure_decision(data_directory),
        measure_idle_home(data_directory),
        measure_year(data_directory),
        *measure_scale(data_directory),
    ]


if __name__ == "__main__":
    print_results((measure_scale if "--scale-only" in sys.argv else run)(Path(sys.argv[1])))
