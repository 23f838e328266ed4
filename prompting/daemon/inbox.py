"""Converts one MQTT message to sensor events or a command, for the engine and the journal."""

from collections import Counter
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from prompting.daemon.clock import MAX_MESSAGE_AGE, WallClock
from prompting.daemon.commands import Acknowledge, MarkActivity, SetMode, Snooze
from prompting.daemon.dispatcher import CommandDispatcher
from prompting.daemon.outbox import Outbox
from prompting.daemon.pause import RecordingPause
from prompting.daemon.throttled_log import ThrottledLog
from prompting.engine.engine import Engine
from prompting.formatting import MINUTE, _, format_duration
from prompting.home.sensors import parse_notice
from prompting.journal.records import LateEventRecord
from prompting.journal.state_store import StateStore
from prompting.mqtt.devices import Reading, SensorMessageDecoder, get_sensor_topic
from prompting.mqtt.payloads import InvalidPayloadError, parse_time
from prompting.mqtt.topics import Topics, parse_fields

MAX_MESSAGES_PER_MINUTE = 60_000
"""The limit per topic. The rest of that minute's messages are dropped, and an alert is raised."""
_MAX_VALIDATED_READINGS = 256


class _MessageTime(NamedTuple):
    engine_time: float
    age: float
    """Seconds since the message was sent: exact if `is_exact`, otherwise an upper bound."""
    is_exact: bool


