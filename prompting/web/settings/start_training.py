"""Train a start on a carer's confirmed days in a `Job`, and store it once it is accepted."""

import pickle
from datetime import date
from pathlib import Path
from typing import NamedTuple

from prompting.classifier.accepted_starts import (
    add_accepted_starts,
    get_starts_path,
    read_starts,
    write_starts,
)
from prompting.engine.rules.start_risk import get_start_risk
from prompting.engine.timestamps import Span
from prompting.errors import PromptingError
from prompting.formatting import DAY, _
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.journal.database import JournalReader
from prompting.summaries.local_time import get_local_date
from prompting.training.defaults import MIN_START_DAYS
from prompting.web.settings.change import HomeSnapshot
lazy from prompting.classifier.model_file import load_model
lazy from prompting.journal.export import export_journal
lazy from prompting.training.initiation.confirmed import learn_start

MAX_TRAINING_DAYS = 30
"""Only this many of the latest confirmed days are used."""


class PromptCounts(NamedTuple):
    """One rule's prompts on the held-out days, with the activity removed and as logged."""

    true_positives: int
    false_positives: int


class StartProposal(NamedTuple):
    """The result of training. It holds no array, so that the daemon need not import numpy."""

    day_count: int
    learned: PromptCounts
    present: PromptCounts
    pickled_start: bytes | None
    """The `LearnedStart`, or None unless it is better than the present rule."""


def list_learnable_rules(home: Home) -> dict[str, str]:
    """Return the name of each routine or activity whose start can be learned, by id."""
    activities = {id: item for id, item in home.activities.items() if item.has_learned_start}
    rules = home.routines | activities
    return {id: rule.name for id, rule in rules.items() if not get_start_risk(home, id)}


def read_confirmed_days(journal: JournalReader, home: Home) -> dict[str, dict[date, list[Span]]]:
    """Return the marked intervals whose events are still stored, by rule id and ascending date."""
    first_time = (journal.read_time_range() or (0.0,))[0]
    days: dict[str, dict[date, list[Span]]] = {id: {} for id in list_learnable_rules(home)}
    for mark in sorted(Annotations.read_from(journal).attempts.values(), key=lambda m: m.start):
        if mark.activity in days and mark.end and mark.start >= first_time:
            day = get_local_date(home, mark.start)
            days[mark.activity].setdefault(day, []).append((mark.start, mark.end))
    return days


def run_training(
    snapshot: HomeSnapshot, journal_path: Path, rule_id: str, model_path: str
) -> StartProposal:
    """Train the start of `rule_id`. `model_path` is that of the home's own model, or ""."""
    home, journal = snapshot.home, JournalReader(journal_path)
    days = list(read_confirmed_days(journal, home).get(rule_id, {}).values())[-MAX_TRAINING_DAYS:]
    too_few_days_error = PromptingError(
        _("There are too few confirmed days on which the sensors were heard. Confirm a few more.")
    )
    if not days:
        raise too_few_days_error
    first_time = days[0][0][0]
    # The export omits each mark during which events may have been lost.
    log = export_journal(journal, home, first_time - DAY, days[-1][-1][1] + DAY).log
    intervals = [
        (attempt.start, attempt.end)
        for attempt in log.attempts()
        if attempt.activity == rule_id and attempt.start >= first_time
    ]
    if len({get_local_date(home, interval[0]) for interval in intervals}) < MIN_START_DAYS:
        raise too_few_days_error
    model = load_model(model_path) if model_path else None
    model = add_accepted_starts(model, home, journal_path.parent)
    result = learn_start(log, home, rule_id, intervals, model)
    return StartProposal(
        result.learned.omission_count,
        PromptCounts(result.learned.true_positives, result.learned.false_positives),
        PromptCounts(result.present.true_positives, result.present.false_positives),
        pickle.dumps(result.model.starts[rule_id]) if result.is_better else None,
    )


def store_start(
    state_directory: Path, home: Home, rule_id: str, pickled_start: bytes | None
) -> None:
    """Store the accepted start of `rule_id`, or with None delete it."""
    path = get_starts_path(state_directory, home.name)
    starts = {id: start for id, start in read_starts(path).items() if id != rule_id}
    if pickled_start:
        starts[rule_id] = pickle.loads(pickled_start)
    write_starts(path, starts)
