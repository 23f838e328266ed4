"""Detects and reports sensor faults, so that no rule mistakes one for an inactive resident."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import override

from prompting.engine.causes import Cause
from prompting.engine.policy.conditions import Conditions
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.rules.check_ins import OUTLIER_FACTOR, SilenceHistory
from prompting.engine.rules.outages import Outages
from prompting.engine.state import Fault
from prompting.engine.status import EngineStatus, SensorStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import DAY, HOUR, MINUTE, _, format_duration, join_text, ngettext

FLAPPING_INTERVAL = 6 * HOUR
"""A sensor that keeps failing and recovering is reported at most this often."""
REMINDER_INTERVAL = DAY
ZIGBEE_SILENCE_LIMIT = 25 * HOUR
"""Zigbee2MQTT's own limit for battery devices."""
MAX_MISSED_CHECK_INS = 3
HUB_FAULT_DELAY = 1.0
"""A hub's sensors fail one call at a time, and this delay lets them share an alert."""
MAX_LISTED_SENSORS = 10

_FAULT_DESCRIPTIONS = frozendict(
    unavailable=_('"{name}" is unavailable, or has been renamed or removed'),
    unheard=_('"{name}" cannot be heard'),
    unreadable=_('"{name}" sends something that cannot be read, and may need to be set up again'),
    chattering=_('"{name}" keeps opening and closing, and may be loose'),
)
_HUB_ADVICE = _(
    "Nothing comes from the hub. Check that it is switched on; if it is, ask whoever set it up."
)


@dataclass(slots=True)
class HealthRecord:
    """One sensor's reporting history, and what has been reported of its fault."""

    silences: SilenceHistory = field(default_factory=SilenceHistory)
    repeated_at: Timestamp = UNSET_TIMESTAMP
    """Its latest unchanged reading after a silence."""
    has_availability: bool = False
    """Its hub publishes its availability, so silence alone is weak evidence."""
    is_change_overdue: bool = False
    """It has sent nothing since a step or a dose should have triggered it."""
    gap_start: Timestamp = UNSET_TIMESTAMP
    gap_end: Timestamp = UNSET_TIMESTAMP
    """The latest silence in which it missed a check-in."""
    recovered_at: Timestamp = UNSET_TIMESTAMP
    report_at: Timestamp | None = None
    reported_at: Timestamp = UNSET_TIMESTAMP
    condition_id: str = ""
    """Sensors that fail together share a condition, which is cleared when the last recovers."""
    source_checksum: int | None = None
    """That of the device which this record describes."""


@dataclass(slots=True)
class HealthState:
    """Records by sensor id."""

    records: dict[str, HealthRecord] = field(default_factory=dict)
    was_away: bool = False
    away_ended_at: Timestamp = UNSET_TIMESTAMP


