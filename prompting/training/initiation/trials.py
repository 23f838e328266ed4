"""Replay days through the engine, as logged and with the activity's events removed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto

import numpy as np

from prompting.classifier.learned_start import TrialCounts
from prompting.classifier.model import Model
from prompting.engine.decisions import Decision, Outcome, Prompt, Result
from prompting.engine.engine import Engine
from prompting.engine.timestamps import Span
from prompting.formatting import HOUR
from prompting.home import Home
from prompting.home.everyday import Watch
from prompting.training.initiation.days import Day
from prompting.training.initiation.schedule import ClockWindow

TRIAL_LEAD, TRIAL_TAIL = 5 * HOUR, 4 * HOUR
"""A trial begins this long before the window, for the occupancy estimate, and ends after it."""


class _TrialResult(StrEnum):
    PROMPTED = auto()
    REPORTED = auto()
    """It was reported to the carer as missed, with no prompt."""
    SILENT = auto()


def count_trial_prompts(
    home: Home, rule_id: str, trials: Iterable[tuple[Day, Model | None]], window: ClockWindow
) -> TrialCounts:
    """Count the prompts for `rule_id` on each day of `trials`, which is replayed with its model."""
    home = _isolate_rule(home, rule_id)
    omissions, ordinary_days = Counter[_TrialResult](), Counter[_TrialResult]()
    for day, model in trials:
        span = (
            day.get_timestamp(window.opens - TRIAL_LEAD),
            day.get_timestamp(window.closes + TRIAL_TAIL),
        )
        omissions[_run_trial(Engine(home, model), rule_id, day, span, day.intervals)] += 1
        if day.start is not None:
            ordinary_days[_run_trial(Engine(home, model), rule_id, day, span, [])] += 1
    return TrialCounts(
        omission_count=omissions.total(),
        true_positives=omissions[_TrialResult.PROMPTED],
        true_reports=omissions[_TrialResult.REPORTED],
        ordinary_count=ordinary_days.total(),
        false_positives=ordinary_days[_TrialResult.PROMPTED],
        false_reports=ordinary_days[_TrialResult.REPORTED],
    )


def _isolate_rule(home: Home, rule_id: str) -> Home:
    """Return `home` in which `rule_id` may prompt, with no other rule that could delay it."""
    activities, routines = {}, {}
    if routine := home.routines.get(rule_id):
        routines[rule_id] = routine.model_copy(update={"prompt": True})
    else:
        settings = {"speak": "always", "prompt": True}
        activities[rule_id] = home.activities[rule_id].model_copy(update=settings)
    return home.model_copy(
        update={"mode": "live", "activities": activities, "routines": routines, "watch": Watch()}
    )


def _run_trial(
    engine: Engine, rule_id: str, day: Day, span: Span, removed_intervals: Sequence[Span]
) -> _TrialResult:
    """Replay `span` until `rule_id` is prompted, or has an outcome in the window."""
    for decision in _replay_span(engine, day, span, removed_intervals):
        if isinstance(decision, Prompt) and decision.activity == rule_id:
            return _TrialResult.PROMPTED
        is_in_window = decision.time >= span[0] + TRIAL_LEAD
        if isinstance(decision, Outcome) and decision.activity == rule_id and is_in_window:
            return (
                _TrialResult.REPORTED if decision.result == Result.MISSED else _TrialResult.SILENT
            )
    return _TrialResult.SILENT


def _replay_span(
    engine: Engine, day: Day, span: Span, removed_intervals: Sequence[Span]
) -> Iterator[Decision]:
    """A sensor that is on when a removed interval begins turns off, so that it shows nothing."""
    log, times = day.source.log, day.source.event_times
    is_removed = np.zeros(len(times), bool)
    for start, end in removed_intervals:
        is_removed |= (times >= start) & (times <= end)
    latest_values: dict[str, str] = {}
    yield from engine.advance(span[0])
    for row in np.flatnonzero((times >= span[0]) & (times <= span[1])).tolist():
        if not is_removed[row]:
            latest_values[log.sensors[row]] = log.values[row]
            yield from engine.sense(log.times[row], log.sensors[row], log.values[row])
            continue
        time = max(start for start, _ in removed_intervals if start <= log.times[row])
        for id, value in latest_values.items():
            sensor = engine.home.sensors.get(id)
            if sensor and not sensor.is_momentary and sensor.is_active(value):
                yield from engine.sense(max(time, engine.now or time), id, "off")
        latest_values.clear()
    yield from engine.advance(span[1])
