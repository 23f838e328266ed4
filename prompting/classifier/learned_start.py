"""The parameters of an activity with `start: learned`: how to recognise it, and when it is due."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from prompting.classifier.arrays import Float32Array
from prompting.classifier.precision import PrecisionCounts, is_proven
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.trace_samples import SAMPLE_INTERVAL
from prompting.formatting import DAY, HOUR
from prompting.home import Home
from prompting.home.everyday import Routine
from prompting.home.values import DailyWindow

MIN_DAILY_FRACTION = 2 / 3
"""An activity that was done on a smaller fraction of days is no habit, and is never overdue."""
FALSE_PROMPT_COST = 2
"""In unprompted omissions. Ordinary days are more common in a home than among the trials."""
ANCHOR_LEAD = 2 * HOUR
"""An anchor is recognised from this long before the activity's window opens."""
MAX_ANCHOR_POSTPONEMENT = 2 * HOUR


@dataclass(frozen=True)
class Recogniser:
    """A logistic regression on trace samples. Its scores, summed over an hour, are the evidence."""

    weights: Annotated[Float32Array, Field(alias="weights")]
    bias: Annotated[float, Field(alias="bias", allow_inf_nan=False)]
    required_seconds: Annotated[float, Field(alias="required_seconds", gt=0, le=HOUR)]
    """The evidence within one hour at which the activity counts as observed."""

    def predict_seconds(self, sample: FeatureVector) -> float:
        """Return the seconds of evidence in `sample`: its score times `SAMPLE_INTERVAL`."""
        logit = float(sample.dot(self.weights)) + self.bias
        return SAMPLE_INTERVAL * (0.5 + 0.5 * math.tanh(logit / 2))


@dataclass(frozen=True)
class Anchor:
    """An earlier event of the day that predicts the activity better than the clock does."""

    activity: Annotated[str, Field(alias="activity")]
    """The id of the earlier activity, or "" for getting up, which the occupancy estimate gives."""
    is_end: Annotated[bool, Field(alias="is_end")]
    """Whether the event is the end of `activity`, and not its start."""
    recogniser: Annotated[Recogniser | None, Field(alias="recogniser")]
    delay_seconds: Annotated[float, Field(alias="delay_seconds", gt=-DAY, lt=DAY)]
    """The time from the event until the activity is overdue."""
    max_advance_seconds: Annotated[float, Field(alias="max_advance_seconds", ge=0, lt=DAY)]
    """The limit on bringing the due time forward, since the event may be recognised too early."""


@dataclass(frozen=True)
class TrialCounts:
    """The prompts of one rule on replayed days, with and without the activity."""

    omission_count: Annotated[int, Field(alias="lapses", ge=0)] = 0
    """The days without the activity: those on which it was skipped, or its events were removed."""
    true_positives: Annotated[int, Field(alias="true_positives", ge=0)] = 0
    ordinary_count: Annotated[int, Field(alias="ordinary_days", ge=0)] = 0
    """The days with the activity."""
    false_positives: Annotated[int, Field(alias="false_positives", ge=0)] = 0
    true_reports: Annotated[int, Field(alias="true_reports", ge=0)] = 0
    """The omissions that were reported with no prompt, as when the resident had gone out."""
    false_reports: Annotated[int, Field(alias="false_reports", ge=0)] = 0

    @property
    def precision(self) -> float:
        """The fraction of prompts that fell on an omission; NaN if there was no prompt."""
        prompt_count = self.true_positives + self.false_positives
        return self.true_positives / prompt_count if prompt_count else math.nan

    @property
    def recall(self) -> float:
        """The fraction of omissions that got a prompt; NaN if there was no omission."""
        return self.true_positives / self.omission_count if self.omission_count else math.nan

    @property
    def utility(self) -> int:
        """The omissions that got a prompt, less the cost of the false prompts."""
        return self.true_positives - FALSE_PROMPT_COST * self.false_positives

    @property
    def is_daily(self) -> bool:
        """Whether the activity is a habit. Each day gives one omission, so that counts the days."""
        return self.ordinary_count >= MIN_DAILY_FRACTION * self.omission_count

    @property
    def is_proven(self) -> bool:
        """Whether the activity is a habit, and the precision passes the test of all prompts.

        A report counts as a prompt: whether the resident could hear it says nothing of the model.
        """
        counts = PrecisionCounts(
            self.true_positives + self.true_reports, self.false_positives + self.false_reports
        )
        return self.is_daily and is_proven(counts)


@dataclass(frozen=True)
class LearnedStart:
    """What `train` learns for one activity. Times of day are wall-clock seconds after midnight."""

    layout: Annotated[FeatureLayout, Field(alias="layout")]
    recogniser: Annotated[Recogniser, Field(alias="recogniser")]
    required_sensors: Annotated[list[str], Field(alias="required_sensors", min_length=1)]
    """The sensors whose failure could be mistaken for an omission."""
    opens: Annotated[float, Field(alias="opens", ge=0, lt=DAY)]
    """The time of day from which evidence counts."""
    closes: Annotated[float, Field(alias="closes", ge=0, lt=DAY)]
    """The time of day at which it is overdue, unless its `anchor` has been observed."""
    median_delay_seconds: Annotated[float, Field(alias="usual_delay_seconds", ge=0, lt=DAY)]
    """The time from `opens` until its median start."""
    anchor: Annotated[Anchor | None, Field(alias="anchor")]
    held_out_counts: Annotated[TrialCounts, Field(alias="held_out")]
    routine_key: Annotated[str, Field(alias="routine")] = ""
    """The `get_routine_key` of the routine whose time and evidence it replaces, if any."""

    def is_applicable(self, home: Home, rule_id: str) -> bool:
        """Return whether `home` has its sensors, and a rule `rule_id` that it may drive.

        A routine that was edited after training is driven by its new settings instead.
        """
        if not home.sensors.keys() >= self.layout.sensor_indices.keys():
            return False
        if routine := home.routines.get(rule_id):
            return self.routine_key == get_routine_key(routine)
        return rule_id in home.activities and home.activities[rule_id].has_learned_start

    @property
    def window(self) -> DailyWindow:
        """The daily interval from `opens` to `closes`."""
        times = (datetime.min + timedelta(seconds=seconds) for seconds in (self.opens, self.closes))
        return DailyWindow(*(time.time() for time in times))

    def get_due_time(self, closes: float, anchor_time: float | None) -> float:
        """Return when it is overdue: at `closes`, unless its anchor occurred at `anchor_time`."""
        if self.anchor is None or anchor_time is None:
            return closes
        due_time = max(
            anchor_time + self.anchor.delay_seconds, closes - self.anchor.max_advance_seconds
        )
        return min(due_time, closes + MAX_ANCHOR_POSTPONEMENT)


def get_routine_key(routine: Routine) -> str:
    """Return the settings of `routine` that a learned start replaces, as text."""
    return f"{routine.window} {routine.takes:g} {sorted(routine.rooms)} {sorted(routine.sensors)}"
