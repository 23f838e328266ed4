"""The journal's prompts, suppressed prompts and alerts, each with its later updates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.decisions import Alert, Prompt, Suppressed, get_first_id
from prompting.formatting import _
from prompting.journal.records import (
    AckRecord,
    AlertRatingRecord,
    AnswerRecord,
    DeliveryRecord,
    JournalRecord,
    MessageRecord,
    ReopenRecord,
    UnsentRecord,
    is_manual_prompt,
)

ENTRY_RECORD_TYPES: tuple[type[JournalRecord], ...] = (
    *(Prompt, Suppressed, UnsentRecord, MessageRecord),
    *(Alert, DeliveryRecord, AckRecord, AnswerRecord, ReopenRecord, AlertRatingRecord),
)


class LegendKey(StrEnum):
    """A key of `LEGEND` in entries.js."""

    SAID = auto()
    SHADOW = auto()
    UNSENT = auto()
    BY_HAND = auto()
    MESSAGE = auto()
    SUPPRESSED = auto()
    UNPROVEN = auto()
    ALERT = auto()


@dataclass(slots=True)
class Entry:
    """A prompt or an alert. The field names are the JSON keys that entries.js reads."""

    id: str
    key: LegendKey
    time: float
    text: str
    level: int | None = None
    reason: str = ""
    suppression_reason: str = ""
    helpful: bool | None = None
    acknowledged: bool = False
    is_normal: bool = False
    updates: list[tuple[float, str]] = field(default_factory=list)

    def add_update(self, time: float, text: str, ignore_numbers: bool = False) -> None:
        """Append an update, replacing any equal one, since an alert may repeat for days."""

        def get_key(update_text: str) -> str:
            return re.sub(r"\d+", "0", update_text) if ignore_numbers else update_text

        key = get_key(text)
        self.updates = [update for update in self.updates if get_key(update[1]) != key]
        self.updates.append((time, text))


def build_entries(records: Iterable[JournalRecord], ratings: Mapping[str, bool]) -> list[Entry]:
    """Return the entries of `records`, oldest first. `ratings` is keyed by prompt id."""
    entries: dict[str, Entry] = {}
    for record in records:
        if isinstance(record, Prompt | Suppressed):
            entries[record.id] = _create_prompt_entry(record, ratings.get(record.id))
        elif isinstance(record, Alert) and record.id == get_first_id(record.id):
            entries[record.id] = Entry(record.id, LegendKey.ALERT, record.time, record.text)
        elif entry := entries.get(get_first_id(_get_target_id(record))):
            _apply_update(entry, record)
    return list(entries.values())


def _create_prompt_entry(prompt: Prompt | Suppressed, helpful: bool | None) -> Entry:
    entry = Entry(
        prompt.id,
        LegendKey.SAID,
        prompt.time,
        prompt.text,
        prompt.level,
        prompt.reason,
        helpful=helpful,
    )
    if isinstance(prompt, Suppressed):
        entry.key = LegendKey.UNPROVEN if prompt.cause == Cause.UNPROVEN else LegendKey.SUPPRESSED
        entry.suppression_reason = describe_cause(prompt.cause)
    elif is_manual_prompt(prompt):
        entry.key = LegendKey.BY_HAND
    elif prompt.shadow:
        entry.key = LegendKey.SHADOW
    return entry


def _get_target_id(record: JournalRecord) -> str:
    """Return the id of the prompt or alert that `record` updates, or an empty string."""
    match record:
        case Alert() | AckRecord():
            return record.id
        case UnsentRecord() | MessageRecord():
            return record.prompt_id
        case DeliveryRecord() | AnswerRecord() | ReopenRecord() | AlertRatingRecord():
            return record.alert_id
    return ""


def _apply_update(entry: Entry, record: JournalRecord) -> None:
    time = record.time
    match record:
        case Alert():
            text = _("Repeated") if record.text.endswith(entry.text) else record.text
            # A repeat may differ by its growing duration, but each opening of a box is news.
            entry.add_update(time, text, ignore_numbers=record.kind != "medicine")
        case UnsentRecord():
            entry.key = LegendKey.UNSENT
            entry.add_update(time, _("Not said: {reason}", reason=record.reason))
        case MessageRecord() if entry.key != LegendKey.UNSENT:
            entry.key = LegendKey.MESSAGE
        case DeliveryRecord(succeeded=True):
            entry.add_update(time, _("Sent to {name}", name=record.contact))
        case DeliveryRecord():
            text = _(
                "Not sent to {name}: {reason}", name=record.contact, reason=record.error_message
            )
            entry.add_update(time, text)
        case AnswerRecord():
            entry.add_update(time, _("Answered by {name}", name=record.contact))
        case AckRecord() if entry.key == LegendKey.ALERT:
            entry.acknowledged = True
            entry.add_update(
                time, _("Checked, and found to be over") if record.checked else _("Seen")
            )
        case AckRecord():
            entry.add_update(time, _("The resident answered Done"))
        case AlertRatingRecord():
            entry.is_normal = record.is_normal
            entry.add_update(
                time, _("Marked as normal") if record.is_normal else _("Mark taken back")
            )
        case ReopenRecord():
            entry.acknowledged = False
            entry.add_update(time, _("Opened again"))
