"""Delivery through the whole daemon, while its broker or its disk fails."""

import pytest

from prompting.daemon.commands import SendPrompt
from prompting.engine.policy import notifications
from prompting.journal.database import Journal, get_journal_path
from prompting.journal.records import DeliveryRecord
from tests.brokers import wait_until
from tests.daemon.support import DaemonProcess, create_daemon, open_journal, start_home, write_home

HOB = "prompting/flat/sensor/hob"
ALERTS = {"quiet": "none", "summary": "never"}


def select_hob_texts(texts):
    return [text for text in texts if "hob" in text]


def test_button_acknowledges_while_the_broker_is_down(ntfy, broker, listener, tmp_path):
    hazards = {"hob": {"sensor": "hob", "after": "0.5s", "alert_after": "0.1s"}}
    with create_daemon(broker, tmp_path / "state") as daemon:
        contacts = {"daughter": ntfy.get_contact_url("mum")}
        handle = start_home(daemon, contacts=contacts, alerts=ALERTS, hazards=hazards)
        listener.publish(HOB, "ON")
        wait_until(lambda: handle.get_status().engine.sensors["hob"].active)
        broker.stop()
        (message,) = wait_until(
            lambda: [item for item in ntfy.fetch_messages("mum") if "hob" in item["message"]]
        )
        assert message["priority"] == 5
        ntfy.press_button(message)
        wait_until(
            lambda: "hazard" not in [alert.kind for alert in handle.get_status().engine.alerts]
        )
        broker.start()


def test_stopped_smoke_alarm_escalates_and_repeats_while_the_broker_is_down(
    ntfy, broker, listener, tmp_path, monkeypatch
):
    def count_loud_messages(topic):
        messages = ntfy.fetch_messages(topic)
        return sum(item["priority"] == 5 and "Not yet seen" in item["message"] for item in messages)

    monkeypatch.setattr(notifications, "URGENT_REPEAT_INTERVAL", 0.2)
    contacts = {name: ntfy.get_contact_url(name) for name in ("daughter", "son")}
    settings = {"sensors": {"smoke": {"kind": "smoke"}}, "activities": {}, "medicine": {}}
    alerts = ALERTS | {"urgent_next_after": "1s"}
    with create_daemon(broker, tmp_path / "state") as daemon:
        handle = start_home(daemon, contacts=contacts, alerts=alerts, hazards={}, **settings)
        listener.publish("prompting/flat/sensor/smoke", "ON")
        wait_until(lambda: handle.get_status().engine.alerts)
        listener.publish("prompting/flat/sensor/smoke", "OFF")
        wait_until(lambda: handle.get_status().engine.alerts[0].over)
        broker.stop()
        wait_until(lambda: not handle.online)
        initial_count = count_loud_messages("son")
        wait_until(lambda: count_loud_messages("son") >= initial_count + 2)
        broker.start()


def test_alert_is_delivered_after_the_daemon_is_killed(server, broker, listener, tmp_path):
    contacts, state = {"daughter": {"url": {"env": "DAUGHTER"}}}, tmp_path / "state"
    home, server.status = write_home(tmp_path, contacts=contacts, alerts=ALERTS), 500
    with DaemonProcess(home, broker.url, state, "--no-page", DAUGHTER=server.contact_url) as first:
        listener.wait_for_status("flat")
        listener.publish(HOB, "ON")
        first.wait_for_log("cannot reach daughter")
    server.status = 200
    with DaemonProcess(home, broker.url, state, "--no-page", DAUGHTER=server.contact_url) as second:
        wait_until(
            lambda: any(
                record.succeeded for record in open_journal(state).read_records(DeliveryRecord)
            )
        )
        wait_until(lambda: select_hob_texts(server.texts))
    stored = b"".join(path.read_bytes() for path in state.iterdir() if path.is_file())
    payloads = [message.payload for _, message in listener.messages]
    assert "SECRET" not in f"{first.read_log()} {second.read_log()} {stored} {payloads}"


def test_alerts_are_delivered_with_a_full_disk(server, broker, listener, tmp_path):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux")
    home = write_home(tmp_path, contacts={"daughter": server.contact_url}, alerts=ALERTS)
    with DaemonProcess(home, broker.url, tmp_path / "state", "--no-page") as run:
        listener.wait_for_status("flat")
        _, hard_limit = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (4000, hard_limit))
        listener.publish(HOB, "ON")
        wait_until(lambda: select_hob_texts(server.texts) and "disk" in " ".join(server.texts))


def test_hung_contact_delays_no_prompt(server, broker, listener, tmp_path):
    server.status = None
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(
            daemon, contacts={"daughter": server.contact_url + "?rto=600"}, alerts=ALERTS
        )
        listener.publish(HOB, "ON")
        wait_until(lambda: server.received_requests)
        handle.execute_command(SendPrompt("Hello"))
        wait_until(
            lambda: (
                "Hello"
                in [item["text"] for item in listener.get_json_payloads("prompting/flat/prompt")]
            )
        )
        assert not handle.journal.read_records(DeliveryRecord)


def test_event_clock_notifies_no_contact(server, broker, listener, tmp_path):
    with create_daemon(broker, tmp_path, clock="events") as daemon:
        start_home(daemon, contacts={"daughter": server.contact_url}, alerts=ALERTS)
        listener.publish(HOB, {"value": "ON", "time": 1_700_000_000})
        listener.publish("prompting/flat/clock", {"time": 1_700_000_100})
        wait_until(lambda: listener.get_json_payloads("prompting/flat/alert"))
    assert not server.received_requests


def test_corrupt_queue_state_blocks_no_later_alert(server, broker, listener, tmp_path):
    journal = Journal(get_journal_path(tmp_path, "flat"))
    journal.commit({"contacts": {"entries": [{"id": "a", "time": "noon", "text": "x"}]}})
    journal.close()
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon, contacts={"daughter": server.contact_url}, alerts=ALERTS)
        listener.publish(HOB, "ON")
        wait_until(lambda: select_hob_texts(server.texts))
