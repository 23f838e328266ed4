"""Peak detection: a run of scores above the threshold raises one need, at its peak."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Protocol

from prompting.engine.causes import Cause
from prompting.features.sensor_traces import TICK

MIN_RISE_FACTOR = 1.05
"""A score is still rising if it exceeds the run's peak by this factor."""
PEAK_TIMEOUT = 10.0
"""Seconds after which a run triggers even though its score is still rising."""
MIN_COOLDOWN = 60.0
"""The minimum of seconds between two needs, whatever the home's `policy.pause`."""


class NoNeedCause(StrEnum):
    """Why a score sample raised no need. The values are stored in the journal."""

    NONE = ""
    NEVER_PROMPTED = Cause.PROMPTS_DISABLED
    NO_CLASSIFIER = "too few cues"
    NO_THRESHOLD = "budget too low"
    LOW_CONFIDENCE = Cause.UNCONFIRMED
    BELOW_THRESHOLD = Cause.BELOW_THRESHOLD
    RISING = "rising"
    COOLDOWN = Cause.COOLDOWN


class TimedScore(Protocol):
    """Any object with a need score, its time and its activity."""

    @property
    def time(self) -> float: ...
    @property
    def activity(self) -> str: ...
    @property
    def score(self) -> float: ...


class PeakTrigger:
    """Tracks the current run of scores that reach the threshold."""

    def __init__(self, pause: float) -> None:
        self._cooldown = max(pause, MIN_COOLDOWN)
        self._activity = ""
        self._run_start = self._last_score_at = self._triggered_at = -math.inf
        self._peak_score = 0.0

    def add_score(self, time: float, activity: str, score: float) -> NoNeedCause:
        """Add a `score` that reaches the threshold. Return `NoNeedCause.NONE` if it triggers.

        A run's first score always counts as rising, so an isolated high score never triggers.
        """
        if time - self._last_score_at > TICK or activity != self._activity:
            self._activity, self._run_start, self._peak_score = activity, time, 0.0
        is_rising = (
            score > self._peak_score * MIN_RISE_FACTOR and time - self._run_start < PEAK_TIMEOUT
        )
        self._last_score_at = time
        self._peak_score = max(self._peak_score, score)
        if self._triggered_at >= self._run_start or time - self._triggered_at < self._cooldown:
            return NoNeedCause.COOLDOWN
        if is_rising:
            return NoNeedCause.RISING
        self._triggered_at = time
        return NoNeedCause.NONE


def find_triggers[Sample: TimedScore](
    samples: Iterable[Sample], threshold: float, pause: float
) -> list[Sample]:
    """Return those of `samples` that raise a need at `threshold`."""
    trigger = PeakTrigger(pause)
    return [
        sample
        for sample in samples
        if sample.score >= threshold
        and not trigger.add_score(sample.time, sample.activity, sample.score)
    ]
