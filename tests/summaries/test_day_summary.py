"""Today, Days, the daily summary and the report describe a real engine's day identically."""

from datetime import date

import pytest

from prompting.engine.decisions import Outcome, Presence, VisitOutcome
from prompting.integrations.notifications.summary import build_daily_summary
from prompting.journal.database import Journal, JournalReader
from prompting.summaries.day_chart import build_day_chart
from prompting.summaries.day_summary import Category, summarize_days
from prompting.summaries.facts import list_facts
from prompting.summaries.local_time import get_day_start
from prompting.summaries.verdict import get_verdict
from tests.engine.resident import Resident, build_everyday_home

MONDAY, TUESDAY = date(2026, 6, 1), date(2026, 6, 2)


def create_resident(*rules, window="08:00-09:00"):
    medicine = {"pills": {"sensor": "box", "window": window}}
    home = build_everyday_home(*rules, sensors__box={"kind": "door"}, medicine=medicine)
    return Resident(home, "2026-06-01 00:10").turn_off("box").move_to("bedroom")


def list_chart_texts(resident, day, status=None):
    """Return a row's texts: the report's without `status`, and the Days view's with it."""
    start, end = (get_day_start(resident.home, day, offset) for offset in (0, 1))
    (row,) = build_day_chart(resident.home, resident.decisions, start, end, status)["rows"]
    return [mark["text"] for mark in row["marks"]]


@pytest.fixture
def assert_all_views_show(tmp_path):
    def assert_text(resident, text, day=MONDAY, prefix=""):
        home, status = resident.home, resident.engine.get_status()
        journal = Journal(tmp_path / "home.sqlite")
        for decision in resident.decisions:
            journal.append_record(decision)
        journal.commit({})
        journal.close()
        reader = JournalReader(journal.path)
        assert prefix + text in [fact.text for fact in list_facts(home, status)]
        assert (
            f"{prefix}{text}."
            in build_daily_summary(home, reader, status, resident.now).splitlines()
        )
        assert text in list_chart_texts(resident, day, status)
        assert text in list_chart_texts(resident, day)
        stored_items = summarize_days(home, reader.read_records(Outcome, VisitOutcome))
        assert text in [item.text for item in stored_items if item.day == day]

    return assert_text


def start_visit_day():
    home = build_everyday_home("breakfast", visits__home_carer={"window": "08:00-08:40"})
    return Resident(home, "2026-06-01 05:00").stay_in("living_room", "08:05")


@pytest.mark.parametrize(
    "text", ["Home carer: came at 08:05, left at 08:30", "Breakfast: a visitor was there"]
)
def test_visit_with_a_meal_leaves_the_verdict_well(assert_all_views_show, text):
    resident = start_visit_day().pulse_sensors("front_door").cook_for(25).leave_home()
    assert_all_views_show(resident.stay_in("living_room", "12:00"), text)
    assert get_verdict(resident.home, resident.status).is_well


def test_missed_visit_is_a_warning_on_its_own_day_only(assert_all_views_show):
    resident = start_visit_day().stay_in("living_room", "12:00")
    text = "Home carer: nobody came; the visit was due at 08:00"
    assert_all_views_show(resident, text)
    assert f"Visits: {text}" in get_verdict(resident.home, resident.status).reasons
    facts = list_facts(resident.home, resident.wait_seconds(13 * 3600).status)
    assert [f.text for f in facts if f.topic == "Visits"] == ["Home carer: expected at 08:00"]


def test_opened_dose(assert_all_views_show):
    resident = create_resident().wait_until("08:05").pulse_sensors("box").stay_in("hall", "12:00")
    assert_all_views_show(resident, "Pills: box opened at 08:05")


def test_completed_and_missed_meals(assert_all_views_show):
    resident = (
        create_resident("breakfast", "lunch")
        .wait_until("07:30")
        .cook_for(20)
        .stay_in("hall", "17:00")
    )
    done_at = resident.format_times(resident.get_decisions(Outcome))[0][:5]
    assert_all_views_show(resident, f"Breakfast at {done_at}")
    assert "Lunch: not seen" in [
        fact.text for fact in list_facts(resident.home, resident.engine.get_status())
    ]
    assert "Lunch: not seen" in list_chart_texts(resident, MONDAY)


