"""The last three months: the chart with a row per day, and the weekly trend."""

from datetime import date
from typing import Any

from prompting.daemon.handle import HomeHandle
from prompting.daemon.status import HomeStatus
from prompting.engine.decisions import (
    Alert,
    Decision,
    Outcome,
    Presence,
    Prompt,
    Suppressed,
    VisitOutcome,
)
from prompting.formatting import DAY
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.journal.coverage import read_outages
from prompting.journal.database import JournalReader
from prompting.journal.records import UnsentRecord
from prompting.summaries.day_chart import build_day_chart
from prompting.summaries.local_time import get_day_start, get_local_date
from prompting.web.views.trend import WEEK_COUNT, compute_trend

DAY_COUNT = 7 * WEEK_COUNT


def build_weeks_view(handle: HomeHandle) -> dict[str, Any]:
    """Return the document that weeks.js renders."""
    status = handle.get_status()
    home, journal = status.home, handle.journal
    first_day, today = get_stored_date_range(home, journal, status.time)
    start = max(get_day_start(home, first_day), get_day_start(home, today, 1 - DAY_COUNT))
    decisions: list[Decision] = journal.read_records(Outcome, Prompt, Suppressed, since=start)
    return {
        "first_date": first_day,
        "today": today,
        "chart": read_day_chart(journal, status, start, status.time),
        "weeks": compute_trend(home, decisions, Annotations.read_from(journal, start), today),
    }


def get_stored_date_range(home: Home, journal: JournalReader, now: float) -> tuple[date, date]:
    """Return the first date in `journal`, and the date of `now`."""
    first_time = min(now, (journal.read_time_range() or (now,))[0])
    return get_local_date(home, first_time), get_local_date(home, now)


def read_day_chart(
    journal: JournalReader, status: HomeStatus, start: float, end: float
) -> dict[str, Any]:
    """Return the chart of the days from `start` to `end`.

    It reads no sensor events, so its cost does not depend on how busy the home is.
    """
    until = end + DAY  # a presence change or an outcome may be decided on the next day
    unsent = journal.read_records(UnsentRecord, since=start, until=until)
    unsent_ids = {record.prompt_id for record in unsent}
    decisions: list[Decision] = journal.read_records(Presence, until=start, limit=1)
    decisions += journal.read_records(
        Presence, Outcome, VisitOutcome, Prompt, Alert, since=start, until=until
    )
    delivered = (
        decision
        for decision in decisions
        if not (isinstance(decision, Prompt) and decision.id in unsent_ids)
    )
    outages = ((gap.start, gap.end) for gap in read_outages(journal) if gap.has_overlap(start, end))
    return build_day_chart(status.home, delivered, start, end, status.engine, outages)
