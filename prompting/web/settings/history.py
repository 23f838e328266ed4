"""A home's recent sensor events, from its journal and, for earlier days, from Home Assistant."""

from math import inf

from prompting.daemon.consent import get_consent_path, list_withdrawals, read_entries
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.formatting import DAY
from prompting.home import Home
from prompting.home.entity_states import StateConverter
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.journal.coverage import Gap, read_pauses
from prompting.journal.database import Event, JournalReader


def read_recent_events(
    home: Home, journal: JournalReader | None, day_count: int, now: float
) -> list[Event]:
    """Return the events of the last `day_count` days, oldest first.

    Home Assistant is queried only for sensors whose journal does not cover the period. Its
    events from a pause of recording are excluded.
    """
    since = now - day_count * DAY
    events = journal.read_events(since) if journal else []
    first_times: dict[str, float] = {}
    for event in events:
        first_times.setdefault(event.sensor, event.time)
    missing_entities = {
        id: sensor.entity
        for id, sensor in home.sensors.items()
        if sensor.entity and first_times.get(id, inf) > since + DAY
    }
    if missing_entities and home.home_assistant:
        try:
            api = HomeAssistantApi.from_settings(home.home_assistant)
            pauses = _read_unrecorded_intervals(home, journal) if journal else []
            fetched_events = [
                event
                for event in _fetch_events(api, missing_entities, day_count)
                if not any(pause.start <= event.time < pause.end for pause in pauses)
            ]
        except PromptingError:
            if not events:
                raise
            fetched_events = []
        events += [e for e in fetched_events if since <= e.time < first_times.get(e.sensor, inf)]
    return sorted(events, key=lambda event: event.time)


def build_log(events: list[Event], home: Home) -> Log:
    """Return a log of those `events` that are activity."""
    live_events = [event for event in events if event.live]
    times, sensors = [e.time for e in live_events], [e.sensor for e in live_events]
    return Log(home.name, times, sensors, [e.value for e in live_events], zone=home.zone)


def _read_unrecorded_intervals(home: Home, journal: JournalReader) -> list[Gap]:
    """The consent record still has the withdrawals if the journal was lost."""
    entries = read_entries(get_consent_path(journal.path.parent, home.name))
    return read_pauses(journal) + list_withdrawals(entries)


def _fetch_events(api: HomeAssistantApi, entities: dict[str, str], day_count: int) -> list[Event]:
    sensor_ids: dict[str, list[str]] = {}
    for id, entity in entities.items():
        sensor_ids.setdefault(entity, []).append(id)
    events: list[Event] = []
    converter = StateConverter()
    for time, entity, state in api.fetch_history(sensor_ids, day_count):
        value, live = converter.convert_state(entity, state)
        events += [Event(time, id, value, live) for id in sensor_ids[entity]]
    return events
