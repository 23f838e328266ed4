"""The prompts that shadow mode suppressed, from which the family decides whether to go live."""

from typing import NamedTuple

from prompting.engine.decisions import Alert, Prompt
from prompting.formatting import DAY
from prompting.home import Home
from prompting.journal.database import JournalReader
from prompting.journal.records import ModeRecord
from prompting.summaries.forecast import RuleForecast, compute_forecast

MIN_SHADOW_DAYS, MAX_SHADOW_DAYS = 3, 14


class ShadowReport(NamedTuple):
    """The most recent `day_count` days in shadow mode."""

    day_count: float
    prompts: list[Prompt]
    rules: list[RuleForecast]

    @property
    def is_long_enough(self) -> bool:
        """Whether the period is long enough to evaluate."""
        return self.day_count >= MIN_SHADOW_DAYS


def count_shadow_days(journal: JournalReader, now: float) -> float:
    """Return the days since the journal began, or since the last change from live to shadow."""
    start_time, is_live = (journal.read_time_range() or (now,))[0], False
    for record in journal.read_records(ModeRecord, since=now - MAX_SHADOW_DAYS * DAY):
        if is_live and record.mode == "shadow":
            start_time = record.time
        is_live = record.mode == "live" or (is_live and record.mode != "shadow")
    return min(max(now - start_time, 0) / DAY, MAX_SHADOW_DAYS)


def build_shadow_report(home: Home, journal: JournalReader, now: float) -> ShadowReport:
    """Return the prompts that only shadow mode suppressed, and each rule's rates."""
    day_count = count_shadow_days(journal, now)
    since = now - day_count * DAY - 1
    prompts = [prompt for prompt in journal.read_records(Prompt, since=since) if prompt.shadow]
    alerts = journal.read_records(Alert, since=since)
    return ShadowReport(
        day_count, prompts, compute_forecast(home, [*prompts, *alerts], max(day_count, 1))
    )
