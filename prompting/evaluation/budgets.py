"""Replay a log at each of a model's budgets, with only one pass of inference.

A budget changes the threshold, but not the tracked state or any score. So one run records those,
and they are played back to a new engine for each other threshold.
"""

from dataclasses import replace
from typing import NamedTuple, override

from prompting.classifier.model import Model
from prompting.engine.decisions import Decision
from prompting.engine.engine import Engine
from prompting.engine.learned.detector import NeedDetector, NeedInput, ScoreSample
from prompting.engine.play import play
from prompting.events import Log
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import StepFeatures
from prompting.home import Home

type _TrackerState = tuple[
    str | None, str | None, str | None, bool, StepFeatures | None, float, int
]
"""See `_RecordingDetector._record_state`. A plain tuple, since one is built for every event."""


class BudgetReplay(NamedTuple):
    """The engine's decisions by budget, and the score samples, which are the same for all."""

    decisions_by_budget: dict[float, list[Decision]]
    score_samples: list[ScoreSample]
    need_inputs: list[NeedInput]
    """For the needs of all budgets."""


def replay_all_budgets(
    log: Log, home: Home, model: Model, use_activity_marks: bool
) -> BudgetReplay:
    """Replay `log` at each of `model.budgets`."""
    need_inputs: list[NeedInput] = []

    def run_engine(detector: NeedDetector) -> list[Decision]:
        detector.need_inputs = need_inputs
        engine = Engine(home, model, use_activity_marks, detector=detector)
        return list(play(engine, log, use_activity_marks))

    recording = _RecordingDetector(home, model, use_activity_marks)
    by_threshold = {model.get_threshold(model.budget, use_activity_marks): run_engine(recording)}
    by_budget = {}
    for budget in model.budgets:
        threshold = model.get_threshold(budget, use_activity_marks)
        if threshold not in by_threshold:
            budget_model = replace(model, budget=budget)
            playback = _PlaybackDetector(home, budget_model, use_activity_marks, recording)
            by_threshold[threshold] = run_engine(playback)
        by_budget[budget] = by_threshold[threshold]
    return BudgetReplay(by_budget, recording.samples, need_inputs)


class _RecordingDetector(NeedDetector):
    """Records the tracker's state after each call from the engine."""

    def __init__(self, home: Home, model: Model, use_activity_marks: bool) -> None:
        self.states: list[_TrackerState] = []
        self.samples: list[ScoreSample] = []
        self.trace = self.samples
        self.vectors: dict[int, FeatureVector | None] = {}
        """By sample index, for the samples that reach the threshold of any budget."""
        self._min_threshold = min(
            model.get_threshold(budget, use_activity_marks) for budget in model.budgets
        )
        super().__init__(home, model, use_activity_marks)

    @override
    def reset_tracking(self) -> None:
        super().reset_tracking()
        self._record_state()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        super().handle_change(time, sensor, active)
        self._record_state()

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        super().mark_activity(time, activity, starts)
        self._record_state()

    @override
    def run_due_actions(self, now: float) -> None:
        super().run_due_actions(now)
        if self.samples and self.samples[-1].score >= self._min_threshold:
            self.vectors[len(self.samples) - 1] = self._scored_vector
        self._record_state()

    def _record_state(self) -> None:
        state = (
            self.activity,
            self.step,
            self.marked_activity,
            self.is_confident,
            self.features,
            self.due,
            len(self.samples) - 1,
        )
        self.states.append(state)


class _PlaybackDetector(NeedDetector):
    """Raises needs from recorded states and scores. Engine calls do not vary by budget."""

    def __init__(
        self, home: Home, model: Model, use_activity_marks: bool, recording: _RecordingDetector
    ) -> None:
        self._states, self._samples = iter(recording.states), recording.samples
        self._vectors = recording.vectors
        super().__init__(home, model, use_activity_marks)

    @override
    def reset_tracking(self) -> None:
        self._load_next_state()
        self._reset_need()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        self._load_next_state()

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        previous_features = self.features
        self._load_next_state()
        self._clear_need_if_attempt_ended(previous_features)

    @override
    def run_due_actions(self, now: float) -> None:
        self._load_next_state()
        self._update_need(now)

    @override
    def _score_step(self, now: float, activity: str) -> tuple[float, str]:
        sample = self._samples[self._sample_index]
        self._scored_vector = self._vectors.get(self._sample_index)
        return sample.score, sample.next_step

    @override
    def _explain_score(self, now: float, activity: str) -> str:
        return self._samples[self._sample_index].reason

    def _load_next_state(self) -> None:
        (
            self.activity,
            self.step,
            self.marked_activity,
            self.is_confident,
            self.features,
            self.due,
            self._sample_index,
        ) = next(self._states)
