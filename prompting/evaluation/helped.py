"""`helped`: how often and how soon the step followed a prompt, delivered or not."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from math import inf, isfinite
from pathlib import Path
from statistics import median
from textwrap import fill
from typing import NamedTuple

lazy import pandas as pd

from prompting.engine.causes import Cause
from prompting.engine.decisions import Prompt, Suppressed
from prompting.engine.need import NeedKind
from prompting.errors import PromptingError
from prompting.evaluation.step_completion import Evidence, StepHistory
from prompting.evaluation.tables import Cell, Table, format_columns
from prompting.evaluation.trial import build_effect_table
from prompting.formatting import format_duration
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.journal.database import JournalReader, get_journal_path
from prompting.journal.records import MessageRecord, UnsentRecord, is_manual_prompt

DEFAULT_WINDOW_SECONDS = 300.0
COLUMNS = (
    "activity", "level", "prompt", "seen_by",
    "prompts", "followed", "share", "median_seconds", "left_out",
)  # fmt: skip
CAVEAT = (
    "This is not a controlled comparison. Its rows include prompts that no coin chose: shadow and "
    "live days differ, a person chooses when to prompt by hand, and a higher level is reached only "
    "when a lower one did not help. A step that follows a prompt may have come without it."
)


class Delivery(StrEnum):
    """How a prompt was delivered or withheld: the values of the `prompt` column, in row order."""

    AUTOMATIC = "said"
    MANUAL = "by hand"
    SHADOW = "shadow"
    UNPROVEN = "unproven"
    WITHHELD = "withheld"


_DELIVERY_BY_CAUSE: frozendict[str, Delivery] = frozendict(
    {Cause.UNPROVEN: Delivery.UNPROVEN, Cause.WITHHELD: Delivery.WITHHELD}
)


class HelpedTables(NamedTuple):
    """The rows of `helped`, and those of `estimate_effects`."""

    prompts: Table
    effects: Table


class _PromptEvent(NamedTuple):
    time: float
    activity: str
    step: str
    kind: NeedKind
    level: int
    delivery: Delivery

    @property
    def was_delivered(self) -> bool:
        return self.delivery in (Delivery.AUTOMATIC, Delivery.MANUAL)


def helped(journal: str | Path, home: Home, within: float = DEFAULT_WINDOW_SECONDS) -> pd.DataFrame:
    """Return how often and how soon the step followed a prompt, by activity and level.

    `journal` is the file, or the daemon's state directory. There are rows for delivered prompts and
    for withheld ones. This is not a controlled comparison.
    """
    frame = build_helped_tables(journal, home, within).prompts.to_frame()
    frame.attrs["caveat"] = CAVEAT
    return frame


def estimate_effects(
    journal: str | Path, home: Home, within: float = DEFAULT_WINDOW_SECONDS
) -> pd.DataFrame:
    """Return the effect of the prompts that a `trial` randomised, with its 95% interval.

    The arguments are those of `helped`. The result has no rows if nothing was randomised.
    """
    return build_helped_tables(journal, home, within).effects.to_frame()


def build_helped_tables(journal: str | Path, home: Home, window_seconds: float) -> HelpedTables:
    """Read `journal`. A step counts if it occurred within `window_seconds`."""
    if not (isfinite(window_seconds) and window_seconds > 0):
        raise PromptingError(f"within must be a number of seconds above 0, not {window_seconds}")
    path = get_journal_path(Path(journal), home.name) if Path(journal).is_dir() else Path(journal)
    if not path.is_file():
        raise PromptingError(f"there is no journal {path}; pass the --state directory of `run`")
    reader = JournalReader(path)
    history = StepHistory(reader, home, Annotations.read_from(reader))
    return HelpedTables(
        _build_prompt_table(reader, history, window_seconds),
        build_effect_table(reader, history, window_seconds),
    )


def _build_prompt_table(
    journal: JournalReader, history: StepHistory, window_seconds: float
) -> Table:
    deliveries = list(Delivery)
    groups = defaultdict(list)
    for event, evidence, latency in _measure_latencies(journal, history, window_seconds):
        groups[event.activity, event.level, deliveries.index(event.delivery), evidence].append(
            latency
        )
    rows: list[list[Cell]] = []
    for (activity, level, delivery_index, evidence), latencies in sorted(groups.items()):
        uncensored = [latency for latency in latencies if latency is not None]
        completed = [latency for latency in uncensored if latency < inf]
        rows.append(
            [
                activity,
                level,
                deliveries[delivery_index].value,
                evidence.value,
                len(uncensored),
                len(completed),
                round(len(completed) / len(uncensored), 3) if uncensored else None,
                round(median(completed), 1) if completed else None,
                len(latencies) - len(uncensored),
            ]
        )
    return Table(list(COLUMNS), rows)


def format_helped_table(table: Table, window_seconds: float) -> str:
    """Return the text that `prompting helped` prints for `table`."""
    if not table.rows:
        return "This journal holds no prompt for a step, said or in shadow."
    rows = [["activity", "level", "prompt", "seen by", "step followed", "median wait", "left out"]]
    for *group, prompt_count, completed_count, fraction, seconds, censored_count in table.rows:
        counts = f"{completed_count} of {prompt_count} ({fraction:.0%})" if prompt_count else ""
        latency = "" if seconds is None else f"{seconds:.0f} s"
        rows.append([*map(str, group), counts, latency, str(censored_count or "")])
    method = (
        f"A step has followed if it came within {format_duration(window_seconds)}, and before the "
        'next prompt. Nothing was said in "shadow", "unproven" and "withheld" rows. "tracker" is a '
        "model's guess, not a person's mark. Left out are moments cut short by an outage or the "
        "journal's end, and silent ones that ran into a prompt that was given."
    )
    return "\n\n".join([format_columns(rows), fill(method, 100), fill(CAVEAT, 100)])


def _measure_latencies(
    journal: JournalReader, history: StepHistory, window_seconds: float
) -> Iterator[tuple[_PromptEvent, Evidence, float | None]]:
    """Yield each prompt's seconds until its step: infinity if none followed, None if censored."""
    events_by_activity = defaultdict(list)
    for event in _iter_prompt_events(journal, history):
        events_by_activity[event.activity].append(event)
    for events in events_by_activity.values():
        response_end = -inf
        for index, event in enumerate(events):
            completion = history.find_completion(event.time, event.activity, event.step, event.kind)
            if completion is None:
                continue
            # The next prompt ends the window, but a withheld one does not end a delivered one's.
            later_events = (
                later
                for later in events[index + 1 :]
                if later.was_delivered or not event.was_delivered
            )
            next_event = next(later_events, None)
            deadline = min(event.time + window_seconds, next_event.time if next_event else inf)
            window_end = min(completion.time, deadline)
            is_censored = not history.is_observed(event.time, window_end)
            if event.was_delivered:
                response_end = window_end
            elif event.time < response_end or (
                next_event and next_event.was_delivered and next_event.time == window_end
            ):
                is_censored = True  # a delivered prompt affected this withheld one's window
            latency = completion.time - event.time if completion.time <= deadline else inf
            yield event, completion.evidence, None if is_censored else latency


def _iter_prompt_events(journal: JournalReader, history: StepHistory) -> Iterator[_PromptEvent]:
    """Yield the delivered prompts, and those withheld only in shadow, unproven or by a trial."""
    exclusions: list[UnsentRecord | MessageRecord]
    exclusions = journal.read_records(UnsentRecord, MessageRecord)
    excluded_ids = {record.prompt_id for record in exclusions}
    prompts: list[Prompt | Suppressed] = journal.read_records(Prompt, Suppressed)
    for record in prompts:
        delivery = _classify_delivery(record)
        if delivery is None or record.id in excluded_ids:
            continue
        activity, step = record.activity, record.step
        if delivery == Delivery.MANUAL and not activity:  # free text from the caregiver
            activity, step = history.get_marked_step(record.time)
        yield _PromptEvent(record.time, activity, step, record.kind, record.level, delivery)


def _classify_delivery(record: Prompt | Suppressed) -> Delivery | None:
    if isinstance(record, Suppressed):
        return _DELIVERY_BY_CAUSE.get(record.cause)
    if is_manual_prompt(record):
        return Delivery.MANUAL
    return Delivery.SHADOW if record.shadow else Delivery.AUTOMATIC
