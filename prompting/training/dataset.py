"""Prepare logs for training: segment them, record their histories, and validate them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.precision import MIN_PEOPLE
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.features.step_features import compile_extra_features
from prompting.formatting import DAY, format_list
from prompting.home import Home
from prompting.logs import read_logs
from prompting.logs.names import resolve_names
from prompting.scoring import GroundTruth
from prompting.training.folds import assign_people, split_into_segments, split_log_evenly
from prompting.training.history import SensorHistory, record_history

if TYPE_CHECKING:
    from prompting.logs.parser import LogSource

MAX_TOTAL_DAYS = 20 * 365
"""The limit on the logs' total span. One mistyped year would add millions of empty ticks."""
_MAX_LISTED_NAMES = 8

type LogInput = Sequence[Log] | Log | LogSource | Iterable[LogSource]
"""Parsed logs, or anything that `read_logs` accepts."""


def resolve_logs(source: LogInput, home: Home) -> list[Log]:
    """Return the logs of `source`, parsed if necessary, with names spelt as in `home`."""
    if not isinstance(home, Home):
        raise PromptingError(f"home must be what load_home returns, not {home!r:.60}")
    items: Any = source
    if isinstance(source, Log):
        items = [source]
    elif isinstance(source, Iterator):
        items = list(source)
    if not (isinstance(items, Sequence) and items and isinstance(items[0], Log)):
        return read_logs(items, home).logs
    logs = [copy(log) for log in items]
    resolve_names(logs, home)
    return logs


@dataclass(frozen=True)
class Dataset:
    """Training data. `logs`, `histories` and `ground_truths` have one entry per log segment."""

    home: Home
    layout: FeatureLayout
    logs: list[Log]
    histories: list[SensorHistory]
    ground_truths: list[GroundTruth]
    cued_activities: list[str]
    """The activities with a need. In any other, the absence of a cue is no negative label."""
    by_person: bool

    @classmethod
    def from_logs(
        cls,
        logs: Sequence[Log],
        home: Home,
        by_person: bool = False,
        extra_features: Mapping[str, str] | None = None,
    ) -> Dataset:
        """Build a dataset. With too few people, folds are time spans, unless `by_person` is set."""
        by_person = by_person or len(set(assign_people(logs))) >= MIN_PEOPLE
        layout = FeatureLayout.from_home(home)
        if extra_features is not None:
            compile_extra_features(layout, extra_features)
            layout = replace(layout, extra_features=dict(extra_features))
        person_segments = split_into_segments(logs, by_person)
        segments = [segment for _, segment in person_segments]
        if _count_days(segments) > MAX_TOTAL_DAYS:
            raise PromptingError(
                f"the logs span more than {MAX_TOTAL_DAYS} days in all; give fewer"
            )
        histories = [record_history(segment, person, home) for person, segment in person_segments]
        _validate_histories(segments, histories, home)
        prompted = [activity for activity in layout.steps if home.activities[activity].prompt]
        with_needs = {
            need.activity for log in segments for need in GroundTruth.from_log(log, prompted).needs
        }
        cued_activities = [activity for activity in prompted if activity in with_needs]
        ground_truths = [GroundTruth.from_log(log, cued_activities) for log in segments]
        return cls(home, layout, segments, histories, ground_truths, cued_activities, by_person)

    @property
    def people(self) -> list[int]:
        """The person index of each log."""
        return [history.person for history in self.histories]

    @property
    def folds(self) -> NDArray[np.intp]:
        """The fold of each log."""
        return np.array([history.fold for history in self.histories])

    @property
    def need_count(self) -> int:
        """The number of needs in all logs."""
        return sum(len(ground_truth.needs) for ground_truth in self.ground_truths)

    def sample_days(self, day_count: float) -> Dataset:
        """Return about `day_count` days of a dataset without needs: one part of each log."""
        if (part_count := ceil(_count_days(self.logs) / day_count)) <= 1:
            return self
        parts_by_log = (split_log_evenly(log, part_count) for log in self.logs)
        logs = [parts[index % len(parts)] for index, parts in enumerate(parts_by_log)]
        return replace(
            self,
            logs=logs,
            histories=[
                record_history(log, person, self.home)
                for log, person in zip(logs, self.people, strict=True)
            ],
            ground_truths=[GroundTruth.from_log(log, []) for log in logs],
        )

    def describe_unlisted_annotations(self) -> list[str]:
        """Return warnings on the annotated activities and steps that the home file lacks."""
        home_steps = {
            activity_id: {step.id for step in activity.steps}
            for activity_id, activity in self.home.activities.items()
        }
        marked_activities = {mark.activity for log in self.logs for mark in log.marks}
        tags = {(tag.activity, tag.step) for log in self.logs for tag in log.steps + log.step_marks}
        unlisted = {
            "Activities": marked_activities - home_steps.keys(),
            "Steps": [
                f"{activity}-{step}"
                for activity, step in tags
                if activity in home_steps and step not in home_steps[activity]
            ],
        }
        return [
            f"{label} not in the home file, and left out: {_format_names(names)}."
            for label, names in unlisted.items()
            if names
        ]


def _count_days(logs: Iterable[Log]) -> float:
    return sum(max(log.times) - log.times[0] for log in logs) / DAY


def _validate_histories(
    logs: Sequence[Log], histories: Sequence[SensorHistory], home: Home
) -> None:
    """Raise `PromptingError` unless `histories` have a sensor change and a learnable attempt."""
    hint = "`prompting init --from LOG...` drafts a home file that fits"
    if not any(history.times for history in histories):
        sensors = _format_names({sensor for log in logs for sensor in log.sensors})
        raise PromptingError(
            f'home "{home.name}" lists none of the sensors in these logs ({sensors}); {hint}'
        )
    if any(history.attempts for history in histories):
        return
    activities = {attempt.activity for log in logs for attempt in log.attempts()}
    if not activities:
        raise PromptingError(
            "these logs mark no activity from its start to its end, so there is nothing to learn; "
            "without annotations, write the activities in the home file instead"
        )
    raise PromptingError(
        f'home "{home.name}" has none of the activities in these logs '
        f"({_format_names(activities)}) to learn. "
        f"An activity whose steps have `evidence` is written, not learned; {hint}"
    )


def _format_names(names: Iterable[str]) -> str:
    return format_list(sorted(names), _MAX_LISTED_NAMES)
