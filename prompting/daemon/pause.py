"""Pauses and resumes the recording of one home. A pause survives a restart.

While paused, no sensor event reaches the engine or the journal, apart from a call for help. Each
sensor's latest state is held in memory, so that the engine resumes from the true state. A reading
from the pause that arrives after its end likewise sets only the state, at its time of arrival.
"""

import logging
from collections.abc import Iterator
from math import inf
from pathlib import Path

from prompting.daemon.consent import is_withdrawn, read_entries
from prompting.daemon.outbox import Outbox
from prompting.engine.rules.outages import MAX_BACKLOG_DELAY
from prompting.errors import PromptingError
from prompting.formatting import DAY, MINUTE, _
from prompting.home.sensors import parse_notice
from prompting.journal.records import OutageEndRecord, OutageStartRecord, PauseRecord
from prompting.journal.state_store import StateStore, StoredPause
from prompting.mqtt.devices import Reading

MAX_PAUSE_DAYS = 366

log = logging.getLogger(__name__)


class RecordingPause:
    """Runs on the event loop."""

    def __init__(self, store: StateStore, outbox: Outbox) -> None:
        self._store, self._outbox = store, outbox
        self._stored: StoredPause | None = store.restored_values.get("pause")
        self._latest_readings: dict[tuple[str, str | None], Reading] = {}
        """By sensor and notice, in order of arrival."""
        self._resumed_at: float = store.restored_values.get("resumed_at", -inf)
        self._updated_sensors: set[str] = set()
        """The sensors that have reported since the resume, which supersedes the pause's state."""

    @property
    def is_active(self) -> bool:
        """Whether recording is paused."""
        return self._stored is not None

    @property
    def resume_at(self) -> float:
        """When recording is due to resume. It is infinite if that is not scheduled."""
        return inf if self._stored is None or self._stored.until is None else self._stored.until

    def sync_engine(self, now: float) -> None:
        """Make a restored engine agree, in case either state was lost to corruption."""
        is_engine_paused = self._outbox.engine.get_status().is_paused
        if self._stored and not is_engine_paused:
            self._outbox.add_decisions(self._outbox.engine.pause_recording(now, self._stored.until))
        elif is_engine_paused and not self._stored:
            self._save_state(StoredPause(None, {}))

    def enforce_withdrawal(self, now: float, consent_path: Path) -> None:
        """Pause until resumed if consent is withdrawn, in case the journal has lost that pause."""
        try:
            if is_withdrawn(read_entries(consent_path)):
                self.start_pause(now, None)
        except PromptingError as error:  # the journal's state applies, and the page shows the error
            log.error("%s", error)

    def start_pause(self, now: float, minutes: float | None) -> None:
        """Pause for `minutes`, or until resumed if None. During a pause, only its end changes."""
        if minutes is not None and not 0 < minutes * MINUTE <= MAX_PAUSE_DAYS * DAY:
            raise PromptingError(_("A pause lasts up to {count} days.", count=MAX_PAUSE_DAYS))
        until = None if minutes is None else now + minutes * MINUTE
        if self._stored and self._stored.until == until:
            return
        self._outbox.add_decisions(self._outbox.engine.pause_recording(now, until))
        if not self._stored:
            self._store.append_record(PauseRecord(now, is_paused=True))
            self._store.append_record(OutageStartRecord(now))
        changed_values = self._stored.changed_values if self._stored else {}
        self._save_state(StoredPause(until, changed_values))

    def schedule_resume(self, now: float) -> None:
        """Make the resume due. It waits for the broker, whose backlog is from the pause."""
        if self._stored:
            self._save_state(self._stored._replace(until=min(now, self.resume_at)))

    def resume_if_due(self, now: float) -> None:
        """Resume if `resume_at` has passed. Call it only while online."""
        if now < self.resume_at:
            return
        engine, store = self._outbox.engine, self._store
        self._apply_current_states(now)
        self._outbox.add_decisions(engine.resume_recording(now))
        store.append_record(PauseRecord(now, is_paused=False))
        store.append_record(OutageEndRecord(now))
        self._resumed_at, self._updated_sensors = now, set()
        store.set_value("resumed_at", now)
        self._save_state(None)

    def buffer_reading(self, reading: Reading, is_cached: bool) -> None:
        """Retain `reading`, which is from a pause, as the latest state of its sensor."""
        if not self._stored and reading.sensor in self._updated_sensors:
            return
        engine = self._outbox.engine
        sensor, value = engine.home.sensors[reading.sensor], reading.value
        key = reading.sensor, parse_notice(value)
        self._latest_readings.pop(key, None)
        self._latest_readings[key] = reading._replace(cached=is_cached)
        if not self._stored:
            return
        # If a restart lost a change, a hob would raise a false alarm, or be on and not watched.
        was_active = engine.is_sensor_active(reading.sensor)
        is_hazard = any(rule.sensor == reading.sensor for rule in engine.home.hazards.values())
        is_active = None if is_cached else sensor.is_active(value)
        if (was_active or is_hazard) and is_active is not None:
            changed_values = self._stored.changed_values | {reading.sensor: value}
            if is_active == bool(was_active):
                del changed_values[reading.sensor]
            if changed_values != self._stored.changed_values:
                self._save_state(self._stored._replace(changed_values=changed_values))

    def apply_late_readings(self, now: float) -> None:
        """Pass the engine the states that have been buffered since the resume, if any."""
        if self._latest_readings and not self._stored:
            self._apply_current_states(now)

    def track_reading(self, now: float, reading: Reading, is_cached: bool) -> None:
        """Call it before the engine receives `reading`, unless that is from a pause."""
        self.apply_late_readings(now)
        is_known = reading.sensor in self._updated_sensors
        if not (is_known or is_cached or parse_notice(reading.value)):
            self._updated_sensors.add(reading.sensor)

    def covers_backlog(self, now: float) -> bool:
        """Return whether a backlog that is announced at `now` would be taken for the pause's."""
        return self.is_active or abs(now - self._resumed_at) <= MAX_BACKLOG_DELAY

    def covers_time(self, now: float, time: float | None) -> bool:
        """Return whether an event at `time`, or at `now` if None, may be from a pause."""
        # `_resumed_at` is after `now` only if the clock has been set back.
        return self.is_active or (time is not None and time < self._resumed_at <= now)

    def _apply_current_states(self, now: float) -> None:
        engine, states = self._outbox.engine, list(self._iter_current_states())
        self._latest_readings = {}
        for sensor, value, is_cached in states:
            if sensor in engine.home.sensors:
                self._outbox.add_decisions(engine.set_sensor_state(now, sensor, value, is_cached))
                live_column = False if is_cached else None
                self._store.journal.pending_events.append((now, sensor, value, live_column))

    def _iter_current_states(self) -> Iterator[tuple[str, str, bool]]:
        for sensor, value in self._stored.changed_values.items() if self._stored else ():
            yield sensor, value, False
        for reading in self._latest_readings.values():
            yield reading.sensor, reading.value, reading.cached

    def _save_state(self, stored: StoredPause | None) -> None:
        self._stored = stored
        self._store.set_value("pause", stored)
