"""The daemon's throughput and event-to-prompt latency on Mosquitto."""

import gc
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from subprocess import PIPE, Popen

from paho.mqtt.client import MQTTv5, MQTTv311

from benchmarks import daemon_rig as rig
from benchmarks.table import BenchmarkResult, print_results
from tests.brokers import BrokerProcess, RecordingClient, wait_until
from tests.daemon.support import open_journal

HOMES = 200
FLOOD_SIZES = {0: 200_000, 1: 60_000}
RATE, SECONDS, TRIGGER_INTERVAL = 1000, 15, 19


@contextmanager
def run_bare_paho(broker: BrokerProcess, protocol: int = MQTTv311) -> Iterator[int]:
    script = Path(__file__).with_name("daemon_baseline.py")
    with Popen(
        [sys.executable, script, str(broker.port), str(int(protocol))], stdout=PIPE
    ) as process:
        try:
            assert process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


def interleave_events(
    data_directory: Path, total: int, home_count: int = HOMES
) -> list[tuple[str, str]]:
    return [
        item
        for round_index in zip(
            *rig.build_event_streams(data_directory, home_count, total // home_count), strict=True
        )
        for item in round_index
    ]


def start_activities(broker: BrokerProcess, home_count: int = HOMES) -> None:
    """Start an activity in each home, so that every model is scoring."""
    with RecordingClient(broker, "nothing") as hub:
        for home in range(home_count):
            mark = {"activity": str(home % 8 + 1), "state": "start"}
            hub.publish(f"prompting/h{home}/activity", mark)
    time.sleep(2)  # excludes this artificial burst from the measurement


def measure_flood(
    data_directory: Path, broker: BrokerProcess, pid: int, qos: int
) -> tuple[float, float]:
    """Return the messages per second of elapsed time, and per second of the subscriber's CPU."""
    messages = [
        (topic, json.dumps({"value": value}))
        for topic, value in interleave_events(data_directory, FLOOD_SIZES[qos])
    ]
    messages += [(f"prompting/h{home}/owner", "who is there") for home in range(HOMES)]
    packets = b"".join(rig.encode_publish(*item, qos, index) for index, item in enumerate(messages))
    with (
        RecordingClient(broker, "prompting/+/owner") as hub,
        rig.connect_raw_sender(broker) as sender,
    ):

        def discard_confirmations() -> None:
            with suppress(OSError):
                while sender.recv(1 << 20):
                    time.sleep(0.01)

        threading.Thread(target=discard_confirmations, daemon=True).start()
        started_at, cpu_seconds = time.perf_counter(), rig.get_cpu_seconds(pid)
        sender.sendall(packets)
        wait_until(
            lambda: sum(b"mine" in message.payload for _, message in hub.messages) == HOMES, 300
        )
        elapsed, cpu_seconds = (
            time.perf_counter() - started_at,
            rig.get_cpu_seconds(pid) - cpu_seconds,
        )
    return FLOOD_SIZES[qos] / elapsed, FLOOD_SIZES[qos] / cpu_seconds


def measure_latencies(
    data_directory: Path, broker: BrokerProcess, home_count: int, qos: int, has_burst: bool = False
) -> list[float]:
    """Milliseconds from each trigger event to its prompt, among ordinary events.

    If it `has_burst`, every home gets a start mark at the same moment, a third of the way through.
    """
    packets, prompt_topics = [], {}
    for index, (topic, value) in enumerate(
        interleave_events(data_directory, RATE * SECONDS, home_count)
    ):
        round_index, offset = divmod(index, TRIGGER_INTERVAL)
        if offset < len(rig.WRONG_ORDER):
            sensor, value = rig.WRONG_ORDER[offset]
            topic = f"prompting/h{round_index % home_count}/sensor/{sensor}"
            if offset == 0:
                prompt_topics[index] = f"prompting/h{round_index % home_count}/prompt"
        packets.append(rig.encode_publish(topic, value, qos, index))
    if has_burst:
        marks = (
            (
                f"prompting/h{home}/activity",
                json.dumps({"activity": str((home + 1) % 8 + 1), "state": "start"}),
            )
            for home in range(home_count)
        )
        packets[len(packets) // 3] += b"".join(rig.encode_publish(*mark) for mark in marks)
    sent: dict[str, list[float]] = {topic: [] for topic in prompt_topics.values()}
    with (
        RecordingClient(broker, "prompting/+/prompt") as hub,
        rig.connect_raw_sender(broker) as sender,
    ):
        gc.freeze()  # a pause in this process would be counted against the subscriber
        started_at = time.perf_counter()
        for index, packet in enumerate(packets):
            time.sleep(max(started_at + index / RATE - time.perf_counter(), 0))
            if index in prompt_topics:
                sent[prompt_topics[index]].append(time.time())
            sender.sendall(packet)

        def get_responses() -> list[tuple[float, str]]:
            activity_fragment = b'"activity": "pair"'
            return [
                (received_at, message.topic)
                for received_at, message in list(hub.messages)
                if activity_fragment in message.payload
            ]

        wait_until(lambda: len(get_responses()) == len(prompt_topics))
    return [1000 * (received_at - sent[topic].pop(0)) for received_at, topic in get_responses()]


def measure_throughput(data_directory: Path, qos: int) -> BenchmarkResult:
    with rig.run_mosquitto() as (broker, directory):
        with run_bare_paho(broker) as pid:
            baseline, baseline_cpu = measure_flood(data_directory, broker, pid, qos)
        with run_bare_paho(broker, MQTTv5) as pid:
            baseline_v5, baseline_v5_cpu = measure_flood(data_directory, broker, pid, qos)
        with rig.run_daemon(data_directory, broker, directory, HOMES) as run:
            start_activities(broker)
            daemon_result, daemon_cpu = measure_flood(data_directory, broker, run.process.pid, qos)
            run.stop()
        stored_count = sum(
            len(open_journal(directory / "state", f"h{n}").read_events()) for n in range(HOMES)
        )
    return BenchmarkResult(
        f"daemon, {HOMES} homes with model and journal, {FLOOD_SIZES[qos]:,} messages at QoS {qos}",
        f"{daemon_result:,.0f}/s ({daemon_cpu:,.0f} per CPU-second), "
        f"{FLOOD_SIZES[qos] - stored_count} lost",
        f"bare paho: {baseline:,.0f}/s ({baseline_cpu:,.0f} per CPU-second) on MQTT 3.1.1; "
        f"{baseline_v5:,.0f}/s ({baseline_v5_cpu:,.0f}) on MQTT 5, which the daemon speaks",
        "half of bare paho, none lost",
        daemon_result >= baseline / 2 and stored_count == FLOOD_SIZES[qos],
    )


def measure_latency(
    data_directory: Path, home_count: int, qos: int, has_burst: bool = False
) -> BenchmarkResult:
    with rig.run_mosquitto() as (broker, directory):
        with run_bare_paho(broker):
            baseline = measure_latencies(data_directory, broker, home_count, qos, has_burst)
        with rig.run_daemon(data_directory, broker, directory, home_count):
            start_activities(broker, home_count)
            daemon_result = measure_latencies(data_directory, broker, home_count, qos, has_burst)
    daemon_p99, baseline_p99 = (quantiles(item, n=100)[98] for item in (daemon_result, baseline))
    return BenchmarkResult(
        f"event to prompt, {RATE:,} events/s at QoS {qos} over {home_count} home(s)"
        + (", with one burst of a start mark for each" if has_burst else ""),
        f"p99 {daemon_p99:.1f} ms, median {median(daemon_result):.1f} ms, "
        f"maximum {max(daemon_result):.0f} ms",
        f"bare paho echo: p99 {baseline_p99:.1f} ms, median {median(baseline):.1f} ms",
        "p99 under 10 ms",
        daemon_p99 < 10,
    )


def run(data_directory: Path) -> list[BenchmarkResult]:
    rows = [measure_throughput(data_directory, 0), measure_throughput(data_directory, 1)]
    return [*rows, measure_latency(data_directory, HOMES, 1), measure_latency(data_directory, 1, 0)]


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1])))
