"""Something left on or open, or an alarm. No model, cap, snooze or quiet hour affects it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, override

from prompting.engine.causes import Cause
from prompting.engine.decisions import Prompt, Reason
from prompting.engine.need import Need
from prompting.engine.policy.notifications import Notifications
from prompting.engine.policy.speech import SpeechGate
from prompting.engine.policy.wording import get_sensor_check
from prompting.engine.rules.base import Rule
from prompting.engine.state import load_state
from prompting.engine.status import ConditionState, EngineStatus, HazardStatus
from prompting.engine.timestamps import Timestamp
from prompting.formatting import MINUTE, _, format_duration
from prompting.home import Hazard

SHORT_BREAK = 90.0
"""A burner that is off for less than this has not been turned off."""
LONG_BREAK, THERMOSTAT_CYCLES = 15 * MINUTE, 2
"""One that comes back on this many times, each within that long, is run by a thermostat."""
KEY_PREFIX = "hazard:"


class _StateTexts(NamedTuple):
    """The messages that name the state of one kind of sensor."""

    state: str
    """The value of `HazardStatus.state`, which is not translated."""
    active_since: str
    active_for: str
    ended: str
    ended_at: str


_DOOR_TEXTS = _StateTexts(
    "open",
    _('"{name}" has been open since {time}.'),
    _('"{name}" has been open for {duration}'),
    _('"{name}" was open from {start}, and has been shut since {end}.'),
    _("{text}, and was shut at {time}"),
)
_APPLIANCE_TEXTS = _StateTexts(
    "on",
    _('"{name}" has been on since {time}.'),
    _('"{name}" has been on for {duration}'),
    _('"{name}" was on from {start}, and has been off since {end}.'),
    _("{text}, and went off at {time}"),
)


@dataclass(slots=True)
class HazardEpisode:
    """A period in which the sensor is on, including its breaks."""

    started_at: Timestamp
    since: Timestamp
    """The start of the rules' timeouts."""
    off_at: Timestamp | None = None
    cycle_count: int = 0
    """How often a thermostat has come back on; for other sensors, how often an alert has ended."""
    tripped_rule: str = ""
    prompted_at: Timestamp | None = None
    condition_id: str = ""
    is_disputed: bool = False
    """Only a retained or cached reading says that the sensor is off."""


@dataclass(slots=True)
class HazardState:
    """The episode that has not ended, if any."""

    episode: HazardEpisode | None = None


