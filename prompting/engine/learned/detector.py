"""Score the tracked step with the prompt classifier, and raise a need at the score's peak."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, override

from prompting.classifier.model import UNREACHABLE_THRESHOLD, Model
from prompting.classifier.precision import MIN_PEOPLE, NO_COUNTS
from prompting.engine.learned.feedback import (
    Feedback,
    ProofStatus,
    compute_proof_status,
    compute_support_level,
)
from prompting.engine.learned.tracker import ActivityTracker
from prompting.engine.learned.trigger import NoNeedCause, PeakTrigger
from prompting.engine.need import Need
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import ANOMALOUS_SURPRISE, StepFeatures
from prompting.formatting import _
from prompting.home import Home

MIN_SENSOR_USAGE = 1 / 3
"""An activity's prompts depend on the sensors that at least this fraction of attempts activate."""
SLOW_FACTOR, MIN_SLOW_SECONDS = 2.0, 15.0
"""A reason mentions a duration that exceeds both this multiple of its median and these seconds."""
NO_NEED_TEXTS = frozendict(
    {
        NoNeedCause.NONE: "",
        NoNeedCause.NEVER_PROMPTED: _("This activity is followed, but never prompted."),
        NoNeedCause.NO_CLASSIFIER: _("The model had too few examples to learn when to prompt."),
        NoNeedCause.NO_THRESHOLD: _(
            "At this prompt budget the model never prompts: "
            "every threshold gave too many unwanted prompts."
        ),
        NoNeedCause.LOW_CONFIDENCE: _("It is not sure which activity this is."),
        NoNeedCause.BELOW_THRESHOLD: _("The need score is below the threshold."),
        NoNeedCause.RISING: _(
            "The need score has reached the threshold, and it waits for the peak."
        ),
        NoNeedCause.COOLDOWN: _("It has just raised a need, and does not raise another so soon."),
    }
)


class ScoreSample(NamedTuple):
    """One evaluation of the need score during an activity."""

    time: float
    activity: str
    step: str
    next_step: str
    score: float
    threshold: float
    reason: str
    no_need_cause: NoNeedCause


class NeedInput(NamedTuple):
    """A need, with the feature vector whose score raised it."""

    need: Need
    is_marked: bool
    vector: FeatureVector


class NeedDetector(ActivityTracker):
    """The engine's activity detector for a trained `Model`."""

    trace: list[ScoreSample] | None = None
    """Set it to a list to record every score sample."""
    need_inputs: list[NeedInput] | None = None
    """Set it to a list to record the classifier's input for every need."""
    _scored_vector: FeatureVector | None = None

    def __init__(self, home: Home, model: Model, use_activity_marks: bool = False) -> None:
        if model.tracker is None:
            raise ValueError("model.tracker is None, so there are no steps to track")
        model.validate_home(home)
        self._home, self._model = home, model
        self.prompted_activities = {
            activity_id
            for activity_id, activity in home.activities.items()
            if activity.prompt and not activity.is_rule_based and activity_id in model.next_steps
        }
        """The ids of the activities in which it may raise needs."""
        self.set_feedback(())
        super().__init__(model.tracker, home.zone, use_activity_marks, self.prompted_activities)

    @property
    def is_marked(self) -> bool:
        """Whether the current attempt began with a start mark."""
        return self.marked_activity is not None

    @property
    def no_need_reason(self) -> tuple[str, str]:
        """The cause and sentence for why the last sample raised no need; empty if it raised one."""
        return self._no_need_cause, NO_NEED_TEXTS[self._no_need_cause]

    def set_feedback(self, marks: Sequence[Feedback]) -> None:
        """Replace the carer's marks with `marks`, which are in chronological order."""
        self._feedback = list(marks)
        self.support_level = compute_support_level(self._home.support, marks)

    def get_proof_status(
        self, activity: str, use_activity_marks: bool | None = None
    ) -> ProofStatus:
        """Return whether the prompts of `activity` are proven; by default, in the current mode."""
        if use_activity_marks is None:
            use_activity_marks = self.is_marked
        study_counts = self._model.get_precision_counts(activity, use_activity_marks)
        if len(self._model.training_fingerprints) < MIN_PEOPLE:
            study_counts = NO_COUNTS  # a file of release 0.2.0 has counts from time spans
        return compute_proof_status(study_counts, self._feedback, activity, use_activity_marks)

    def get_required_sensors(self, activity: str) -> Collection[str]:
        """Return the sensors whose failure could be mistaken for a need in `activity`."""
        tracker = self._tracker_model
        if activity not in tracker.activity_stats:
            return ()
        sensors = tracker.layout.sensors
        usages = zip(sensors, tracker.activity_stats[activity].sensor_usage, strict=True)
        used_sensors = {sensor for sensor, usage in usages if usage >= MIN_SENSOR_USAGE}
        return set(tracker.layout.get_home_sensors(used_sensors) or tracker.layout.sensor_indices)

    @override
    def reset_tracking(self) -> None:
        """Discard the current attempt and need. The carer's marks remain."""
        super().reset_tracking()
        self._reset_need()

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        """Apply a start or end mark, and clear the need if that ends its attempt."""
        previous_features = self.features
        super().mark_activity(time, activity, starts)
        self._clear_need_if_attempt_ended(previous_features)

    @override
    def run_due_actions(self, now: float) -> None:
        """Update the estimates, score the current step, and raise or clear the need."""
        super().run_due_actions(now)
        self._update_need(now)

    def _reset_need(self) -> None:
        self.need = None
        self._trigger = PeakTrigger(self._home.policy.pause)
        self._no_need_cause = NoNeedCause.NONE

    def _clear_need_if_attempt_ended(self, previous_features: StepFeatures | None) -> None:
        if self.features is not previous_features or self.activity is None:
            self.need = None
            self._no_need_cause = NoNeedCause.NONE

    def _update_need(self, now: float) -> None:
        activity, model = self.activity, self._model
        if self.need and self.need.activity != activity:
            self.need = None
        if activity is None:
            self._no_need_cause = NoNeedCause.NONE
            return
        threshold = model.get_threshold(model.budget, self.is_marked)
        score, next_step = self._score_step(now, activity)
        if score < threshold:
            self.need = None
            if not self.features:
                cause = NoNeedCause.NEVER_PROMPTED
            elif threshold >= UNREACHABLE_THRESHOLD:
                has_classifier = model.get_classifier(self.is_marked) is not None
                cause = NoNeedCause.NO_THRESHOLD if has_classifier else NoNeedCause.NO_CLASSIFIER
            elif self.is_confident:
                cause = NoNeedCause.BELOW_THRESHOLD
            else:
                cause = NoNeedCause.LOW_CONFIDENCE
        elif not (cause := self._trigger.add_score(now, activity, score)):
            explanation = self._explain_score(now, activity)
            reason = _(
                "{observation}. Caregivers stepped in at moments like this.",
                observation=explanation,
            )
            self.need = Need(now, activity, next_step, "learned", reason)
            if self.need_inputs is not None and self._scored_vector is not None:
                self.need_inputs.append(NeedInput(self.need, self.is_marked, self._scored_vector))
        self._no_need_cause = cause
        if self.trace is not None:
            step, reason = self.step or "", self._explain_score(now, activity)
            self.trace.append(
                ScoreSample(now, activity, step, next_step, score, threshold, reason, cause)
            )

    def _score_step(self, now: float, activity: str) -> tuple[float, str]:
        """Return the need score, and the id of the step that a prompt would name."""
        features, classifier = self.features, self._model.get_classifier(self.is_marked)
        if not (features and classifier and self.is_confident):
            return 0.0, ""
        vector = self._scored_vector = features.get_vector(now)
        score = classifier.predict_score(vector, self.support_level)
        return score, self._model.next_steps[activity][features.step_index]

    def _explain_score(self, now: float, activity: str) -> str:
        if self.features is None:
            return _("this activity is followed, but never prompted")
        if not self.is_confident:
            return _("not sure which activity this is")
        return _describe_features(self._home, activity, self.features, now)


