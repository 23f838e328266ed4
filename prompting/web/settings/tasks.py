"""The analyses of a home's history that a `Job` runs. The daemon imports only their signatures."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from prompting.classifier.accepted_starts import add_accepted_starts
from prompting.engine.decisions import Alert, Decision, Prompt
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.formatting import DAY, _, capitalize_first, end_sentence
from prompting.home import Home, parse_home
from prompting.home.values import KeyPath
from prompting.home.yaml_editor import edit_home, get_comments
from prompting.journal.database import Event, JournalReader
from prompting.journal.records import (
    JournalRecord,
    ModeRecord,
)
from prompting.journal.replay import REPLAYED_RECORD_TYPES, replay_journal
from prompting.summaries.forecast import compute_forecast
from prompting.web.settings.change import Edits, HomeSnapshot
from prompting.web.settings.entries import Entry, iter_entries
from prompting.web.settings.history import build_log, read_recent_events
from prompting.web.settings.new_sensors import (
    disable_silence_checks,
    find_history_starts,
    find_rule_starts,
)
from prompting.web.settings.suggestions import SuggestedSetting, SuggestionResult
lazy from prompting.classifier.model_file import Model, load_model
lazy from prompting.journal.export import export_journal
lazy from prompting.onboarding.suggest import suggest_settings
lazy from prompting.onboarding.teach import teach_activity

SUGGEST_DAYS, TEACH_DAYS, REPLAY_DAYS = 28, 28, 7
MAX_LISTED_DECISIONS, MAX_LISTED_SENSORS = 5, 20
_SUGGEST_INPUTS = ("zone", "sensors", "pets", "presence", "routines", "watch", "visits", "outings")


class TeachingProposal(NamedTuple):
    """The successive edits that write the learned activity, and lines that describe it."""

    edits: list[Edits]
    details: list[str]


@dataclass
class RuleComparison:
    """One rule's numbers of prompts and alerts, without and with a change."""

    name: str = ""
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)
    warning: str = ""
    """Set if the rule exceeds its rate limit with the change."""


class DecisionSummary(NamedTuple):
    """A prompt or an alert, reduced to what the user compares."""

    time: int
    is_alert: bool
    text: str


class ReplayComparison(NamedTuple):
    """The difference that a change would have made in the last `duration` seconds."""

    duration: float
    rules: list[RuleComparison]
    new_sensors: list[str]
    """The names of the sensors whose history starts late, or is empty."""
    added: list[DecisionSummary]
    removed: list[DecisionSummary]


def run_suggest(snapshot: HomeSnapshot, journal_path: Path | None) -> SuggestionResult:
    """Run `prompting suggest` on the home's recent history."""
    home = snapshot.home
    motion_sensors = {id for id, sensor in home.sensors.items() if sensor.kind == "motion"}
    if not motion_sensors:
        raise PromptingError(
            _("Routines are found from movement, and this home has no such sensor.")
        )
    journal = JournalReader(journal_path) if journal_path else None
    log = build_log(read_recent_events(home, journal, SUGGEST_DAYS, time.time()), home)
    if motion_sensors.isdisjoint(log.sensors):
        raise PromptingError(_("There is no history of movement in this home yet."))
    suggestion = suggest_settings([log], snapshot.file.text)
    offers = {
        finding.key_path: finding.value for finding in suggestion.findings if finding.is_offer
    }
    offered_home = parse_home(edit_home(suggestion.text, offers))
    entries = {entry.key_path: entry for entry in iter_entries(offered_home)}
    summaries = {key_path: entry.summary for key_path, entry in entries.items()}
    summaries["presence", "background"] = _("a pet's movement is allowed for")
    settings = []
    for finding in (
        finding for finding in suggestion.findings if finding.written or finding.is_offer
    ):
        key_path, value = finding.key_path, finding.value
        summary = summaries.get(key_path) or _format_setting(entries, key_path)
        evidence = end_sentence(capitalize_first(finding.evidence))
        settings.append(
            SuggestedSetting(
                key_path, finding.name, summary, evidence, value, finding.forecast, finding.is_offer
            )
        )
    pet_evidence = "" if home.pets else suggestion.household.pet
    notes = [note for note in suggestion.notes if not (pet_evidence and pet_evidence in note)]
    return SuggestionResult(suggestion.days, settings, notes, pet_evidence)


def _format_setting(entries: Mapping[KeyPath, Entry], key_path: KeyPath) -> str:
    """Return the value at `key_path` as its form displays it, or the summary of its entry."""
    entry = next(
        entries[key_path[:n]] for n in range(len(key_path), -1, -1) if key_path[:n] in entries
    )
    fields = (field for field in entry.fields if (*entry.key_path, field.key) == key_path)
    field = next(fields, None)
    return field.format_value(entry.initial_values[field.key]) if field else entry.summary


