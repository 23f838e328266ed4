"""The model that `prompting train` learns: a tracker, two prompt classifiers, and starts."""

import hashlib
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, with_config

from prompting.classifier.learned_start import LearnedStart
from prompting.classifier.precision import PrecisionCounts
from prompting.classifier.scorers import Scorer
from prompting.classifier.tracker import TrackerModel
from prompting.classifier.trees import TreeEnsemble
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import ACTIVITY_COLUMN
from prompting.formatting import format_count, format_list
from prompting.home import Home

UNREACHABLE_THRESHOLD = 2.0
"""A threshold that no score reaches, so that the model never prompts."""
DEFAULT_SUPPORT_FACTORS = (0.5, 2.0)
"""The odds multipliers for low and high support, where a study gives no evidence."""
ACTIVITY_TREES_WEIGHT = 0.4
"""The weight of an activity's trees, against those that were fitted on all activities."""


@dataclass(frozen=True)
class PromptClassifier:
    """Scores step features for the need of a prompt. Format 1 lacks the optional fields."""

    imminent_scorer: Annotated[Scorer, Field(alias="now")]
    """Predicts a cue within seconds. Before format 3, it is always boosted trees."""
    upcoming_trees: Annotated[TreeEnsemble, Field(alias="later")]
    """Predict a cue that is still too far ahead to prompt for."""
    thresholds: Annotated[dict[float, float], Field(alias="thresholds")]
    """By budget: the score at which held-out people got at most that many false prompts an hour."""
    precision_counts: Annotated[dict[str, PrecisionCounts], Field(alias="record")] = field(
        default_factory=dict
    )
    """By activity id: the true and false prompts to held-out people, at the model's budget."""
    support_factors: Annotated[dict[int, tuple[float, float]], Field(alias="support")] = field(
        default_factory=dict
    )
    """By activity index: the odds multipliers for low and for high support."""
    upcoming_penalty: Annotated[float, Field(alias="waiting")] = 0.7
    """The weight with which the score of `upcoming_trees` is subtracted."""
    activity_trees: Annotated[dict[int, TreeEnsemble], Field(alias="own")] = field(
        default_factory=dict
    )
    """By activity index: trees like `imminent_scorer`, fitted on that activity alone."""

    def predict_score(self, vector: FeatureVector, support_level: float = 0.0) -> float:
        """Return the need score of `vector`, from 0 to 1, adjusted for `support_level`."""
        activity_index = int(vector[ACTIVITY_COLUMN])
        imminent_score = activity_score = self.imminent_scorer.predict_score(vector)
        if activity_index in self.activity_trees:
            activity_score = self.activity_trees[activity_index].predict_score(vector)
        upcoming_score = self.upcoming_trees.predict_score(vector)
        score = max(
            combine_scores(imminent_score, activity_score, upcoming_score, self.upcoming_penalty),
            0.0,
        )
        if not support_level:
            return score
        low_factor, high_factor = self.support_factors.get(activity_index, DEFAULT_SUPPORT_FACTORS)
        factor: float = (high_factor if support_level > 0 else low_factor) ** abs(support_level)
        return score * factor / (1 - score + score * factor)


def combine_scores[Scores: (float, NDArray[np.float64])](
    imminent: Scores, activity: Scores, upcoming: Scores, upcoming_penalty: float
) -> Scores:
    """Blend the `imminent` and `activity` scores, and subtract the weighted `upcoming` score.

    A need gets one prompt, so prompting now is worth less if a better time is likely to follow.
    """
    return imminent + ACTIVITY_TREES_WEIGHT * (activity - imminent) - upcoming_penalty * upcoming