class _Duration(NamedTuple):
    seconds: float
    median_seconds: float
    template: str
    name: str


_SLOW_TASK_TEXT = _("{seconds:.0f} s on {name}; this usually takes {usual:.0f}")
_SLOW_STEP_TEXT = _('{seconds:.0f} s on "{name}"; this usually takes {usual:.0f}')
_SLOW_LOCATION_TEXT = _("{seconds:.0f} s near {name}; this usually takes {usual:.0f}")
_PROGRESS_TEXT = _("{seconds:.0f} s into {activity}")
_LOCATION_TEXT = _("{seconds:.0f} s into {activity}, near {sensor}")
_RARE_LOCATION_TEXT = _(
    "{seconds:.0f} s into {activity}, near {sensor}; people are seldom there at this stage"
)


def _describe_features(home: Home, activity_id: str, features: StepFeatures, now: float) -> str:
    """Describe for a carer the most overdue duration or, if none is, the person's location."""
    layout, baseline, activity = features.layout, features.baseline, home.activities[activity_id]
    elapsed, sensor_name = now - features.start, ""
    durations = [_Duration(elapsed, baseline.median_seconds, _SLOW_TASK_TEXT, activity.name)]
    if step := activity.get_step(layout.steps[activity_id][features.step_index]):
        seconds, median = now - features.step_start, baseline.step_seconds[features.step_index]
        durations.append(_Duration(seconds, median, _SLOW_STEP_TEXT, step.name))
    if features.location != layout.unknown_location:
        sensor_name = home.sensors[layout.home_sensors[features.location][0]].name
        seconds, median = now - features.arrived_at, baseline.dwell_seconds[features.location]
        durations.append(_Duration(seconds, median, _SLOW_LOCATION_TEXT, sensor_name))
    seconds, median, template, name = max(
        durations, key=lambda duration: duration.seconds / duration.median_seconds
    )
    if seconds > max(SLOW_FACTOR * median, MIN_SLOW_SECONDS):
        return template.format(seconds=seconds, name=name, usual=median)
    if not sensor_name:
        return _PROGRESS_TEXT.format(seconds=elapsed, activity=activity.name)
    is_rare = features.get_location_surprise(now) > ANOMALOUS_SURPRISE
    template = _RARE_LOCATION_TEXT if is_rare else _LOCATION_TEXT
    return template.format(seconds=elapsed, activity=activity.name, sensor=sensor_name)