def run_teach(
    snapshot: HomeSnapshot, journal_path: Path | None, activity_id: str
) -> TeachingProposal:
    """Run `prompting teach` on the attempts that were marked in the last `TEACH_DAYS` days."""
    if not journal_path:
        raise PromptingError(_("An activity can be taught only once the home has started."))
    exported = export_journal(
        JournalReader(journal_path), snapshot.home, time.time() - TEACH_DAYS * DAY
    )
    result = teach_activity([exported.log], snapshot.file.text, activity_id)
    steps = [
        (
            _("Step {number}: {name} (may be left out)")
            if step.optional
            else _("Step {number}: {name}")
        ).format(number=number, name=step.name)
        for number, step in enumerate(result.activity.steps, 1)
    ]
    details = [*steps, *result.findings, *result.notes]
    return TeachingProposal(result.edits, details)


def get_task_inputs(snapshot: HomeSnapshot, task: Callable[..., Any], *arguments: str) -> list[Any]:
    """Return the settings on which the result of `task` depends. Other edits leave it valid."""
    if task is run_suggest:
        return [snapshot.get_raw_value((key,)) for key in _SUGGEST_INPUTS]
    if task is run_teach:  # its edits rewrite the activity's comments too
        key_path = ("activities", *arguments)
        comments = get_comments(snapshot.file.text, key_path)
        return [snapshot.get_raw_value(("sensors",)), snapshot.get_raw_value(key_path), comments]
    return [snapshot.get_raw_value(())]


def compare_replays(
    old_home: Home, new_text: str, journal_path: Path | None, model_path: Path | None
) -> ReplayComparison:
    """Replay the last `REPLAY_DAYS` days with `old_home`, and with the home in `new_text`."""
    now, new_home = time.time(), parse_home(new_text)
    journal = JournalReader(journal_path) if journal_path else None
    merged_home = old_home.model_copy(update={"sensors": old_home.sensors | new_home.sensors})
    events = read_recent_events(merged_home, journal, REPLAY_DAYS, now)
    if not any(event.live for event in events):
        raise PromptingError(_("No sensor has been heard yet, so there is nothing to try it on."))
    records = journal.read_records(*REPLAYED_RECORD_TYPES, since=events[0].time) if journal else []
    duration = now - events[0].time
    day_count = max(duration / DAY, 1)  # or one prompt in the first hour would exceed the limit
    rules: dict[str, RuleComparison] = {}
    summaries = []
    base_model = load_model(model_path) if model_path else None
    history_starts = find_history_starts(merged_home, events, journal)
    for home in (old_home, new_home):
        model = base_model
        if journal_path:
            model = add_accepted_starts(base_model, home, journal_path.parent)
        replayed_home = disable_silence_checks(home, history_starts)
        rule_starts = find_rule_starts(home, history_starts)
        decisions = [
            decision
            for decision in _replay_as_live(replayed_home, model, events, records, now)
            if isinstance(decision, Prompt) or (isinstance(decision, Alert) and not decision.repeat)
            if decision.time >= rule_starts.get(_get_rule(decision), 0)
        ]
        summaries.append(
            {DecisionSummary(round(d.time), isinstance(d, Alert), d.text) for d in decisions}
        )
        for rates in compute_forecast(home, decisions, day_count):
            rule = rules.setdefault(rates.rule, RuleComparison())
            counts = round(rates.prompts * day_count), round(rates.alerts * day_count)
            rule.name = rates.name
            if home is old_home:
                rule.before = counts
            else:
                rule.after, rule.warning = counts, rates.warning
    new_sensors = [sensor.name for id, sensor in new_home.sensors.items() if id in history_starts]
    return ReplayComparison(
        duration,
        [rule for rule in rules.values() if any(rule.before + rule.after)],
        new_sensors[:MAX_LISTED_SENSORS],
        added=sorted(summaries[1] - summaries[0])[-MAX_LISTED_DECISIONS:],
        removed=sorted(summaries[0] - summaries[1])[-MAX_LISTED_DECISIONS:],
    )


def _get_rule(decision: Prompt | Alert) -> str:
    return decision.activity if isinstance(decision, Prompt) else decision.rule


def _replay_as_live(
    home: Home,
    model: Model | None,
    events: list[Event],
    records: Sequence[JournalRecord],
    end_time: float,
) -> Iterator[Decision]:
    """Replay with live mode in place of shadow mode, retaining outages, marks and other modes."""
    engine = Engine(home.model_copy(update={"mode": "live"}), model)
    live_records = [
        replace(record, mode="live")
        if isinstance(record, ModeRecord) and record.mode == "shadow"
        else record
        for record in records
    ]
    yield from replay_journal(engine, events, live_records)
    yield from engine.advance(end_time)