class HazardRule(Rule[HazardState]):
    """All hazard rules of one sensor. The first to trip raises one condition for all of them.

    The condition lasts until the sensor reports off, or a carer has checked.
    """

    def __init__(self, sensor: str, speech: SpeechGate) -> None:
        super().__init__(speech.context, f"{KEY_PREFIX}{sensor}", HazardState())
        self._speech, self._conditions = speech, speech.conditions
        self._id, self._sensor = sensor, self.home.sensors[sensor]
        self._reading = self.shared.sensors[sensor]
        self._rules = {name: h for name, h in self.home.hazards.items() if h.sensor == sensor}
        rules = self._rules.values()
        self.sensors = {sensor}.union(*(rule.attended_by for rule in rules))
        self._may_cycle = self._sensor.kind in ("burner", "power")
        breaks = [rule.ignore_breaks for rule in rules]
        default_break = SHORT_BREAK if self._may_cycle else 0.0
        self._short_break = max(default_break if seconds is None else seconds for seconds in breaks)
        self._long_break = max(self._short_break, LONG_BREAK if None in breaks else 0.0)
        self._min_attended_timeout = min((r.after for r in rules if r.attended_by), default=0.0)
        self._texts = _DOOR_TEXTS if self._sensor.kind == "door" else _APPLIANCE_TEXTS

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        if sensor != self._id:
            if (episode := self.state.episode) is None:
                return False
            rule = self._rules.get(episode.tripped_rule)
            if rule is None and self.due <= time + self._min_attended_timeout:
                return False  # attendance can only postpone the deadline
            is_attended = rule and active and sensor in rule.attended_by
            can_restart = (
                rule and not episode.condition_id and time < episode.since + rule.max_on_duration
            )
            if is_attended and can_restart:
                episode.tripped_rule, episode.prompted_at = "", None
            elif rule:
                return False  # a tripped rule waits for its own sensor or its timer
        self.run_due_actions(time)
        return True

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        episode = self.state.episode
        if self.shared.is_paused and not (episode and episode.condition_id):
            self.state.episode = None  # if the sensor is on at the resume, a new one starts
            return
        if not (self._reading.active or (episode and self._check_dispute(episode))):
            if episode:
                self.due = self._update_while_off(now, episode)
            return
        episode = self._update_while_on(now)
        if episode.tripped_rule not in self._rules:
            trip_at, name = min(
                (self._get_trip_time(now, episode, rule), name)
                for name, rule in self._rules.items()
            )
            if now < trip_at and not (episode.condition_id or episode.is_disputed):
                self.due = trip_at
                return
            episode.tripped_rule = name
        self.due = self._update_condition(now, episode, self._rules[episode.tripped_rule])

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if self.state.episode and condition_id == self.state.episode.condition_id:
            # The sensor's next ON is then a change, and starts a new episode.
            self.state.episode, self._reading.active, self._reading.is_cached = None, False, False

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.episode.condition_id] if self.state.episode else []

    @override
    def describe_condition(self, now: float, condition_id: str) -> str:
        return self._format_alert(now, self.state.episode) if self.state.episode else ""

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        episode = self.state.episode
        if episode is None or episode.off_at is not None:
            return
        if self._conditions.is_acknowledged(episode.condition_id):
            cause, text = (
                Cause.ACKNOWLEDGED,
                _("The carer has seen the alert, and will be told again."),
            )
        elif episode.condition_id:
            cause, text = Cause.ALERTED, _("The carer has been alerted.")
        elif episode.prompted_at is not None:
            cause, text = Cause.AWAITING_ALERT, _("After one prompt, the carer is alerted next.")
        else:
            cause, text = Cause.NOT_OVERDUE, _("No hazard rule has tripped yet.")
        since = self.context.format_time(episode.since)
        subject = self._texts.active_since.format(name=self._sensor.name, time=since)
        yield Reason(episode.tripped_rule, "", cause, subject + " " + text)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        if (episode := self.state.episode) and episode.off_at is None:
            status.hazards.append(
                HazardStatus(
                    sensor=self._id,
                    name=self._sensor.name,
                    state=self._texts.state,
                    since=episode.since,
                    overdue=bool(episode.tripped_rule),
                    acknowledged=self._conditions.is_acknowledged(episode.condition_id),
                )
            )

    def _check_dispute(self, episode: HazardEpisode) -> bool:
        """A broker or hub that crashed resends old states, which must not end a real hazard."""
        is_stored_off = (
            self._reading.is_cached and episode.off_at is None and self.home.health.faults
        )
        if is_stored_off and any(rule.after < math.inf for rule in self._rules.values()):
            episode.is_disputed = True
            return True
        return False

    def _is_cycling(self, episode: HazardEpisode) -> bool:
        return self._may_cycle and episode.cycle_count >= THERMOSTAT_CYCLES

    def _update_while_on(self, now: float) -> HazardEpisode:
        episode = self.state.episode
        if episode is None or now >= (episode.off_at or math.inf) + self._long_break:
            episode = self.state.episode = HazardEpisode(now, now)
        if episode.off_at is not None and now >= episode.off_at + self._short_break:
            if self._may_cycle:
                episode.cycle_count += 1
            if self._is_cycling(episode):
                episode.since = episode.started_at
            elif not episode.condition_id:
                episode.since, episode.tripped_rule, episode.prompted_at = now, "", None
        episode.off_at = None
        if self._reading.active:
            episode.is_disputed = False
        return episode

    def _update_while_off(self, now: float, episode: HazardEpisode) -> float:
        if episode.off_at is None:
            episode.off_at, episode.is_disputed = now, False
        if episode.condition_id:
            has_cycled = episode.cycle_count >= THERMOSTAT_CYCLES
            clear_at = episode.off_at + (self._long_break if has_cycled else self._short_break)
            if now < clear_at:
                return clear_at
            start = self.context.format_time(episode.since, now)
            end = self.context.format_time(episode.off_at)
            text = self._texts.ended.format(name=self._sensor.name, start=start, end=end)
            if self._sensor.is_alarm:
                text += " " + _(
                    "An alarm that stops may have been silenced or damaged. Please check."
                )
            self._conditions.clear_condition(now, episode.condition_id, text)
            episode.condition_id, episode.tripped_rule, episode.prompted_at = "", "", None
            if not self._may_cycle:
                episode.cycle_count += 1
        if now < episode.off_at + self._long_break:
            return episode.off_at + self._long_break
        self.state.episode = None
        return math.inf

    def _get_trip_time(self, now: float, episode: HazardEpisode, rule: Hazard) -> float:
        attendants = [self.shared.sensors[name] for name in rule.attended_by]
        since = max([episode.since, *(reading.used_at for reading in attendants)])
        # A sensor that stays on shows someone there, who may be cooking or may have fallen.
        timeout = rule.after * (2 if any(reading.active for reading in attendants) else 1)
        trip_at = min(since + timeout, episode.since + rule.max_on_duration)
        return rule.get_next_applicable_time(max(now, trip_at), self.home.zone)

    def _update_condition(self, now: float, episode: HazardEpisode, rule: Hazard) -> float:
        is_observed = self._is_observed() and not episode.is_disputed
        state = ConditionState.ACTIVE if is_observed else ConditionState.UNKNOWN
        if episode.condition_id in self._conditions:
            self._conditions.set_state(now, episode.condition_id, state)
            return math.inf
        if is_observed and now < (alert_at := self._request_check(now, episode, rule)):
            return alert_at
        episode.condition_id = self._conditions.activate_condition(
            now,
            "hazard",
            self._format_alert(now, episode),
            rule=episode.tripped_rule,
            state=state,
            is_emergency=self._sensor.is_alarm,
            is_latched=self._is_possible_exit(now, rule),
            repeat_interval=rule.repeat,
            realert_after=rule.again_after,
        )
        return math.inf

    def _request_check(self, now: float, episode: HazardEpisode, rule: Hazard) -> float:
        """Prompt the resident if that can help, and return when to alert the carer."""
        is_door = self._sensor.kind == "door"
        if self._sensor.is_alarm or self._is_possible_exit(now, rule):
            return now  # nobody is sent towards smoke, gas, a leak or the way out
        need = Need(now, episode.tripped_rule, "", "hazard", self._describe_episode(now, episode))
        text = get_sensor_check(self.home, self._id)
        if episode.prompted_at is None:
            if not isinstance(self._speech.request_prompt(now, need, text), Prompt):
                return now
            episode.prompted_at = now
        elif self._speech.get_suppression(now, need, text):
            return now
        # In shadow mode nobody was asked, so a hob cannot wait. A door behaves as it would live.
        return now if self.shared.shadow and not is_door else episode.prompted_at + rule.alert_after

    def _is_possible_exit(self, now: float, rule: Hazard) -> bool:
        """A door that is watched at certain hours matters once it has opened, even if it shuts."""
        if self._sensor.kind == "door" and rule.between:
            return True
        return self._id in self.home.presence.outer_doors and self._speech.presence.is_night(now)

    def _is_observed(self) -> bool:
        return self.shared.outage_started_at is None and not self._reading.fault

    def _describe_episode(self, now: float, episode: HazardEpisode) -> str:
        name = self._sensor.name
        if self._sensor.is_alarm:
            time = self.context.format_time(episode.since, now)
            return _('"{name}" raised its alarm at {time}', name=name, time=time)
        template = self._texts.active_for
        if self._is_cycling(episode):
            template = _('"{name}" has been on and off for {duration}')
        return template.format(name=name, duration=format_duration(now - episode.since))

    def _format_alert(self, now: float, episode: HazardEpisode) -> str:
        text = self._describe_episode(now, episode)
        if episode.is_disputed:
            text = _(
                "{text}, by its last live reading. A stored one disagrees, but may be out of date",
                text=text,
            )
        elif not self._is_observed():
            text = _("{text}, going by its last reading", text=text)
        elif episode.off_at is not None:
            time = self.context.format_time(episode.off_at)
            text = self._texts.ended_at.format(text=text, time=time)
        advice = _("Please check. This repeats until acknowledged.")
        return text + "." + self._speech.presence.describe_absence(now) + " " + advice


def report_removed_hazards(notifications: Notifications, now: float) -> None:
    """Alert the carer to every sensor that was on when its hazard rules left the home file."""
    for key, saved in notifications.context.saved_states.items():
        if key.startswith(KEY_PREFIX):
            episode = load_state(HazardState, saved, key).episode
            if episode and episode.off_at is None:
                name = key.removeprefix(KEY_PREFIX).replace("_", " ")
                text = _(
                    '"{name}" was still on or open when its sensor or rule left the home file. '
                    "Please check it.",
                    name=name,
                )
                notifications.raise_alert(now, "hazard", text)
