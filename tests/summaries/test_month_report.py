"""The month-by-month report, and `prompting months`."""

import csv
import random
from contextlib import closing
from datetime import date, datetime, timedelta

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.engine.decisions import Alert, DailyMeasures
from prompting.journal.database import Journal, get_journal_path
from prompting.summaries.month_report import build_month_report
from tests.engine.trends import simulation


def create_days(first_day, day_count, **values):
    days = (first_day + timedelta(index) for index in range(day_count))
    return [DailyMeasures(0.0, day.isoformat(), values) for day in days]


def parse_rows(text):
    return {(row["month"], row["measure"]): row for row in csv.DictReader(text.splitlines())}


@pytest.fixture
def run_months(tmp_path):
    (home_path := tmp_path / "home.yaml").write_text(simulation.HOME.replace("SENDS_OFF", "false"))

    def run_command(*arguments):
        options = ["--home", home_path, "--state", tmp_path]
        return CliRunner().invoke(main, ["months", *map(str, [*arguments, *options])])

    return run_command


def test_average_leaves_out_missing_days_and_spans_midnight():
    days = [
        *create_days(date(2026, 3, 1), 10, outings=2, bedtime=23 * 60 + 50),
        *create_days(date(2026, 3, 11), 10, bedtime=24 * 60 + 30),
        *create_days(date(2026, 4, 1), 3, outings=1),
    ]
    report = build_month_report(simulation.create_home(), days)
    rows = parse_rows(report.format_csv())
    assert {key: (row["days"], row["average"]) for key, row in rows.items()} == {
        ("2026-03", "bedtime"): ("20", "00:10"),
        ("2026-03", "outings"): ("10", "2.00"),
        ("2026-04", "outings"): ("3", "1.00"),
    }
    assert ">1.0*<" in report.format_html()
    assert ">2.0<" in report.format_html()


def test_text_stays_text_in_csv_and_html():
    home = simulation.create_home().model_copy(update={"name": "=cmd|<b>"})
    alert = Alert("alert-1", simulation.get_timestamp(30), "change", "<script>")
    report = build_month_report(home, [*create_days(date(2026, 3, 1), 1, outings=1), alert])
    assert parse_rows(report.format_csv())["2026-03", "outings"]["home"] == "'=cmd|<b>"
    html = report.format_html(is_standalone=True)
    assert "=cmd|&lt;b&gt;" in html
    assert "&lt;script&gt;" in html


def test_command_joins_logs_and_leaves_out_the_days_between_them(run_months, tmp_path):
    rng, log_directory = random.Random(0), tmp_path / "logs"
    log_directory.mkdir()
    for day_index in [*range(20, 27), *range(30, 37)]:
        habits = simulation.Habits(night_trip_count=1 if day_index < 27 else 4)
        (log_directory / f"{99 - day_index}.txt").write_text(
            "".join(
                f"{datetime.fromtimestamp(time, simulation.ZONE):%F %T} {sensor} {value}\n"
                for time, sensor, value in simulation.generate_day(day_index, habits, rng)
            )
        )
    rows = parse_rows(run_months(log_directory).stdout)
    averages = [rows[month, "night_bathroom_visits"]["average"] for month in ("2026-02", "2026-03")]
    assert averages == ["1.00", "4.00"]
    assert rows["2026-03", "kitchen_minutes"]["average"] == "35.00"


def test_command_reads_the_journal_and_reports_bad_input(run_months, tmp_path):
    assert "there is no journal" in run_months().stderr
    with closing(Journal(get_journal_path(tmp_path, "flat"))) as journal:
        for record in create_days(date(2026, 3, 1), 40, outings=2):
            journal.append_record(record)
        journal.commit({})
    html_path, csv_path = tmp_path / "months.html", tmp_path / "months.csv"
    result = run_months("--until", "2026-03", "--report", html_path, "--csv", csv_path)
    assert result.exit_code == 0
    assert list(parse_rows(csv_path.read_text())) == [("2026-03", "outings")]
    assert "Mar 2026" in html_path.read_text()
    assert "no day is measured" in run_months("--until", "2026-02").stderr
    assert "is one of the inputs" in run_months("--csv", journal.path).stderr
    assert "both name" in run_months("--csv", csv_path, "--report", csv_path).stderr
