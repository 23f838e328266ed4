"""Looks up an alert in the journal, with the carer's rating of it."""

from prompting.engine.decisions import Alert, get_first_id
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.journal.database import JournalReader
from prompting.journal.records import AlertRatingRecord


def read_rated_alert(journal: JournalReader, alert_id: str) -> tuple[Alert, bool]:
    """Return the first revision of `alert_id`, and whether it is marked as normal."""
    first_id = get_first_id(alert_id)
    alerts = [alert for alert in journal.read_records(Alert) if alert.id == first_id]
    if not alerts:
        raise PromptingError(_("no alert {id} is in the journal", id=repr(alert_id[:60])))
    records = journal.read_records(AlertRatingRecord, since=alerts[-1].time)
    ratings = [record.is_normal for record in records if record.alert_id == first_id]
    return alerts[-1], bool(ratings) and ratings[-1]
