"""Fixtures of the daemon's benchmarks: homes, a model, and a low-overhead publisher."""

import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import yaml

from prompting.events import Log
from prompting.logs import read_logs
from tests.brokers import BrokerProcess, find_free_port, start_mosquitto
from tests.daemon.support import DaemonProcess

HOME = Path(__file__).parents[1] / "configs" / "casas-assessment.yaml"
WRONG_ORDER = [("second", "ON"), ("second", "OFF"), ("first", "ON"), ("first", "OFF")]
"""Readings of two extra sensors. The first triggers a prompt, and the rest resolve it."""
TRAINING_LOG_COUNT = 60
HOME_OVERRIDES = {
    "study": False,
    "zone": "UTC",
    "mode": "live",
    "policy": dict.fromkeys(["quiet", "per_hour", "per_day"], "none")
    | dict.fromkeys(["escalate", "fading", "adapt"], False)
    | {"pause": "0s"},
    "presence": {"outer_doors": ["outer"], "bedroom": "entry", "night": "02:00-03:00"},
    "routines": {"dinner": {"rooms": ["kitchen"], "window": "00:01-23:00", "meal": True}},
    "watch": {
        "no_movement": {"after": "3h"},
        "too_long": {"kitchen": {"after": "3h"}},
        "night_door": {"after": "5m"},
        "not_back": {"after": "8h"},
    },
    # Nothing listens on this port, so every notification is retried.
    "contacts": {"carer": {"url": f"ntfy://127.0.0.1:{find_free_port()}/alerts?mode=private"}},
}

_scratch = TemporaryDirectory()


def _list_log_files(data_directory: Path) -> list[Path]:
    return sorted((data_directory / "casas-assessment" / "data").iterdir())


@cache
def train_model(data_directory: Path) -> Path:
    path = Path(_scratch.name) / "model.json"
    train = [
        "train",
        *_list_log_files(data_directory)[:TRAINING_LOG_COUNT],
        "--home",
        HOME,
        "-o",
        path,
    ]
    subprocess.run([sys.executable, "-m", "prompting", *train], check=True, capture_output=True)
    return path


@cache
def read_held_out_logs(data_directory: Path) -> list[Log]:
    return read_logs(
        _list_log_files(data_directory)[TRAINING_LOG_COUNT : TRAINING_LOG_COUNT + 20]
    ).logs


def build_home_settings(name: str) -> dict:
    """Return the study's home with all features enabled and no prompt caps."""
    home = yaml.load(HOME.read_text(), yaml.CBaseLoader)
    home["sensors"] |= {"first": {"kind": "door"}, "second": {"kind": "door"}}
    steps = [
        {"id": "first", "evidence": "first"},
        {"id": "second", "evidence": "second", "after": "first", "starts": True},
    ]
    home["activities"]["pair"] = {"steps": steps, "rest": "0s", "look_back": "0s", "patience": "5s"}
    home["sensors"]["outer"] = {"kind": "door"}
    for activity in home["activities"].values():
        activity["speak"] = "always"
    return home | HOME_OVERRIDES | {"name": name}


def build_event_streams(
    data_directory: Path, homes: int, event_count: int
) -> list[list[tuple[str, str]]]:
    """Return, for each home, the topics and values of a different segment of real logs."""
    known_sensors = build_home_settings("")["sensors"]
    pairs = [
        pair
        for log in read_held_out_logs(data_directory)
        for pair in zip(log.sensors, log.values, strict=True)
    ]
    pairs = [pair for pair in pairs if pair[0] in known_sensors]
    return [
        [
            (f"prompting/h{home}/sensor/{sensor}", value)
            for sensor, value in (
                pairs[(home * 997 + index) % len(pairs)] for index in range(event_count)
            )
        ]
        for home in range(homes)
    ]


@contextmanager
def run_mosquitto() -> Iterator[tuple[BrokerProcess, Path]]:
    """Run Mosquitto with TCP_NODELAY, and unbounded queues because the publisher is faster."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        with start_mosquitto(directory, "max_queued_messages 0", "set_tcp_nodelay true") as broker:
            yield broker, directory


def write_homes(directory: Path, count: int) -> Path:
    (homes := directory / "homes").mkdir()
    text = yaml.safe_dump(build_home_settings("NAME"))
    for index in range(count):
        (homes / f"h{index}.yaml").write_text(text.replace("NAME", f"h{index}"))
    return homes


@contextmanager
def run_daemon(
    data_directory: Path, broker: BrokerProcess, directory: Path, homes: int
) -> Iterator[DaemonProcess]:
    """`prompting run` with a model, and otherwise its defaults."""
    model = train_model(data_directory)
    with DaemonProcess(
        write_homes(directory, homes), broker.url, directory / "state", "--model", model
    ) as run:
        run.wait_for_log("online at", homes, timeout=300)
        run.wait_for_log("the page is at")
        yield run


def get_cpu_seconds(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def encode_publish(topic: str, payload: str, qos: int = 0, index: int = 0) -> bytes:
    body = struct.pack("!H", len(topic)) + topic.encode()
    body += struct.pack("!H", index % 65_535 + 1) * qos + payload.encode()
    assert len(body) < 128
    return bytes([0x30 | qos << 1, len(body)]) + body


def connect_raw_sender(broker: BrokerProcess) -> socket.socket:
    """Open an MQTT 3.1.1 connection for pre-encoded packets."""
    connection = socket.create_connection((broker.host, broker.port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0")
    assert connection.recv(4) == b"\x20\x02\0\0"
    return connection
