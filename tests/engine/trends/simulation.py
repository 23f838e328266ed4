"""A simulated resident in a home with one motion sensor a room."""

import random
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from prompting.engine.decisions import Alert, DailyMeasures
from prompting.engine.engine import Engine
from prompting.home import parse_home

FIRST_DAY = date(2026, 2, 2)  # daylight saving starts on day 55
ZONE = ZoneInfo("Europe/London")
HOME = """
name: flat
zone: Europe/London
mode: live
sensors:
  bedroom: {kind: motion, room: bedroom, sends_off: SENDS_OFF}
  bathroom: {kind: motion, room: bathroom, sends_off: SENDS_OFF}
  kitchen: {kind: motion, room: kitchen, sends_off: SENDS_OFF}
  lounge: {kind: motion, room: lounge, sends_off: SENDS_OFF}
  front: {kind: door, room: lounge}
  box: {kind: door, room: hall}
presence: {outer_doors: [front], bedroom: bedroom, night: 22:00-08:00}
routines:
  dinner: {rooms: [kitchen], window: 16:30-20:30, takes: 2m, meal: true}
medicine:
  pills: {sensor: box, window: 10:00-11:00, early: 4h}
"""


def create_home(sends_off=False, extra_text=""):
    return parse_home(HOME.replace("SENDS_OFF", str(sends_off).lower()) + extra_text)


def get_timestamp(day_index, minutes=0):
    local = datetime.combine(FIRST_DAY, time(), ZONE) + timedelta(day_index, minutes=minutes)
    return local.timestamp()


@dataclass
class Habits:
    night_trip_count: int = 1
    delay_minutes: int = 0
    goes_out: bool = True
    cooks_dinner: bool = True
    dose_interval_days: int = 1
    jitter_minutes: int = 20


def generate_day(day_index, habits, rng, sends_off=False):
    """Return the events from rising at 07:30 to the end of the next night."""
    events = []
    offset = habits.delay_minutes + rng.randint(-habits.jitter_minutes, habits.jitter_minutes)

    def add_stay(room, start, minute_count):
        if sends_off:  # the sensor stays on while it is retriggered
            events.extend([(start, room, "on"), (start + minute_count - 0.1, room, "off")])
        else:
            events.extend((start + index, room, "on") for index in range(minute_count))

    def add_opening(sensor, start):
        events.extend([(start, sensor, "open"), (start + 0.1, sensor, "closed")])

    for index, room in enumerate(["bedroom", "bathroom", "lounge", "bathroom", "lounge"]):
        add_stay(room, 450 + index, 1)
    add_stay("kitchen", 455, 15)
    if day_index % habits.dose_interval_days == 0:
        add_opening("box", 480)
    for start in range(490, 1340, 20):
        if not (habits.goes_out and 765 < start < 905) and not 1045 < start < 1075:
            add_stay("lounge", start, 2)
    if habits.goes_out:
        add_stay("lounge", 779, 1)
        add_opening("front", 780)
        add_opening("front", 900)
        add_stay("lounge", 901, 3)
    if habits.cooks_dinner:
        add_stay("kitchen", 1050, 20)
    add_stay("bedroom", 1350, 1)
    for index in range(habits.night_trip_count):
        for step, room in enumerate(["bedroom", "bathroom", "bathroom", "bedroom"]):
            add_stay(room, 1470 + 65 * index + step, 1)
    return sorted((get_timestamp(day_index, start + offset), *rest) for start, *rest in events)


class Simulation:
    def __init__(self, sends_off=False, extra_text=""):
        self.engine, self.sends_off = Engine(create_home(sends_off, extra_text)), sends_off
        self.rng, self.day_index = random.Random(0), 0
        self.decisions = self.engine.advance(get_timestamp(0))
        self.decisions += self.engine.sense(get_timestamp(0), "box", "closed")

    def run_days(self, day_count, **habits):
        for _ in range(day_count):
            for event in generate_day(self.day_index, Habits(**habits), self.rng, self.sends_off):
                self.decisions += self.engine.sense(*event)
            self.day_index += 1
        return self

    def get_values(self, day_index):
        iso_date = (FIRST_DAY + timedelta(day_index)).isoformat()
        records = (record for record in self.decisions if isinstance(record, DailyMeasures))
        return next((record.values for record in records if record.date == iso_date), {})

    def list_change_alerts(self):
        alerts = (alert for alert in self.decisions if isinstance(alert, Alert))
        return [alert for alert in alerts if alert.kind == "change" and not alert.repeat]
