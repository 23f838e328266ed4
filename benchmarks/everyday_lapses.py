"""A labelled home's first ten days, its later days, and copies with one injected anomaly."""

import random
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from prompting.events import Log
from prompting.formatting import DAY, HOUR, MINUTE

HISTORY_DAYS, MIN_MEAL_DAYS, STILLNESS_SAMPLES, NIGHT_SAMPLES = 10, 7, 30, 5
MEALS = ("Breakfast", "Lunch", "Dinner")
DOOR_LABELS = ("Leave_Home", "Enter_Home", "Step_Out")
HOLD_TIME = 90.0
"""A battery motion sensor stays on for about this long after the last movement."""


class Line(NamedTuple):
    """An event, with the activity label from the data set."""

    time: float
    sensor: str
    value: str
    label: str


class AnomalyLog(NamedTuple):
    """An unlabelled log with an anomaly at the time `at`."""

    at: float
    log: Log


def build_unlabelled_log(lines: Iterable[Line]) -> Log:
    """Return `lines` as a log without labels."""
    times, sensors, values, _ = map(list, zip(*lines, strict=True))
    return Log("home", times, sensors, values)


def build_sparse_log(lines: Iterable[Line]) -> Log:
    """Simulate the doors and one battery-powered motion sensor in each room."""
    sparse_lines: list[Line] = []
    off_indices: dict[str, int] = {}  # the index of each room's latest OFF
    for line in lines:
        room, _, id = line.sensor.partition("_")
        if id.startswith("D"):
            sparse_lines.append(line)
        elif id.startswith("M") and line.value == "ON":
            on = line._replace(sensor=f"{room}_M001")
            if room not in off_indices or sparse_lines[off_indices[room]].time < on.time:
                sparse_lines += [on, on]
                off_indices[room] = len(sparse_lines) - 1
            sparse_lines[off_indices[room]] = on._replace(time=on.time + HOLD_TIME, value="OFF")
    return build_unlabelled_log(sorted(sparse_lines, key=lambda line: line.time))


def rotate_days(day: int, lines: list[Line]) -> list[Line]:
    """Rotate the log's whole days so that `day` is first. A negative `day` counts from the end."""
    first, stop = (lines[0].time // DAY + 1) * DAY, lines[-1].time // DAY * DAY
    rotated = (
        line._replace(time=first + (line.time - first - day * DAY) % (stop - first))
        for line in lines
        if first <= line.time < stop
    )
    return sorted(rotated, key=lambda line: line.time)


class LabelledHome:
    """One file whose columns are date, time, room, sensor, value and label.

    With `start`, its history begins on that day instead of the first.
    """

    def __init__(
        self,
        path: Path,
        start: int = 0,
        build_log: Callable[[Iterable[Line]], Log] = build_unlabelled_log,
    ) -> None:
        self.random, self._build_log = random.Random(0), build_log
        rows = (row for row in map(str.split, path.read_text().splitlines()) if len(row) == 6)
        self.lines = [
            Line(
                datetime.fromisoformat(f"{day} {clock}").replace(tzinfo=UTC).timestamp(),
                f"{room}_{id}",
                value,
                label,
            )
            for day, clock, room, id, value, label in rows
        ]
        self.lines = rotate_days(start, self.lines) if start else self.lines
        self.split = (self.lines[0].time // DAY + HISTORY_DAYS) * DAY
        self.end = self.lines[-1].time
        self.history = build_log(self._get_lines(0, self.split))
        self.ordinary = build_log(self._get_lines(self.split - DAY, self.end + 1))
        self.eaten = {
            (meal.lower(), line.time // DAY): line.time
            for line in reversed(self.lines)
            for meal in MEALS
            if line.label.endswith(meal)
        }

    def is_regular_meal(self, meal: str) -> bool:
        """Return whether `meal` is labelled on most days of the history."""
        return (
            sum(
                labelled_meal == meal and at < self.split
                for (labelled_meal, _), at in self.eaten.items()
            )
            >= MIN_MEAL_DAYS
        )

    def iter_missed_meals(self, *meals: str) -> Iterator[AnomalyLog]:
        """Yield up to ten logs for each regular meal, with that meal's events removed."""
        for meal in filter(self.is_regular_meal, meals):
            times = sorted(
                at for (labelled_meal, _), at in self.eaten.items() if labelled_meal == meal
            )
            for at in [at for at in times if self.split <= at < self.end - 3 * HOUR][:10]:
                lines = self._get_lines(at // DAY * DAY - DAY, at + 3 * HOUR)
                remaining_lines = (
                    e for e in lines if meal not in e.label.lower() or e.time // DAY != at // DAY
                )
                yield AnomalyLog(at, self._build_log(remaining_lines))

    def iter_stillness_logs(self) -> Iterator[AnomalyLog]:
        """Yield logs that end at an indoor movement, sampled uniformly over quarter hours."""
        later = self._get_lines(self.split, self.end)
        doors = {line.time // (15 * MINUTE) for line in later if line.label in DOOR_LABELS}
        moves = {
            e.time // (15 * MINUTE): e.time for e in later if e.value == "ON" and "_M" in e.sensor
        }
        for quarter in self.random.sample(sorted(moves.keys() - doors), STILLNESS_SAMPLES):
            at = moves[quarter]
            lines = self._get_lines(at - DAY, at + 1e-3)
            ending = sorted(
                {line.sensor for line in lines if line.value == "OFF" and "_M" in line.sensor}
            )
            yield AnomalyLog(
                at, self._build_log([*lines, *(Line(at + 5, name, "OFF", "") for name in ending)])
            )

    def iter_night_exits(self) -> Iterator[AnomalyLog]:
        """Yield logs in which a real departure is shifted to between 00:30 and 04:30."""
        exits = [
            last.time
            for last, following in pairwise(self.lines)
            if last.label == "Leave_Home" and following.time - last.time > 30 * MINUTE
            if any(e.value == "OPEN" for e in self._get_lines(last.time - 5 * MINUTE, last.time))
        ]
        for left in self.random.sample(exits, NIGHT_SAMPLES):
            day = self.random.uniform(self.split, self.end) // DAY * DAY
            at = day + self.random.uniform(0.5, 4.5) * HOUR
            walk = [
                e._replace(time=e.time + at - left)
                for e in self._get_lines(left - 5 * MINUTE, left + 1e-3)
            ]
            yield AnomalyLog(
                at, self._build_log([*self._get_lines(at - DAY, at - 5 * MINUTE), *walk])
            )

    def _get_lines(self, start: float, end: float) -> list[Line]:
        return [line for line in self.lines if start <= line.time < end]
