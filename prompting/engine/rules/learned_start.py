"""Prompts once for an activity or routine with a learned start, if it is overdue and unobserved.

It is a routine whose evidence and due time come from the model. So outages, sensor faults, absence,
sleep, visits and restarts are all handled by `RoutineRule`.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import override

from prompting.classifier.learned_start import ANCHOR_LEAD, LearnedStart, Recogniser
from prompting.classifier.model import Model
from prompting.engine.causes import Cause
from prompting.engine.learned.tracker import ActivityTracker
from prompting.engine.policy.speech import SpeechGate
from prompting.engine.rules.routine import MEAL_OUT_SECONDS, RoutineOccurrence, RoutineRule
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.rules.start_risk import get_start_risk
from prompting.engine.state import Fault
from prompting.features.sensor_traces import FeatureVector
from prompting.features.trace_samples import SAMPLE_INTERVAL, TraceSampler
from prompting.formatting import HOUR, MINUTE, _, format_duration
from prompting.home import Home
from prompting.home.everyday import Routine

IN_PROGRESS_SCORE = 0.3
"""A sample with this score postpones the prompt, since the activity may have begun."""
DEPARTURE_MARGIN = 20 * MINUTE
"""A resident who leaves within this time of the median start may be doing it elsewhere."""


def create_start_rules(
    model: Model, speech: SpeechGate, health: SensorHealth, tracker: ActivityTracker | None
) -> Iterator[LearnedStartRule]:
    """Yield a rule for each start of `model` that applies to the home, unless it is unsafe."""
    home = speech.home
    model.validate_home(home)
    for id, start in model.starts.items():
        if start.is_applicable(home, id) and not get_start_risk(home, id, start.required_sensors):
            yield LearnedStartRule(id, start, speech, health, tracker)


def describe_anchor(home: Home, activity_id: str, is_end: bool) -> str:
    """Return a phrase for an anchor's event, such as "getting up" or "the start of Dress"."""
    if not activity_id:
        return _("getting up")
    activity = home.activities.get(activity_id)
    template = _("the end of {activity}") if is_end else _("the start of {activity}")
    return template.format(activity=activity.name if activity else activity_id)


def _derive_routine(home: Home, id: str, start: LearnedStart) -> Routine:
    """Return the routine or activity `id` of `home` as a routine with the settings of `start`."""
    if (routine := home.routines.get(id)) is None:
        activity = home.activities[id]
        routine = Routine.model_construct(
            name=activity.name,
            window=start.window,
            meal=activity.is_meal,
            prompt=activity.prompt,
            wording=activity.wording.hint,
        )
        if not activity.alert:
            routine.alert_after_misses = None
    learned_settings = {
        "rooms": [],
        "sensors": start.required_sensors,
        "window": start.window,
        "takes": start.recogniser.required_seconds,
        "adapt": False,
    }
    return routine.model_copy(update=learned_settings)


