"""Constructs the rules of one home, and runs them in order."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prompting.engine.causes import Cause
from prompting.engine.context import Context
from prompting.engine.decisions import Reason, Silence
from prompting.engine.need import NeedTracker, NullTracker
from prompting.engine.policy.conditions import Conditions
from prompting.engine.policy.display import is_displayed
from prompting.engine.policy.escalation import Escalation
from prompting.engine.policy.notifications import Notifications
from prompting.engine.policy.speech import SpeechGate
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.rules.batteries import Batteries
from prompting.engine.rules.hazard import HazardRule, report_removed_hazards
from prompting.engine.rules.learned_activities import LearnedActivities
from prompting.engine.rules.lost_call import LostCallRule
from prompting.engine.rules.medicine import MedicineBox
from prompting.engine.rules.outages import Outages
from prompting.engine.rules.pause import PauseRule
from prompting.engine.rules.reminders import Reminders
from prompting.engine.rules.routine import RoutineRule
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.rules.sos import SosRule
from prompting.engine.rules.start_reminder import StartReminder
from prompting.engine.rules.visits import VisitRule
from prompting.engine.rules.watch import BaseWatchRule
from prompting.engine.rules.watch_absence import (
    AwayModeRule,
    LateReturnRule,
    NightDoorRule,
    NotBackRule,
)
from prompting.engine.rules.watch_night import UpAtNightRule
from prompting.engine.rules.watch_stillness import NoMovementRule, NotUpRule, TooLongRule
from prompting.engine.rules.written_activity import WrittenActivity
from prompting.engine.status import EngineStatus
from prompting.engine.trends.rule import TrendRule
from prompting.errors import PromptingError
lazy from prompting.classifier.model import Model
lazy from prompting.engine.learned.detector import NeedDetector
lazy from prompting.engine.rules.learned_start import create_start_rules  # loads numpy

_LOW_PRIORITY_CAUSES = frozenset(
    {
        Cause.BELOW_THRESHOLD,
        Cause.PROMPTS_DISABLED,
        Cause.NOT_OVERDUE,
        Cause.TIMEOUT_EXTENDED,
        Cause.COMPLETED,
        Cause.UNCONFIRMED,
        Cause.COOLDOWN,
    }
)
_CONFIGURED_KEY_PREFIXES = (
    "hazard:",
    "medicine:",
    "routine:",
    "start:",
    "visit:",
    "watch:",
    "written:",
)
"""The state of such a rule is left over if the rule has been removed from the home file."""


class RuleScheduler:
    """Holds the rules that a home file asks for, restored from their saved states."""

    def __init__(
        self,
        context: Context,
        tracker: NeedTracker | None,
        detector: NeedDetector | None,
        use_activity_marks: bool,
        model: Model | None = None,
    ) -> None:
        self.context, home = context, context.home
        self.notifications = Notifications(context)
        self.conditions = conditions = Conditions(self.notifications)
        self.presence = presence = PresenceRule(context)
        self.speech = speech = SpeechGate(presence, conditions)
        self.outages = Outages(conditions)
        self.pause = PauseRule(conditions)
        self.health = health = SensorHealth(conditions, self.outages, presence)
        self.escalation = escalation = Escalation(speech, health)
        self.batteries = Batteries(conditions)
        self.reminders = Reminders(speech, health)
        self.sos = SosRule(presence, conditions)
        self.learned = LearnedActivities(escalation, tracker or NullTracker(), detector)
        activities = home.activities.items()
        self.written = {
            n: WrittenActivity(n, escalation, use_activity_marks)
            for n, a in activities
            if a.is_rule_based
        }
        hazard_sensors = dict.fromkeys(hazard.sensor for hazard in home.hazards.values())
        boxes = dict.fromkeys(dose.sensor for dose in home.medicine.values())

        # These run when they are due. Faults come first, as they void needs; then emergencies.
        self._timed_rules: list[Rule[Any]] = [
            self.outages,
            self.pause,
            health,
            presence,
            *(VisitRule(name, presence, self.notifications) for name in home.visits),
            self.sos,
            LostCallRule(presence, conditions, self.outages),
            *(
                HazardRule(sensor, speech)
                for sensor in sorted(hazard_sensors, key=lambda s: not home.sensors[s].is_alarm)
            ),
            speech,
            *self.written.values(),
            *(MedicineBox(sensor, speech, health) for sensor in boxes),
            self.reminders,
            self.batteries,
            AwayModeRule(presence, conditions),
        ]
        start_rules = (
            {rule.id: rule for rule in create_start_rules(model, speech, health, detector)}
            if model and model.starts
            else {}
        )
        # These depend on what the others have just done, so they run unless idle.
        self._dependent_rules: list[Rule[Any]] = [
            self.learned,
            *(
                StartReminder(name, a.start, escalation)
                for name, a in activities
                if a.start and not a.start.is_intraday
            ),
            escalation,
            *_create_watch_rules(speech),
            *(RoutineRule(id, speech, health) for id in home.routines if id not in start_rules),
            *start_rules.values(),
            TrendRule(presence, self.notifications),
        ]
        # These run last, so that nothing is repeated that another rule is about to clear.
        self._alerting_rules: list[Rule[Any]] = [conditions, self.notifications]
        self.rules = [*self._timed_rules, *self._dependent_rules, *self._alerting_rules]
        self._discard_removed_rules()
        conditions.get_current_text = self._describe_condition
        self.listeners: dict[str, list[Rule[Any]]] = {sensor: [] for sensor in home.sensors}
        for rule in self.rules:
            for sensor in rule.sensors:
                self.listeners[sensor].append(rule)
        self._explaining_rules = [
            rule
            for rule in self.rules
            if type(rule).get_silence_reasons is not Rule.get_silence_reasons
        ]
        self.due = math.inf
        """The time of the next action of any rule, apart from the learned activities' watcher."""

    def run_due_actions(self, now: float) -> None:
        """Run the rules that are due or, after `Context.request_review`, all of them."""
        context = self.context
        while True:
            is_review, context.is_review_pending = context.is_review_pending, False
            for rule in self._timed_rules:
                if is_review or context.is_review_pending or rule.due <= now:
                    rule.run_due_actions(now)
            if context.is_review_pending:
                continue  # the others are about to be reviewed anyway
            for rule in self._dependent_rules:
                if is_review or not rule.is_idle or context.is_review_pending or rule.due <= now:
                    rule.run_due_actions(now)
            for rule in self._alerting_rules:
                if is_review or rule.due <= now:
                    rule.run_due_actions(now)
            if not context.is_review_pending:
                break
        self.due = min([rule.due for rule in self.rules])
        reasons: list[Reason] = []
        for rule in self._explaining_rules:
            if not rule.is_idle:
                reasons += rule.get_silence_reasons(now)
        reasons.sort(key=lambda reason: reason.cause in _LOW_PRIORITY_CAUSES)
        if (silence := tuple(reasons)) != context.state.silence_reasons:
            context.state.silence_reasons = silence
            context.decisions.append(Silence(now, silence))

    def add_status(self, now: float, status: EngineStatus) -> None:
        """Have every rule add its part to `status`."""
        for rule in self.rules:
            rule.add_status(now, status)
        for name, sensor in status.sensors.items():
            if self.batteries.is_low(name):
                status.sensors[name] = replace(sensor, battery_low=True)
        if status.prompt and not is_displayed(self.context.home, status.prompt, now, status):
            status.prompt = None

    def _discard_removed_rules(self) -> None:
        for key in self.context.saved_states:
            if not key.startswith(_CONFIGURED_KEY_PREFIXES):
                raise PromptingError(f"the saved state is damaged: unknown rule {key!r:.100}")
        self.escalation.discard_other_sources({rule.key for rule in self.rules})
        tracked_ids = {id for rule in self.rules for id in rule.get_condition_ids()}
        self.conditions.discard_untracked(tracked_ids)
        report_removed_hazards(self.notifications, self.context.state.now)

    def _describe_condition(self, now: float, condition_id: str) -> str:
        owners = (rule for rule in self.rules if condition_id in rule.get_condition_ids())
        return next((rule.describe_condition(now, condition_id) for rule in owners), "")


def _create_watch_rules(speech: SpeechGate) -> Iterator[BaseWatchRule]:
    watch = speech.home.watch
    for room, settings in watch.too_long.items():
        if settings.alert:
            yield TooLongRule(speech, room, settings)
    if watch.not_up and watch.not_up.alert:
        yield NotUpRule(speech, watch.not_up)
    if watch.no_movement and watch.no_movement.alert:
        yield NoMovementRule(speech, watch.no_movement)
    if watch.night_door and watch.night_door.alert:
        yield NightDoorRule(speech, watch.night_door)
    if watch.up_at_night and watch.up_at_night.alert:
        yield UpAtNightRule(speech, watch.up_at_night)
    for id, outing in speech.home.outings.items():
        if outing.alert:
            yield LateReturnRule(speech, id, outing)
    if watch.not_back and watch.not_back.alert:
        yield NotBackRule(speech, watch.not_back)
