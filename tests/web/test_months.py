"""The month-by-month report, in a real browser."""

import re
from contextlib import closing
from datetime import date, timedelta

from playwright.sync_api import expect

from prompting.engine.decisions import Alert, DailyMeasures
from prompting.engine.trends.measures import MEASURES, Unit
from prompting.engine.trends.rule import MAX_LISTED_SHIFTS, format_alert
from prompting.engine.trends.shifts import Shift
from prompting.journal.database import Journal, get_journal_path
from prompting.summaries.month_report import MAX_ALERTS
from tests.browser import is_within_phone_width
from tests.engine.trends.simulation import create_home
from tests.web.daemon_support import DAY, NOON, run_daemon

DAY_COUNT = 240
VALUE_BY_UNIT = {Unit.COUNT: 2, Unit.MINUTES: 635, Unit.TIME_OF_DAY: 1350}


def write_fullest_journal(state_directory):
    """Write every measure for eight months, and more of the longest alerts than the page lists."""
    today = date(1970, 1, 1) + timedelta(seconds=NOON)
    values = {measure.id: VALUE_BY_UNIT[measure.unit] for measure in MEASURES.values()}
    shift = Shift(MEASURES["active_minutes"], 14, 635, 400, -5)
    with closing(Journal(get_journal_path(state_directory, "flat"))) as journal:
        for age in range(DAY_COUNT, 0, -1):
            time, day = NOON - age * DAY, today - timedelta(age)
            journal.append_record(DailyMeasures(time, day.isoformat(), values))
            if age <= MAX_ALERTS + 1:
                text = format_alert([shift] * MAX_LISTED_SHIFTS, day)
                journal.append_record(Alert(f"alert-{age}", time, "change", text))
        journal.commit({})


def test_report_needs_sign_in_fits_a_phone_and_prints_on_one_page(broker, tab, tmp_path):
    write_fullest_journal(tmp_path)
    with run_daemon(broker, tmp_path, create_home()) as live:
        live.advance_clock(NOON)
        home_url = live.get_sign_in_link().partition("?")[0]
        for path in ("months", "months.csv"):
            assert tab.request.get(home_url + path).status == 401
        tab.set_viewport_size({"width": 360, "height": 740})
        live.open_view(tab)
        tab.get_by_role("link", name="Days").click()
        tab.get_by_role("link", name="Month by month").click()
        expect(tab.get_by_role("row", name="Rest at night")).to_contain_text("10 h 35 min")
        expect(tab.get_by_role("columnheader")).to_have_count(7)
        assert is_within_phone_width(tab)
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type\s*/Page\b", tab.pdf(format=paper))) == 1
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download as CSV").click()
        rows = [line.split(",") for line in download.value.path().read_text().splitlines()]
        assert sum(int(row[4]) for row in rows if row[2] == "outings") == DAY_COUNT

        tab.get_by_role("link", name="Earlier months").click()
        expect(tab.get_by_role("link", name="Latest months")).to_be_visible()
        expect(tab.get_by_role("link", name="Earlier months")).to_have_count(0)
        assert tab.request.get(f"{home_url}months?until=2026-13").status == 400
