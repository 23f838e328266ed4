"""The change that "This was normal" proposes for a real engine's alerts."""

import pytest

from prompting.engine.decisions import Alert
from prompting.formatting import HOUR, MINUTE
from prompting.home import load_home, parse_home
from prompting.home.home_file import HomeFile
from prompting.home.yaml_editor import edit_home
from prompting.journal.database import Event, Journal, JournalReader
from prompting.web.settings.alert_changes import NoProposalError, propose_change
from prompting.web.settings.change import HomeSnapshot
from tests.engine.resident import EVERYDAY_HOME_TEXT, Resident

BARE = EVERYDAY_HOME_TEXT.partition("routines:")[0]


class Scenario:
    def __init__(self, directory, start, **sections):
        (path := directory / "home.yaml").write_text(
            edit_home(BARE, {(key,): value for key, value in sections.items()})
        )
        self.snapshot = HomeSnapshot(HomeFile.from_path(path), load_home(path))
        self.resident = Resident(self.snapshot.home, f"2026-06-01 {start}").walk_through()
        self.last_movement = Event(self.resident.now, "living_room_motion", "ON", True)
        self.journal_path = directory / "home.sqlite"

    def propose_home(self, alert=None):
        journal = Journal(self.journal_path)
        for decision in self.resident.decisions:
            journal.append_record(decision)
        journal.pending_events.append(self.last_movement)
        journal.commit({})
        journal.close()
        alert = alert or self.resident.alerts[0]
        return parse_home(propose_change(self.snapshot, JournalReader(journal.path), alert).text)


def test_stillness_limit_grows_to_cover_the_rest(tmp_path):
    scenario = Scenario(tmp_path, "13:00", watch={"no_movement": {"after": "3h"}})
    scenario.resident.wait_until("16:40").walk_through()
    rule = scenario.propose_home().watch.no_movement
    assert (rule.after, rule.at_night) == (4 * HOUR, 9 * HOUR)


def test_stillness_in_a_room_changes_only_that_rooms_limit(tmp_path):
    settings = {"after": "3h", "rooms": {"living room": "1h"}}
    scenario = Scenario(tmp_path, "13:00", watch={"no_movement": settings})
    scenario.resident.wait_until("14:20").walk_through()
    rule = scenario.propose_home().watch.no_movement
    assert (rule.after, rule.rooms) == (3 * HOUR, {"living room": 105 * MINUTE})


@pytest.mark.parametrize(("end", "message"), [(None, "not over yet"), ("20:00", "too far")])
def test_open_or_extreme_stillness_proposes_nothing(tmp_path, end, message):
    scenario = Scenario(tmp_path, "13:00", watch={"no_movement": {"after": "3h"}})
    scenario.resident.wait_until(end or "17:00")
    if end:
        scenario.resident.walk_through()
    with pytest.raises(NoProposalError, match=message):
        scenario.propose_home()


@pytest.mark.parametrize(("start", "expected"), [("23:20", "23:45-05:00"), ("02:00", None)])
def test_night_window_shrinks_only_at_its_edge(tmp_path, start, expected):
    scenario = Scenario(tmp_path, start, watch={"night_door": {"after": "5m"}})
    scenario.resident.leave_home().wait_seconds(10 * MINUTE)
    if expected:
        assert str(scenario.propose_home().watch.night_door.between) == expected
    else:
        with pytest.raises(NoProposalError, match="too far"):
            scenario.propose_home()


def test_late_rising_moves_the_deadline(tmp_path):
    scenario = Scenario(tmp_path, "00:10", watch={"not_up": {"by": "09:00"}})
    scenario.resident.move_to("bedroom").wait_until("09:35").walk_through().cook_for(10)
    assert f"{scenario.propose_home().watch.not_up.by:%H:%M}" == "10:00"


def test_late_return_extends_the_outings_tolerance(tmp_path):
    scenario = Scenario(tmp_path, "09:20", outings={"club": {"window": "09:30-12:00"}})
    scenario.resident.leave_home().wait_until("13:20").return_home()
    assert scenario.propose_home().outings["club"].late == 105 * MINUTE


def test_missed_visit_drops_its_weekday(tmp_path):
    visit = {"window": "08:00-08:45", "days": ["mon", "wed"]}
    scenario = Scenario(tmp_path, "06:00", visits={"carer": visit})
    scenario.resident.stay_in("living_room", "10:00")
    assert list(scenario.propose_home().visits["carer"].days) == ["wednesday"]


@pytest.mark.parametrize("kind", ["medicine", "hazard", "sos", "missed"])
def test_nothing_is_proposed_for_a_safety_alert(tmp_path, kind):
    routine = {"name": "pills", "rooms": ["kitchen"], "window": "08:00-09:00"}
    scenario = Scenario(tmp_path, "06:00", routines={"pills": routine})
    with pytest.raises(NoProposalError, match="No change is ever proposed"):
        scenario.propose_home(Alert("alert-1", scenario.resident.now, kind, "", rule="pills"))
