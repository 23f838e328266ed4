"""The JSON data of the chart with a row per day, for `buildDayChart` in web/days.js."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from prompting.engine.decisions import Alert, Decision, Presence, Prompt, Result
from prompting.engine.status import EngineStatus
from prompting.events import Log
from prompting.formatting import (
    DAY,
    HOUR,
    MINUTE,
    _,
    end_sentence,
    format_date,
    format_hours_and_minutes,
    format_time,
    join_text,
    ngettext,
)
from prompting.home import Home
from prompting.summaries.day_summary import (
    Category,
    DayItem,
    add_label,
    is_presence_tracked,
    summarize_days,
)
from prompting.summaries.lanes import Span
from prompting.summaries.local_time import get_day_start, get_local_date

MAX_DAYS = 400
"""Earlier days are omitted."""
MAX_MARKS = 60
"""The limit per row. Prompts are omitted first, and the row's summary still counts them."""

_PRESENCE_TEMPLATES = {
    "asleep": _("Asleep or resting for {duration}."),
    "out": _("Out for {duration}."),
    "unknown": _("Not known where they were for {duration}."),
    "unheard": _("The sensors were not heard for {duration}."),
}
_DOSE_MARK_KINDS = {"done": "dose", "missed": "missed-dose", "unknown": "unknown-dose"}
_VISIT_MARK_KINDS = {"done": "visit", "missed": "missed-visit"}


class _Mark(NamedTuple):
    time: float
    kind: str
    """A key of `DAY_MARK_STYLES` in days.js, or "note" for a mark that is listed but not drawn."""
    text: str
    time_label: str = ""


def is_multi_day_log(log: Log) -> bool:
    """Return whether `log` covers days at home, rather than a session of a study."""
    return log.has_dates and bool(log.times) and log.times[-1] - log.times[0] >= 2 * DAY


def build_day_chart(
    home: Home,
    decisions: Iterable[Decision],
    start: float,
    end: float,
    status: EngineStatus | None = None,
    outages: Iterable[tuple[float, float]] = (),
) -> dict[str, Any]:
    """Return the rows of the days from `start` to `end`, oldest first.

    `decisions` must be in order of time, and begin with the last `Presence` before `start`.
    `status` adds today's undecided doses and routines. `outages` are the sorted intervals in which
    no sensor was heard. In a row, a span is [from, to, state], and those times and a mark's `hour`
    are local hours since midnight.
    """
    decisions = list(decisions)
    last_day = get_local_date(home, max(start, end - 1e-3))
    first_day = max(get_local_date(home, start), last_day - timedelta(days=MAX_DAYS - 1))
    days = (first_day + timedelta(index) for index in range((last_day - first_day).days + 1))
    rows = {day: _DayRow(home, day) for day in days}
    spans = _iter_presence_spans(decisions, start, end)
    for since, until, state in _split_unknown_spans(home, spans, list(outages)):
        day = max(first_day, get_local_date(home, since))
        while (row := rows.get(day)) and row.start < until:
            row.spans.append((max(since, row.start), min(until, row.end), state))
            day += timedelta(days=1)
    for item in summarize_days(home, decisions, status):
        if row := rows.get(item.day):
            row.marks.append(_Mark(item.time, _get_mark_kind(item), item.text))
    for mark in _iter_message_marks(home, decisions):
        if row := rows.get(get_local_date(home, mark.time)):
            row.marks.append(mark)
    return {"rows": [row.serialize_row() for row in rows.values()]}


def _iter_presence_spans(decisions: Sequence[Decision], start: float, end: float) -> Iterator[Span]:
    since, state = start, "unknown"
    for change in decisions:
        if isinstance(change, Presence) and change.state != state:
            until = min(end, max(since, change.since))
            if until > since:
                yield since, until, state
            since, state = until, change.state
    if end > since:
        yield since, end, state


