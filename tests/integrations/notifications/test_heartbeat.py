"""The heartbeat, against a ping URL and a real ntfy."""

import asyncio
import time

import pytest

from prompting.formatting import DAY, MINUTE
from prompting.integrations.notifications import heartbeat
from prompting.integrations.notifications.heartbeat import HeartbeatSender, cancel_heartbeat
from prompting.integrations.notifications.queue import Message
from prompting.integrations.notifications.services import AppriseService
from prompting.integrations.notifications.workers import WorkerPool
from tests.brokers import wait_until
from tests.integrations.notifications.support import build_home


def fetch_warnings(ntfy, topic):
    return ntfy.fetch_messages(topic, scheduled=1)


def test_heartbeat_pings_a_url_and_reports_a_failure(senders, server):
    home = senders.add_home({}, heartbeat={"url": f"{server.url}/SECRET", "every": "0.05s"})
    wait_until(lambda: len(server.accepted_requests) >= 3)
    assert {request.path for request in server.accepted_requests} == {"/SECRET"}
    server.status = 404
    error = wait_until(lambda: home.get_status().heartbeat.error)
    assert "HTTP 404" in error and "SECRET" not in error


def test_heartbeats_replace_one_scheduled_message(senders, ntfy):
    home = senders.add_home({}, heartbeat={"url": ntfy.get_contact_url("mum"), "every": "0.05s"})
    sent_times = set()
    wait_until(
        lambda: sent_times.add(home.get_status().heartbeat.last_sent_at) or len(sent_times) > 3
    )
    home.stop_sender()
    assert ntfy.fetch_messages("mum") == []
    (warning,) = fetch_warnings(ntfy, "mum")
    assert "The power or the internet may be off" in warning["message"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_warning_at_a_former_topic_is_cancelled(is_moved, senders, ntfy, tmp_path):
    secret_file = tmp_path / "url"
    secret_file.write_text(ntfy.get_contact_url("neighbour"))
    home = senders.add_home({}, heartbeat={"url": {"file": str(secret_file)}})
    wait_until(lambda: fetch_warnings(ntfy, "neighbour"))
    secret_file.unlink()
    ntfy.stop()  # the cancellation must be retried
    home.reload_home({}, heartbeat=ntfy.get_contact_url("son") if is_moved else "none")
    ntfy.start()
    wait_until(lambda: not fetch_warnings(ntfy, "neighbour"))
    wait_until(lambda: len(fetch_warnings(ntfy, "son")) == is_moved)


def test_default_heartbeat_follows_the_first_ntfy_contact(senders, ntfy, monkeypatch):
    monkeypatch.setattr(heartbeat, "DEFAULT_START_DELAY", 0.1)
    contacts = {"mail": "json://127.0.0.1:1/"} | {
        n: ntfy.get_contact_url(n) for n in ("ann", "bob")
    }
    home = senders.add_home(contacts)
    wait_until(lambda: fetch_warnings(ntfy, "ann"))
    assert fetch_warnings(ntfy, "bob") == []
    del contacts["ann"]
    home.reload_home(contacts)
    wait_until(lambda: fetch_warnings(ntfy, "bob") and not fetch_warnings(ntfy, "ann"))
    home.reload_home(contacts, heartbeat="none")
    wait_until(lambda: not fetch_warnings(ntfy, "bob"))
    assert home.get_status().heartbeat is None


def test_short_run_schedules_no_default_warning_and_erasure_cancels_one(ntfy, monkeypatch):
    home = build_home({"ann": ntfy.get_contact_url("ann")})
    asyncio.run(HeartbeatSender(home, WorkerPool()).send_due())
    assert fetch_warnings(ntfy, "ann") == []
    monkeypatch.setattr(heartbeat, "DEFAULT_START_DELAY", 0)
    asyncio.run(HeartbeatSender(home, WorkerPool()).send_due())
    assert len(fetch_warnings(ntfy, "ann")) == 1
    assert cancel_heartbeat(home)
    assert fetch_warnings(ntfy, "ann") == []
    assert not cancel_heartbeat(build_home({}, heartbeat="http://127.0.0.1:1/ping"))


def test_button_label_in_any_script_reaches_ntfy(ntfy, monkeypatch):
    monkeypatch.setattr(Message, "button_label", "J\u2019ai vu, \u00e7a")
    AppriseService(ntfy.get_contact_url("ann")).send_message(
        Message("flat", "Text", reply_code="c")
    )
    ((button,),) = [message["actions"] for message in ntfy.fetch_messages("ann")]
    assert (button["label"], button["body"]) == ("J\u2019ai vu \u00e7a", "c")


def test_homes_together_use_at_most_96_daily_messages_of_the_public_server(ntfy, monkeypatch):
    monkeypatch.setattr(heartbeat, "PUBLIC_SERVER", f"127.0.0.1:{ntfy.port}")
    settings, workers = {"url": ntfy.get_contact_url("mum"), "every": "1m"}, WorkerPool()
    homes = [build_home({}, f"home{index}", heartbeat=settings) for index in range(3)]
    heartbeats = [HeartbeatSender(home, workers) for home in homes]

    async def send_heartbeats():
        for sender in heartbeats * 2:  # the second round knows of all three homes
            sender._send_at = 0.0
            await sender.send_due()

    asyncio.run(send_heartbeats())
    for sender, home in zip(heartbeats, homes, strict=True):
        sender.configure(home)  # saving other settings sends no extra heartbeat
    intervals = [sender.due_at - time.monotonic() for sender in heartbeats]
    assert sum(DAY / interval for interval in intervals) == pytest.approx(96, abs=1)
    delays = [warning["time"] - time.time() for warning in fetch_warnings(ntfy, "mum")]
    assert delays == pytest.approx([3 * 45 * MINUTE] * 3, abs=MINUTE)
