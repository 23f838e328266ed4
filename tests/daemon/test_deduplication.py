from contextlib import closing

import pytest

from prompting.daemon.deduplication import MessageDeduplicator
from prompting.journal.state_store import StateStore
from prompting.mqtt.connection import Message
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import create_daemon, open_journal, publish_readings, start_home


@pytest.fixture
def deduplicator(tmp_path):
    with closing(StateStore(tmp_path / "flat.sqlite", 90, None)) as store:
        yield MessageDeduplicator(store)


def make_messages(ids, resent, payload=b"OPEN"):
    return [Message("box", payload, False, id, resent) for id in ids]


def test_only_resent_and_processed_messages_are_duplicates(deduplicator):
    assert deduplicator.filter_new_messages(
        make_messages(range(1, 501), False), False
    ) == make_messages(range(1, 501), False)
    assert deduplicator.filter_new_messages(
        make_messages(range(1, 503), True), True
    ) == make_messages([501, 502], True)
    assert deduplicator.filter_new_messages(make_messages([502], False), False)
    assert deduplicator.filter_new_messages(make_messages([502], True, b"CLOSE"), False)


def test_reused_packet_id_with_same_payload_is_new(deduplicator):
    for _ in range(2):
        deduplicator.start_connection(True, deduplicator.checksum_payload.encode())
        assert deduplicator.filter_new_messages(make_messages([1], False), True)


def test_backlog_of_rolled_back_broker_is_not_duplicated(mosquitto, tmp_path):
    with create_daemon(mosquitto, tmp_path) as daemon:
        start_home(daemon)
    with RecordingClient(mosquitto) as hub:
        publish_readings(hub, "box", "OPEN", "CLOSE")
    mosquitto.stop()  # it saves the backlog
    mosquitto.start()
    with create_daemon(mosquitto, tmp_path) as daemon:
        start_home(daemon)
    mosquitto.kill()
    mosquitto.start()
    with RecordingClient(mosquitto) as hub:
        publish_readings(hub, "hall", "ON")
    with create_daemon(mosquitto, tmp_path) as daemon:
        start_home(daemon)
        wait_until(lambda: open_journal(tmp_path).read_events()[-1].sensor == "hall")
    assert [event.value for event in open_journal(tmp_path).read_events()] == [
        "OPEN",
        "CLOSE",
        "ON",
    ]
