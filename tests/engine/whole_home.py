"""A simulated resident with every rule, the notification queue and the page's verdict.

The simulation records the ground truth, which the engine never sees.
"""

import heapq
import json
from dataclasses import dataclass
from datetime import UTC, datetime, time
from itertools import count

from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from prompting.home.values import WEEKDAYS
from prompting.home.yaml_editor import edit_home
from prompting.integrations.notifications.queue import AlertQueue
from prompting.summaries.verdict import get_verdict

START = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
END = START + 3.5 * DAY
ROOMS = ("hall", "lounge", "kitchen", "bedroom", "bathroom")
INCIDENT_KINDS = ("fall", "night exit", "missing", "smoke", "hob", "sos")
HOME_TEXT = """
name: whole
zone: UTC
mode: live
sensors:
  hall: {kind: motion, room: hall}
  lounge: {kind: motion, room: lounge}
  kitchen: {kind: motion, room: kitchen}
  bedroom: {kind: motion, room: bedroom}
  bathroom: {kind: motion, room: bathroom}
  door: {kind: door, room: hall}
  box: {kind: item, room: lounge}
  caddy: {kind: item, room: kitchen}
  hob: {kind: burner}
  smoke: {kind: smoke}
  pendant: {kind: sos}
presence: {outer_doors: [door], bedroom: bedroom, night: 22:00-08:00}
medicine:
  morning: {sensor: box, window: 08:00-10:00}
activities:
  tea: {start: {window: 15:00-16:00}, alert: false, steps: [{id: bag, evidence: caddy}]}
routines:
  dinner: {rooms: [kitchen], window: 16:00-19:00, meal: true, alert_after_misses: never}
watch:
  not_up: {by: "10:00"}
  no_movement: {after: 3h, at_night: 9h}
  too_long: {bathroom: {after: 90m}}
  night_door: {between: 23:00-05:00, after: 5m}
  not_back: {after: 8h}
contacts:
  first: {url: "json://localhost/first"}
  second: {url: "json://localhost/second"}
"""
HOME = parse_home(HOME_TEXT)
PET_INTERVAL = 90 * MINUTE
PET_BACKGROUND = {"bout": "1m", "per_hour": dict.fromkeys(ROOMS, 0.15)}
PET_HOME = parse_home(
    edit_home(HOME_TEXT, {("pets",): True, ("presence", "background"): PET_BACKGROUND})
)


@dataclass
class Incident:
    kind: str
    start: float
    end: float
    room: str = ""


@dataclass
class Outage:
    start: float
    end: float
    is_lossless: bool