@with_config(ConfigDict(extra="forbid"))  # nested dataclasses inherit this
@dataclass(frozen=True, repr=False)
class Model:
    """The content of a model file."""

    tracker: Annotated[TrackerModel | None, Field(alias="tracker")]
    """None if the logs had neither cues nor steps, and only `starts` were learned."""
    budget: Annotated[float, Field(alias="budget")]
    """The maximum of false prompts per hour of activity."""
    marked_classifier: Annotated[PromptClassifier | None, Field(alias="when_told")]
    """For attempts that began with a start mark. None if the logs had too few cues."""
    recognised_classifier: Annotated[PromptClassifier | None, Field(alias="when_recognised")]
    """For attempts that were recognised from sensors. None if the logs had too few cues."""
    next_steps: Annotated[dict[str, list[str]], Field(alias="next_steps")]
    """For each activity that may be prompted: by tracked step index, the step to prompt for."""
    training_fingerprints: Annotated[list[str], Field(alias="trained_on")]
    """The `compute_fingerprint` of each training log."""
    starts: Annotated[dict[str, LearnedStart], Field(alias="starts")] = field(default_factory=dict)
    """By activity id. Formats 1 and 2 lack it."""

    def __repr__(self) -> str:
        if self.tracker is None:
            return f"<Model of {format_count(len(self.starts), 'learned start')}>"
        layout = self.tracker.layout
        return (
            f"<Model of {len(layout.sensors)} sensors and {len(layout.steps)} activities, "
            f"prompting in {len(self.next_steps)}; budget {self.budget:g}>"
        )

    @property
    def layouts(self) -> list[FeatureLayout]:
        """The layouts of the tracker and of each start."""
        return [part.layout for part in (self.tracker, *self.starts.values()) if part]

    @property
    def sensors(self) -> list[str]:
        """The ids of the home's sensors that any part of the model reads."""
        return list(dict.fromkeys(id for layout in self.layouts for id in layout.sensor_indices))

    @property
    def budgets(self) -> list[float]:
        """The budgets that have a stored threshold, in ascending order."""
        if self.marked_classifier is None:
            return [self.budget]
        return sorted(self.marked_classifier.thresholds)

    def get_classifier(self, use_activity_marks: bool) -> PromptClassifier | None:
        """Return the classifier for marked attempts, or that for recognised ones."""
        return self.marked_classifier if use_activity_marks else self.recognised_classifier

    def get_threshold(self, budget: float, use_activity_marks: bool) -> float:
        """Return the score at which a need is raised under `budget`."""
        classifier = self.get_classifier(use_activity_marks)
        return classifier.thresholds[budget] if classifier else UNREACHABLE_THRESHOLD

    def get_precision_counts(self, activity: str, use_activity_marks: bool) -> PrecisionCounts:
        """Return the held-out `PrecisionCounts` of `activity`; zeros for a file of format 1."""
        classifier = self.get_classifier(use_activity_marks)
        return (
            classifier.precision_counts.get(activity, PrecisionCounts())
            if classifier
            else PrecisionCounts()
        )

    def is_training_log(self, log: Log) -> bool:
        """Return whether the model was trained on `log`."""
        return compute_fingerprint(log, self.sensors) in self.training_fingerprints

    def validate_home(self, home: Home) -> None:
        """Raise `PromptingError` if `home` lacks a sensor or step that the model uses.

        The silence of a missing sensor would be scored as a stalled person.
        """
        if missing_sensors := [sensor for sensor in self.sensors if sensor not in home.sensors]:
            raise PromptingError(
                f'the model needs {len(missing_sensors)} sensors that home "{home.name}" does not '
                f"list ({format_list(missing_sensors, 5)}); use the home file it was trained with, "
                "run `prompting transfer`, or train again"
            )
        for activity_id, steps in self.next_steps.items():
            activity = home.activities.get(activity_id)
            for step in steps:
                if activity and step and not activity.get_step(step):
                    raise PromptingError(
                        f'the model prompts for step "{step}" of "{activity_id}", which home '
                        f'"{home.name}" does not list; put the step back, or train again'
                    )


def create_start_model(starts: Mapping[str, LearnedStart]) -> Model:
    """Return a model that has `starts` and no step tracker, and so no use for a budget."""
    return Model(None, 0.0, None, None, {}, [], dict(starts))


def compute_fingerprint(log: Log, sensors: list[str]) -> str:
    """Hash the seconds past the minute of each event of `sensors` in `log`.

    The hash is unchanged if the log is renamed, stripped of annotations or read in another zone.
    """
    sensor_set = set(sensors)
    deciseconds = (
        round(time % 60 * 10)
        for time, sensor in zip(log.times, log.sensors, strict=True)
        if sensor in sensor_set
    )
    return hashlib.sha256(array("q", deciseconds)).hexdigest()[:16]