class LearnedStartRule(RoutineRule):
    """Tracks one learned start from day to day.

    The day's evidence, due time and result are saved. The sensor traces are not, and recover within
    minutes of a restart.
    """

    def __init__(
        self,
        id: str,
        start: LearnedStart,
        speech: SpeechGate,
        health: SensorHealth,
        tracker: ActivityTracker | None,
    ) -> None:
        """`tracker` is the model's step tracker, if it has one."""
        super().__init__(id, speech, health, _derive_routine(speech.home, id, start))
        self.start, self.sensors, self._tracker = start, start.layout.sensor_indices, tracker
        is_proven = start.held_out_counts.is_proven or self.home.study
        # Only a proven start has a `routine_key`.
        speak = "always" if id in self.home.routines else self.home.activities[id].speak
        self._may_prompt = is_proven if speak == "proven" else speak == "always"
        self._window_cache = (math.nan, math.nan)
        self._reset_samples()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        if not (active and self.shared.sensors[sensor].fault == Fault.CHATTERING):
            self._sampler.handle_change(time, sensor, active)
        if (occurrence := self._get_open_occurrence(time)) is None:
            self._sampler.due = math.inf  # the traces stay current, but no sample is needed
            return False
        return self._sampler.due < self.due or time >= occurrence.closes

    @override
    def run_due_actions(self, now: float) -> None:
        sample = self._sampler.take_sample() if now >= self._sampler.due else None
        if occurrence := self._get_open_occurrence(now):
            self._update_due_time(now, occurrence, sample)
            if occurrence.initial_time_out is not None:
                self._add_evidence(now, occurrence, sample)
                occurrence.was_home |= self._was_home_at_median_start(now, occurrence)
        super().run_due_actions(now)
        self.due = min(self.due, self._sampler.due)

    @override
    def handle_outage(self, now: float) -> None:
        super().handle_outage(now)
        self._sampler = TraceSampler(self.start.layout)  # a held sensor's OFF may be lost

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        super().handle_clock_jump(now, seconds)
        self._reset_samples()

    def _get_open_occurrence(self, now: float) -> RoutineOccurrence | None:
        """Return the current occurrence if it is undecided, and its anchor can occur by `now`."""
        occurrence = self.state.current
        is_open = occurrence and not occurrence.result and now >= occurrence.opens - ANCHOR_LEAD
        return occurrence if is_open else None

    def _reset_samples(self) -> None:
        self._sampler = TraceSampler(self.start.layout)
        self._anchor_evidence: deque[tuple[float, float]] = deque()

    def _add_evidence(
        self, now: float, occurrence: RoutineOccurrence, sample: FeatureVector | None
    ) -> None:
        seconds = 0.0 if sample is None else self.start.recogniser.predict_seconds(sample)
        if self._is_marked(now):
            seconds = occurrence.required_seconds
        if seconds >= IN_PROGRESS_SCORE * SAMPLE_INTERVAL:
            self.state.meter.last_activity_at = now
        if self.presence.has_visitor:
            occurrence.visitor_seconds += seconds
        elif seconds and self.presence.out_since is None:
            self._add_activity(now, occurrence, seconds)

    def _was_home_at_median_start(self, now: float, occurrence: RoutineOccurrence) -> bool:
        """Return whether it is overdue, and the resident was at home at its median start."""
        if now < occurrence.closes or self.presence.is_absence_expected(now):
            return False
        departed_at = self.presence.out_since or now
        time_out = self.presence.get_time_out(now) - (occurrence.initial_time_out or 0.0)
        earlier_time_out = time_out - (now - departed_at)
        median_start = occurrence.opens + self.start.median_delay_seconds
        return departed_at > median_start + DEPARTURE_MARGIN and earlier_time_out < MEAL_OUT_SECONDS

    def _is_marked(self, now: float) -> bool:
        """A tracker also sets `activity_times` on a brief recognition, which is no evidence."""
        if self._tracker:
            return self._tracker.activity == self._tracker.marked_activity == self.id
        return self.shared.activity_times.get(self.id) == now

    def _get_clock_due_time(self, occurrence: RoutineOccurrence) -> float:
        if self._window_cache[0] != occurrence.opens:
            window, zone = self.routine.window, self.home.zone
            self._window_cache = window.get_next_occurrence(occurrence.opens, zone)
        return self._window_cache[1]

    def _update_due_time(
        self, now: float, occurrence: RoutineOccurrence, sample: FeatureVector | None
    ) -> None:
        """Move `occurrence.closes` by the anchor. Its saved value shows that this has been done."""
        if (anchor := self.start.anchor) is None or occurrence.prompt_id:
            return
        closes = self._get_clock_due_time(occurrence)
        if anchor.recogniser is None:
            anchor_time = self.presence.get_rising_time(now)
            occurrence.closes = self.start.get_due_time(closes, anchor_time)
        elif (
            sample is not None
            and now <= occurrence.closes == closes
            and not self.presence.has_visitor
            and self._add_anchor_evidence(now, anchor.recogniser, sample)
        ):
            occurrence.closes = self.start.get_due_time(closes, now)

    def _add_anchor_evidence(
        self, now: float, recogniser: Recogniser, sample: FeatureVector
    ) -> bool:
        """Return whether the anchor has been observed, with `sample` added."""
        evidence = self._anchor_evidence
        evidence.append((now, recogniser.predict_seconds(sample)))
        while evidence[0][0] <= now - HOUR:
            evidence.popleft()
        return sum(seconds for _, seconds in evidence) >= recogniser.required_seconds

    @override
    def _get_uncertainty(self, now: float, occurrence: RoutineOccurrence) -> str:
        """An unproven recogniser's silence is no evidence, for a prompt or for the carer."""
        return super()._get_uncertainty(now, occurrence) if self._may_prompt else Cause.UNPROVEN

    @override
    def _describe_need(self, occurrence: RoutineOccurrence) -> str:
        format_time, anchor = self.context.format_time, self.start.anchor
        opens = format_time(occurrence.opens)
        if anchor and occurrence.closes != self._get_clock_due_time(occurrence):
            return _(
                "it usually begins within {duration} of {event}, and has not been recognised "
                "since {time}",
                duration=format_duration(anchor.delay_seconds),
                event=describe_anchor(self.home, anchor.activity, anchor.is_end),
                time=opens,
            )
        return _(
            "it usually begins by {due_time}, and has not been recognised since {time}",
            due_time=format_time(occurrence.closes),
            time=opens,
        )
