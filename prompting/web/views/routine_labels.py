"""The bouts of activity that a carer can confirm as a routine, for routine-labels.js."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prompting.engine.rules.start_risk import get_start_risk
from prompting.engine.timestamps import Span
from prompting.formatting import HOUR, MINUTE
from prompting.home import Home
from prompting.home.everyday import Routine

MAX_BOUT_GAP = 5 * MINUTE
MIN_BOUT_SECONDS, MAX_BOUT_SECONDS = MINUTE, HOUR
MAX_HOLD_SECONDS = 15 * MINUTE
"""A sensor that stays on for longer, such as an open door, counts only when it turns on."""

type EventRow = tuple[float, str, str, bool]
"""The time, sensor and value of an event, and whether it was live."""


@dataclass(frozen=True, slots=True)
class RoutineLabelView:
    """One routine on one day."""

    id: str
    name: str
    window: Span
    """From when it opens until its prompt would expire."""
    bouts: list[Span]
    """The finished bouts of activity in its area. A tap on the chart selects the nearest."""
    suggestion: Span | None
    """The bout with the most time in `window`."""


def build_routine_labels(
    home: Home, events: Sequence[EventRow], start: float, end: float, now: float
) -> list[RoutineLabelView]:
    """Return a view of each learnable routine whose window opened by `end`, the day's end."""
    views = []
    for id, routine in home.routines.items():
        opens, closes = routine.get_next_occurrence(start, home.zone)
        if opens < end and not get_start_risk(home, id):
            window = opens, closes + routine.wait
            bouts = [b for b in find_bouts(home, routine, events) if b[1] + MAX_BOUT_GAP < now]
            views.append(
                RoutineLabelView(id, routine.name, window, bouts, _suggest_bout(bouts, window))
            )
    return views


def find_bouts(home: Home, routine: Routine, events: Iterable[EventRow]) -> list[Span]:
    """Return the bouts of activity in the area of `routine`, in ascending order."""
    spans: list[Span] = []
    for start, end in sorted(_iter_active_spans(home, routine, events)):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    bouts, pending_groups = [], [spans] if spans else []
    while pending_groups:
        group = pending_groups.pop()
        start, end = group[0][0], group[-1][1]
        gaps = [later[0] - earlier[1] for earlier, later in pairwise(group)]
        if gaps and (max(gaps) > MAX_BOUT_GAP or end - start > MAX_BOUT_SECONDS):
            index = _find_split_index(gaps)
            pending_groups += [group[index:], group[:index]]
        elif end - start >= MIN_BOUT_SECONDS:
            bouts.append((start, end))
    return bouts


def _find_split_index(gaps: Sequence[float]) -> int:
    """Return the index after the longest gap. Of equal ones, the most central avoids O(n²) time."""
    return 1 + max(range(len(gaps)), key=lambda index: (gaps[index], -abs(2 * index - len(gaps))))


def _iter_active_spans(home: Home, routine: Routine, events: Iterable[EventRow]) -> Iterator[Span]:
    area = set(routine.list_evidence_sensors(home.sensors)) - set(home.presence.outer_doors)
    activation_times: dict[str, float] = {}
    for time, sensor, value, is_live in events:
        if not is_live or sensor not in area:
            continue
        if is_active := home.sensors[sensor].is_active(value):
            activation_times[sensor] = time
            yield time, time
        elif is_active is False and sensor in activation_times:
            activated_at = activation_times.pop(sensor)
            if time - activated_at <= MAX_HOLD_SECONDS:
                yield activated_at, time


def _suggest_bout(bouts: Iterable[Span], window: Span) -> Span | None:
    overlaps = {bout: min(bout[1], window[1]) - max(bout[0], window[0]) for bout in bouts}
    return max((b for b in overlaps if overlaps[b] > 0), key=overlaps.__getitem__, default=None)
