"""The one account of a day's doses, routines, visits and rising time.

The Today view, the chart of days, the daily notification and the report all display these items
verbatim. An item is built from an `Outcome` or from the engine's status, by the same functions.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

from prompting.engine.decisions import (
    Decision,
    Outcome,
    Presence,
    ResidentState,
    Result,
    VisitOutcome,
    VisitResult,
)
from prompting.engine.status import DoseStatus, EngineStatus, RoutineStatus, VisitStatus
from prompting.engine.timestamps import Span
from prompting.formatting import (
    _,
    capitalize_first,
    end_sentence,
    format_time,
    join_text,
    join_with_and,
)
from prompting.home import Home
from prompting.summaries.lanes import get_activity_name
from prompting.summaries.local_time import get_local_date


class Severity(StrEnum):
    """How a fact affects the verdict. Only `OK` is compatible with "All seems well"."""

    OK = "ok"
    UNKNOWN = "unknown"
    WARNING = "warning"


class Category(StrEnum):
    """The kind of a `DayItem`. `ROUTINE` includes activities."""

    RISING = "rising"
    DOSE = "dose"
    MEAL = "meal"
    ROUTINE = "routine"
    VISIT = "visit"


@dataclass(frozen=True, slots=True)
class DayItem:
    """The result of one dose, routine, activity or visit, or the time of rising."""

    category: Category
    rule: str
    day: date
    """The date on which it was due, even if it occurred after that date's end."""
    time: float
    """When it occurred, or else when it was due."""
    result: Result | None
    """None while it is undecided."""
    text: str
    severity: Severity = Severity.OK
    detail: str = ""
    """The engine's reason for a current uncertainty. It is available only from the status."""
    decided_at: float | None = None
    """The time of its `Outcome`, if it was built from one."""


_ROUTINE_RESULTS: dict[Result, tuple[str, Severity]] = {
    Result.MISSED: (_("{name}: not seen"), Severity.WARNING),
    Result.VISITOR: (_("{name}: a visitor was there"), Severity.OK),
    Result.UNFINISHED: (_("{name}: begun, but not seen finished"), Severity.WARNING),
    Result.OUT: (_("{name}: was out"), Severity.OK),
    Result.UNKNOWN: (_("{name}: not known"), Severity.UNKNOWN),
}


def summarize_days(
    home: Home, decisions: Iterable[Decision], status: EngineStatus | None = None
) -> list[DayItem]:
    """Return the items of every day that `decisions` or `status` covers, sorted by time.

    `decisions` must be in order of time. `status` adds the undecided items, and supersedes the
    outcomes of the doses, routines and visits that it lists.
    """
    decisions = list(decisions)
    risings = _collect_rising_times(home, decisions)
    items = [
        replace(_summarize_outcome(home, outcome), decided_at=outcome.time)
        for outcome in select_final_outcomes(decisions)
    ]
    items += [
        replace(_summarize_visit(home, outcome.visit, outcome), decided_at=outcome.time)
        for outcome in decisions
        if isinstance(outcome, VisitOutcome)
    ]
    if status:
        current_items = list(_iter_status_items(home, status))
        superseded = {(item.rule, item.day) for item in current_items}
        items = [item for item in items if (item.rule, item.day) not in superseded] + current_items
        if (got_up := status.presence.got_up) is not None:
            risings[get_local_date(home, got_up)] = got_up
    for day, time in risings.items():
        text = _("Up at {time}", time=format_time(time, home.zone))
        items.append(DayItem(Category.RISING, "", day, time, Result.DONE, text))
    return sorted((item for item in items if _is_reported(home, item)), key=lambda item: item.time)


def is_presence_tracked(home: Home) -> bool:
    """Return whether the engine estimates if the resident of `home` is in, out or asleep."""
    return not home.study and bool(home.presence.outer_doors or home.presence.night)


def select_final_outcomes(decisions: Iterable[Decision]) -> list[Outcome]:
    """Return the last `Outcome` of each attempt or window, except cancelled ones."""
    outcomes = {
        (decision.activity, decision.started): decision
        for decision in decisions
        if isinstance(decision, Outcome)
    }
    return [outcome for outcome in outcomes.values() if outcome.result != Result.CANCELLED]


def format_item(item: DayItem, today: date) -> str:
    """Return the text and detail of `item`, prefixed if it belongs to the day before `today`."""
    text = join_text(" ", (end_sentence(item.text), item.detail)) if item.detail else item.text
    return _("Yesterday: {text}", text=text) if item.day < today else text


