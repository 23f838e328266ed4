"""The text of the daily summary, from a real engine and journal."""

from prompting.engine.decisions import Prompt
from prompting.home.contacts import Contact
from prompting.integrations.notifications.summary import build_daily_summary
from prompting.journal.database import Journal, JournalReader
from prompting.journal.records import OutageEndRecord, UnsentRecord
from tests.engine.resident import Resident, build_everyday_home


def create_resident(*rules, window="08:00-09:00"):
    medicine = {"pills": {"sensor": "box", "window": window}}
    home = build_everyday_home(
        *rules, sensors__box={"kind": "door", "name": "pill box"}, medicine=medicine
    )
    return Resident(home, "2026-06-01 00:10").turn_off("box").move_to("bedroom")


def get_summary_lines(directory, resident, *extra_records):
    journal = Journal(directory / "home.sqlite")
    for record in (*resident.decisions, *extra_records):
        journal.append_record(record)
    journal.commit({})
    journal.close()
    status = resident.engine.get_status()
    return build_daily_summary(
        resident.home, JournalReader(journal.path), status, resident.now
    ).splitlines()


def test_ordinary_day_with_night_toilet_visit(tmp_path):
    resident = (
        create_resident().wait_until("03:00").stay_in("bathroom", 3, interval=60).move_to("bedroom")
    )
    resident.wait_until("07:12").stay_in("hall", "08:15", interval=60).pulse_sensors("box").stay_in(
        "hall", "19:40"
    )
    resident.move_to("kitchen").wait_until("20:00")
    unsent = Prompt("unsent", resident.now - 60, resident.now, "", "", 1, "Text.", "")
    extra_records = unsent, UnsentRecord(resident.now, "unsent", "it expired")
    assert get_summary_lines(tmp_path, resident, *extra_records) == [
        "All seems well.",
        "",
        "The last 24 hours:",
        "Up at 07:12.",
        "Pills: box opened at 08:15.",
        "Last seen: kitchen, at 19:40.",
        "Prompts: 1. Alerts: 0.",
    ]


def test_acknowledged_condition_leads_the_summary(tmp_path):
    resident = (
        create_resident("no_movement")
        .wait_until("07:30")
        .stay_in("hall", "08:05")
        .pulse_sensors("box")
    )
    resident.wait_until("20:00")
    for alert in resident.engine.get_status().alerts:
        resident.engine.acknowledge_message(resident.now, alert.id)
    (condition,) = resident.engine.get_status().conditions
    lines = get_summary_lines(tmp_path, resident)
    assert lines[0] == "Seen, but not over."
    assert lines[1].startswith("Since 10:") and condition.text in lines[1]


def test_unobserved_day_is_not_reported_as_well(tmp_path):
    resident = create_resident().send_reading("box", "unavailable").wait_until("20:00")
    lines = get_summary_lines(tmp_path, resident, OutageEndRecord(resident.parse_time("03:00")))
    assert "need" in lines[0]
    assert "Faults: Not working: pill box." in lines
    (dose,) = resident.engine.get_status().doses
    assert f"Pills: not known whether the box was opened. {dose.uncertainty} Check first." in lines
    assert "The home was not watched for all of that time." in lines


def test_dose_after_the_previous_summary_is_included(tmp_path):
    resident = (
        create_resident(window="21:00-22:00")
        .wait_until("07:30")
        .stay_in("hall", "21:10")
        .pulse_sensors("box")
    )
    lines = get_summary_lines(tmp_path, resident.stay_in("hall", "2026-06-02 20:00"))
    assert "Yesterday: Pills: box opened at 21:10." in lines
    assert "Pills: due 21:00 to 22:00; box not opened yet." in lines


def test_unreadable_journal_is_not_reported_as_well(tmp_path):
    resident = create_resident().wait_until("07:00").stay_in("hall", 20)
    reader = JournalReader(tmp_path / "missing.sqlite")
    text = build_daily_summary(resident.home, reader, resident.engine.get_status(), resident.now)
    assert text.startswith("Something needs a look.")
    assert "The home's record cannot be read." in text


def test_possible_second_opening_after_one_summary_is_in_the_next(tmp_path):
    resident = create_resident(window="19:00-20:00")
    resident.home.contacts = {"ann": Contact(url="json://localhost")}
    resident.reload_state().wait_until("07:30").stay_in("hall", "19:10").pulse_sensors("box")
    resident.stay_in("hall", "21:00").restart_engine(downtime=180)
    lines = get_summary_lines(tmp_path, resident.stay_in("hall", "2026-06-02 18:00"))
    assert [alert for alert in resident.alerts if alert.kind != "gap"] == []
    (line,) = [line for line in lines if "second opening" in line]
    assert "from 21:00 to 21:03 on Mon 1 Jun" in line
    assert "If no summary comes tomorrow" in lines[-1]
