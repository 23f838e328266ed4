"""The monthly averages of the daily measures, as a one-page HTML report and as CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from prompting.engine.decisions import Alert, DailyMeasures, Decision
from prompting.engine.trends.measures import MEASURES, Measure, Unit
from prompting.formatting import escape_formula, resolve_language
from prompting.formatting.jinja import install_translation
from prompting.home import Home
from prompting.summaries.lanes import SHARED_ASSETS_DIRECTORY
from prompting.summaries.local_time import get_local_date

MONTH_COUNT = 6
MAX_ALERTS = 3
MIN_DAY_COUNT = 7
"""An average of fewer days is marked as unreliable."""
CSV_COLUMNS = ("home", "month", "measure", "unit", "days", "average")
_STYLESHEETS = ("base.css", "month-report.css")


@dataclass(frozen=True, slots=True)
class MonthAverage:
    """The average of one measure over the `day_count` days of a month that observed it."""

    value: float
    day_count: int


@dataclass(frozen=True, slots=True)
class MonthReport:
    """Each month is identified by its first day. Months and alerts are oldest first."""

    home_name: str
    language: str
    day_counts: dict[date, int]
    averages: dict[Measure, dict[date, MonthAverage]]
    alerts: list[tuple[date, str]]

    @property
    def months(self) -> list[date]:
        """The months that fit on the page."""
        return list(self.day_counts)[-MONTH_COUNT:]

    def format_html(self, is_standalone: bool = False) -> str:
        """Return an HTML fragment or, if `is_standalone`, a document with its styles inlined."""
        stylesheets = _STYLESHEETS if is_standalone else ()
        months = self.months
        return (
            _get_environment(self.language)
            .get_template("month-report.html")
            .render(
                report=self,
                months=months,
                alerts=[(day, text) for day, text in self.alerts if day >= months[0]][-MAX_ALERTS:],
                min_day_count=MIN_DAY_COUNT,
                styles=[
                    (SHARED_ASSETS_DIRECTORY / name).read_text("utf-8") for name in stylesheets
                ],
            )
        )

    def format_csv(self) -> str:
        """Return a row for each month and measure, including the months that the page omits."""
        writer = csv.writer(output := io.StringIO())
        writer.writerow(CSV_COLUMNS)
        for month in self.day_counts:
            for measure, averages in self.averages.items():
                if average := averages.get(month):
                    is_time = measure.unit is Unit.TIME_OF_DAY
                    value = (
                        measure.format_value(average.value) if is_time else f"{average.value:.2f}"
                    )
                    labels = escape_formula(self.home_name), f"{month:%Y-%m}", measure.id
                    writer.writerow([*labels, measure.unit.name.lower(), average.day_count, value])
        return output.getvalue()


def build_month_report(
    home: Home, decisions: Iterable[Decision], last_month: date = date.max, language: str = ""
) -> MonthReport:
    """Summarise the `DailyMeasures` and `change` alerts in `decisions`, up to `last_month`.

    The page is in `language`, or by default in that of `home`.
    """
    values_by_day: defaultdict[date, dict[str, int]] = defaultdict(dict)
    alerts = []
    for decision in decisions:
        if isinstance(decision, DailyMeasures):  # a clock that is set back repeats a date
            values_by_day[date.fromisoformat(decision.date)].update(decision.values)
        elif isinstance(decision, Alert) and decision.kind == "change" and not decision.repeat:
            alerts.append((get_local_date(home, decision.time), decision.text))
    days_by_month: defaultdict[date, list[dict[str, int]]] = defaultdict(list)
    for day, values in sorted(values_by_day.items()):
        if (month := day.replace(day=1)) <= last_month:
            days_by_month[month].append(values)
    averages: defaultdict[Measure, dict[date, MonthAverage]] = defaultdict(dict)
    for measure in MEASURES.values():
        for month, days in days_by_month.items():
            if series := [values[measure.id] for values in days if measure.id in values]:
                averages[measure][month] = MonthAverage(
                    measure.compute_average(series), len(series)
                )
    return MonthReport(
        home.display_name,
        resolve_language(language or home.language),
        {month: len(days) for month, days in days_by_month.items()},
        dict(averages),
        [(day, text) for day, text in alerts if averages and day.replace(day=1) <= last_month],
    )


@cache
def _get_environment(language: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("prompting.summaries"), autoescape=True, undefined=StrictUndefined
    )
    install_translation(environment, lambda: language)
    return environment
