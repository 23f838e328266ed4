"""Reminders that are said once in each slot: the carer's, and the home file's intraday ones.

A home file's daily `start` has the same schedule and evidence, but escalates: see `StartReminder`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any, override

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.context import Context
from prompting.engine.decisions import Prompt, Reason
from prompting.engine.need import Need
from prompting.engine.policy.speech import SpeechGate, Suppression
from prompting.engine.policy.wording import check_free_text, get_prompt_content, get_risk
from prompting.engine.rules.base import Rule
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.status import EngineStatus, ReminderStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Span
from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE, _, format_date
from prompting.home.recurrence import MAX_SLOT_LENGTH, MIN_INTERVAL, ReminderSchedule
from prompting.home.values import WEEKDAYS

MAX_REMINDERS = 100
MAX_UNANSWERED_COUNT = 3
"""The carer is told after this many consecutive prompts with no evidence of a response."""
MIN_REPORT_INTERVAL = 20 * HOUR
"""An intraday reminder that cannot be said is reported about once a day."""
_EXPECTED_CAUSES = frozenset(
    {
        Cause.OUT,
        Cause.ASLEEP,
        Cause.AT_THE_DOOR,
        Cause.VISIT,
        Cause.VISITOR_MODE,
        Cause.SNOOZED,
        Cause.QUIET_HOURS,
        Cause.OUTAGE,
        Cause.DISCONNECTED,
    }
)
"""An intraday slot that is lost to one of these is not reported, as another follows."""


@dataclass(slots=True)
class Reminder:
    """One reminder and its progress. With neither `days` nor `every`, it is said once."""

    id: str
    text: str
    at: str
    days: list[str]
    due: CalendarTime
    """The start of its current or next slot."""
    suppression_cause: str = ""
    every: float | None = None
    first_date: date | None = None
    until: str = ""
    """The end of the daily window, if `every` is under a day."""
    unless: list[str] = field(default_factory=list)
    activity: str = ""
    """If it is set, that activity of the home file supplies the schedule and the words."""
    prompt_id: str = ""
    prompted_at: CalendarTime = UNSET_TIMESTAMP
    unanswered_count: int = 0
    reported_at: CalendarTime = UNSET_TIMESTAMP

    @property
    def is_recurring(self) -> bool:
        """Whether it has more than one slot."""
        return bool(self.days or self.every or self.activity)


@dataclass(slots=True)
class RemindersState:
    """The reminders, in the order in which they were added."""

    reminders: list[Reminder] = field(default_factory=list)


def get_completion_time(context: Context, activity: str, schedule: ReminderSchedule) -> float:
    """Return the latest evidence of what `schedule` reminds of: `activity`, or a sensor's use."""
    shared = context.state
    use_times = (shared.sensors[name].used_at for name in schedule.unless if name in shared.sensors)
    return max([shared.activity_times.get(activity, UNSET_TIMESTAMP), *use_times])


