"""Replaying a journal reproduces the state of the engine that wrote it."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from prompting.daemon.clock import WallClock
from prompting.daemon.inbox import Inbox
from prompting.daemon.outbox import Outbox
from prompting.daemon.pause import RecordingPause
from prompting.daemon.throttled_log import ThrottledLog
from prompting.engine.engine import Engine
from prompting.home import parse_home
from prompting.journal.database import JournalReader
from prompting.journal.replay import REPLAYED_RECORD_TYPES, replay_journal
from prompting.journal.state_store import StateStore
from prompting.mqtt.topics import Topics
from tests.daemon.support import make_home_yaml

START = 1_800_000_000.0
HOME = parse_home(make_home_yaml(medicine={"pills": {"sensor": "box", "window": "08:00-09:00"}}))
DISK_EXECUTOR = ThreadPoolExecutor(1)


def write_random_journal(path, seed, message_count):
    """Commit live, retained, cached and late messages, and stop without a final snapshot."""
    rng, engine, topics = random.Random(seed), Engine(HOME), Topics(HOME.name)
    with closing(StateStore(path, 90, DISK_EXECUTOR)) as store:
        outbox = Outbox(engine, store, topics, ThrottledLog(HOME.name))
        pause = RecordingPause(store, outbox)
        inbox = Inbox(engine, store, outbox, topics, ThrottledLog(HOME.name), WallClock(), pause)
        now = START
        for _ in range(message_count):
            now += rng.choice([0, 0.25, 5, 90])
            topic = f"prompting/flat/sensor/{rng.choice(['hall', 'box', 'kettle'])}"
            value = rng.choice(["ON", "OFF", "ON", "OFF", "unavailable"])
            payload = json.dumps({"value": value, "live": rng.random() < 0.8}).encode()
            inbox.handle_message(
                now, topic, payload, rng.random() < 0.1, 120 if rng.random() < 0.1 else 0
            )
            store.commit(engine)
    return engine


@pytest.mark.parametrize("seed", range(20))
def test_restore_after_crash_gives_same_state(tmp_path, seed):
    original = write_random_journal(tmp_path / "flat.sqlite", seed, 40)
    restored = Engine(HOME)
    with closing(StateStore(tmp_path / "flat.sqlite", 90, DISK_EXECUTOR)) as store:
        store.restore_engine(restored)
    assert restored.dump_state() == original.dump_state()


def test_replay_of_whole_journal_gives_same_state(tmp_path):
    original = write_random_journal(tmp_path / "flat.sqlite", seed=0, message_count=300)
    reader, replayed = JournalReader(tmp_path / "flat.sqlite"), Engine(HOME)
    assert len(reader.read_late_events()) > 10
    list(
        replay_journal(replayed, reader.read_events(), reader.read_records(*REPLAYED_RECORD_TYPES))
    )
    assert replayed.dump_state() == original.dump_state()
