"""What "done without help" counts, from a real engine's decisions."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from prompting.engine.decisions import Outcome, Prompt
from prompting.engine.engine import Engine
from prompting.formatting import DAY, HOUR
from prompting.home import parse_home
from prompting.journal.annotations import Annotations
from prompting.journal.records import (
    ActivityRecord,
    CorrectionRecord,
    FeedbackRecord,
    HelpNeededRecord,
)
from prompting.web.views.trend import compute_trend

HOME = """
name: flat
zone: America/New_York
mode: live
health: {silent_after: never}
sensors: {caddy: {kind: door}, kettle: {kind: door}, box: {kind: door}}
activities:
  tea:
    patience: 2m
    steps: [{id: bag, evidence: caddy}, {id: boil, evidence: kettle}]
  dust: {steps: [{id: wipe}]}
"""
MEDICINE = "medicine: {pills: {sensor: box, window: 10:30-11:00, early: 1h}}"
TODAY = date(2026, 3, 15)
# The day after daylight saving starts.
MONDAY = datetime(2026, 3, 9, tzinfo=ZoneInfo("America/New_York")).timestamp()
TEN = MONDAY + 10 * HOUR


class SimulatedWeek:
    def __init__(self, home_text=HOME, start=MONDAY):
        self.engine, self.decisions, self.mark_records = Engine(parse_home(home_text)), [], []
        for sensor in ("caddy", "kettle", "box"):
            self.decisions += self.engine.sense(start, sensor, "CLOSE")

    def use_sensor(self, time, sensor):
        self.decisions += self.engine.sense(time, sensor, "OPEN")
        self.decisions += self.engine.sense(time + 2, sensor, "CLOSE")

    def make_tea(self, time, duration):
        self.use_sensor(time, "caddy")
        self.use_sensor(time + duration, "kettle")

    def mark_activity(self, time, activity, starts):
        self.decisions += self.engine.mark_activity(time, activity, starts)
        self.mark_records.append(ActivityRecord(time, activity, starts))

    def compute_weeks(self):
        self.decisions += self.engine.advance(MONDAY + 6.9 * DAY)
        return compute_trend(
            self.engine.home, self.decisions, Annotations(self.mark_records), TODAY
        )

    def count_activities(self):
        return self.compute_weeks()[-1].activities


def test_missed_scheduled_activity_counts_as_not_done():
    week = SimulatedWeek(
        HOME.replace("patience: 2m", "patience: 2m\n    start: {window: 10:30-11:00, early: 1h}")
    )
    for day in (0, 1):
        week.make_tea(TEN + day * DAY, 30)
    assert week.count_activities() == {"alone": 2, "not_done": 5}


def test_attempt_is_unknown_after_outage_and_not_done_after_alert():
    week = SimulatedWeek()
    week.use_sensor(TEN, "caddy")
    week.decisions += week.engine.start_outage(TEN + 30)
    week.decisions += week.engine.end_outage(TEN + 600)
    week.use_sensor(TEN + DAY, "caddy")
    assert week.count_activities() == {"unknown": 1, "not_done": 1}


def test_doses_are_counted():
    week = SimulatedWeek(HOME + MEDICINE)
    week.use_sensor(TEN, "box")
    week.use_sensor(TEN + DAY + 2400, "box")
    for day in range(2, 7):  # check-ins show that the sensor works
        week.decisions += week.engine.sense(TEN + (day - 0.2) * DAY, "box", "CLOSE")
    assert week.compute_weeks()[-1].doses == {"alone": 1, "helped": 1, "not_done": 5}


def test_dose_due_while_away_is_not_counted():
    outcomes = [Outcome(TEN, "pills", TEN, "done", False)]
    outcomes.append(Outcome(TEN + DAY, "pills", TEN + DAY, "out", False))
    weeks = compute_trend(parse_home(HOME + MEDICINE), outcomes, Annotations([]), TODAY)
    assert weeks[-1].doses == {"alone": 1}


@pytest.mark.parametrize(
    ("duration", "mark", "expected"),
    [(30, "", "alone"), (150, "", "helped"), (150, "unwanted", "alone"), (30, "needed", "helped")],
)
def test_marks_override_whether_help_was_needed(duration, mark, expected):
    week = SimulatedWeek()
    week.make_tea(TEN, duration)
    if mark == "needed":
        week.mark_records.append(HelpNeededRecord(TEN + 10))
    elif mark == "unwanted":
        (prompt,) = (decision for decision in week.decisions if isinstance(decision, Prompt))
        week.mark_records.append(FeedbackRecord(TEN + 900, prompt.id, helpful=False))
    assert week.count_activities() == {expected: 1}


def test_marked_attempt_counts_once_unless_withdrawn():
    week = SimulatedWeek()
    week.mark_activity(TEN - 10, "tea", True)
    week.make_tea(TEN, 30)
    for offset, activity, starts in [(60, "tea", False), (70, "dust", True), (80, "dust", False)]:
        week.mark_activity(TEN + offset, activity, starts)
    assert week.count_activities() == {"alone": 2}
    mark_id, attempt = next(iter(Annotations(week.mark_records).attempts.items()))
    week.mark_records.append(CorrectionRecord(TEN + 900, mark_id, before=attempt, after=None))
    assert week.count_activities() == {"alone": 1}


def test_week_starts_at_local_midnight():
    week = SimulatedWeek(start=MONDAY - DAY)
    week.make_tea(MONDAY - 1800, 30)
    week.make_tea(MONDAY + 1800, 30)
    assert [(counts.label, counts.activities) for counts in week.compute_weeks()[-3:]] == [
        ("23 Feb", {}),
        ("2 Mar", {"alone": 1}),
        ("9 Mar", {"alone": 1}),
    ]
