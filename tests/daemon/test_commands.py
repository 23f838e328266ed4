"""Commands have the same effect over MQTT and HTTP."""

import json

import pytest

from prompting.journal.records import AckRecord
from prompting.web.commands import execute_command
from tests.brokers import wait_until
from tests.daemon.support import create_daemon, publish_readings, start_home

STATE_TOPIC = "prompting/flat/state"


@pytest.mark.parametrize("transport", ["mqtt", "http"])
def test_condition_stays_in_state_topic_until_checked(listener, broker, tmp_path, transport):
    def acknowledge_alert(**body):
        if transport == "mqtt":
            listener.publish("prompting/flat/ack", body)
        else:
            execute_command("acknowledge", json.dumps(body).encode(), handle)

    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        publish_readings(listener, "hob", "ON")
        alert_id = wait_until(lambda: listener.get_json_payloads("prompting/flat/alert"))[0]["id"]
        wait_until(lambda: listener.get_json_payloads(STATE_TOPIC)[-1]["alerts"] == [alert_id])
        acknowledge_alert(id=alert_id)
        wait_until(lambda: listener.get_json_payloads(STATE_TOPIC)[-1]["alerts"] == [])
        (condition,) = listener.get_json_payloads(STATE_TOPIC)[-1]["conditions"]
        expected = {"id": alert_id, "kind": "hazard", "state": "active", "acknowledged": True}
        assert expected.items() <= condition.items()
        publish_readings(listener, "hob", "unavailable")
        acknowledge_alert(id=alert_id, checked=True)

        def get_condition_kinds():
            return [
                item["kind"] for item in listener.get_json_payloads(STATE_TOPIC)[-1]["conditions"]
            ]

        wait_until(lambda: "hazard" not in get_condition_kinds())
        records = handle.journal.read_records(AckRecord)
    assert [(record.id, record.checked) for record in records] == [
        (alert_id, False),
        (alert_id, True),
    ]
