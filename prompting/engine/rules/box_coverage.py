"""The intervals in which an opening of a medicine box could have been lost.

An interval is discarded if its backlog is delivered, or if the sensors show that nobody was up.
Any other stops the prompt for its dose. If that dose also has an opening, the interval may hide a
second one. That is improbable for minutes of outage, so the next daily summary lists it. A notice
of its own is sent for a long interval, and weekly at most for one in which an opening was likelier.
"""

import math
from dataclasses import dataclass, field

from prompting.engine.decisions import ResidentState
from prompting.engine.policy.notifications import Notifications
from prompting.engine.presence import SHORT_OUTAGE, PresenceRule
from prompting.engine.rules.outages import MAX_BACKLOG_DELAY
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.state import Fault
from prompting.engine.status import BoxUncertaintyStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Span, Timestamp
from prompting.formatting import DAY, HOUR, MINUTE, _, format_list

BACKLOG_TIMEOUT = 10.0
"""Home Assistant's history may arrive this long after an outage has ended."""
STILLNESS_MARGIN = 2 * MINUTE
"""Nobody can walk to the box and back during a short outage, yet be still this long around it."""
NOTICE_INTERVAL, MIN_NOTICE_INTERVAL = 7 * DAY, HOUR
LONG_BLIND_TIME = 30 * MINUTE
MAX_UNREPORTED_TIME, MAX_UNREPORTED_COUNT = HOUR, 20
"""These totals, or one interval of `LONG_BLIND_TIME`, wait only for `MIN_NOTICE_INTERVAL`."""
LIKELY_TIME, LIKELY_TIME_NEAR_BOX = 10 * MINUTE, MINUTE
"""An opening is likelier in an interval this long, if the resident was up, or in the box's room."""
STATUS_RETENTION = 3 * DAY
"""The status lists an interval for this long, in case a summary cannot be delivered."""
MAX_INTERVALS, MAX_LISTED_INTERVALS = 100, MAX_UNREPORTED_COUNT


@dataclass(slots=True)
class BoxInterval:
    """A time in which the box was not observed."""

    start: CalendarTime | None
    """None if it is unknown."""
    end: CalendarTime | None = None
    """None while it lasts."""
    is_fault: bool = False
    """The sensor or its hub failed, and not only the connection."""
    was_resting: bool = False
    """At `start`, the resident was asleep, out or away."""
    was_near_box: bool = False
    """Just before `start`, there was movement in the room of the box."""
    assess_at: Timestamp | None = None
    """When the evidence that could discard it is complete. None once it has been assessed."""
    is_minor: bool = False
    """It was brief and at night, with no movement observed, so it triggers no notice by itself."""
    overlaps_dose: bool = False
    """It is in the valid span of a window that has an opening."""
    detected_at: CalendarTime = UNSET_TIMESTAMP
    """When `overlaps_dose` was set."""
    is_reported: bool = False

    def measure_length(self, now: float) -> float:
        """Return its length in seconds, which is `LONG_BLIND_TIME` if its start is unknown."""
        return self.measure_overlap(now, (-math.inf, math.inf)) or 0.0

    def measure_overlap(self, now: float, span: Span) -> float | None:
        """Return the seconds that it shares with `span`, or None if they are disjoint."""
        end = now if self.end is None else self.end
        start = end - LONG_BLIND_TIME if self.start is None else self.start
        if end <= span[0] or start > span[1]:
            return None
        return min(end, span[1]) - max(start, span[0])


@dataclass(slots=True)
class BoxCoverageState:
    """The latest intervals, oldest first."""

    intervals: list[BoxInterval] = field(default_factory=list)
    processed_until: Timestamp = UNSET_TIMESTAMP
    """The time of the latest loss that has been converted to an interval."""
    notified_at: Timestamp = UNSET_TIMESTAMP


