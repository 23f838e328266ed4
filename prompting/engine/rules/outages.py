"""The times in which no reading could arrive: a lost connection, a restart or a clock jump."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import override

from prompting.engine.policy.conditions import Conditions
from prompting.engine.rules.base import Rule
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import HOUR, MINUTE, _, format_duration, join_text

FLAPPING_WINDOW, FLAPPING_GRACE = HOUR, 15 * MINUTE
"""Within that window after a report, only an outage longer than this grace is reported."""
CLOCK_REPORT_INTERVAL = HOUR
REALERT_DELAY = 6 * HOUR
MAX_BACKLOG_DELAY = MINUTE
"""A backlog that is announced this long after an outage's end does not belong to that outage."""
MAX_OUTAGES = 30


@dataclass(slots=True)
class Outage:
    """An outage that has ended."""

    ended_at: Timestamp
    is_long: bool
    """It was reported, or lasted longer than `health.grace`."""
    lossless_sensors: list[str] = field(default_factory=list)


@dataclass(slots=True)
class OutagesState:
    """The latest outages, and what has been reported."""

    condition_id: str = ""
    """The condition of the current outage, once it has been reported."""
    lossless_sensors: list[str] = field(default_factory=list)
    """The sensors whose backlog has been announced during the current outage."""
    outages: list[Outage] = field(default_factory=list)
    lossy_until: Timestamp = UNSET_TIMESTAMP
    """The end of the latest loss with no known start: a clock jump or a takeover."""
    long_lossy_until: Timestamp = UNSET_TIMESTAMP
    """The same, for a loss longer than `health.grace`."""
    resumed_at: Timestamp = UNSET_TIMESTAMP
    """The end of the latest pause of recording."""
    reported_at: Timestamp = UNSET_TIMESTAMP
    clock_reported_at: Timestamp = UNSET_TIMESTAMP


class Outages(Rule[OutagesState]):
    """Reports outages to the carer, and tells other rules whether events may have been lost."""

    def __init__(self, conditions: Conditions) -> None:
        super().__init__(conditions.context, "outages", OutagesState())
        self._conditions, self._settings = conditions, self.home.health

    @property
    def is_reported(self) -> bool:
        """Whether an outage is in progress and has been reported."""
        return bool(self.state.condition_id) or self.shared.is_paused

    @property
    def last_ended_at(self) -> float:
        """The end of the latest outage or clock jump."""
        return max(self.shared.outage_ended_at, self.state.lossy_until)

    def has_loss_since(self, since: float, sensors: Collection[str], include_brief: bool) -> bool:
        """Return whether an outage after `since` may have lost an event of `sensors`."""
        state = self.state
        if self.is_reported or (include_brief and self.shared.outage_started_at is not None):
            return True
        if since < (state.lossy_until if include_brief else state.long_lossy_until):
            return True
        return any(
            not (sensors and set(sensors).issubset(outage.lossless_sensors))
            for outage in state.outages
            if outage.ended_at > since and (include_brief or outage.is_long)
        )

    def has_pause_since(self, since: float) -> bool:
        """Return whether recording was paused at any time after `since`."""
        return self.shared.is_paused or self.state.resumed_at > since

    def start_outage(self, now: float, interrupted_activities: list[str]) -> None:
        """Start an outage. It is reported at once if there are `interrupted_activities`."""
        self.shared.outage_started_at = now
        if interrupted_activities:
            name = self.home.activities[interrupted_activities[0]].name
            detail = _('"{name}" was under way, and is no longer followed.', name=name)
            self._report_outage(now, now, detail)

    def end_outage(self, now: float, started_at: float) -> None:
        """End the outage that began at `started_at`."""
        state, format_time = self.state, self.context.format_time
        self.shared.outage_started_at, self.shared.outage_ended_at = None, now
        text = _(
            "Contact with the sensors was lost at {start}, and was back at {end}.",
            start=format_time(started_at, now),
            end=format_time(now),
        )
        self._conditions.clear_condition(now, state.condition_id, text)
        is_long = self.is_reported or now - started_at > self._settings.grace
        state.outages.append(Outage(now, is_long, state.lossless_sensors))
        state.condition_id, state.lossless_sensors = "", []
        if len(state.outages) > MAX_OUTAGES:
            evicted, oldest = state.outages.pop(0), state.outages[0]
            oldest.is_long |= evicted.is_long
            oldest.lossless_sensors = []  # it now stands for all earlier outages too
        for reading in self.shared.sensors.values():
            reading.silent_since += now - started_at  # an outage is not a sensor's silence

    def record_takeover(self, now: float) -> None:
        """Record that events up to `now` may have been lost, in an outage of unknown start."""
        self._record_loss(now, is_long=True)

    @override
    def handle_resume(self, now: float) -> None:
        self.state.resumed_at = now

    @override
    def handle_backlog(self, now: float, sensors: Collection[str]) -> None:
        if self.shared.outage_started_at is not None:
            lossless_sensors = self.state.lossless_sensors
        elif self.state.outages and now <= self.state.outages[-1].ended_at + MAX_BACKLOG_DELAY:
            lossless_sensors = self.state.outages[-1].lossless_sensors
        else:
            return
        lossless_sensors[:] = sorted({*lossless_sensors, *sensors} & self.home.sensors.keys())

    @override
    def run_due_actions(self, now: float) -> None:
        self.due, started_at = math.inf, self.shared.outage_started_at
        if not self._settings.faults or started_at is None or self.is_reported:
            return
        grace = self._settings.grace
        if started_at < self.state.reported_at + FLAPPING_WINDOW:
            grace = max(grace, FLAPPING_GRACE)
        if now >= started_at + grace:
            self._report_outage(now, started_at)
        else:
            self.due = started_at + grace

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        # That time may really have passed, as in a power cut or while the computer was suspended.
        self._record_loss(now, is_long=seconds >= self._settings.grace)
        if self._settings.faults and now >= self.state.clock_reported_at + CLOCK_REPORT_INTERVAL:
            self.state.clock_reported_at = now
            text = (
                _("The clock jumped ahead by {duration}.")
                if seconds > 0
                else _("The clock jumped back by {duration}.")
            ).format(duration=format_duration(abs(seconds)))
            text += " " + _(
                "What was under way is no longer followed. Please check the time, and any "
                "medicine that was due."
            )
            self._conditions.notifications.raise_alert(now, "clock", text)

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]

    def _record_loss(self, until: float, is_long: bool) -> None:
        self.state.lossy_until = until
        if is_long:
            self.state.long_lossy_until = until

    def _report_outage(self, now: float, started_at: float, detail: str = "") -> None:
        if not self._settings.faults or self.shared.is_paused:
            return
        start_time = self.context.format_time(started_at)
        sentences = [_("Contact with the sensors was lost at {time}.", time=start_time), detail]
        if self.home.medicine:
            sentences.append(_("The medicine box is not watched until it is back."))
        if any(sensor.is_sos for sensor in self.home.sensors.values()):
            sentences.append(_("A call for help may not be heard."))
        text = join_text(" ", filter(None, sentences))
        self.state.reported_at = now
        self.state.condition_id = self._conditions.activate_condition(
            now, "gap", text, realert_after=REALERT_DELAY
        )
