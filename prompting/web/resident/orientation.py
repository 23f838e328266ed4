"""What the display shows at rest: the part of the day, and the next visit, outing or meal."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time

from prompting.engine.status import EngineStatus
from prompting.home import Home
from prompting.home.medicine_terms import mentions_medicine
from prompting.home.values import DailyWindow, is_speakable
from prompting.summaries.local_time import get_local_date

DEFAULT_NIGHT = DailyWindow(time(22), time(6))
EARLIEST_NIGHT_START, NIGHT_END_RANGE = time(21), (time(5), time(7))
MAX_UPCOMING_EVENTS = 2


@dataclass(frozen=True, slots=True)
class UpcomingEvent:
    """It is listed before the time `until`. A meal has a wide window, and so no `starts_at`."""

    name: str
    starts_at: float | None
    until: float


def get_night(home: Home) -> DailyWindow:
    """Return the quiet hours, limited to the hours that anybody would call night."""
    quiet = home.policy.quiet
    if not (quiet and quiet.contains_time(time(3))):
        return DEFAULT_NIGHT
    start = max(quiet.start, EARLIEST_NIGHT_START) if quiet.start > time(3) else time(0)
    earliest_end, latest_end = NIGHT_END_RANGE
    return DailyWindow(start, min(max(quiet.end, earliest_end), latest_end))


def list_upcoming_events(home: Home, now: float, status: EngineStatus) -> list[UpcomingEvent]:
    """Return today's next events. Tomorrow's could send the resident out on the wrong day."""
    if status.mode == "away":
        return []
    today = get_local_date(home, now)
    events = [
        (sort_time, event)
        for sort_time, event in (
            *_iter_appointments(home, now, status),
            *_iter_meals(home, now, status),
        )
        if now < event.until
        and get_local_date(home, sort_time) == today
        and is_displayable(event.name)
    ]
    return [event for _, event in sorted(events, key=lambda item: item[0])[:MAX_UPCOMING_EVENTS]]


def is_displayable(name: str) -> bool:
    """Return whether `name` consists of words, none of which could be a cue to take medicine."""
    return is_speakable(name) and not mentions_medicine(name)


def _iter_appointments(
    home: Home, now: float, status: EngineStatus
) -> Iterator[tuple[float, UpcomingEvent]]:
    started_visits = {(v.id, v.opens) for v in status.visits if v.arrived_at or v.result}
    for id, visit in home.visits.items():
        opens, closes = visit.window.get_next_occurrence(now, home.zone, visit.days)
        if (id, opens) not in started_visits:
            until = min(closes, opens + visit.late)
            yield opens, UpcomingEvent(visit.name or id.replace("_", " "), opens, until)
    for id, outing in home.outings.items():
        # Once its time has passed, it would be a cue to set out alone.
        opens, _ = outing.window.get_next_occurrence(now, home.zone, outing.days)
        yield opens, UpcomingEvent(outing.name or id.replace("_", " "), opens, opens)


def _iter_meals(
    home: Home, now: float, status: EngineStatus
) -> Iterator[tuple[float, UpcomingEvent]]:
    """Each is sorted by the middle of its window."""
    for routine in status.routines:
        if routine.meal and not routine.result and status.connected:  # else it may be eaten
            middle = (routine.opens + routine.closes) / 2
            yield middle, UpcomingEvent(routine.name, None, routine.closes)
    for activity in home.activities.values():
        if activity.is_meal and activity.start:
            # The status does not say whether it was eaten, so it is listed until its window opens.
            opens, closes = activity.start.get_next_occurrence(now, home.zone)
            yield (opens + closes) / 2, UpcomingEvent(activity.name, None, opens)
