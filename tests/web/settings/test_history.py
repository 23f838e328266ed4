"""History that is fetched from Home Assistant excludes the time in which recording was off."""

import time
from contextlib import closing

import pytest

from prompting.daemon.consent import append_entries, create_entry, get_consent_path
from prompting.formatting import HOUR
from prompting.home import parse_home
from prompting.journal.database import Journal, JournalReader, get_journal_path
from prompting.journal.records import PauseRecord
from prompting.web.settings.history import read_recent_events
from tests.daemon.support import make_home_yaml
from tests.integrations.home_assistant.mock_server import MockHomeAssistant

ENTITY = "binary_sensor.hall_motion"


@pytest.mark.parametrize(
    ("pause_records", "is_paused", "decisions", "expected_hours"),
    [
        pytest.param({}, False, {}, [1, 3, 5], id="no pause"),
        pytest.param({2: True, 4: False}, False, {}, [1, 5], id="ended pause"),
        pytest.param({2: True}, True, {}, [1], id="current pause"),
        pytest.param({4: False}, False, {}, [5], id="start of ended pause is pruned"),
        pytest.param({}, True, {}, [], id="start of current pause is pruned"),
        pytest.param({}, False, {2: "withdrawn", 4: "resident_agreed"}, [1, 5], id="lost journal"),
    ],
)
def test_paused_time_is_excluded(pause_records, is_paused, decisions, expected_hours, tmp_path):
    start, path = time.time() - 8 * HOUR, get_journal_path(tmp_path, "flat")
    with closing(Journal(path)) as journal:
        journal.load_state()
        for hour, starts_pause in pause_records.items():
            journal.append_record(PauseRecord(start + hour * HOUR, starts_pause))
        journal.commit({"pause": [None, {}] if is_paused else None})
    with MockHomeAssistant() as hass:
        for hour, state in [(1, "on"), (3, "off"), (5, "on")]:
            hass.insert_history(start + hour * HOUR, ENTITY, state)
        sensors = {"hall": {"kind": "motion", "entity": ENTITY}}
        settings = {"sensors": sensors, "activities": {}, "medicine": {}, "hazards": {}}
        section = {"url": hass.url, "token": hass.token}
        home = parse_home(make_home_yaml(home_assistant=section, **settings))
        for hour, decision in decisions.items():
            entry = create_entry(home, 90, start + hour * HOUR, "Resident", decision)
            append_entries(get_consent_path(tmp_path, "flat"), entry)
        events = read_recent_events(home, JournalReader(path), 1, time.time())
    hours = [round((event.time - start) / HOUR) for event in events]
    assert [hour for hour in hours if 0 < hour < 8] == expected_hours