class SensorHealth(Rule[HealthState]):
    """Sets each sensor's `fault`, and tells other rules which sensors they can rely on."""

    def __init__(self, conditions: Conditions, outages: Outages, presence: PresenceRule) -> None:
        super().__init__(conditions.context, "health", HealthState())
        self.outages, self._conditions, self._presence = outages, conditions, presence
        home, saved = self.home, self.state.records
        self._settings = home.health
        self.records = {name: saved.get(name) or HealthRecord() for name in home.sensors}
        self.state.records = self.records
        for name, record in self.records.items():
            checksum = home.sensors[name].source_checksum
            if record.source_checksum not in (None, checksum):  # the device was replaced
                record.silences, record.has_availability = SilenceHistory(), False
            record.source_checksum = checksum
        self._hazard_sensors = {h.sensor for h in home.hazards.values() if h.after < math.inf}
        required = self._hazard_sensors | {dose.sensor for dose in home.medicine.values()}
        for activity in home.activities.values():
            required.update(*(step.evidence for step in activity.steps if not step.optional))
        required.update(name for name, sensor in home.sensors.items() if sensor.kind == "motion")
        self._required_sensors = required
        self._was_out = False
        self._detect_at = -math.inf
        """No sensor becomes silent or stuck before this time, unless a limit gets shorter."""
        self._awaited_sensors: set[str] = set()

    def get_uncertainty_cause(
        self, now: float, sensors: Collection[str], since: float, is_strict: bool = False
    ) -> str:
        """Return the `Cause` by which `sensors` may have lost an event after `since`, or "".

        If `is_strict`, as for medicine, the briefest outage counts, and each must have reported.
        """
        if self.outages.has_pause_since(since):
            return Cause.OUTAGE
        if not self._settings.faults:
            return ""
        if self.outages.has_loss_since(since, sensors, include_brief=is_strict):
            return Cause.OUTAGE
        for name in sensors:
            if name not in self.records or self.shared.sensors[name].lossy_until > since:
                return Cause.SENSOR_FAULT
            if cause := self.get_current_uncertainty_cause(now, name, since, is_strict):
                return cause
        return ""

    def get_current_uncertainty_cause(
        self, now: float, sensor: str, since: float, is_strict: bool
    ) -> str:
        """As `get_uncertainty_cause`, but ignore outages and faults that have ended."""
        reading, record = self.shared.sensors[sensor], self.records[sensor]
        if not self._settings.faults:
            return ""
        if reading.fault or now > self._get_check_in_deadline(sensor):
            return Cause.SENSOR_FAULT
        if is_strict and (reading.known_since is None or reading.known_since > since):
            return Cause.SENSOR_UNINITIALIZED
        if is_strict and record.is_change_overdue and record.silences.interval is None:
            return Cause.SENSOR_SILENT
        return ""

    def is_fault_reported(self, sensors: Iterable[str], since: float) -> bool:
        """Return whether a fault that affects `sensors` is active or was reported after `since`."""
        records = (self.records[name] for name in sensors if name in self.records)
        return (
            self.outages.is_reported
            or self.outages.has_pause_since(since)
            or any(record.condition_id or record.reported_at >= since for record in records)
        )

    def mark_change_overdue(self, sensors: Collection[str], since: float) -> None:
        """Record that `sensors` should have changed after `since`. A silent one may be dead."""
        for name, record in self.records.items():
            is_silent = name in sensors and self.shared.sensors[name].reported_at < since
            if is_silent and not record.is_change_overdue:
                record.is_change_overdue = True
                self._request_detection()

    def is_check_in_due(self, now: float, sensor: str) -> bool:
        """Return whether the timer of `sensor` would explain an unchanged reading at `now`."""
        record = self.records[sensor]
        if (interval := record.silences.interval) is None:
            return False
        # Some timers restart at each report, and others run freely; one repeat may be unrecorded.
        due_times = (
            self.shared.sensors[sensor].reported_at + interval,
            record.repeated_at + interval,
            record.repeated_at + 2 * interval,
        )
        return any(abs(now - due) <= _get_check_in_tolerance(interval) for due in due_times)

    def await_check_in(self, sensor: str, before: float) -> float | None:
        """Have the next check-in of `sensor` cause a review, if it is expected `before` that time.

        Return the time from which it is overdue, or None if none is expected.
        """
        interval = self.records[sensor].silences.interval
        if interval is None or self.shared.sensors[sensor].reported_at + interval >= before:
            return None
        self._awaited_sensors.add(sensor)
        return self._get_check_in_deadline(sensor) + 1.0

    def record_report(self, now: float, sensor: str, is_change: bool) -> None:
        """Learn from a reading that ends a silence of `sensor`."""
        reading, record = self.shared.sensors[sensor], self.records[sensor]
        was_overdue, record.is_change_overdue = record.is_change_overdue, False
        # An unchanged reading after an overdue change may follow a battery replacement.
        may_have_restarted = was_overdue and record.silences.interval is None and not is_change
        may_have_lost_events = may_have_restarted or now > self._get_check_in_deadline(sensor)
        if may_have_lost_events:
            record.gap_start, record.gap_end, reading.lossy_until = (
                reading.reported_at,
                now,
                now,
            )
        if not is_change:
            record.repeated_at = now
        # An outage may have lost check-ins, which would lengthen the silence.
        is_uninterrupted = reading.reported_at == reading.silent_since >= record.recovered_at
        is_sample = (
            is_uninterrupted
            and reading.active is False
            and reading.fault in (Fault.NONE, Fault.SILENT)
        )
        seconds = now - reading.silent_since
        has_learned = is_sample and record.silences.add_silence(now, seconds, not is_change)
        if may_have_lost_events or was_overdue or has_learned or sensor in self._awaited_sensors:
            self._awaited_sensors.discard(sensor)
            self._request_detection()

    def set_fault(self, now: float, sensor: str, fault: Fault, is_in_use: bool = False) -> None:
        """Stop relying on `sensor`. Unless it `is_in_use`, a brief fault is not reported."""
        reading, record = self.shared.sensors[sensor], self.records[sensor]
        if not self._settings.faults or reading.fault == fault:
            return
        if not reading.fault:
            if fault in (Fault.UNAVAILABLE, Fault.UNREADABLE) and not is_in_use:
                delay = self._settings.grace
            else:
                delay = HUB_FAULT_DELAY if fault == Fault.UNHEARD else 0.0
            record.report_at = max(now + delay, record.reported_at + FLAPPING_INTERVAL)
        reading.fault = fault
        self._request_detection()

    def clear_fault(self, now: float, sensor: str, is_lossless: bool = False) -> None:
        """Rely on `sensor` from `now` on and, if it `is_lossless`, for the time of its fault."""
        reading, record = self.shared.sensors[sensor], self.records[sensor]
        if reading.fault not in (Fault.SILENT, Fault.STUCK) and not is_lossless:
            reading.lossy_until = now
        condition_id, record.condition_id, record.report_at = record.condition_id, "", None
        reading.fault, record.recovered_at = Fault.NONE, now
        self._request_detection()
        if condition_id and not self._list_sensors(condition_id):
            name, time = self.home.sensors[sensor].name, self.context.format_time(now)
            text = _('The sensor fault is over: "{name}" was back at {time}.', name=name, time=time)
            self._conditions.clear_condition(now, condition_id, text)

    @override
    def handle_backlog(self, now: float, sensors: Collection[str]) -> None:
        # Home Assistant's history covers a bridge's fault. A broker's queue covers no fault.
        for name, reading in self.shared.sensors.items():
            is_bridged = name in sensors and self.home.sensors[name].entity
            if is_bridged and reading.fault == Fault.UNAVAILABLE:
                self.clear_fault(now, name, is_lossless=True)

    @override
    def run_due_actions(self, now: float) -> None:
        self.due, state = math.inf, self.state
        if state.was_away and not self._presence.is_away:
            state.away_ended_at, self._detect_at = now, -math.inf
        was_out, self._was_out = self._was_out, self._presence.is_observed_out
        if was_out and not self._was_out:
            self._detect_at = -math.inf
        state.was_away = self._presence.is_away
        if self._settings.faults and self.shared.outage_started_at is None:
            if now >= self._detect_at:
                self._detect_faults(now)
                self._detect_at = self.due
            self.due = self._detect_at
            self._report_faults(now)

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self._detect_at = -math.inf

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [record.condition_id for record in self.records.values()]

    @override
    def describe_condition(self, now: float, condition_id: str) -> str:
        return self._describe_faults(now, self._list_sensors(condition_id))

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        for name, reading in self.shared.sensors.items():
            status.sensors[name] = SensorStatus(
                active=reading.active,
                last_received_at=None
                if reading.reported_at == UNSET_TIMESTAMP
                else reading.reported_at,
                fault=reading.fault or None,
                check_in_interval=self.records[name].silences.interval,
            )

    def _request_detection(self) -> None:
        self._detect_at = -math.inf
        self.context.request_review()

    def _list_sensors(self, condition_id: str) -> list[str]:
        return [name for name, r in self.records.items() if r.condition_id == condition_id]

    def _get_check_in_deadline(self, sensor: str) -> float:
        """Return when `sensor` will have missed one check-in, which is not yet a fault."""
        reading, interval = self.shared.sensors[sensor], self.records[sensor].silences.interval
        if interval is None or reading.active:
            return math.inf
        silence_start = max(reading.reported_at, self.outages.last_ended_at)
        return silence_start + interval + _get_check_in_tolerance(interval)

    def _get_silence_limit(self, name: str) -> float:
        sensor, record = self.home.sensors[name], self.records[name]
        silences, default_limit = record.silences, self._settings.silent_after
        is_required = name in self._required_sensors
        if sensor.silent_after is not None:
            return sensor.silent_after
        if silences.interval and (is_required or sensor.kind not in ("light", "other")):
            return max(MAX_MISSED_CHECK_INS * silences.interval, HOUR)
        has_availability = record.has_availability or sensor.preset == "statestream"
        if sensor.preset == "zigbee2mqtt" and not sensor.is_button and not has_availability:
            return ZIGBEE_SILENCE_LIMIT
        if not is_required or self._presence.is_observed_out:
            return math.inf
        if record.is_change_overdue or "silent_after" in self._settings.model_fields_set:
            return default_limit
        is_hazard = name in self._hazard_sensors and not sensor.is_alarm
        if silences.reports_daily or (is_hazard and not has_availability):
            return max(default_limit, OUTLIER_FACTOR * silences.max_silence)
        return math.inf

    def _get_silence_start(self, now: float, sensor: str) -> float:
        """Nothing triggers a sensor in away mode, so that time counts only against a timer."""
        silent_from = self.shared.sensors[sensor].silent_since
        if self.records[sensor].silences.interval:
            return silent_from
        return now if self.state.was_away else max(silent_from, self.state.away_ended_at)

    def _detect_faults(self, now: float) -> None:
        readings = self.shared.sensors
        limits = {n: self._get_silence_limit(n) for n in readings if not readings[n].fault}
        if all(reading.known_since is None for reading in readings.values()):
            limits = {n: min(limit, self._settings.silent_after) for n, limit in limits.items()}
        min_exceeded_limit = math.inf
        for name, limit in limits.items():
            reading, stuck_after = readings[name], self.home.sensors[name].stuck_after or math.inf
            silent_at = self._get_silence_start(now, name) + limit
            stuck_at = (reading.changed_at if reading.active else now) + stuck_after
            if now >= silent_at:
                self.set_fault(now, name, Fault.SILENT)
                min_exceeded_limit = min(min_exceeded_limit, limit)
            elif now >= stuck_at:
                self.set_fault(now, name, Fault.STUCK)
            else:
                self.due = min(self.due, silent_at, stuck_at)
        if all(now - self._get_silence_start(now, n) >= min_exceeded_limit / 2 for n in limits):
            # The whole home is silent: report that once, and not sensor by sensor over a day.
            for name, limit in limits.items():
                if not readings[name].fault and limit <= OUTLIER_FACTOR * min_exceeded_limit:
                    self.set_fault(now, name, Fault.SILENT)

    def _report_faults(self, now: float) -> None:
        report_times = self._get_report_times()
        if min(report_times.values(), default=math.inf) <= now:
            # Sensors that fail together, as when their hub does, share one condition.
            names = [n for n, time in report_times.items() if time <= now + self._settings.grace]
            for condition_id in dict.fromkeys(self.records[name].condition_id for name in names):
                members = self._list_sensors(condition_id) if condition_id else names
                members = [n for n in members if self.records[n].condition_id == condition_id]
                self._report_group(now, condition_id, members)
            report_times = self._get_report_times()
        self.due = min([self.due, *report_times.values()])

    def _get_report_times(self) -> dict[str, float]:
        """In away mode, the report of a silent sensor waits for the resident's return."""
        return {
            name: record.report_at
            for name, record in self.records.items()
            if record.report_at is not None
            and not (self.state.was_away and self.shared.sensors[name].fault == Fault.SILENT)
        }

    def _report_group(self, now: float, condition_id: str, names: list[str]) -> None:
        text = self._describe_faults(now, names)
        if condition_id in self._conditions:
            self._conditions.report_condition(now, condition_id, text)
        else:
            condition_id = self._conditions.activate_condition(now, "sensor", text)
        for name in names:
            record = self.records[name]
            record.condition_id, record.reported_at = condition_id, now
            record.report_at = now + REMINDER_INTERVAL

    def _describe_faults(self, now: float, names: list[str]) -> str:
        descriptions = [self._describe_fault(now, name) for name in names[:MAX_LISTED_SENSORS]]
        if (count := len(names) - MAX_LISTED_SENSORS) > 0:
            descriptions.append(
                ngettext("{count} more has a fault", "{count} more have faults", count)
            )
        text = _(
            "Sensor fault: {faults}. Please check batteries and connections, and that all is well. "
            "What depends on this is not watched until then.",
            faults=join_text("; ", descriptions),
        )
        if any(self.shared.sensors[name].fault == Fault.UNHEARD for name in names):
            text += " " + _HUB_ADVICE
        return text

    def _describe_fault(self, now: float, sensor: str) -> str:
        reading, name = self.shared.sensors[sensor], self.home.sensors[sensor].name
        if reading.fault == Fault.SILENT:
            duration = format_duration(now - reading.silent_since)
            return _('"{name}" has sent nothing for {duration}', name=name, duration=duration)
        if reading.fault == Fault.STUCK:
            duration = format_duration(now - reading.changed_at)
            return _('"{name}" has been stuck on for {duration}', name=name, duration=duration)
        return _FAULT_DESCRIPTIONS.get(reading.fault, _('"{name}" has a fault')).format(name=name)


def _get_check_in_tolerance(interval: float) -> float:
    return 0.1 * interval + MINUTE