class BoxCoverage:
    """Maintains the intervals of the box `sensor`, and sends the notice."""

    def __init__(
        self,
        sensor: str,
        state: BoxCoverageState,
        health: SensorHealth,
        presence: PresenceRule,
        notifications: Notifications,
    ) -> None:
        self._state, self._health, self._presence = state, health, presence
        self._notifications, self._context = notifications, health.context
        self._sensor_id, self._sensor = sensor, health.home.sensors[sensor]
        self._reading, home = health.shared.sensors[sensor], health.home
        self._has_summary = bool(home.alerts.list_summary_recipients(home.contacts))
        self._room_readings = [
            health.shared.sensors[name]
            for name in presence.motion_sensors
            if self._sensor.room and home.sensors[name].room == self._sensor.room
        ]

    def get_last_approach(self) -> float | None:
        """Return the latest movement in the room of the box, or None if that is not observed."""
        if not self._room_readings or any(reading.fault for reading in self._room_readings):
            return None
        now = self._context.state.now
        return max(now if reading.active else reading.used_at for reading in self._room_readings)

    def update_intervals(self, now: float) -> bool:
        """Start, end and assess intervals. Return whether a new one has been retained."""
        if not self._context.home.health.faults:
            return False
        self._track_blindness(now)
        self._track_losses(now)
        has_new_interval = False
        for interval in list(self._state.intervals):
            if interval.assess_at is not None and now >= interval.assess_at:
                has_new_interval |= self._assess_interval(interval)
        del self._state.intervals[:-MAX_INTERVALS]
        return has_new_interval

    def get_assessment_time(self) -> float:
        """Return when the next interval is assessed, or infinity if none awaits that."""
        times = (interval.assess_at for interval in self._state.intervals)
        return min((time for time in times if time is not None), default=math.inf)

    def handle_backlog(self, now: float) -> None:
        """Discard the current or just-ended interval, if the announced backlog covers it."""
        if not self._state.intervals:
            return
        interval = self._state.intervals[-1]
        is_recent = interval.end is None or now <= interval.end + MAX_BACKLOG_DELAY
        is_covered = not interval.is_fault or (self._sensor.entity and not self._reading.fault)
        if is_recent and is_covered and interval.start is not None:
            self._state.intervals.pop()

    def handle_late_change(self, now: float, is_timed: bool) -> None:
        """Account for a change that arrived late. Unless it `is_timed`, others may be lost too."""
        self._track_losses(now)
        intervals = self._state.intervals
        is_explained = bool(intervals) and (intervals[-1].end or now) >= now - MAX_BACKLOG_DELAY
        if not (is_timed or is_explained) and self._context.home.health.faults:
            self._add_ended_interval(now, None, now)
        self._state.processed_until = now

    def handle_clock_jump(self, now: float) -> None:
        """Move the intervals that a jump backwards has left in the future to `now`."""
        for interval in self._state.intervals:
            if interval.start is not None:
                interval.start = min(interval.start, now)
            if interval.end is not None:
                interval.end = min(interval.end, now)
        self._add_ended_interval(now, None, now)
        self._state.processed_until = now

    def measure_blind_time(self, now: float, span: Span) -> float | None:
        """Return the seconds of `span` that were not observed, or None if all were."""
        overlaps = [interval.measure_overlap(now, span) for interval in self._state.intervals]
        seconds = [overlap for overlap in overlaps if overlap is not None]
        return sum(seconds) if seconds else None

    def describe_blind_times(self, now: float, span: Span) -> str:
        """Return a phrase that lists the intervals in `span`, or "" if there is none."""
        intervals = [
            interval
            for interval in self._state.intervals
            if interval.assess_at is None and interval.measure_overlap(now, span) is not None
        ]
        return self._format_intervals(now, intervals)

    def mark_dose_span(self, now: float, span: Span) -> None:
        """Queue the assessed intervals in `span`, that of an opened window, for the notice."""
        for interval in self._state.intervals:
            if interval.end is None or interval.end <= span[0] or interval.assess_at is not None:
                continue
            if not interval.overlaps_dose and interval.measure_overlap(now, span) is not None:
                interval.overlaps_dose, interval.detected_at = True, now

    def mark_reported(self, now: float, span: Span) -> None:
        """Exclude the ended intervals in `span` from the notice: another alert covers them."""
        for interval in self._state.intervals:
            if interval.end is not None and interval.measure_overlap(now, span) is not None:
                interval.is_reported = True

    def list_uncertainties(self, now: float) -> list[BoxUncertaintyStatus]:
        """Return the recent intervals that may hide a second opening, and are in no alert."""
        periods = [
            (interval.detected_at, self._format_interval(now, interval))
            for interval in self._list_unreported(now - STATUS_RETENTION)
        ]
        return [
            BoxUncertaintyStatus(detected_at, period, self._format_uncertainty(period))
            for detected_at, period in periods
        ]

    def send_due_notice(self, now: float) -> float:
        """Send the notice if it is due. Return when to call this again."""
        intervals = self._list_unreported(now - DAY if self._has_summary else -math.inf)
        if now < (due := self._get_notice_time(now, intervals)):
            return due
        text = self._format_uncertainty(self._format_intervals(now, intervals))
        text += " " + _("Please check that the right amount of medicine is left.")
        self._notifications.raise_alert(now, "medicine", text, False, self._sensor_id)
        self._state.notified_at = now
        for interval in intervals:
            interval.is_reported = True
        return math.inf

    def _list_unreported(self, since: float) -> list[BoxInterval]:
        return [
            interval
            for interval in self._state.intervals
            if interval.overlaps_dose and not interval.is_reported and interval.detected_at >= since
        ]

    def _get_notice_time(self, now: float, intervals: list[BoxInterval]) -> float:
        if not intervals:
            return math.inf
        notified_at = self._state.notified_at
        lengths = [interval.measure_length(now) for interval in intervals]
        is_too_long = max(lengths) >= LONG_BLIND_TIME or sum(lengths) >= MAX_UNREPORTED_TIME
        if is_too_long or len(intervals) >= MAX_UNREPORTED_COUNT:
            return notified_at + MIN_NOTICE_INTERVAL
        if self._has_summary:
            times = (interval.detected_at for interval in intervals if _is_likely(now, interval))
            return min((t for t in times if t >= notified_at + NOTICE_INTERVAL), default=math.inf)
        if all(interval.is_minor for interval in intervals):
            return max(notified_at, intervals[0].end or now) + NOTICE_INTERVAL
        return notified_at + NOTICE_INTERVAL

    def _format_uncertainty(self, period: str) -> str:
        return _(
            '"{name}" was not watched {period}. It was also opened around then, so a second '
            "opening may have been missed.",
            name=self._sensor.name,
            period=period,
        )

    def _track_blindness(self, now: float) -> None:
        """Keep an interval open while the connection is lost or the sensor is unusable."""
        intervals, outages = self._state.intervals, self._health.outages
        outage_start = self._context.state.outage_started_at
        is_faulty = self._reading.fault not in (Fault.NONE, Fault.SILENT, Fault.STUCK)
        is_disconnected = (
            outage_start is not None and self._sensor_id not in outages.state.lossless_sensors
        )
        current = next((interval for interval in intervals if interval.end is None), None)
        if is_faulty or is_disconnected:
            if current is None:
                start = now if outage_start is None else outage_start
                current = BoxInterval(start, was_resting=self._is_resting(start))
                approached_at = self.get_last_approach() or UNSET_TIMESTAMP
                current.was_near_box = approached_at >= start - STILLNESS_MARGIN
                intervals.append(current)
            current.is_fault |= is_faulty
            current.is_reported |= self._context.state.is_paused
        elif current:
            backlog_delay = BACKLOG_TIMEOUT if self._sensor.entity else 0.0
            delay = STILLNESS_MARGIN if current.was_resting else backlog_delay
            current.end, current.assess_at = now, now + delay
            if current.is_fault and self._health.records[self._sensor_id].gap_end != now:
                self._state.processed_until = now  # the fault's end has set `lossy_until`

    def _track_losses(self, now: float) -> None:
        """Add an interval for a loss that is known only afterwards, such as a missed check-in."""
        lost_at = max(self._reading.lossy_until, self._health.outages.state.lossy_until)
        if lost_at > self._state.processed_until:
            record = self._health.records[self._sensor_id]
            is_gap = record.gap_end == lost_at and record.gap_start > UNSET_TIMESTAMP
            self._add_ended_interval(now, record.gap_start if is_gap else None, lost_at)
            self._state.processed_until = lost_at

    def _add_ended_interval(self, now: float, start: float | None, end: float) -> None:
        was_resting = self._presence.is_away
        interval = BoxInterval(start, end, is_fault=True, was_resting=was_resting, assess_at=now)
        self._state.intervals.append(interval)

    def _assess_interval(self, interval: BoxInterval) -> bool:
        """Discard `interval` if nobody can have used the box in it. Return whether it remains."""
        presence, start, end = self._presence, interval.start, interval.end
        interval.assess_at = None
        is_discarded = interval.was_resting and presence.is_away
        if start is not None and end is not None:
            is_short_rest = interval.was_resting and end - start < SHORT_OUTAGE
            is_discarded |= is_short_rest and self._is_resting(start)
            interval.is_minor = (
                end - start <= self._context.home.health.grace
                and presence.is_night(start)
                and presence.movement.moved_at < start - STILLNESS_MARGIN
            )
        if is_discarded:
            self._state.intervals.remove(interval)
        return not is_discarded

    def _is_resting(self, start: float) -> bool:
        """Return whether the resident has been away from the box since just before `start`."""
        presence, state = self._presence, self._presence.state
        if presence.is_away:
            return True
        if (
            state.estimate not in (ResidentState.ASLEEP, ResidentState.OUT)
            or state.since > start - STILLNESS_MARGIN
        ):
            return False
        # Movement in the bedroom does not end sleep, and a few firings do not end an outing.
        last_firing = max([presence.movement.moved_at, *state.candidate_times])
        is_box_elsewhere = self._sensor.room not in ("", None, presence.settings.bedroom)
        is_in_bed = (
            state.estimate == ResidentState.ASLEEP and state.room == presence.settings.bedroom
        )
        return (is_in_bed and is_box_elsewhere) or last_firing < start - STILLNESS_MARGIN

    def _format_intervals(self, now: float, intervals: list[BoxInterval]) -> str:
        phrases = (self._format_interval(now, interval) for interval in intervals)
        return format_list(dict.fromkeys(phrases), MAX_LISTED_INTERVALS)

    def _format_interval(self, now: float, interval: BoxInterval) -> str:
        format_time = self._context.format_time
        if interval.end is None:
            return _("since {time}", time=format_time(interval.start or now, now))
        end_time = format_time(interval.end, now)
        if interval.start is None:
            return _("for a time before {time}", time=end_time)
        if format_time(interval.start, now) == end_time:
            return _("briefly at {time}", time=end_time)
        return _(
            "from {start} to {end}", start=format_time(interval.start, interval.end), end=end_time
        )


def _is_likely(now: float, interval: BoxInterval) -> bool:
    min_length = LIKELY_TIME_NEAR_BOX if interval.was_near_box else LIKELY_TIME
    return not interval.was_resting and interval.measure_length(now) >= min_length
