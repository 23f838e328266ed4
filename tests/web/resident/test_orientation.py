"""The hours of the night, and the upcoming events."""

import pytest

from prompting.web.resident.orientation import get_night, list_upcoming_events
from tests.engine.driver import build_home
from tests.engine.resident import Resident, build_everyday_home


@pytest.mark.parametrize(
    ("quiet", "expected"),
    [
        ("22:30-06:30", "22:30-06:30"),
        ("18:00-10:00", "21:00-07:00"),
        ("01:00-04:00", "00:00-05:00"),
        ("13:00-15:00", "22:00-06:00"),
        ("none", "22:00-06:00"),
    ],
)
def test_quiet_hours_are_called_night_only_at_night(quiet, expected):
    assert str(get_night(build_home(f"policy: {{quiet: {quiet}}}"))) == expected


def test_eaten_meal_and_passed_outing_are_not_listed():
    outings = {"club": {"window": "16:00-18:00"}}
    home = Resident(build_everyday_home("lunch", outings=outings), "2026-06-01 08:00")

    def list_names():
        return [event.name for event in list_upcoming_events(home.home, home.now, home.status)]

    assert list_names() == ["lunch", "club"]
    home.start_outage()
    assert list_names() == ["club"]
    home.end_outage().stay_in("living_room", "12:30").cook_for(20)
    assert list_names() == ["club"]
    home.stay_in("living_room", "16:05")
    assert list_names() == []