class Reminders(Rule[RemindersState]):
    """Each reminder is an ordinary prompt, which waits for the resident until its slot ends."""

    def __init__(self, speech: SpeechGate, health: SensorHealth) -> None:
        super().__init__(speech.context, "reminders", RemindersState())
        self._speech, self._health = speech, health
        self._schedules: dict[str, ReminderSchedule] = {}
        self._sync_with_home()

    def add_reminder(
        self,
        now: float,
        text: str,
        at: time,
        on: date | None,
        days: Sequence[str],
        every: float | None = None,
        until: time | None = None,
        unless: Sequence[str] = (),
    ) -> None:
        """Add a reminder; see `Engine.add_reminder`. A duplicate is ignored."""
        if not (text := text.strip()):
            raise PromptingError(_("a reminder needs some words"))
        check_free_text(text)
        is_intraday = every is not None and every < DAY
        if (on is None) == (not days) or not set(days) <= set(WEEKDAYS):
            raise PromptingError(_("give a reminder either a date, or days such as monday"))
        if is_intraday != (until is not None) or until == at:
            raise PromptingError(
                _("a reminder that repeats within a day needs a first and last time")
            )
        if unknown_sensors := set(unless) - self.home.sensors.keys():
            raise PromptingError(_('there is no sensor "{name}"', name=min(unknown_sensors)[:60]))
        if len(carer_reminders := self._list_carer_reminders()) >= MAX_REMINDERS:
            raise PromptingError(
                _("a home has at most {count} reminders; remove one", count=MAX_REMINDERS)
            )
        reminder = Reminder("", text, f"{at:%H:%M}", [day for day in WEEKDAYS if day in days], now)
        reminder.every, reminder.first_date, reminder.unless = every, on, sorted(set(unless))
        reminder.until = "" if until is None else f"{until:%H:%M}"
        schedule = _build_schedule(reminder)
        reminder.due = self._get_first_start(now, schedule)
        if on and not every and datetime.combine(on, at, self.home.zone).timestamp() <= now:
            raise PromptingError(
                _("{time} on {date} has already passed", time=reminder.at, date=format_date(on))
            )
        if (quiet := self.home.policy.quiet) and quiet.contains_time(at):
            raise PromptingError(
                _(
                    "nothing is said in quiet hours ({window}); choose another time",
                    window=str(quiet),
                )
            )
        if all(_get_identity(other) != _get_identity(reminder) for other in carer_reminders):
            reminder.id = self.context.create_id("reminder", now)
            self.state.reminders.append(reminder)
            self._schedules[reminder.id] = schedule

    def remove_reminder(self, id: str) -> None:
        """Remove the carer's reminder `id`, if it exists."""
        for reminder in self._list_carer_reminders():
            if reminder.id == id:
                self.state.reminders.remove(reminder)
                del self._schedules[id]

    @override
    def run_due_actions(self, now: float) -> None:
        due_times = [self._update_reminder(now, reminder) for reminder in self.state.reminders[:]]
        self.due = min(due_times, default=math.inf)

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        for reminder in self.state.reminders:
            if reminder.prompt_id == id:
                reminder.unanswered_count = 0

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        for reminder in self.state.reminders:
            if seconds < -HOUR and reminder.is_recurring:
                reminder.due = reminder.prompted_at = reminder.reported_at = UNSET_TIMESTAMP

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        for reminder in self.state.reminders:
            if cause := reminder.suppression_cause:
                due_time = self.context.format_time(reminder.due)
                text = _(
                    "The reminder for {time} is held back ({cause}).",
                    time=due_time,
                    cause=describe_cause(cause),
                )
                yield Reason(reminder.activity, "", cause, text)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        for reminder in self.state.reminders:
            is_displayed = status.prompt and status.prompt.id == reminder.prompt_id
            if is_displayed and self._get_completion_time(reminder) >= reminder.prompted_at:
                status.prompt = None
        status.reminders = [
            ReminderStatus(
                reminder.id,
                reminder.text,
                reminder.at,
                list(reminder.days),
                reminder.due,
                reminder.suppression_cause,
                every=reminder.every,
                until=reminder.until,
                unless=list(reminder.unless),
            )
            for reminder in self._list_carer_reminders()
        ]

    def _list_carer_reminders(self) -> list[Reminder]:
        return [reminder for reminder in self.state.reminders if not reminder.activity]

    def _sync_with_home(self) -> None:
        """Build the schedules, and keep one reminder for each intraday activity of the home."""
        saved = {reminder.activity: reminder for reminder in self.state.reminders}
        self.state.reminders = reminders = self._list_carer_reminders()
        self._schedules = {reminder.id: _build_schedule(reminder) for reminder in reminders}
        for id, activity in self.home.activities.items():
            if (start := activity.start) and start.is_intraday and activity.prompt:
                settings_key = f"{id} {start.window} {start.every} {start.calendar_key}"
                reminder = saved.get(id)
                if reminder is None or reminder.id != settings_key:
                    reminder = Reminder(settings_key, "", "", [], UNSET_TIMESTAMP, activity=id)
                reminders.append(reminder)
                self._schedules[reminder.id] = start

    def _get_completion_time(self, reminder: Reminder) -> float:
        return get_completion_time(self.context, reminder.activity, self._schedules[reminder.id])

    def _get_first_start(self, now: float, schedule: ReminderSchedule) -> float:
        """Return the start of the first slot after `now`."""
        start, end = schedule.get_next_slot(now, self.home.zone)
        return start if start > now else schedule.get_next_slot(end, self.home.zone)[0]

    def _update_reminder(self, now: float, reminder: Reminder) -> float:
        """Say, skip or give up the slot of `reminder`, if it is due. Return the next time."""
        schedule, zone = self._schedules[reminder.id], self.home.zone
        if reminder.due == UNSET_TIMESTAMP:
            reminder.due = self._get_first_start(now, schedule)
        while now >= reminder.due:
            slot_end = schedule.get_next_slot(reminder.due, zone)[1]
            retry_at = self._handle_slot(now, reminder, (reminder.due, slot_end))
            if retry_at is not None:
                return min(retry_at, slot_end)
            if not reminder.is_recurring:
                self.remove_reminder(reminder.id)
                return math.inf
            reminder.due = schedule.get_next_slot(max(now, slot_end), zone)[0]
            reminder.suppression_cause = ""
        return reminder.due

    def _handle_slot(self, now: float, reminder: Reminder, slot: Span) -> float | None:
        """Return when to try `slot` again, or None if it is finished."""
        schedule, activity = self._schedules[reminder.id], reminder.activity
        since = slot[0] - schedule.evidence_period
        completed_at = self._get_completion_time(reminder)
        if completed_at >= reminder.prompted_at:
            reminder.unanswered_count = 0
        if completed_at >= since or activity in self.shared.current_steps:
            return None
        if now >= slot[1]:
            self._report_unsaid(now, reminder, reminder.suppression_cause or Cause.CLOCK_JUMP)
            return None
        result = self._request_prompt(now, reminder, since)
        if not isinstance(result, Prompt):
            reminder.suppression_cause = result.cause
            return result.until
        if result.shadow:
            self._report_unsaid(now, reminder, Cause.SHADOW_MODE)
        else:
            self._count_prompt(now, reminder, result)
        return None

    def _request_prompt(self, now: float, reminder: Reminder, since: float) -> Prompt | Suppression:
        reason = _("a reminder set for {time}", time=self.context.format_time(reminder.due))
        need = Need(reminder.due, "", "", "reminder", reason)
        text, media = reminder.text, None
        if reminder.activity:
            need = Need(reminder.due, reminder.activity, "", "start", reason)
            text, media = get_prompt_content(self.home, need, 1)
        veto, sensors = None, self._list_evidence_sensors(reminder)
        if get_risk(self.home, need) == "medicine":
            veto = Suppression(Cause.MEDICINE_CHECK_LIMIT)
        elif sensors and (cause := self._health.get_uncertainty_cause(now, sensors, since)):
            veto = Suppression(cause)
        return self._speech.request_prompt(
            now, need, text, media=media, veto=veto, previous_cause=reminder.suppression_cause
        )

    def _list_evidence_sensors(self, reminder: Reminder) -> list[str]:
        steps = self.home.activities[reminder.activity].steps if reminder.activity else []
        sensors = [sensor for step in steps if step.starts for sensor in step.evidence]
        unless = self._schedules[reminder.id].unless
        return [*sensors, *(sensor for sensor in unless if sensor in self.home.sensors)]

    def _count_prompt(self, now: float, reminder: Reminder, prompt: Prompt) -> None:
        """Record `prompt`, and tell the carer once if the previous ones had no visible effect."""
        is_observable = bool(self._list_evidence_sensors(reminder))
        if is_observable and reminder.unanswered_count == MAX_UNANSWERED_COUNT:
            text = _(
                'The reminder "{name}" has been said {count} times in a row, and nothing shows '
                "that it was done.",
                name=self._get_label(reminder),
                count=MAX_UNANSWERED_COUNT,
            )
            self._raise_alert(now, reminder, text)
        reminder.prompt_id, reminder.prompted_at = prompt.id, now
        reminder.unanswered_count += 1

    def _report_unsaid(self, now: float, reminder: Reminder, cause: str) -> None:
        presence = self._speech.presence
        if reminder.is_recurring and (presence.is_absence_expected(now) or self.shared.is_paused):
            return  # the carer knows that nobody is there, or that nothing is said
        if self._schedules[reminder.id].is_intraday and (
            cause in _EXPECTED_CAUSES or now < reminder.reported_at + MIN_REPORT_INTERVAL
        ):
            return
        label, due_time = self._get_label(reminder), self.context.format_time(reminder.due)
        text = _(
            'The reminder "{name}", for {time}, was not said ({cause}).',
            name=label,
            time=due_time,
            cause=_("recording is paused") if self.shared.is_paused else describe_cause(cause),
        )
        if cause in (Cause.MEDICINE_MAY_BE_TAKEN, Cause.MEDICINE_CHECK_LIMIT):
            text += " " + _("Please replace it with a dose in the settings.")
        reminder.reported_at = now
        self._raise_alert(now, reminder, text + presence.describe_absence(now))

    def _raise_alert(self, now: float, reminder: Reminder, text: str) -> None:
        if not reminder.activity or self.home.activities[reminder.activity].alert:
            notifications = self._speech.conditions.notifications
            notifications.raise_alert(now, "missed", text, rule=reminder.activity)

    def _get_label(self, reminder: Reminder) -> str:
        return self.home.activities[reminder.activity].name if reminder.activity else reminder.text


def _get_identity(reminder: Reminder) -> tuple[Any, ...]:
    repeat_rule = (reminder.days, reminder.every, reminder.until, reminder.unless)
    return reminder.text, reminder.due, *repeat_rule


def _build_schedule(reminder: Reminder) -> ReminderSchedule:
    """Convert the repeat rule of a carer's `reminder`. A single slot lasts `MAX_SLOT_LENGTH`."""
    try:
        end = datetime.strptime(reminder.at, "%H:%M") + timedelta(seconds=MAX_SLOT_LENGTH)
        settings = {
            "window": [reminder.at, reminder.until or f"{end:%H:%M}"],
            "days": reminder.days or WEEKDAYS,
            "every": reminder.every,
            "from": reminder.first_date,
            "unless": reminder.unless,
        }
        return ReminderSchedule.model_validate(settings)
    except ValueError:
        raise PromptingError(
            _(
                "a reminder repeats every {count} minutes to 24 hours, or every whole number of "
                "days from a date, up to a year",
                count=round(MIN_INTERVAL / MINUTE),
            )
        ) from None
