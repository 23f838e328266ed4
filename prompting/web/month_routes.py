"""The month-by-month report of one home, and its CSV."""

from datetime import date

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response

from prompting.engine.decisions import Alert, DailyMeasures, Decision
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.web.language import get_language
lazy from prompting.summaries.month_report import MonthReport, build_month_report

blueprint = Blueprint("months", __name__)


@blueprint.get("/months", endpoint="report")
def show_report() -> ResponseReturnValue:
    """Render the months up to `?until=YYYY-MM`, or the latest ones."""
    until = request.args.get("until")
    try:
        last_month = date.strptime(until, "%Y-%m") if until else date.max
    except ValueError:
        raise PromptingError(_("a month is written as year and month: 2026-03")) from None
    report = _read_report(last_month)
    earlier_months = [month for month in report.day_counts if month not in report.months]
    earlier_month = f"{earlier_months[-1]:%Y-%m}" if earlier_months else None
    return render_template("months.html", report=report, earlier_month=earlier_month)


@blueprint.get("/months.csv", endpoint="csv")
def download_csv() -> ResponseReturnValue:
    """Return the averages of all retained months as an attachment."""
    response = Response(_read_report(date.max).format_csv(), mimetype="text/csv")
    response.headers["Content-Disposition"] = "attachment; filename=months.csv"
    return response


def _read_report(last_month: date) -> MonthReport:
    decisions: list[Decision] = g.handle.journal.read_records(DailyMeasures, Alert)
    return build_month_report(g.handle.home, decisions, last_month, get_language())
