"""The bouts that a carer can confirm as a routine."""

from datetime import datetime

from prompting.formatting import DAY, HOUR, MINUTE
from prompting.web.views.routine_labels import build_routine_labels, find_bouts
from tests.sample_starts import build_start_home

BREAKFAST = {"rooms": ["kitchen"], "window": "07:00-09:00", "days": ["mon"]}
HOME = build_start_home(activities=None, routines={"breakfast": BREAKFAST})
MONDAY = datetime(2026, 6, 1, tzinfo=HOME.zone).timestamp()


def list_motion_events(start, minutes, sensor="kitchen_motion", is_live=True):
    return [(start + second, sensor, "ON", is_live) for second in range(0, minutes * 60 + 1, 30)]


def test_bouts_hold_only_live_activity_in_the_area():
    events = [
        *list_motion_events(0, 10),
        (840, "fridge", "OPEN", True),
        (900, "fridge", "CLOSE", True),
        *list_motion_events(1000, 10, "hall_motion"),
        *list_motion_events(2000, 10, is_live=False),
        (4000, "fridge", "OPEN", True),  # left open
        (4000 + HOUR, "fridge", "CLOSE", True),
    ]
    assert find_bouts(HOME, HOME.routines["breakfast"], events) == [(0, 900)]


def test_a_day_of_constant_motion_is_split_into_bouts_of_at_most_an_hour():
    bouts = find_bouts(HOME, HOME.routines["breakfast"], list_motion_events(0, 24 * 60))
    assert all(30 * MINUTE <= end - start <= HOUR for start, end in bouts)
    assert sum(end - start for start, end in bouts) > 23 * HOUR


def test_suggestion_is_the_longest_finished_bout_in_the_window():
    bouts = [(7 * HOUR, 3), (8 * HOUR, 15), (13 * HOUR, 40)]
    events = [e for start, minutes in bouts for e in list_motion_events(MONDAY + start, minutes)]

    def list_suggested_hours(day_start, now):
        past_events = [event for event in events if event[0] <= now]
        views = build_routine_labels(HOME, past_events, day_start, now, now)
        return [(view.suggestion[0] - MONDAY) / HOUR for view in views]

    assert list_suggested_hours(MONDAY, MONDAY + DAY) == [8]
    assert list_suggested_hours(MONDAY, MONDAY + 8.2 * HOUR) == [7]
    assert list_suggested_hours(MONDAY, MONDAY + 6 * HOUR) == []
    assert list_suggested_hours(MONDAY + DAY, MONDAY + 2 * DAY) == []