def _split_unknown_spans(
    home: Home, spans: Iterable[Span], outages: Sequence[tuple[float, float]]
) -> Iterator[Span]:
    """Split each "unknown" span into "unheard" ones for `outages`, and the rest.

    The rest is "watched" if `home` has no presence estimate, since nothing is then missing.
    """
    connected_state = "unknown" if is_presence_tracked(home) else "watched"
    for since, until, state in spans:
        if state != "unknown":
            yield since, until, state
            continue
        cursor = since
        for outage_start, outage_end in outages:
            if outage_start < until and cursor < outage_end:
                if cursor < outage_start:
                    yield cursor, outage_start, connected_state
                yield max(cursor, outage_start), min(outage_end, until), "unheard"
                cursor = outage_end
        if cursor < until:
            yield cursor, until, connected_state


def _get_mark_kind(item: DayItem) -> str:
    if item.category is Category.DOSE:
        return _DOSE_MARK_KINDS.get(item.result or "", "note")
    if item.category is Category.VISIT:
        return _VISIT_MARK_KINDS.get(item.result or "", "note")
    if item.result in (Result.MISSED, Result.UNFINISHED):
        return "missed"
    if item.result != Result.DONE or item.category is Category.RISING:
        return "note"
    return "meal" if item.category is Category.MEAL else "done"


def _iter_message_marks(home: Home, decisions: Sequence[Decision]) -> Iterator[_Mark]:
    for decision in decisions:
        if isinstance(decision, Prompt):
            kind, prefix = "prompt", _("Would have said") if decision.shadow else _("Said")
        elif isinstance(decision, Alert) and not decision.repeat:
            kind, prefix = "alert", _("Alert")
        else:
            continue
        time = decision.time
        yield _Mark(time, kind, add_label(prefix, decision.text), format_time(time, home.zone))


class _DayRow:
    def __init__(self, home: Home, day: date) -> None:
        self._zone, self._day = home.zone, day
        self.start, self.end = get_day_start(home, day), get_day_start(home, day, 1)
        self.spans: list[Span] = []
        self.marks: list[_Mark] = []

    def serialize_row(self) -> dict[str, Any]:
        day = self._day
        priorities = {"alert": 1, "prompt": 2}
        marks = sorted(self.marks, key=lambda mark: (priorities.get(mark.kind, 0), mark.time))
        spans = (
            (self._get_hour(since), self._get_hour(until), state)
            for since, until, state in self.spans
        )
        return {
            "date": day.isoformat(),
            "label": format_date(day),
            "weekend": day.weekday() >= 5,
            "start": self.start,
            "end": self.end,
            # When daylight saving ends, a span within the repeated hour can have a negative length.
            "spans": [[since, until, state] for since, until, state in spans if since < until],
            "marks": [
                {"hour": self._get_hour(time), "time_label": label, "kind": kind, "text": text}
                for time, kind, text, label in sorted(marks[:MAX_MARKS])
            ],
            "summary": self._format_summary(),
        }

    def _get_hour(self, timestamp: float) -> float:
        """Return the local hour of `timestamp`, clamped to this day."""
        if timestamp >= self.end:
            return 24.0
        local = datetime.fromtimestamp(max(timestamp, self.start), self._zone)
        return round(local.hour + local.minute / 60 + local.second / HOUR, 2)

    def _format_summary(self) -> str:
        sentences = []
        for state, template in _PRESENCE_TEMPLATES.items():
            seconds = sum(until - since for since, until, key in self.spans if key == state)
            if seconds >= MINUTE:
                sentences.append(template.format(duration=format_hours_and_minutes(seconds)))
        counts = Counter(mark.kind for mark in self.marks)
        count_texts = {
            "meal": ngettext("{count:,} meal", "{count:,} meals", counts["meal"]),
            "visit": ngettext("{count:,} visit", "{count:,} visits", counts["visit"]),
            "prompt": ngettext("{count:,} prompt", "{count:,} prompts", counts["prompt"]),
            "alert": ngettext("{count:,} alert", "{count:,} alerts", counts["alert"]),
        }
        if texts := [text for kind, text in count_texts.items() if counts[kind]]:
            sentences.append(end_sentence(join_text(", ", texts)))
        return join_text(" ", sentences) or _("Nothing to note.")