def test_toilet_visit_is_not_rising():
    resident = (
        create_resident().wait_until("03:00").stay_in("bathroom", 3, interval=60).move_to("bedroom")
    )
    resident.wait_until("07:10")
    assert "up" in [change.state for change in resident.get_decisions(Presence)][1:]
    assert not any(text.startswith("Up at") for text in list_chart_texts(resident, MONDAY))

    resident.stay_in("kitchen", 30, interval=60).stay_in("hall", "22:30").move_to(
        "bedroom"
    ).wait_until("23:50")
    risings = [text for text in list_chart_texts(resident, MONDAY) if text.startswith("Up at")]
    assert risings == ["Up at 07:10"]
    status, changes = resident.engine.get_status(), resident.get_decisions(Presence)
    fact = list_facts(resident.home, status, presence_changes=changes)[0]
    assert (fact.topic, fact.text) == ("Up at", "07:10")


def test_rising_is_retracted_by_going_back_to_bed():
    resident = create_resident().wait_until("04:00").stay_in("kitchen", 20, interval=60)
    assert "Up at 04:00" in list_chart_texts(resident, MONDAY)
    resident.move_to("bedroom").wait_until("11:00")
    items = summarize_days(resident.home, resident.decisions, resident.engine.get_status())
    assert Category.RISING not in [item.category for item in items]


def test_missed_dose(assert_all_views_show):
    resident = create_resident().wait_until("07:00").stay_in("hall", "15:00")
    assert_all_views_show(resident, "Pills: box not opened; it was due at 08:00")
    assert not get_verdict(resident.home, resident.engine.get_status()).is_well


def test_double_dose(assert_all_views_show):
    resident = (
        create_resident()
        .wait_until("08:05")
        .pulse_sensors("box")
        .wait_until("08:50")
        .pulse_sensors("box")
    )
    assert_all_views_show(resident, "Pills: box opened at 08:05 and at 08:50")


def test_opening_after_midnight_belongs_to_day_of_dose(assert_all_views_show):
    resident = (
        create_resident(window="22:30-23:30")
        .wait_until("07:00")
        .stay_in("hall", "2026-06-02 00:20")
    )
    resident.pulse_sensors("box").wait_until("08:00")
    text = "Pills: box opened at 00:20 on Tue 2 Jun"
    assert_all_views_show(resident, text, MONDAY, prefix="Yesterday: ")
    assert text not in list_chart_texts(resident, TUESDAY)


def test_dose_in_away_mode_is_not_missed(assert_all_views_show):
    resident = create_resident()
    resident.decisions += resident.engine.set_mode(resident.now, "away")
    assert_all_views_show(resident.wait_until("12:00"), "Pills: due at 08:00, while away")
    assert get_verdict(resident.home, resident.engine.get_status()).level == "away"


def test_queued_opening_is_shown_as_its_span(assert_all_views_show):
    resident = create_resident().wait_until("08:10")
    engine, span = resident.engine, (resident.now, resident.parse_time("08:40"))
    resident.decisions += engine.start_outage(span[0])
    resident.now = span[1]
    resident.decisions += engine.expect_backlog(resident.now, ["box"])
    resident.decisions += engine.set_sensor_state(resident.now, "box", "on", span=span)
    resident.decisions += engine.set_sensor_state(resident.now, "box", "off", span=span)
    resident.decisions += engine.end_outage(resident.now)
    assert_all_views_show(resident.wait_until("10:00"), "Pills: box opened between 08:10 and 08:40")


def test_possible_second_opening_is_shown_and_is_not_well():
    resident = create_resident().wait_until("07:00").stay_in("hall", "08:05").pulse_sensors("box")
    resident.stay_in("hall", "08:40").restart_engine(downtime=600).stay_in("hall", "12:00")
    status = resident.engine.get_status()
    (fact,) = (fact for fact in list_facts(resident.home, status) if fact.topic == "Medicine")
    assert fact.text.startswith("Pills: box opened at 08:05. It was not watched")
    assert f"Medicine: {fact.text}" in get_verdict(resident.home, status).reasons
