"""Delivery to loopback servers that succeed, reject, hang or are down."""

import gc
import threading
import time
from urllib.parse import parse_qs

import pytest
from apprise.plugins.pushover import NotifyPushover

from prompting.errors import PromptingError
from prompting.formatting import DAY
from prompting.integrations.notifications import sender, workers
from prompting.integrations.notifications.channel import Channel
from prompting.integrations.notifications.diagnostics import (
    find_contact_errors,
    send_test_notification,
)
from prompting.integrations.notifications.queue import Message
from prompting.integrations.notifications.services import AppriseService
from tests.brokers import find_free_port, wait_until
from tests.integrations.notifications.support import build_home


def test_ntfy_button_acknowledges_only_its_own_alert(senders, ntfy):
    home = senders.add_home({"daughter": ntfy.get_contact_url("mum") + "?priority=low"})
    text = 'Herd „an“, <b> & "x"; 100%'
    home.raise_alert(text)
    home.raise_alert("A battery is low.", "alert-2", "battery", urgent=False)
    wait_until(lambda: len(home.read_deliveries()) == 2)
    messages = {message["message"]: message for message in ntfy.fetch_messages("mum")}
    assert (messages[text]["priority"], messages[text]["title"]) == (5, "Urgent: flat")
    assert messages["A battery is low."]["priority"] == 2
    assert "icon" not in messages[text]
    for _ in range(2):
        ntfy.press_button(messages[text])
    wait_until(lambda: home.acknowledged_ids)
    assert home.get_status().progress_by_alert_id["alert-1"].endswith("Seen by daughter.")
    ntfy.press_button(messages["A battery is low."])
    wait_until(lambda: home.acknowledged_ids == ["alert-1", "alert-2"])


def test_end_of_a_technical_fault_is_silent_in_ntfy(senders, ntfy):
    home = senders.add_home({"daughter": ntfy.get_contact_url("mum") + "?priority=high"})
    home.raise_alert("A battery is low.", kind="battery", urgent=False)
    wait_until(home.read_deliveries)
    home.raise_alert("It is good again.", "alert-1.1", "battery", urgent=False, over=True)
    wait_until(lambda: len(home.read_deliveries()) == 2)
    assert [message["priority"] for message in ntfy.fetch_messages("mum")] == [4, 2]


def test_latched_alert_reaches_every_contact_at_top_priority_after_a_failed_send(senders, ntfy):
    ntfy.stop()
    contacts = {name: ntfy.get_contact_url(name) for name in ("daughter", "son")}
    home = senders.add_home(contacts)
    home.raise_alert("There is smoke.")
    wait_until(home.read_deliveries)
    home.raise_alert("The alarm has stopped.", "alert-1.1", over=True)
    ntfy.start()
    for name in contacts:
        message = wait_until(lambda name=name: ntfy.fetch_messages(name))[0]
        assert message["priority"] == 5
        assert message["message"] == "There is smoke.\nSince then: The alarm has stopped."


def test_polling_does_not_exhaust_the_request_limit_of_ntfy(senders, start_ntfy, monkeypatch):
    # ntfy's default burst. Refills are disabled on both sides, and polls are unthrottled otherwise.
    monkeypatch.setattr(sender, "MIN_POLL_INTERVAL", 0.001)
    monkeypatch.setattr(sender, "MAX_POLL_INTERVAL", 0.001)
    monkeypatch.setattr(workers, "POLL_REFILL_INTERVAL", 3600)
    limits = {"visitor-request-limit-exempt-hosts": "", "visitor-request-limit-replenish": "1h"}
    with start_ntfy(**limits) as ntfy:
        contacts = {name: ntfy.get_contact_url(name) for name in ("ann", "bob", "cat")}
        home = senders.add_home(contacts, urgent_next_after="0.01s")
        home.raise_alert()
        wait_until(lambda: len(home.read_deliveries()) == 3)
        channels = home.sender._channels.values()

        def is_polling_stopped(channel):
            return channel.poll_error or channel.poll_at > time.monotonic() + 60

        wait_until(lambda: all(map(is_polling_stopped, channels)))
        home.raise_alert("There is smoke.", "alert-2")
        wait_until(lambda: len(home.read_deliveries()) >= 6)
        assert sorted(home.read_deliveries()) == sorted([(name, "") for name in contacts] * 2)


def test_non_urgent_polls_leave_half_of_the_budget_for_urgent_ones(monkeypatch):
    monkeypatch.setattr(workers, "POLL_REFILL_INTERVAL", 3600)
    budget = workers.PollBudget()
    for urgent in (False, True):
        delays = [budget.acquire_token(urgent) for _ in range(workers.POLL_BURST)]
        assert delays.count(0) == workers.POLL_BURST / 2


