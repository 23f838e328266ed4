"""Escalation, quiet hours and loudness, on simulated time."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.engine.decisions import Alert
from prompting.formatting import HOUR, _
from prompting.formatting import message as message_module
from prompting.formatting.catalog import Catalog
from prompting.home import parse_home
from prompting.integrations.notifications.queue import MAX_ENTRIES, AlertQueue
from prompting.integrations.notifications.state import (
    SenderState,
    deserialize_state,
    serialize_state,
)
from prompting.integrations.notifications.summary import (
    get_next_summary_time,
)

URL = "json://127.0.0.1:1/"
CONTACTS = {"ann": {"url": URL}, "bob": {"url": URL}, "cat": {"url": URL, "urgent_only": True}}
TEXT = "The hob is on."


def parse_time(clock_time, day=5, month=1):
    local_time = datetime.fromisoformat(f"2026-{month:02}-{day:02}T{clock_time}")
    return local_time.replace(tzinfo=ZoneInfo("Europe/London")).timestamp()


def build_home(contacts=CONTACTS, **alerts):
    fields = {"name": "flat", "zone": "Europe/London", "contacts": contacts, "alerts": alerts}
    return parse_home(yaml.safe_dump(fields, sort_keys=False))


def build_queue(clock_time, urgent=True, kind="hazard", **alerts):
    queue = AlertQueue(build_home(**alerts))
    queue.handle_alert(Alert("a", parse_time(clock_time), kind, TEXT, urgent))
    return queue


def update_alert(queue, clock_time, text, urgent=False, over=False, day=5):
    time, kind = parse_time(clock_time, day), queue.entries["a"].kind
    queue.handle_alert(Alert("a.1", time, kind, text, urgent, repeat=1, over=over))


def deliver_messages(queue, clock_time, day=5, unreachable=()):
    deliveries = queue.deliver_due(parse_time(clock_time, day), unreachable)
    assert len(dict(deliveries)) == len(deliveries)
    return dict(deliveries)


def get_recipients(queue, clock_time, **options):
    return list(deliver_messages(queue, clock_time, **options))


def restart_queue(queue):
    stored = serialize_state(SenderState(list(queue.entries.values())))
    return AlertQueue(queue.home, deserialize_state(stored).entries)


def test_urgent_alert_escalates_during_quiet_hours():
    queue = build_queue("03:00")
    ((contact, message),) = deliver_messages(queue, "03:00").items()
    assert (contact, message.title, message.text) == ("ann", "Urgent: flat", TEXT)
    assert queue.get_next_due_time(parse_time("03:00")) == parse_time("03:05")
    assert get_recipients(queue, "03:04:59") == []
    ((contact, message),) = deliver_messages(queue, "03:05").items()
    assert (contact, message.text) == ("bob", f"From Monday at 03:00: {TEXT}")
    assert get_recipients(queue, "03:10") == ["cat"]
    assert get_recipients(queue, "12:00") == []


def test_non_urgent_alert_waits_for_quiet_hours_and_skips_urgent_only_contacts():
    queue = build_queue("03:00", urgent=False, kind="battery")
    assert get_recipients(queue, "03:00") == []
    assert queue.get_next_due_time(parse_time("03:00")) == parse_time("07:00")
    ((contact, message),) = deliver_messages(queue, "07:00").items()
    assert (contact, message.urgent, message.silent) == ("ann", False, False)
    assert get_recipients(queue, "11:00") == ["bob"]
    assert get_recipients(queue, "21:00") == []


def test_non_urgent_escalation_waits_for_quiet_hours():
    queue = build_queue("21:00", urgent=False)
    assert get_recipients(queue, "21:00") == ["ann"]
    assert queue.get_next_due_time(parse_time("21:00")) == parse_time("07:00", day=6)
    assert get_recipients(queue, "02:00", day=6) == []
    assert get_recipients(queue, "07:00", day=6) == ["bob"]


def test_acknowledgement_stops_escalation_and_notifies_other_recipients():
    queue = build_queue("03:00")
    deliver_messages(queue, "03:00")
    deliver_messages(queue, "03:05")
    queue.acknowledge("a", "bob")
    ((contact, message),) = deliver_messages(queue, "03:30").items()
    assert (contact, message.text) == ("ann", f"Seen by bob: {TEXT}")
    assert not (message.urgent or message.reply_code)


def test_reopened_alert_escalates_with_a_new_reply_code():
    queue = build_queue("03:00")
    first_message = deliver_messages(queue, "03:00")["ann"]
    queue.acknowledge("a")
    assert get_recipients(queue, "03:20") == []
    queue.reopen("a", parse_time("03:20"))
    (message,) = deliver_messages(queue, "03:20").values()
    assert message.urgent and message.reply_code not in ("", first_message.reply_code)
    assert get_recipients(queue, "03:25") == ["bob"]


def test_alert_raised_again_after_an_acknowledgement_escalates_from_the_first_contact():
    queue = build_queue("03:00")
    deliver_messages(queue, "03:00")
    queue.acknowledge("a", "ann")
    queue.handle_alert(Alert("b", parse_time("04:00"), "hazard", TEXT, urgent=True))
    ((contact, message),) = deliver_messages(queue, "04:00").items()
    assert (contact, message.alert_id, message.urgent) == ("ann", "b", True)
    assert get_recipients(queue, "04:05") == ["bob"]


def test_unreachable_contact_is_skipped_at_once_and_retried():
    queue = build_queue("03:00")
    assert get_recipients(queue, "03:00", unreachable=["ann"]) == ["bob"]
    assert get_recipients(queue, "03:01") == ["ann"]


def test_unsent_repeats_are_coalesced():
    queue = build_queue("03:00", urgent_next_after="never")
    deliver_messages(queue, "03:00")
    update_alert(queue, "03:10", "Still on.", urgent=True)
    update_alert(queue, "03:30", "On for an hour.", urgent=True)
    assert deliver_messages(queue, "03:30")["ann"].text == "On for an hour."


def test_resolution_is_sent_once_to_earlier_recipients_and_is_not_urgent():
    queue = build_queue("03:00")
    deliver_messages(queue, "03:00")
    update_alert(queue, "03:02", "The hob is off.", over=True)
    ((contact, message),) = deliver_messages(queue, "03:02").items()
    assert (contact, message.text) == ("ann", "The hob is off.")
    assert not (message.urgent or message.silent)
    update_alert(queue, "05:02", "Not yet seen: The hob is off.", over=True)
    assert get_recipients(queue, "12:00") == []


@pytest.mark.parametrize(
    ("urgent", "kind"), [(True, "hazard"), (False, "missed"), (True, "sensor")]
)
def test_alert_about_the_resident_is_sent_even_if_it_resolved_first(urgent, kind):
    queue = build_queue("13:00", urgent, kind)
    deliver_messages(queue, "13:00", unreachable=CONTACTS)
    update_alert(queue, "13:30", "It is off.", over=True)
    texts = {message.text for message in deliver_messages(queue, "14:00").values()}
    assert texts == {f"From Monday at 13:00: {TEXT}\nSince then: It is off."}


def test_latched_alert_escalates_loudly_until_acknowledged():
    queue = build_queue("03:00")
    deliver_messages(queue, "03:00")
    update_alert(queue, "03:01", "It has stopped.", urgent=True, over=True)
    assert deliver_messages(queue, "03:01")["ann"].urgent
    queue = restart_queue(queue)
    message = deliver_messages(queue, "03:05")["bob"]
    assert message.urgent and message.reply_code
    assert message.text == f"From Monday at 03:00: {TEXT}\nSince then: It has stopped."
    update_alert(queue, "03:09", "Not yet seen: It has stopped.", urgent=True, over=True)
    repeats = deliver_messages(queue, "03:09")
    assert list(repeats) == ["ann", "bob"] and all(repeat.urgent for repeat in repeats.values())
    queue.acknowledge("a", "bob")
    ((contact, message),) = deliver_messages(queue, "03:30").items()
    assert (contact, message.text, message.urgent) == ("ann", f"Seen by bob: {TEXT}", False)


def test_latched_alert_is_loud_after_its_first_send_failed():
    queue = build_queue("03:00")
    deliver_messages(queue, "03:00", unreachable=CONTACTS)
    update_alert(queue, "03:01", "It has stopped.", urgent=True, over=True)
    messages = deliver_messages(queue, "03:02")
    assert [contact for contact, message in messages.items() if message.urgent] == list(CONTACTS)


def test_alert_that_is_latched_from_the_start_escalates():
    queue = AlertQueue(build_home())
    queue.handle_alert(Alert("a", parse_time("03:00"), "hazard", "SOS.", urgent=True, over=True))
    assert deliver_messages(queue, "03:00")["ann"].urgent
    update_alert(queue, "03:05", "Not yet seen: SOS.", urgent=True, over=True)
    messages = deliver_messages(queue, "03:05")
    assert list(messages) == ["ann", "bob"]
    assert (messages["bob"].text, messages["bob"].urgent) == ("Not yet seen: SOS.", True)


@pytest.mark.parametrize("kind", ["gap", "sensor", "clock", "battery"])
def test_technical_fault_that_resolved_before_it_was_sent_is_dropped(kind):
    queue = build_queue("03:00", urgent=False, kind=kind)
    deliver_messages(queue, "03:00")
    update_alert(queue, "03:40" if kind == "gap" else "04:00", "It is back.", over=True)
    assert get_recipients(queue, "07:00") == get_recipients(queue, "12:00") == []


def test_power_cut_is_reported_once_after_it_ends():
    queue = build_queue("09:00", urgent=False, kind="gap")
    update_alert(queue, "13:00", "It is back.", over=True)
    queue = restart_queue(queue)
    messages = deliver_messages(queue, "13:00")
    assert list(messages) == ["ann"]
    assert messages["ann"].text.endswith("Since then: It is back.") and not messages["ann"].silent
    assert get_recipients(queue, "21:00") == []


def test_quiet_alert_that_an_urgent_one_replaced_is_not_sent_in_the_morning():
    queue = AlertQueue(build_home())
    for id, clock_time, urgent in (("a", "01:00", False), ("b", "02:00", True)):
        queue.handle_alert(Alert(id, parse_time(clock_time), "watch", TEXT, urgent, rule="still"))
    assert deliver_messages(queue, "02:00")["ann"].alert_id == "b"
    queue.acknowledge("b", "ann")
    assert get_recipients(queue, "07:00") == []


def test_pause_of_recording_is_sent_at_once_in_quiet_hours():
    queue = AlertQueue(build_home())
    queue.handle_alert(Alert("a", parse_time("23:00"), "gap", "Paused.", rule="pause"))
    assert get_recipients(queue, "23:00") == ["ann"]


def test_each_contact_gets_its_own_language_after_a_restart(monkeypatch):
    texts = {"It is on.": "Es ist an.", "Urgent: {home}": "Dringend: {home}"}
    catalog = Catalog({key: (text,) for key, text in texts.items()}, lambda count: 0)
    monkeypatch.setattr(message_module, "load_catalog", lambda language: catalog)
    home = build_home({"ann": {"url": URL}, "bob": {"url": URL, "language": "en"}})
    queue = AlertQueue(home.model_copy(update={"language": "de"}))
    queue.handle_alert(Alert("a", parse_time("12:00"), "hazard", _("It is on."), urgent=True))
    queue = restart_queue(queue)
    first, second = deliver_messages(queue, "12:00")["ann"], deliver_messages(queue, "12:05")["bob"]
    assert (first.title, first.text) == ("Dringend: flat", "Es ist an.")
    assert (second.title, second.text) == ("Urgent: flat", "From Monday at 12:00: It is on.")


def test_outage_is_sent_after_a_delay_and_its_end_is_silent():
    queue = build_queue("13:00", urgent=False, kind="gap")
    assert get_recipients(queue, "13:29") == []
    assert queue.get_next_due_time(parse_time("13:29")) == parse_time("13:30")
    assert not deliver_messages(queue, "13:30")["ann"].silent
    update_alert(queue, "14:00", "It is back.", over=True)
    ((contact, message),) = deliver_messages(queue, "14:00").items()
    assert (contact, message.text, message.silent) == ("ann", "It is back.", True)


def test_non_urgent_repeat_is_not_sent_and_an_update_is_silent():
    queue = build_queue("09:00", urgent=False, next_after="never")
    deliver_messages(queue, "09:00")
    update_alert(queue, "11:00", f"Not yet seen, from 09:00: {TEXT}")
    assert get_recipients(queue, "11:00") == []
    update_alert(queue, "12:00", "The oven is on too.")
    assert deliver_messages(queue, "12:00")["ann"].silent
    update_alert(queue, "13:00", "The oven is on too.", urgent=True)
    message = deliver_messages(queue, "13:00")["ann"]
    assert message.urgent and not message.silent


@pytest.mark.parametrize(("urgent", "kind"), [(True, "hazard"), (False, "battery")])
def test_resolution_during_a_send_is_not_lost(urgent, kind):
    queue, now = build_queue("13:00", urgent, kind), parse_time("13:00")
    queue.escalate_due(now)
    entry = queue.entries["a"]
    revision = entry.revision
    update_alert(queue, "13:00", "It is off.", over=True)
    queue.mark_delivered(entry, "ann", revision, now)
    assert deliver_messages(queue, "13:00")["ann"].text == "It is off."


def test_clock_set_back_does_not_delay_escalation():
    queue = build_queue("13:00")
    deliver_messages(queue, "13:00")
    deliver_messages(queue, "03:00")
    assert get_recipients(queue, "03:05") == ["bob"]


def test_replacement_contact_gets_the_pending_alert():
    queue = build_queue("03:00", contacts={"ann": URL})
    deliver_messages(queue, "03:00", unreachable=["ann"])
    queue.configure(build_home({"dan": URL}))
    assert get_recipients(queue, "03:01") == ["dan"]


def test_replacement_contact_does_not_get_a_resolved_alert():
    queue = build_queue("03:00", contacts={"ann": URL})
    deliver_messages(queue, "03:00")
    update_alert(queue, "03:01", "It is off.", over=True)
    queue.configure(build_home({"dan": URL}))
    assert get_recipients(queue, "12:00") == []


def test_overflow_drops_non_urgent_entries_first():
    queue = build_queue("03:00")
    for index in range(2 * MAX_ENTRIES):
        queue.handle_alert(Alert(f"b{index}", parse_time("03:01"), "battery", "It is low."))
    assert len(queue.entries) == MAX_ENTRIES and "a" in queue.entries


def test_summary_time_is_local_across_a_daylight_saving_change():
    home = build_home()
    last_summary_at = parse_time("20:00", day=28, month=3)
    assert get_next_summary_time(home, last_summary_at) == parse_time("20:00", day=29, month=3)
    assert home.alerts.list_summary_recipients(home.contacts) == ["ann"]
    assert get_next_summary_time(build_home(summary="never"), parse_time("12:00")) == float("inf")


def test_only_a_late_summary_waits_for_quiet_hours():
    queue = AlertQueue(build_home())
    queue.add_summary(parse_time("23:00"), parse_time("23:00"), "All quiet.", ["ann"])
    assert deliver_messages(queue, "23:00")["ann"].text == "All quiet."
    queue.add_summary(parse_time("03:00", day=7), parse_time("23:00", day=6), "All quiet.", ["ann"])
    assert get_recipients(queue, "03:00", day=7) == []
    assert get_recipients(queue, "07:00", day=7) == ["ann"]


def test_stored_state_rejects_each_renamed_key():
    stored = serialize_state(SenderState(list(build_queue("03:00").entries.values())))
    for mapping in (stored, stored["entries"][0]):
        for key in list(mapping):
            mapping["renamed"] = mapping.pop(key)
            with pytest.raises(ValueError, match="renamed"):
                deserialize_state(stored)
            mapping[key] = mapping.pop("renamed")


STEPS = st.tuples(
    st.sampled_from(["urgent", "non-urgent", "latch", "resolve", "deliver", "restart"]),
    st.sampled_from("abc"),
    st.integers(0, 6 * 3600),
    st.sets(st.sampled_from(list(CONTACTS))),
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(STEPS, max_size=10))
def test_every_alert_reaches_a_contact_despite_failures_and_restarts(steps):
    queue, now = AlertQueue(build_home()), parse_time("12:00")
    raised_ids, deliveries = set(), []
    for action, alert_id, delay, unreachable in steps:
        now += delay
        if action == "restart":
            queue = restart_queue(queue)
        elif action == "deliver":
            deliveries += queue.deliver_due(now, unreachable)
        else:
            urgent, over = action in ("urgent", "latch"), action in ("latch", "resolve")
            queue.handle_alert(Alert(alert_id, now, "hazard", action, urgent, over=over))
            if action != "resolve":
                raised_ids.add(alert_id)
    for hours in range(0, 48, 4):
        deliveries += queue.deliver_due(now + hours * HOUR, ["ann"])
    assert {message.alert_id for _, message in deliveries} == raised_ids
