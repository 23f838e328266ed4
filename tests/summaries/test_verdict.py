"""The verdict, on the status of a real engine."""

from dataclasses import replace

import pytest

from prompting.engine.status import ConditionState
from prompting.summaries.facts import describe_last_movement
from prompting.summaries.verdict import VerdictLevel, get_verdict
from tests.engine.resident import Resident, build_everyday_home

HOB = {"sensors__hob": {"kind": "burner", "room": "kitchen"}}
SMOKE = {"sensors__smoke": {"kind": "smoke", "room": "hall"}}


def create_resident(*rules, start="2026-06-01 12:00", **changes):
    """Return a resident who has been active for ten minutes."""
    return Resident(build_everyday_home(*rules, **changes), start).stay_in("living_room", 10)


def get_current_verdict(resident, **options):
    return get_verdict(resident.home, resident.engine.get_status(), **options)


def acknowledge_all(resident):
    for alert in resident.engine.get_status().alerts:
        resident.decisions += resident.engine.acknowledge_message(resident.now, alert.id)


def simulate_inactivity():
    return create_resident("no_movement").wait_seconds(3 * 3600)


def simulate_night_exit():
    resident = create_resident("night_door", start="2026-06-01 21:00").stay_in("bedroom", "22:30")
    return resident.wait_until("2026-06-02 02:00").leave_home().wait_until("04:00")


def simulate_missing_resident():
    return create_resident("not_back").leave_home().wait_until("2026-06-04 12:00")


def simulate_hob_left_on():
    return create_resident(**HOB).turn_on("hob").wait_seconds(3 * 3600)


def test_ordinary_day_is_well():
    verdict = get_current_verdict(create_resident("no_movement"))
    assert (verdict.is_well, verdict.text, verdict.reasons) == (True, "All seems well", ())


@pytest.mark.parametrize(
    "simulate",
    [simulate_inactivity, simulate_night_exit, simulate_missing_resident, simulate_hob_left_on],
)
def test_acknowledged_condition_is_not_well(simulate):
    resident = simulate()
    assert "need" in get_current_verdict(resident).text
    acknowledge_all(resident)
    status, verdict = resident.engine.get_status(), get_current_verdict(resident)
    assert (status.alerts, verdict.is_well, verdict.text) == ([], False, "Seen, but not over")
    for condition in status.conditions:
        assert any(
            reason.startswith("Since ") and condition.text in reason for reason in verdict.reasons
        )


def test_condition_in_unknown_state_is_not_well():
    resident = simulate_inactivity()
    acknowledge_all(resident)
    status = resident.engine.get_status()
    status.conditions = [replace(item, state=ConditionState.UNKNOWN) for item in status.conditions]
    assert get_verdict(resident.home, status).text == "Seen, but not known to be over"


def test_cleared_condition_is_well_without_acknowledgement():
    resident = (
        simulate_inactivity().stay_in("kitchen", 10, interval=30).stay_in("hall", 5, interval=30)
    )
    assert [alert.over for alert in resident.engine.get_status().alerts] == [True]
    assert get_current_verdict(resident).is_well


def test_latched_alert_is_not_well_until_acknowledged():
    resident = (
        create_resident(**SMOKE).pulse_sensors("smoke", seconds=60).stay_in("hall", 10, interval=30)
    )
    assert get_current_verdict(resident).level is VerdictLevel.URGENT
    acknowledge_all(resident)
    assert get_current_verdict(resident).is_well


def test_away_mode_is_not_reported_as_watched():
    resident = create_resident("no_movement")
    resident.decisions += resident.engine.set_mode(resident.now, "away")
    verdict = get_current_verdict(resident.wait_until("2026-06-03 12:00"))
    assert (verdict.level, verdict.is_well) == (VerdictLevel.AWAY, False)
    assert "not being watched" in verdict.text


def test_disconnection_and_daemon_errors_are_not_well():
    resident = create_resident()
    assert get_current_verdict(resident, online=False).text == "The home cannot be heard"
    verdict = get_current_verdict(resident, errors=["The disk is full"])
    assert (verdict.is_well, verdict.reasons) == (False, ("Faults: The disk is full",))
    disconnected = replace(resident.engine.get_status(), connected=False)
    assert get_verdict(resident.home, disconnected).level is VerdictLevel.URGENT


def test_unknown_state_is_not_well():
    assert get_current_verdict(Resident(build_everyday_home())).text == "Nothing has been heard yet"

    resident = create_resident(**HOB)
    verdict = get_current_verdict(resident)
    assert verdict.level is VerdictLevel.UNKNOWN
    assert verdict.reasons == ("Still on: Not known for hob",)
    assert get_current_verdict(resident.turn_off("hob")).is_well

    assert not get_current_verdict(resident.restart_engine(downtime=3600).turn_off("hob")).is_well


@pytest.mark.parametrize(("leaves", "hours"), [(False, 13), (True, 25)])
def test_long_inactivity_is_not_well_without_watch_rules(leaves, hours):
    resident = create_resident()
    if leaves:
        assert get_current_verdict(resident.leave_home().wait_seconds(3600)).is_well
    verdict = get_current_verdict(resident.wait_seconds(hours * 3600))
    assert not verdict.is_well
    assert any(reason.startswith("Last seen") for reason in verdict.reasons)


@pytest.mark.parametrize(("probability", "is_mentioned"), [(None, False), (0.7, True), (1, False)])
def test_probable_unscheduled_company_is_mentioned(probability, is_mentioned):
    resident = create_resident("no_movement")
    status = resident.engine.get_status()
    status.presence = replace(status.presence, company_probability=probability)
    fact = describe_last_movement(resident.home, status)
    assert ("somebody else may be there" in fact.text) == is_mentioned
    assert get_verdict(resident.home, status).is_well


def test_pause_is_not_reported_as_a_lost_connection():
    resident = create_resident("no_movement")
    status = replace(resident.engine.get_status(), connected=False, is_paused=True)
    verdict = get_verdict(resident.home, status)
    assert (verdict.level, verdict.text) == ("attention", "Recording is paused: nothing is watched")
    assert get_verdict(resident.home, status, online=False).level is VerdictLevel.URGENT