def test_pushover_emergency_expires_within_two_minutes(server, monkeypatch):
    monkeypatch.setattr(NotifyPushover, "notify_url", server.url)
    service = AppriseService("pover://user@token")
    service.send_message(Message("flat", "The hob is on.", urgent=True))
    service.send_message(Message("flat", "The sensor is back.", silent=True))
    urgent_fields, silent_fields = (
        parse_qs(request.body.decode()) for request in server.accepted_requests
    )
    assert urgent_fields["priority"] == ["2"] and int(urgent_fields["expire"][0]) <= 120
    assert silent_fields["priority"] == ["-1"]


def test_button_press_while_the_daemon_was_down_acknowledges(senders, ntfy):
    contacts = {"daughter": ntfy.get_contact_url("mum")}
    home = senders.add_home(contacts)
    home.raise_alert()
    wait_until(home.read_deliveries)
    home.stop_sender()
    ntfy.press_button(*ntfy.fetch_messages("mum"))
    home = senders.add_home(contacts)
    wait_until(lambda: home.acknowledged_ids == ["alert-1"])
    assert len(ntfy.fetch_messages("mum")) == 1


def test_ntfy_access_control_rejects_a_wrong_password_and_the_button_has_no_token(
    senders, start_ntfy, tmp_path
):
    settings = {"auth-file": str(tmp_path / "users.db"), "auth-default-access": "deny-all"}
    with start_ntfy(**settings) as ntfy:
        ntfy.run_command("user", "add", "home", NTFY_PASSWORD="SECRET")
        ntfy.run_command("access", "home", "mum*", "read-write")
        ntfy.run_command("access", "everyone", "mum-ack", "write-only")
        token = "tk_" + ntfy.run_command("token", "add", "home").split("tk_")[1][:29]
        contacts = {
            "son": ntfy.get_contact_url("mum", "home:wrong@"),
            "daughter": ntfy.get_contact_url("mum", f"{token}@"),
        }
        home = senders.add_home(contacts)
        home.raise_alert()
        wait_until(lambda: ("daughter", "") in home.read_deliveries())
        assert "refuses the token or password" in home.get_status().contacts[0].error
        (message,) = ntfy.fetch_messages("mum", auth=("home", "SECRET"))
        assert token not in str(message)
        ntfy.press_button(message)
        wait_until(lambda: home.acknowledged_ids)


def test_alert_survives_a_server_outage_and_a_restart(senders, ntfy):
    ntfy.stop()
    contacts = {"daughter": ntfy.get_contact_url("mum")}
    home = senders.add_home(contacts)
    home.raise_alert()
    wait_until(home.read_deliveries)
    assert home.get_status().warning == (
        "No alert can reach anyone. Cannot reach daughter: the server does not answer."
    )
    home.stop_sender()
    home = senders.add_home(contacts)
    ntfy.start()
    wait_until(lambda: len(home.read_deliveries()) == 2)
    assert home.read_deliveries() == [("daughter", "the server does not answer"), ("daughter", "")]
    assert [message["message"] for message in ntfy.fetch_messages("mum")] == ["The hob is on."]
    assert home.get_status().warning == ""


def test_unacknowledged_alert_escalates(senders, server, other_server):
    contacts = {"daughter": server.contact_url, "son": other_server.contact_url}
    home = senders.add_home(contacts, urgent_next_after="0.2s")
    home.raise_alert()
    wait_until(lambda: len(home.read_deliveries()) == 2)
    assert server.texts == other_server.texts == ["The hob is on."]


@pytest.mark.parametrize("status_code", [403, 429, 500, None])
def test_server_that_rejects_or_hangs_is_skipped_and_retried(
    status_code, senders, server, other_server, log
):
    server.status = status_code
    home = senders.add_home(
        {"daughter": server.contact_url + "?rto=0.2", "son": other_server.contact_url}
    )
    home.raise_alert()
    wait_until(lambda: other_server.texts and len(server.received_requests) > 1)
    status = home.get_status()
    expected_error = f"HTTP {status_code}" if status_code else "does not answer"
    assert expected_error in status.progress_by_alert_id["alert-1"]
    assert status.warning == ""
    server.status = 200
    wait_until(lambda: ("daughter", "") in home.read_deliveries())
    assert len(home.read_deliveries()) == 3
    home.stop_sender()
    stored_bytes = b"".join(path.read_bytes() for path in senders.directory.iterdir())
    assert "SECRET" not in f"{log.getvalue()} {status} {stored_bytes}"


def test_hung_server_blocks_no_other_and_uses_few_threads(senders, server, other_server):
    server.status = None
    for index in range(30):
        senders.add_home({"carer": server.contact_url + "?rto=600"}, f"home{index}").raise_alert()
    wait_until(lambda: len(server.received_requests) == workers.MAX_THREADS_PER_SERVER)
    senders.add_home({"carer": other_server.contact_url}).raise_alert()
    wait_until(lambda: other_server.texts)
    assert len(server.received_requests) == workers.MAX_THREADS_PER_SERVER
    thread_count = sum(thread.name == "contacts" for thread in threading.enumerate())
    assert thread_count <= 2 * workers.MAX_THREADS


