from contextlib import closing

from prompting.engine.decisions import DailyMeasures
from prompting.formatting import DAY
from prompting.journal.database import MEASURE_RETENTION_DAYS, Journal, JournalReader
from prompting.journal.records import HelpNeededRecord


def test_daily_measures_outlive_other_rows_for_three_years(tmp_path):
    day_count = MEASURE_RETENTION_DAYS + 10
    with closing(Journal(tmp_path / "home.sqlite", retention_days=90)) as journal:
        for day in range(day_count):
            journal.append_record(HelpNeededRecord(day * DAY))
            journal.append_record(DailyMeasures(day * DAY + 1, "2026-01-01", {"outings": day}))
        journal.commit({})
        while journal.prune_rows():
            pass
    reader = JournalReader(journal.path)
    outing_counts = [record.values["outings"] for record in reader.read_records(DailyMeasures)]
    assert outing_counts == list(range(10, day_count))
    assert len(reader.read_records(HelpNeededRecord)) == 90
    assert reader.read_time_range() == ((day_count - 90) * DAY, (day_count - 1) * DAY)