def add_label(label: str, text: str) -> str:
    """Return "label: text", with the punctuation of the reader's language."""
    return _("{label}: {text}", label=label, text=text)


def format_time_span(home: Home, span: Span, reference_time: float) -> str:
    """Return "at 08:05" or "between 08:05 and 08:40", with dates unlike `reference_time`'s."""
    earliest, latest = (format_time(time, home.zone, reference_time) for time in span)
    if earliest == latest:
        return _("at {time}", time=latest)
    return _("between {start} and {end}", start=earliest, end=latest)


def _collect_rising_times(home: Home, decisions: Iterable[Decision]) -> dict[date, float]:
    """Return the engine's last `got_up` of each date.

    The engine clears `got_up` when the resident goes to bed. That retracts the rising only if it
    is during the same night.
    """
    times: dict[date, float] = {}
    previous, night = None, home.presence.night
    for change in (decision for decision in decisions if isinstance(decision, Presence)):
        if change.got_up is not None:
            times[get_local_date(home, change.got_up)] = change.got_up
        elif previous is not None and night and change.state == ResidentState.ASLEEP:
            night_start, night_end = night.get_next_occurrence(previous, home.zone)
            if night_start <= previous and change.since < night_end:
                del times[get_local_date(home, previous)]
        previous = change.got_up
    return times


def _is_reported(home: Home, item: DayItem) -> bool:
    """A routine that is neither a meal nor prompted is reported only when it is done."""
    routine = home.routines.get(item.rule)
    return routine is None or item.result == Result.DONE or routine.meal or routine.prompt


def _summarize_outcome(home: Home, outcome: Outcome) -> DayItem:
    rule, result = outcome.activity, outcome.result
    if rule in home.medicine:
        openings = outcome.openings
        if result == Result.DONE and not openings:  # recorded before `Outcome.openings` existed
            openings = ((outcome.time, outcome.time),)
        return _summarize_dose(home, rule, outcome.started, result, openings)
    window_start, time = outcome.started, outcome.time
    if routine := home.routines.get(rule):
        # The outcome of a routine is decided at most `wait` after the end of its window.
        opens, closes = routine.window.get_next_occurrence(
            outcome.started - routine.wait - 1, home.zone
        )
        window_start = min(opens, outcome.started)
        time = time if result == Result.DONE else min(time, closes)
    return _summarize_routine(home, rule, window_start, time, result)


def _iter_status_items(home: Home, status: EngineStatus) -> Iterator[DayItem]:
    for dose in status.doses:
        yield _summarize_dose_status(home, dose, status.time or 0.0)
    for routine in status.routines:
        yield _summarize_routine_status(home, routine, status.time or 0.0)
    today = get_local_date(home, status.time or 0.0)
    for visit in status.visits:
        is_in_progress = visit.result is None and visit.arrived_at is not None
        if is_in_progress or today in (
            get_local_date(home, t) for t in (visit.opens, visit.closes)
        ):
            yield _summarize_visit(home, visit.id, visit)


def _summarize_visit(home: Home, id: str, visit: VisitOutcome | VisitStatus) -> DayItem:
    settings = home.visits.get(id)
    due_time, arrival, departure = (
        format_time(time or visit.opens, home.zone, visit.opens)
        for time in (visit.opens, visit.arrived_at, visit.left_at)
    )
    result: Result | None = Result.UNKNOWN if visit.result else None
    severity = Severity.OK
    match visit.result:
        case VisitResult.CAME:
            result = Result.DONE
            text = _("came at {arrival}, left at {departure}", arrival=arrival, departure=departure)
        case VisitResult.MISSED:
            result, severity = Result.MISSED, Severity.WARNING
            text = _("nobody came; the visit was due at {time}", time=due_time)
        case VisitResult.UNCONFIRMED if visit.arrived_at:
            text = _("not known whether they came; the door was used at {time}", time=arrival)
            severity = Severity.UNKNOWN
        case VisitResult.UNCONFIRMED | VisitResult.UNKNOWN:
            text = _("due at {time}; not known whether they came", time=due_time)
            severity = Severity.OK if visit.result == VisitResult.UNKNOWN else Severity.UNKNOWN
        case None if visit.arrived_at and visit.left_at:
            text = _("the door was used at {first} and at {last}", first=arrival, last=departure)
        case None if visit.arrived_at:
            text = _("the door was used at {time}", time=arrival)
        case None:
            text = _("expected at {time}", time=due_time)
    name = settings.name if settings else id
    return DayItem(
        Category.VISIT,
        f"visit:{id}",
        get_local_date(home, visit.opens),
        visit.arrived_at or visit.opens,
        result,
        add_label(capitalize_first(name), text),
        severity if settings and settings.alert else Severity.OK,
    )


