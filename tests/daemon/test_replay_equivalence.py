"""The daemon, fed through a broker, decides exactly what `replay` does on the same events."""

import json
import random
from pathlib import Path

import pytest

from prompting.classifier.model_file import load_model, save_model
from prompting.engine.decisions import (
    Alert,
    Assignment,
    Outcome,
    Presence,
    Progress,
    Prompt,
    Silence,
    Suppressed,
)
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import Log
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.mqtt.devices import get_sensor_topic
from prompting.training.train import train
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import DaemonProcess, open_journal

ROOT = Path(__file__).parents[2]
REAL_LOGS = ROOT.parent / "shared" / "data" / "casas-assessment" / "data"
DECISION_TYPES = [Prompt, Alert, Suppressed, Progress, Outcome, Silence, Presence, Assignment]


def generate_messages(log, home, use_marks):
    def generate_marks(row, starts):
        for mark in log.marks if use_marks else ():
            if (mark.row, mark.is_start) == (row, starts):
                fields = {"activity": mark.activity, "state": "start" if starts else "end"}
                yield f"prompting/{home.name}/activity", fields | {"time": mark.time}

    for row, (time, name, value) in enumerate(zip(log.times, log.sensors, log.values, strict=True)):
        yield from generate_marks(row, True)
        topic = get_sensor_topic(home.name, name)
        yield (
            topic if name in home.sensors else f"prompting/{home.name}/clock",
            {"value": value, "time": time},
        )
        yield from generate_marks(row, False)


def compare_with_replay(broker, state, home_file, log, model_file=None, use_marks=False):
    """Assert that both paths give the same decisions, and return their types."""
    home = load_home(home_file)
    replayed = list(play(Engine(home, model_file and load_model(model_file)), log, use_marks))
    options = ["--clock", "events", "--no-page", *(["--told"] if use_marks else [])]
    options += ["--model", model_file] if model_file else []
    base = f"prompting/{home.name}"
    subscriptions = [f"{base}/{topic}" for topic in ("prompt", "status", "owner")]
    with (
        RecordingClient(broker, *subscriptions) as hub,
        DaemonProcess(home_file, broker.url, state, *options) as run,
    ):
        hub.wait_for_status(home.name)
        messages = list(generate_messages(log, home, use_marks))
        for start in range(0, len(messages), 500):  # within what a broker will queue
            for topic, fields in messages[start : start + 500]:
                hub.client.publish(topic, json.dumps(fields), 1)
            hub.publish(f"{base}/owner", "who is there")
            response_count = start // 500 + 1
            wait_until(
                lambda n=response_count: str(hub.get_payloads(f"{base}/owner")).count("'mine ") >= n
            )
        run.stop()
        hub.wait_for_status(home.name, "offline")
    live = open_journal(state, home.name).read_records(*DECISION_TYPES)
    assert live == replayed
    expected_prompts = [
        (decision.id, decision.text) for decision in replayed if isinstance(decision, Prompt)
    ]
    assert [
        (prompt["id"], prompt["text"]) for prompt in hub.get_json_payloads(f"{base}/prompt")
    ] == expected_prompts
    return {type(decision) for decision in live}


def train_model(directory, home_file, files):
    logs = read_logs(files).logs
    save_model(train(logs[1:], load_home(home_file), budget=20).model, directory / "model")
    return logs[0], directory / "model"


def test_written_activities_and_hazards(each_broker, tmp_path):
    home_file, rng = ROOT / "configs" / "tea.yaml", random.Random(0)
    times = sorted(1_800_000_000 + rng.uniform(0, 86_400) for _ in range(400))
    sensors = rng.choices(list(load_home(home_file).sensors), k=400)
    log = Log("random", times, sensors, rng.choices(["ON", "OFF"], k=400))
    assert compare_with_replay(each_broker, tmp_path / "state", home_file, log) >= {
        *DECISION_TYPES[:6]
    }


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    files = sorted((ROOT / "data" / "logs").iterdir())[:9]
    return train_model(tmp_path_factory.mktemp("simulated"), ROOT / "data" / "home.yaml", files)


@pytest.mark.parametrize("use_marks", [True, False])
def test_learned_model(broker, tmp_path, simulated, use_marks):
    home_file = ROOT / "data" / "home.yaml"
    assert Prompt in compare_with_replay(
        broker, tmp_path / "state", home_file, *simulated, use_marks
    )


@pytest.mark.skipif(not REAL_LOGS.exists(), reason="the real logs are not here")
def test_real_log(mosquitto, tmp_path):
    home_file = ROOT / "configs" / "casas-assessment.yaml"
    log, model = train_model(
        tmp_path, home_file, [REAL_LOGS / f"{n:03}.txt" for n in (25, 82, 193, 206, 239, 282, 313)]
    )
    assert Prompt in compare_with_replay(
        mosquitto, tmp_path / "state", home_file, log, model, use_marks=True
    )
