"""Simulated pets, whose firings are added to a real home's log. No real animal was recorded."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from benchmarks.everyday_lapses import Line, build_sparse_log
from prompting.events import Log
from prompting.formatting import DAY, HOUR, MINUTE

DAWN = (4 * HOUR, 7 * HOUR)


@dataclass(frozen=True)
class Pet:
    """An animal that moves in bouts of log-normal length, at exponential intervals."""

    mean_interval: float
    median_bout: float
    dawn_factor: float = 1.0
    """Its bouts are this many times as frequent in `DAWN`."""
    follows: bool = False
    """It trails the resident, and half of its own bouts stay in the room where they last moved."""

    def create_log_builder(self, seed: str) -> Callable[[Iterable[Line]], Log]:
        """Return a function that adds this pet to some lines, and for a day after them."""

        def build_log(lines: Iterable[Line]) -> Log:
            real_lines = list(lines)
            return build_sparse_log(sorted([*real_lines, *self._iter_firings(real_lines, seed)]))

        return build_log

    def _iter_firings(self, lines: list[Line], seed: str) -> Iterator[Line]:
        motion = [line for line in lines if "_M" in line.sensor and line.value == "ON"]
        sensors = sorted({line.sensor.partition("_")[0]: line.sensor for line in motion}.values())
        rng, time, index = random.Random(f"{seed} {lines[-1].time}"), lines[0].time, 0
        if self.follows:
            for line in motion[::5]:
                yield line._replace(time=line.time + rng.uniform(2, 20))
        while (time := time + rng.expovariate(self.dawn_factor / self.mean_interval)) < lines[
            -1
        ].time + DAY:
            if not DAWN[0] <= time % DAY < DAWN[1] and rng.random() > 1 / self.dawn_factor:
                continue
            while index + 1 < len(motion) and motion[index + 1].time < time:
                index += 1
            stays = self.follows and rng.random() < 0.5
            sensor = motion[index].sensor if stays else rng.choice(sensors)
            end = time + rng.lognormvariate(math.log(self.median_bout), 0.6)
            while time < end:
                yield Line(time, sensor, "ON", "")
                time += rng.uniform(3, 25)
                sensor = rng.choice(sensors) if not stays and rng.random() < 0.35 else sensor


PETS = frozendict(
    {
        "a pet with bouts of 30 seconds": Pet(90 * MINUTE, 30.0),
        "a dog that follows": Pet(90 * MINUTE, 30.0, follows=True),
        "a cat with bouts of 3 minutes": Pet(2 * HOUR, 3 * MINUTE),
        "a cat that is active at dawn": Pet(2 * HOUR, 45.0, dawn_factor=5.0),
    }
)