class Inbox:
    """Without a wall clock, time is taken from the messages' timestamps alone."""

    def __init__(
        self,
        engine: Engine,
        store: StateStore,
        outbox: Outbox,
        topics: Topics,
        throttled_log: ThrottledLog,
        wall_clock: WallClock | None,
        pause: RecordingPause,
    ) -> None:
        self._pause = pause
        self._engine, self._home = engine, engine.home
        self._store, self._outbox = store, outbox
        self._log, self._wall_clock = throttled_log, wall_clock
        self._dispatcher = CommandDispatcher(store, outbox)
        self._adapter = SensorMessageDecoder(engine.home)
        self._handler_by_topic: dict[str, Callable[[float, bytes, float], None]] = {
            topics.activity: self._handle_activity,
            topics.ack: self._handle_ack,
            topics.snooze: self._handle_snooze,
            topics.mode: self._handle_mode,
        }
        if not wall_clock:
            self._handler_by_topic[topics.clock] = self._handle_clock
        self.subscriptions = [topics.sensors, *self._handler_by_topic, *self._adapter.topics]
        self._validated_readings: set[tuple[str, str]] = set()
        self._count_by_topic: Counter[str] = Counter()
        self._rate_window_end = -inf

    def handle_message(
        self, now: float, topic: str, payload: bytes, retained: bool, max_delay: float
    ) -> None:
        """Handle a message that the broker may have queued for up to `max_delay` seconds."""
        if handle_command := self._handler_by_topic.get(topic):
            if retained and payload:
                raise InvalidPayloadError("a retained command would be executed at every start")
            if payload and self._check_rate_limit(now, topic):
                handle_command(now, payload, max_delay)
            return
        try:
            readings = self._adapter.decode_message(now, topic, payload, retained)
        except InvalidPayloadError:
            if self._check_rate_limit(now, topic):
                self._apply_readings(
                    now, self._adapter.handle_invalid_payload(topic), retained, 0.0
                )
            raise
        if readings and self._check_rate_limit(now, topic):
            self._apply_readings(now, readings, retained, max_delay)

    def check_hubs(self, now: float) -> None:
        """Report the sensors of hubs that publish nothing. Call it periodically while online."""
        if self._wall_clock:
            self._apply_readings(now, self._adapter.check_hub_timeout(now), False, 0.0)

    def _apply_readings(
        self, now: float, readings: list[Reading], retained: bool, max_delay: float
    ) -> None:
        engine = self._engine
        for reading in readings:
            sensor, value, live, timestamp, cached = reading
            if timestamp is None:
                time, age, is_exact = now, max_delay, False
            else:
                is_history = self._home.sensors[sensor].entity is not None
                time, age, is_exact = self._resolve_time(now, timestamp, max_delay, is_history)
            is_from_pause = self._pause.covers_time(now, now - age if is_exact and age else None)
            if not is_from_pause:
                self._pause.track_reading(now, reading, retained or cached)
            elif not (live and self._home.sensors[sensor].is_sos_press(value)):
                self._pause.buffer_reading(reading, retained or cached)
                continue
            if (sensor, value) not in self._validated_readings:
                self._warn_if_unmapped(sensor, value)
            if live and age <= self._home.policy.expires and not is_from_pause:
                decisions = engine.sense(time, sensor, value)
                self._store.journal.pending_events.append((engine.now or time, sensor, value, True))
            else:
                # A live reading gets here if it is too late to count as current activity.
                span = (now - age, now - age if is_exact else now) if live else None
                is_cached = retained or cached
                decisions = engine.set_sensor_state(time, sensor, value, is_cached, span)
                time = engine.now or time
                self._store.journal.pending_events.append(
                    (time, sensor, value, False if is_cached else None)
                )
                if span:
                    earliest = max(span[0], span[1] - MAX_MESSAGE_AGE) if age == inf else span[0]
                    self._store.append_record(
                        LateEventRecord(time, sensor, value, earliest, span[1])
                    )
            if decisions:
                self._outbox.add_decisions(decisions)

    def _warn_if_unmapped(self, sensor: str, value: str) -> None:
        """Without a warning, a hob that reports "heating" would silently be unmonitored."""
        if self._home.sensors[sensor].is_active(value) is None and not parse_notice(value):
            message = f'"{sensor}" read {value!r}, which is neither on nor off; give it a `map`'
            self._log.log_once(f"unmapped value of {sensor}", message)
        elif len(self._validated_readings) < _MAX_VALIDATED_READINGS:
            self._validated_readings.add((sensor, value))

    def _resolve_time(
        self, now: float, timestamp: float | None, max_delay: float, is_history: bool = False
    ) -> _MessageTime:
        """Use `timestamp` if it is plausible. With `is_history`, an old one is expected."""
        if not self._wall_clock:
            return _MessageTime(now if timestamp is None else timestamp, 0.0, True)
        arrival_time = _MessageTime(now, max_delay, False)
        if timestamp is None:
            return arrival_time
        age, max_live_age = now - timestamp, self._home.policy.expires
        if 0 <= age <= min(max_live_age, MINUTE / 2):
            return _MessageTime(timestamp, age, True)
        if age > max_delay + max_live_age and not is_history:
            self._warn_of_timestamp(f"{format_duration(age)} old")
        elif -age > max_live_age:
            self._warn_of_timestamp(f"{format_duration(-age)} ahead")
        if not 0 <= age <= max_delay + MAX_MESSAGE_AGE:
            return arrival_time
        is_delay_expected = max_delay > 0 or is_history
        if not is_delay_expected and self._wall_clock.is_sender_clock_slow(now, timestamp):
            return arrival_time
        return _MessageTime(now, age, True)

    def _warn_of_timestamp(self, offset_text: str) -> None:
        advice = "check its sender's clock or, to play a log, use --clock events"
        self._log.log_once("timestamp", f"a message's time is {offset_text}; {advice}")

    def _check_rate_limit(self, now: float, topic: str) -> bool:
        """Count a message on `topic`, and return whether it is within the limit."""
        if not self._rate_window_end - MINUTE <= now < self._rate_window_end:
            self._count_by_topic.clear()
            self._rate_window_end = now + MINUTE
        self._count_by_topic[topic] = count = self._count_by_topic[topic] + 1
        if count <= MAX_MESSAGES_PER_MINUTE or not self._wall_clock:
            return True
        if count == MAX_MESSAGES_PER_MINUTE + 1:
            self._report_flood(now, topic)
        return False

    def _report_flood(self, now: float, topic: str) -> None:
        text = _(
            "{topic} sends over {count:,} messages a minute; the rest are dropped. Please check "
            "that device.",
            topic=topic,
            count=MAX_MESSAGES_PER_MINUTE,
        )
        self._outbox.raise_fault(now, "flood", text)
        for id, sensor in self._home.sensors.items():
            if topic in (sensor.topic, get_sensor_topic(self._home.name, id)):
                # Mark it unavailable, so that the dropped events are not taken for inactivity.
                self._outbox.add_decisions(self._engine.set_sensor_state(now, id, None))
        self._store.request_snapshot()

    def _handle_activity(self, now: float, payload: bytes, max_delay: float) -> None:
        if self._pause.is_active:
            return
        fields = parse_fields(payload, "activity")
        state = fields.get("state")
        if not isinstance(state, str) or state.lower() not in ("start", "end"):
            raise InvalidPayloadError(
                'expected JSON with "activity", and "state" as "start" or "end"'
            )
        timestamp = parse_time(fields.get("time"), self._home.zone)
        time, age, _ = self._resolve_time(now, timestamp, max_delay)
        command = MarkActivity(str(fields["activity"]), starts=state.lower() == "start")
        self._dispatcher.dispatch_command(time, command, is_late=age > self._home.policy.expires)

    def _handle_ack(self, now: float, payload: bytes, max_delay: float) -> None:
        fields = parse_fields(payload, "id")
        if not isinstance(checked := fields.get("checked", False), bool):
            raise InvalidPayloadError('"checked" must be true or false')
        # A delayed check is no evidence of the present state, so it only acknowledges.
        is_late = max_delay > self._home.policy.expires
        command = Acknowledge(str(fields["id"]), checked and not is_late)
        self._dispatcher.dispatch_command(now, command)

    def _handle_snooze(self, now: float, payload: bytes, max_delay: float) -> None:
        try:
            minutes = float(parse_fields(payload, "minutes")["minutes"])
        except ValueError:
            raise InvalidPayloadError('expected a number of "minutes"') from None
        may_have_expired = 0 < minutes * MINUTE <= max_delay
        if not may_have_expired:
            self._dispatcher.dispatch_command(now, Snooze(minutes))

    def _handle_mode(self, now: float, payload: bytes, max_delay: float) -> None:
        mode = str(parse_fields(payload, "mode")["mode"]).lower()
        self._dispatcher.dispatch_command(now, SetMode(mode))

    def _handle_clock(self, now: float, payload: bytes, max_delay: float) -> None:
        time = parse_time(parse_fields(payload, "time")["time"], self._home.zone)
        self._outbox.add_decisions(self._engine.advance(now if time is None else time))
