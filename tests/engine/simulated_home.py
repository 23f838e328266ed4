"""A simulated home, hub and broker in front of the real adapter, inbox and engine.

It records the ground truth, which the engine does not have.
"""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

from prompting.daemon.inbox import Inbox
from prompting.daemon.pause import RecordingPause
from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from prompting.mqtt.topics import Topics

START = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
DAY_COUNT = 5
CHECK_IN_INTERVAL, CHECK_IN_JITTER, PLUG_REPORT_INTERVAL = 50 * MINUTE, 30, 5 * MINUTE
BRIDGE_TOPIC = "zigbee2mqtt/bridge/state"
HOME_TEMPLATE = """
name: simulated
zone: UTC
mode: live
sensors:
  box: {{kind: door, preset: zigbee2mqtt}}
  hob: {{kind: burner, preset: zigbee2mqtt}}
medicine:
  first: {{sensor: box, window: "08:00-09:00"}}
  second: {{sensor: box, window: "{hour}:00-{hour}:59"}}
"""


class SimulatedHome:
    """The first day has no error or fault, so that the box's check-in interval is learned."""

    def __init__(self, rng, has_faults, is_forgetful):
        self._rng, second_hour = rng, rng.choice([12, 19])
        self.home = parse_home(HOME_TEMPLATE.format(hour=second_hour))
        self.doses = {}
        """The opening times of each dose, by its id and the start of its window."""
        self.outages, self.flat_battery_spans, self.hob_spans = [], [], []
        self.hazard_acknowledgement_times = []
        self._plan, self._decisions, self._backlog = [], [], []
        self._qos = rng.choice([0, 1])
        self._true_states, self._hub_cache, self._hub_snapshot = (
            {"box": False, "hob": False},
            {},
            {},
        )
        self._is_hub_up, self._disconnected_at, self._has_session = True, None, False
        self._engine = Engine(self.home)
        self._create_inbox()
        self._schedule_action(START, self._publish_message, BRIDGE_TOPIC, "online")
        for offset in range(10, int(DAY_COUNT * DAY), int(CHECK_IN_INTERVAL)):
            time = START + offset + rng.uniform(0, CHECK_IN_JITTER)
            self._schedule_action(time, self._report_state, "box")
        for offset in range(20, int(DAY_COUNT * DAY), int(PLUG_REPORT_INTERVAL)):
            self._schedule_action(START + offset, self._report_state, "hob")
        for day in range(DAY_COUNT):
            midnight = START + day * DAY
            for dose_id, hour in (("first", 8), ("second", second_hour)):
                self._plan_dose(dose_id, midnight + hour * HOUR, is_forgetful and day > 0)
            self._plan_hob(midnight, is_forgetful and day > 0)
            if has_faults and 0 < day < DAY_COUNT - 1:
                self._plan_faults(midnight)

    def run_plan(self):
        """Set `alerts` and `prompts`, and `later_alerts` for a following week with no events."""
        for time, _, action, arguments in sorted(self._plan):
            if self._disconnected_at is None:
                self._decisions += self._engine.advance(time)
            action(time, *arguments)
        end = START + DAY_COUNT * DAY
        self._decisions += self._engine.advance(end)
        self.alerts = [decision for decision in self._decisions if isinstance(decision, Alert)]
        self.prompts = [decision for decision in self._decisions if isinstance(decision, Prompt)]
        self.later_alerts = [d for d in self._engine.advance(end + 7 * DAY) if isinstance(d, Alert)]
        return self

    def _schedule_action(self, time, action, *arguments):
        self._plan.append((time, len(self._plan), action, arguments))

    def _plan_dose(self, dose_id, window_start, is_forgetful):
        rng = self._rng
        times = [window_start + rng.uniform(-25, 50) * MINUTE]
        if is_forgetful:
            times = rng.choice([times, [], [*times, times[0] + rng.uniform(6, 60) * MINUTE]])
        self.doses[dose_id, window_start] = times
        for time in times:
            closed_at = time + rng.choice([1, 20, 180])
            self._schedule_action(time, self._set_state, "box", True)
            self._schedule_action(closed_at, self._set_state, "box", False)
            if rng.random() < 0.3:  # the lid bounces
                self._schedule_action(closed_at + 0.1, self._set_state, "box", True)
                self._schedule_action(closed_at + 0.2, self._set_state, "box", False)

    def _plan_hob(self, midnight, is_forgetful):
        rng = self._rng
        time = midnight + rng.uniform(6, 15) * HOUR
        is_left_on = is_forgetful and rng.random() < 0.5
        off_at = time + (rng.uniform(1, 8) * HOUR if is_left_on else rng.uniform(5, 25) * MINUTE)
        self.hob_spans.append((time, off_at))
        thermostat_pause = rng.choice([0, 80, 100, 240])
        while time < off_at:
            self._schedule_action(time, self._set_state, "hob", True)
            time = min(time + 150, off_at) if thermostat_pause else off_at
            self._schedule_action(time, self._set_state, "hob", False)
            time += thermostat_pause
        for _ in range(6 if is_forgetful else 0):
            self._schedule_action(midnight + rng.uniform(0, DAY), self._acknowledge_alerts)

    def _plan_faults(self, midnight):
        rng = self._rng
        opening_times = [t for times in self.doses.values() for t in times if t > midnight]
        for _ in range(rng.randint(1, 3)):
            duration = rng.choice([3, 3, 40, 300, 2 * HOUR])
            # Faults are placed on the openings, which they would seldom overlap by chance.
            target_time = rng.choice([*opening_times, midnight + rng.uniform(0, DAY)])
            start = target_time - rng.uniform(0, duration + 1)
            kind = rng.choice(["restart", "broker", "hub", "battery"])
            if kind == "battery":
                end = start + rng.uniform(2, 30) * HOUR
                self.flat_battery_spans.append((start, end))
                self._schedule_action(end + 1, self._report_state, "box")
                continue
            self.outages.append((start, start + duration))
            if kind == "hub":
                self._schedule_action(start - HOUR, self._save_hub_cache)
                self._schedule_action(start, self._stop_hub)
                self._schedule_action(start + duration, self._start_hub)
            else:
                self._schedule_action(start, self._disconnect_daemon, kind == "restart")
                self._schedule_action(start + duration, self._reconnect_daemon, kind == "restart")

    def _set_state(self, now, sensor, active):
        self._true_states[sensor] = active
        self._report_state(now, sensor)

    def _report_state(self, now, sensor):
        is_flat = any(start <= now < end for start, end in self.flat_battery_spans)
        if self._is_hub_up and not (sensor == "box" and is_flat):
            active = self._true_states[sensor]
            payload = {"contact": not active} if sensor == "box" else {"power": 900 * active}
            self._hub_cache[sensor] = payload
            self._publish_message(now, f"zigbee2mqtt/{sensor}", json.dumps(payload))

    def _publish_message(self, now, topic, text):
        if self._disconnected_at is None:
            self._inbox.handle_message(now, topic, text.encode(), False, 0.0)
        elif self._has_session and self._qos:
            self._backlog.append((topic, text.encode()))

    def _save_hub_cache(self, now):
        self._hub_snapshot.update(self._hub_cache)

    def _stop_hub(self, now):
        self._is_hub_up = False
        self._publish_message(now, BRIDGE_TOPIC, "offline")

    def _start_hub(self, now):
        self._is_hub_up = True
        self._publish_message(now, BRIDGE_TOPIC, "online")
        for sensor, payload in self._hub_snapshot.items():
            self._publish_message(now, f"zigbee2mqtt/{sensor}", json.dumps(payload))

    def _disconnect_daemon(self, now, is_broker_up):
        self._has_session = is_broker_up and (self._has_session or self._disconnected_at is None)
        if self._disconnected_at is None:
            self._disconnected_at = now
            self._decisions += self._engine.start_outage(now)

    def _reconnect_daemon(self, now, is_restart):
        if self._disconnected_at is None:
            return
        if is_restart:
            saved, self._engine = json.dumps(self._engine.dump_state()), Engine(self.home)
            self._engine.restore_state(json.loads(saved))
            self._create_inbox()
        if self._has_session and self._qos:
            self._decisions += self._engine.expect_backlog(now, list(self.home.sensors))
            for topic, payload in self._backlog:
                self._inbox.handle_message(now, topic, payload, False, now - self._disconnected_at)
        self._inbox.handle_message(
            now, BRIDGE_TOPIC, b"online" if self._is_hub_up else b"offline", True, 0.0
        )
        self._decisions += self._engine.end_outage(now)
        self._disconnected_at, self._backlog = None, []

    def _acknowledge_alerts(self, now):
        if self._disconnected_at is None:
            for alert in self._engine.get_status().alerts:
                if alert.kind == "hazard":
                    self.hazard_acknowledgement_times.append(now)
                self._decisions += self._engine.acknowledge_message(now, alert.id)

    def _create_inbox(self):
        store = SimpleNamespace(
            journal=SimpleNamespace(pending_events=[]),
            append_record=lambda _: None,
            restored_values={},
        )
        outbox = SimpleNamespace(add_decisions=lambda decisions: self._decisions.extend(decisions))
        topics = Topics("simulated")
        pause = RecordingPause(store, outbox)
        self._inbox = Inbox(self._engine, store, outbox, topics, None, wall_clock=True, pause=pause)