def _summarize_dose_status(home: Home, dose: DoseStatus, now: float) -> DayItem:
    # `dose.result` is unset before the window is decided, and in state stored by older releases.
    result = dose.result or (
        Result.DONE if dose.opened else Result.UNKNOWN if dose.uncertainty else None
    )
    if result is None and now >= dose.closes:
        result = Result.MISSED
    if result is None:
        opens, closes = (format_time(time, home.zone) for time in (dose.opens, dose.closes))
        text = _("due {start} to {end}; box not opened yet", start=opens, end=closes)
        text = add_label(_get_label(home, dose.dose), text)
        day = get_local_date(home, dose.opens)
        return DayItem(Category.DOSE, dose.dose, day, dose.opens, None, text)
    openings = dose.opening_spans or [(time, time) for time in dose.openings]
    item = _summarize_dose(home, dose.dose, dose.opens, result, openings)
    if dose.uncertainty and item.result == Result.UNKNOWN:
        return replace(item, detail=join_text(" ", (dose.uncertainty, _("Check first."))))
    if dose.uncertainty and item.severity is Severity.OK and item.result == Result.DONE:
        return replace(item, detail=dose.uncertainty, severity=Severity.UNKNOWN)
    return item


def _summarize_dose(
    home: Home, rule: str, due_at: float, result: Result, openings: Sequence[Span]
) -> DayItem:
    opening_times = join_with_and(format_time_span(home, span, due_at) for span in openings)
    due_time, time = format_time(due_at, home.zone), due_at
    if result == Result.DONE:
        # Translators: {when} is "at 08:05" or "between 08:05 and 08:40", or a list of those.
        text, time = _("box opened {when}", when=opening_times), openings[0][1]
        severity = Severity.WARNING if len(openings) > 1 else Severity.OK
    elif openings:
        text = _("not known; an opening {when} may have been for this dose", when=opening_times)
        result, severity = Result.UNKNOWN, Severity.WARNING
    elif result == Result.MISSED:
        text, severity = _("box not opened; it was due at {time}", time=due_time), Severity.WARNING
    elif result == Result.OUT:
        text, severity = _("due at {time}, while away", time=due_time), Severity.OK
    else:
        text, severity = _("not known whether the box was opened"), Severity.WARNING
    text = add_label(_get_label(home, rule), text)
    return DayItem(Category.DOSE, rule, get_local_date(home, due_at), time, result, text, severity)


def _summarize_routine_status(home: Home, routine: RoutineStatus, now: float) -> DayItem:
    if routine.result:
        time = routine.done_at or routine.closes
        return _summarize_routine(home, routine.id, routine.opens, time, routine.result)
    name = _get_label(home, routine.id)
    if now >= routine.opens:
        text = _("{name}: not yet", name=name)
    else:
        text = _("{name}: from {time}", name=name, time=format_time(routine.opens, home.zone))
    day = get_local_date(home, routine.opens)
    return DayItem(_get_category(home, routine.id), routine.id, day, routine.opens, None, text)


def _summarize_routine(
    home: Home, rule: str, window_start: float, time: float, result: Result
) -> DayItem:
    label, day = _get_label(home, rule), get_local_date(home, window_start)
    if result == Result.DONE:
        text = _("{name} at {time}", name=label, time=format_time(time, home.zone, window_start))
        severity = Severity.OK
    else:
        template, severity = _ROUTINE_RESULTS[result]
        text = template.format(name=label)
    return DayItem(_get_category(home, rule), rule, day, time, result, text, severity)


def _get_category(home: Home, rule: str) -> Category:
    routine, activity = home.routines.get(rule), home.activities.get(rule)
    is_learned_meal = activity and activity.has_learned_start and activity.is_meal
    return Category.MEAL if (routine and routine.meal) or is_learned_meal else Category.ROUTINE


def _get_label(home: Home, rule: str) -> str:
    return capitalize_first(get_activity_name(home, rule))
