"""The daily summary that is sent to contacts: its recipients, its schedule and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from math import inf

from prompting.engine.decisions import Alert, Decision, Outcome, Presence, Prompt, VisitOutcome
from prompting.engine.status import EngineStatus
from prompting.formatting import DAY, _, end_sentence, join_text, ngettext
from prompting.home import Home
from prompting.journal.database import JournalError, JournalReader
from prompting.journal.records import OutageEndRecord, UnsentRecord
from prompting.summaries.day_summary import Category, DayItem, format_item, summarize_days
from prompting.summaries.facts import describe_last_movement
from prompting.summaries.local_time import get_local_date
from prompting.summaries.verdict import get_verdict

MAX_REASONS = 6


def get_next_summary_time(home: Home, last_sent_at: float) -> float:
    """Return the first scheduled time after `last_sent_at`, or infinity if there is none."""
    if home.alerts.summary is None or not home.alerts.list_summary_recipients(home.contacts):
        return inf
    day = get_local_date(home, last_sent_at)
    times = (
        datetime.combine(day + timedelta(days=offset), home.alerts.summary, home.zone).timestamp()
        for offset in (0, 1)
    )
    return next(time for time in times if time > last_sent_at)


def build_daily_summary(
    home: Home,
    journal: JournalReader,
    status: EngineStatus,
    now: float,
    errors: Sequence[str] = (),
    since: float = -inf,
) -> str:
    """Return the verdict, then the 24 hours up to `now`. `errors` are the daemon's own.

    The text reports what was sensed, and never that a dose was taken. It includes each uncertainty
    about a box that arose after `since`, the time of the last summary that was delivered.
    """
    status = replace(status, time=now)
    decisions: list[Decision]
    try:
        decisions = journal.read_records(Presence, Outcome, VisitOutcome, since=now - 2 * DAY)
        count_lines = list(_format_counts(journal, now - DAY))
    except JournalError:
        decisions, count_lines = [], [_("The home's record cannot be read.")]
        errors = [*errors, *count_lines]
    verdict = get_verdict(home, status, errors=errors)
    items = summarize_days(home, decisions, status)
    today = get_local_date(home, now)
    item_lines = [format_item(item, today) for item in items if _is_listed(item, today, now)]
    last_movement = describe_last_movement(home, status)
    movement_line = _("{topic}: {text}", topic=last_movement.topic, text=last_movement.text)
    uncertainty_lines = [
        item.text
        for item in status.box_uncertainties
        if item.detected_at > since and not any(item.period in line for line in item_lines)
    ]
    history = [*uncertainty_lines, *item_lines, movement_line, *count_lines]
    if home.contacts and not home.alerts.resolve_heartbeat(home.contacts):
        history.append(_("If no summary comes tomorrow, the home's power or internet may be off."))
    reasons = [text for text in verdict.reasons if not any(line in text for line in history)]
    if len(reasons) > MAX_REASONS:
        reasons[MAX_REASONS:] = [
            ngettext(
                "The page lists {count} more",
                "The page lists {count} more",
                len(reasons) - MAX_REASONS,
            )
        ]
    return join_text(
        "\n",
        [
            *map(end_sentence, [verdict.text, *reasons]),
            "",
            _("The last 24 hours:"),
            *map(end_sentence, history),
        ],
    )


def _is_listed(item: DayItem, today: date, now: float) -> bool:
    """Select today's items, and yesterday's that were decided within 24 hours, except routines."""
    is_recent = item.day == today or max(item.time, item.decided_at or item.time) >= now - DAY
    return is_recent and item.category is not Category.ROUTINE


def _format_counts(journal: JournalReader, since: float) -> Iterator[str]:
    unsent_ids = {record.prompt_id for record in journal.read_records(UnsentRecord, since=since)}
    prompts = [
        prompt
        for prompt in journal.read_records(Prompt, since=since)
        if prompt.id not in unsent_ids
    ]
    shadow_count = sum(prompt.shadow for prompt in prompts)
    alert_count = sum(not alert.repeat for alert in journal.read_records(Alert, since=since))
    yield _(
        "Prompts: {prompts}. Alerts: {alerts}.",
        prompts=len(prompts) - shadow_count,
        alerts=alert_count,
    )
    if shadow_count:
        yield _("Prompts not said, because of shadow mode: {count}.", count=shadow_count)
    if journal.read_records(OutageEndRecord, since=since, limit=1):
        yield _("The home was not watched for all of that time.")