def test_hung_call_times_out(senders, server, monkeypatch):
    monkeypatch.setattr(workers, "CALL_TIMEOUT", 1)
    server.status = None
    home = senders.add_home({"carer": server.contact_url + "?rto=600"})
    home.raise_alert()
    wait_until(lambda: home.read_deliveries() == [("carer", "the server does not answer")])


@pytest.mark.parametrize(
    ("url", "expected_error"),
    [
        ("nfty://127.0.0.1/SECRET", "cannot be sent to this address"),
        ("ntfy://127.0.0.1/SECRET!!", "names no topic"),
        ({"env": "PROMPTING_NOT_SET"}, "the variable PROMPTING_NOT_SET is not set"),
        ({"file": "no-such-file"}, "there is no file no-such-file"),
    ],
)
def test_invalid_url_is_reported_before_any_alert(url, expected_error, senders, log):
    home = senders.add_home({"daughter": {"url": url}})
    warning = wait_until(lambda: home.get_status().warning)
    assert warning.startswith("No alert can reach anyone.") and expected_error in warning
    assert expected_error in log.getvalue() and "SECRET" not in log.getvalue() + warning


def test_corrected_secret_needs_no_restart(senders, server, tmp_path):
    home = senders.add_home({"daughter": {"url": {"file": str(tmp_path / "url")}}})
    home.raise_alert()
    wait_until(home.read_deliveries)
    (tmp_path / "url").write_text(f"\ufeff{server.contact_url}\r\n")
    wait_until(lambda: server.texts and not home.get_status().warning)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("is_only_contact", [False, True])
def test_removed_contact_is_deleted_from_the_state(is_only_contact, restart, senders, ntfy, server):
    remaining_contacts = {} if is_only_contact else {"son": server.contact_url}
    home = senders.add_home({"neighbour": ntfy.get_contact_url("next-door")} | remaining_contacts)
    home.raise_alert()
    ntfy.press_button(*wait_until(lambda: ntfy.fetch_messages("next-door")))
    wait_until(lambda: home.acknowledged_ids)
    assert "neighbour" in str(home.stored_state)
    if restart:
        home.stop_sender()
        home = senders.add_home(remaining_contacts)
    else:
        home.reload_home(remaining_contacts)
    wait_until(lambda: "neighbour" not in f"{home.stored_state} {home.get_status()}")


def test_removed_contact_with_a_send_in_flight_is_released(senders, server):
    server.status = None
    home = senders.add_home({"former carer": server.contact_url + "?rto=0.2"})
    home.raise_alert()
    wait_until(lambda: server.received_requests)
    home.reload_home({})

    def is_released():
        gc.collect()
        channels = [item for item in gc.get_objects() if type(item) is Channel]
        return all(channel.contact != "former carer" for channel in channels)

    wait_until(is_released)
    assert not senders.workers._server_limits


def test_home_with_no_contact_has_a_warning(senders):
    assert senders.add_home({}).get_status().warning.startswith("No contact is set")


def test_test_message_is_urgent_or_raises_with_the_cause(ntfy):
    unreachable_url = f"json://127.0.0.1:{find_free_port()}/SECRET"
    home = build_home({"daughter": ntfy.get_contact_url("mum"), "son": unreachable_url})
    send_test_notification(home, "daughter")
    assert [message["priority"] for message in ntfy.fetch_messages("mum")] == [5]
    with pytest.raises(PromptingError, match=r"did not reach son: the server does not answer$"):
        send_test_notification(home, "son")
    with pytest.raises(PromptingError, match='did you mean "daughter"'):
        send_test_notification(home, "dauhgter")


def test_test_message_from_the_page_sets_and_clears_the_warning(senders, server):
    home, server.status = senders.add_home({"daughter": server.contact_url}), 500
    with pytest.raises(PromptingError, match="HTTP 500"):
        senders.run_coroutine(home.sender.send_test_message("daughter"))
    assert home.get_status().warning
    server.status = 200
    senders.run_coroutine(home.sender.send_test_message("daughter"))
    status = home.get_status()
    assert status.warning == "" and status.contacts[0].last_delivered_at


def test_missed_summary_is_sent_once_with_the_daemons_errors(senders, server, other_server):
    senders.daemon_errors = ["The speaker is muted."]
    contacts = {"daughter": server.contact_url, "son": other_server.contact_url}
    home = senders.add_home(contacts)
    home.stop_sender()
    home.save_state({"summarised": time.time() - 3 * DAY})
    home = senders.add_home(contacts)
    wait_until(home.read_deliveries)
    home.stop_sender()
    senders.add_home(contacts).raise_alert()
    wait_until(lambda: "The hob is on." in server.texts)
    summary_text, alert_text = server.texts
    assert "The last 24 hours:" in summary_text and alert_text == "The hob is on."
    assert "The speaker is muted." in summary_text and "All seems well" not in summary_text
    assert other_server.texts == []


def test_checking_contacts_sends_nothing(server):
    home = build_home({"daughter": server.contact_url, "son": "nfty://127.0.0.1/SECRET"})
    assert [error.split(":")[0] for error in find_contact_errors(home)] == ["son cannot be alerted"]
    assert not server.received_requests
