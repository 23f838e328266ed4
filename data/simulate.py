"""Generate the simulated study. `python data/simulate.py` reproduces `logs/` byte for byte."""

import random
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

SEED = 2009
PERSON_COUNT = 24
FIRST_DAY = datetime(2026, 3, 2, 9, 30)

# The motion sensors, named by their location.
SINK, COUNTER, STOVE, TABLE, HALL, SOFA, WINDOW, BEDROOM = (f"M00{n}" for n in range(1, 9))
REST_LOCATIONS = [HALL, SOFA, BEDROOM, TABLE]


class Step(NamedTuple):
    location: str
    seconds: float
    """The duration at average pace."""
    events: list[str]


ACTIVITIES = {
    "tea": [
        Step(SINK, 14, ["I001 ABSENT", "W001 ON", "W001 OFF", "I001 PRESENT"]),
        Step(COUNTER, 10, ["D001 OPEN", "I002 ABSENT", "D001 CLOSE"]),
        Step(COUNTER, 14, ["I003 ABSENT", "I003 PRESENT"]),
        Step(STOVE, 12, ["D002 OPEN", "D002 CLOSE"]),
        Step(TABLE, 24, ["I002 PRESENT"]),
    ],
    "soup": [
        Step(COUNTER, 12, ["D003 OPEN", "I004 ABSENT", "D003 CLOSE"]),
        Step(STOVE, 10, ["D004 OPEN", "I005 ABSENT", "D004 CLOSE"]),
        Step(STOVE, 40, ["B001 ON", "B001 OFF"]),
        Step(TABLE, 24, ["I004 PRESENT"]),
        Step(SINK, 16, ["W001 ON", "W001 OFF", "I005 PRESENT"]),
    ],
    "plants": [
        Step(HALL, 10, ["D005 OPEN", "I006 ABSENT", "D005 CLOSE"]),
        Step(SINK, 14, ["W001 ON", "W001 OFF"]),
        Step(WINDOW, 30, []),
        Step(HALL, 10, ["D005 OPEN", "I006 PRESENT", "D005 CLOSE"]),
    ],
}


class Person:
    """Simulates one person's morning: each activity twice, with rests in between."""

    def __init__(self, person: int) -> None:
        self.rng = random.Random(SEED + person)
        self.start = FIRST_DAY + timedelta(days=person)
        self.pace = self.rng.uniform(0.8, 1.35)
        self.cue_probability = self.rng.uniform(0.06, 0.26)
        # Most people have label noise: behaviour like a need with no cue, and the reverse.
        self.has_label_noise = person % 6 != 1
        self.now = 0.0
        self.lines: list[str] = []

    def simulate_morning(self) -> str:
        order = self.rng.sample(list(ACTIVITIES), len(ACTIVITIES))
        for activity in order * 2:
            self.simulate_rest()
            for step_number, step in enumerate(ACTIVITIES[activity], start=1):
                self.simulate_step(step, f"{activity}-{step_number}")
        self.simulate_rest()
        return "Date Time SensorID Status Annotation Prompt\n" + "".join(self.lines)

    def simulate_rest(self) -> None:
        for location in self.rng.sample(REST_LOCATIONS, 3):
            self.emit_motion(location, "none")
            self.advance_clock(15, 70)

    def simulate_step(self, step: Step, tag: str) -> None:
        self.emit_motion(step.location, tag)
        draw = self.rng.random()
        if draw < self.cue_probability * 0.65:
            self.simulate_stall(step.location, tag)
        elif draw < self.cue_probability:
            self.simulate_wandering(step.location, tag)
        elif draw > 0.93:
            self.advance_clock(10, 22)  # a short pause, which gets no cue
        elif self.has_label_noise:
            self.simulate_label_noise(step.location, tag)
        interval = step.seconds * self.pace / (len(step.events) + 1)
        for event in step.events:
            self.simulate_work(step.location, tag, interval)
            self.emit_event(event, tag)
        self.simulate_work(step.location, tag, interval)

    def simulate_label_noise(self, location: str, tag: str) -> None:
        draw = self.rng.random()
        if draw < 0.08:
            self.advance_clock(22, 45)  # a long pause, which ends with no cue
        elif draw < 0.13:
            self.simulate_wandering(location, tag, cued=False)
        elif draw < 0.17:
            self.advance_clock(8, 35)  # a need that the caregiver sees, but no sensor does
            self.emit_motion(location, tag, cued=True)

    def simulate_stall(self, location: str, tag: str) -> None:
        self.advance_clock(35, 55)
        self.emit_motion(location, tag, cued=True)

    def simulate_wandering(self, location: str, tag: str, cued: bool = True) -> None:
        candidates = [other for other in (HALL, SOFA, BEDROOM, WINDOW) if other != location]
        *waypoints, last_location = self.rng.choices(candidates, k=self.rng.randint(4, 5))
        for waypoint in waypoints:
            self.advance_clock(4, 9)
            self.emit_motion(waypoint, "none")
        self.advance_clock(4, 9)
        self.emit_motion(last_location, tag if cued else "none", cued)
        self.advance_clock(3, 6)
        self.emit_motion(location, tag)

    def simulate_work(self, location: str, tag: str, seconds: float) -> None:
        end = self.now + seconds * self.rng.uniform(0.6, 1.4)
        while end - self.now > 7:
            self.advance_clock(2, 4)
            self.emit_motion(location, tag)
        self.now = max(self.now, end)

    def emit_motion(self, location: str, tag: str, cued: bool = False) -> None:
        self.emit_event(f"{location} ON", tag, cued)
        self.advance_clock(1.5, 3)
        self.emit_event(f"{location} OFF", "none")
        self.advance_clock(0.3, 1)

    def advance_clock(self, min_seconds: float, max_seconds: float) -> None:
        self.now += self.rng.uniform(min_seconds, max_seconds)

    def emit_event(self, event: str, tag: str, cued: bool = False) -> None:
        timestamp = self.start + timedelta(seconds=self.now)
        label = "prompt" if cued else "no-prompt"
        self.lines.append(f"{timestamp:%Y-%m-%d %H:%M:%S} {event} {tag} {label}\n")


def generate_log(person: int) -> str:
    """Return the log of `person`, who is numbered from 1."""
    return Person(person).simulate_morning()


if __name__ == "__main__":
    for person in range(1, PERSON_COUNT + 1):
        path = Path(__file__).parent / "logs" / f"p{person:02}.txt"
        path.write_text(generate_log(person), encoding="utf-8", newline="\n")
