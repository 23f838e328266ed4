"""Writes the logs of this directory: a simulated resident of configs/everyday.yaml.

The person is a script with some chance in it. It shows how the commands work, and proves nothing
about real homes. Run it from anywhere; the same seed always gives the same files.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path

FIRST_DAY = datetime(2026, 5, 4)
ANOMALIES = {11: "no breakfast", 12: "out at night", 13: "no dinner", 14: "still"}
"""By the number of the day, counted from 0."""


class Resident:
    """A simulated resident. The motion sensors report ON at most every 20 s, and never OFF."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.now = FIRST_DAY
        self.events: list[tuple[datetime, str, str]] = []
        self.marks: dict[int, str] = {}
        """The annotation of an event, by its index."""

    def sample_time(self, day: int, hour: float, minutes: float = 12) -> datetime:
        """Return a normally distributed time around `hour` on `day`."""
        return FIRST_DAY + timedelta(day, hours=hour, minutes=self.random.gauss(0, minutes))

    def stay_in_room(self, room: str, until: datetime | float, every: float) -> None:
        """Stay until a time or for about `until` minutes, moving about `every` minutes."""
        if not isinstance(until, datetime):
            until = self.now + timedelta(minutes=until * self.random.uniform(0.85, 1.2))
        until = max(until, self.now + timedelta(seconds=20))
        while self.now < until:
            self.events.append((self.now, f"{room}_motion", "ON"))
            self.now += timedelta(seconds=20, minutes=every * self.random.uniform(0, 2))
        self.now = max(until, self.events[-1][0] + timedelta(seconds=5))

    def use_door(self, door: str) -> None:
        """Open and close `door`."""
        self.events += [(self.now, door, "OPEN"), (self.now + timedelta(seconds=8), door, "CLOSE")]
        self.now += timedelta(seconds=10)

    def prepare_meal(self, name: str, minutes: float) -> None:
        """Prepare the meal `name` for about `minutes`."""
        self.marks[len(self.events)] = f" {name} begin"
        for _ in range(2):
            self.stay_in_room("kitchen", minutes / 2, 0.15)
            self.use_door("fridge")
        self.marks[len(self.events) - 1] = f" {name} end"

    def take_outing(self, minutes: float) -> None:
        """Leave by the front door, and return after about `minutes`."""
        self.stay_in_room("hall", 1, 0.1)
        self.use_door("front_door")
        self.now += timedelta(minutes=minutes * self.random.uniform(0.7, 1.3))
        self.use_door("front_door")
        self.stay_in_room("hall", 1.5, 0.1)

    def spend_idle_time(self, until: datetime) -> None:
        """Stay in the living room, with occasional visits to other rooms."""
        while until - self.now > timedelta(minutes=120):
            self.stay_in_room("living_room", 80, 9)
            self.stay_in_room(self.random.choice(["bathroom", "kitchen"]), 2, 0.3)
        self.stay_in_room("living_room", until, 9)

    def simulate_day(self, day: int, anomaly: str = "") -> None:
        """Simulate one day, from the early morning to bedtime."""
        self.stay_in_room("bedroom", self.sample_time(day, 3.2, 40), 45)
        if anomaly == "out at night":
            self.take_outing(40)
        else:
            self.stay_in_room("bathroom", 2, 0.3)
        self.stay_in_room("bedroom", self.sample_time(day, 7.3), 45)
        self.stay_in_room("bathroom", 15, 0.3)
        if anomaly != "no breakfast":
            self.prepare_meal("breakfast", 20)
        self.spend_idle_time(self.sample_time(day, 10.2))
        if day % 3:
            self.take_outing(80)
        self.spend_idle_time(self.sample_time(day, 12.4))
        self.prepare_meal("lunch", 18)
        self.spend_idle_time(self.sample_time(day, 14.5))
        if anomaly == "still":
            self.now += timedelta(hours=4)
        self.spend_idle_time(self.sample_time(day, 18))
        if anomaly != "no dinner":
            self.prepare_meal("dinner", 28)
        self.spend_idle_time(self.sample_time(day, 22.3))
        self.stay_in_room("bathroom", 12, 0.3)


def main() -> None:
    """Write the ten ordinary days, with and without annotations, and the five that follow them."""
    resident, split = Resident(seed=1), FIRST_DAY + timedelta(10)
    for day in range(15):
        resident.simulate_day(day, ANOMALIES.get(day, ""))
    files = (
        ("history.txt", False, {}),
        ("annotated.txt", False, resident.marks),
        ("lapses.txt", True, {}),
    )
    for name, is_later, marks in files:
        lines = (
            f"{time:%Y-%m-%d %H:%M:%S} {sensor} {value}{marks.get(index, '')}\n"
            for index, (time, sensor, value) in enumerate(resident.events)
            if (time >= split) == is_later
        )
        Path(__file__).with_name(name).write_text("".join(lines))


if __name__ == "__main__":
    main()