class WholeHome:
    """Plans 3.5 days with one incident, adds noise, and plays them through the real components."""

    def __init__(self, rng, kind, has_pet=False):
        self.has_pet, self._home = has_pet, PET_HOME if has_pet else HOME
        self.rng, self._actions, self._sequence = rng, [], count()
        self.alerts, self.prompts, self.deliveries, self.verdicts = [], [], [], []
        self.acknowledgements, self.lost_readings = [], []
        self.has_strays, self.acknowledges = rng.random() < 0.4, rng.random() < 0.6
        self.chatter_interval = rng.choice([None, None, None, MINUTE, 20 * MINUTE])
        self.is_away_left_on = rng.random() < 0.15
        self.incident = self._choose_incident(kind)
        self._room, self._on_until = "bedroom", dict.fromkeys(ROOMS, 0.0)
        self._firings = []
        self._plan_days()
        self._plan_noise()
        self._plan_motion_readings()
        self.outages = self._plan_outages()
        self._plan_carer()
        self._engine, self._queue = Engine(self._home), AlertQueue(HOME)
        self._outage, self._backlog = None, []

    def run(self):
        self._handle_decisions(self._engine.advance(START))
        for sensor in HOME.sensors:
            self._handle_decisions(self._engine.sense(START, sensor, "off"))
        self._engine.add_reminder(START, "The bins go out today.", time(11), None, WEEKDAYS)
        while self._actions and self._actions[0][0] < END:
            due = min(self._engine.due, self._queue.get_next_due_time(self._now))
            if due <= self._actions[0][0]:
                self._handle_decisions(self._engine.advance(due))
            else:
                self._now, _, action, arguments = heapq.heappop(self._actions)
                action(self._now, *arguments)
        return self

    def _schedule_action(self, action_time, action, *arguments):
        heapq.heappush(self._actions, (action_time, next(self._sequence), action, arguments))

    def _choose_incident(self, kind):
        rng, midnight = self.rng, START + 2 * DAY
        start, duration = {
            "fall": (midnight - rng.uniform(-4, 16) * HOUR, rng.uniform(8, 28) * HOUR),
            "night exit": (midnight + rng.uniform(0, 4.5) * HOUR, rng.uniform(0.5, 12) * HOUR),
            "missing": (midnight - rng.uniform(6, 13) * HOUR, rng.uniform(10, 30) * HOUR),
            "smoke": (midnight + rng.uniform(0, 20) * HOUR, rng.choice([1, 20, 300]) * MINUTE),
            "hob": (midnight + rng.uniform(8, 20) * HOUR, rng.uniform(1, 10) * HOUR),
            "sos": (midnight + rng.uniform(0, 20) * HOUR, rng.uniform(1, 5) * HOUR),
        }[kind]
        return Incident(kind, start, start + duration, rng.choice(ROOMS))

    def _plan_days(self):
        rng, incident, now = self.rng, self.incident, START
        has_happened, dose_day = False, None
        while now < END:
            hour, day = now % DAY / HOUR, now // DAY
            if not has_happened and now >= incident.start - MINUTE:
                has_happened, now = True, self._plan_incident(now)
                continue
            if not 7.5 <= hour < 22.5:
                now = self._walk_to(now, "bedroom")
                pause = rng.uniform(20, 90) * MINUTE
            elif hour < 10 and dose_day != day:
                dose_day, now = day, self._walk_to(now, "lounge")
                self._use_sensor(now, "box")
                pause = 5 * MINUTE
            elif 11 < hour < 16 and rng.random() < 0.1 and abs(now - incident.start) > 4 * HOUR:
                now = self._pass_door(self._walk_to(now, "hall")) + rng.uniform(0.5, 3) * HOUR
                now = self._walk_to(self._pass_door(now), "lounge")
                pause = 5 * MINUTE
            else:
                room = rng.choice([room for room in ROOMS[1:] if room != self._room])
                now = self._walk_to(now, room)
                pause = rng.uniform(3, 15 if hour < 10 else 50) * MINUTE
            self._firings.append((now, self._room))
            if self.has_pet and 7.5 <= hour < 22.5 and not 0 < incident.start - now < 10 * MINUTE:
                now = self._plan_chores(now)
            now += pause if has_happened else min(pause, max(incident.start - now, 1))

    def _plan_chores(self, now):
        """Keep moving for longer than a pet does, as the residents of the recorded homes do."""
        room = self._room
        for _ in range(self.rng.randint(3, 6)):
            now = self._walk_to(now + 60, room if self._room == "hall" else "hall")
        return self._walk_to(now, room)

    def _plan_incident(self, now):
        incident, duration = self.incident, self.incident.end - self.incident.start
        if incident.kind in ("fall", "sos"):
            now = self._walk_to(now, incident.room)
        elif incident.kind in ("night exit", "missing"):
            now = self._pass_door(self._walk_to(now, "hall"))
        incident.start, incident.end = now, now + duration
        if incident.kind in ("smoke", "hob"):
            self._use_sensor(now, incident.kind, duration)
            if incident.kind == "smoke":  # they go to the door, and come back
                now = self._walk_to(self._pass_door(self._walk_to(now, "hall")) + MINUTE, "lounge")
            return now + 1
        if incident.kind == "sos":
            self._schedule_action(now, self._send_reading, "pendant", "emergency")
        if incident.kind in ("night exit", "missing"):
            self._pass_door(incident.end)
        now = incident.end + 10
        for room in ("lounge", "kitchen", "bathroom", "lounge", "kitchen"):
            now = self._walk_to(now, room) + MINUTE
        return now

    def _walk_to(self, now, room):
        if room != self._room:
            for crossed in dict.fromkeys([self._room, "hall", room]):
                self._firings.append((now, crossed))
                now += 6
            self._room = room
        return now

    def _pass_door(self, now):
        self._use_sensor(now, "door")
        self._firings.append((now + 2, "hall"))
        self._room = "hall"
        return now + 5

    def _use_sensor(self, now, sensor, seconds=4):
        self._schedule_action(now, self._send_reading, sensor, "on")
        self._schedule_action(now + seconds, self._send_reading, sensor, "off")

    def _plan_noise(self):
        rng, incident = self.rng, self.incident
        now = incident.start + rng.uniform(1, 4) * MINUTE
        while self.has_strays and now < END:
            self._firings.append((now, rng.choice(ROOMS)))
            now += rng.uniform(15, 240) * MINUTE
        now, room = incident.start - rng.uniform(1, 6) * HOUR, rng.choice(ROOMS[:3])
        while self.chatter_interval and now < incident.end:
            self._firings.append((now, room))
            now += self.chatter_interval
        now = START
        while self.has_pet and (now := now + rng.expovariate(1 / PET_INTERVAL)) < END:
            for index, room in enumerate(rng.sample(ROOMS, rng.randint(1, 4))):
                self._firings.append((now + index * rng.uniform(5, 15), room))

    def _plan_motion_readings(self):
        """A sensor stays on for some seconds. The hall's OFF at an incident can be minutes late."""
        late_off = self.rng.choice([0, 9 * MINUTE])
        for now, room in sorted(self._firings):
            if now > self._on_until[room]:
                is_late = room == "hall" and -20 < now - self.incident.start <= 0
                hold = (late_off if is_late else 0) + self.rng.uniform(2, 5)
                self._on_until[room] = now + hold
                self._use_sensor(now, room, hold)

    def _plan_outages(self):
        rng, outages, now = self.rng, [], self.incident.start - self.rng.uniform(0, 40)
        now += rng.choice([0, HOUR])
        for _ in range(rng.choice([0, 1, 3])):
            outage = Outage(
                now, now + rng.choice([45, 6 * MINUTE, 15 * MINUTE]), rng.random() < 0.5
            )
            self._schedule_action(outage.start, self._start_outage, outage)
            self._schedule_action(outage.end, self._end_outage)
            outages.append(outage)
            now = outage.end + rng.uniform(0.5, 4) * HOUR
        return outages

    def _plan_carer(self):
        rng = self.rng
        for index in range(int((END - START) / (20 * MINUTE))):
            self._schedule_action(START + index * 20 * MINUTE + 7, self._view_page)
        if self.is_away_left_on:
            self._schedule_action(START + 9 * HOUR, self._send_command, "set_mode", "away")
            return
        for _ in range(3):
            command = rng.choice(
                [("set_snooze", HOUR), ("set_mode", "visitor"), ("set_mode", "live")]
            )
            self._schedule_action(rng.uniform(START + DAY, END), self._send_command, *command)

    def _handle_decisions(self, decisions):
        self._now = self._engine.now
        self.prompts += [decision for decision in decisions if isinstance(decision, Prompt)]
        for alert in (decision for decision in decisions if isinstance(decision, Alert)):
            self.alerts.append(alert)
            self._queue.handle_alert(alert)
        for contact, message in self._queue.deliver_due(self._now) if self._queue.entries else ():
            self.deliveries.append((self._now, contact, message))
            if self.acknowledges and message.urgent:
                delay = self.rng.uniform(1, 20) * MINUTE
                self._schedule_action(self._now + delay, self._acknowledge_alert, message.alert_id)

    def _send_reading(self, now, sensor, value):
        if self._outage is None:
            self._handle_decisions(self._engine.sense(now, sensor, value))
        elif self._outage.is_lossless:
            self._backlog.append((now, sensor, value))
        else:
            self.lost_readings.append((now, sensor, value))

    def _send_command(self, now, name, *arguments):
        self._handle_decisions(getattr(self._engine, name)(now, *arguments))

    def _acknowledge_alert(self, now, alert_id):
        self.acknowledgements.append(now)
        self._queue.acknowledge(alert_id)
        self._handle_decisions(self._engine.acknowledge_message(now, alert_id))

    def _view_page(self, now):
        self._handle_decisions(self._engine.advance(now))
        self.verdicts.append((now, get_verdict(HOME, self._engine.get_status())))

    def _start_outage(self, now, outage):
        self._outage = outage
        self._handle_decisions(self._engine.start_outage(now))

    def _end_outage(self, now):
        """Restart the engine, and deliver what a broker would: its queue, or retained states."""
        outage, self._outage = self._outage, None
        saved, engine = json.dumps(self._engine.dump_state()), Engine(self._home)
        engine.restore_state(json.loads(saved))
        self._engine = engine
        if outage.is_lossless:
            self._handle_decisions(engine.expect_backlog(now, list(HOME.sensors)))
        for sent_at, sensor, value in self._backlog:
            self._handle_decisions(
                engine.set_sensor_state(now, sensor, value, span=(sent_at, sent_at))
            )
        self._backlog = []
        lost = {name: value for at, name, value in self.lost_readings if at >= outage.start}
        for sensor, value in lost.items():
            self._handle_decisions(
                engine.set_sensor_state(now, sensor, value, retained=sensor == "pendant")
            )
        self._handle_decisions(engine.end_outage(now))
