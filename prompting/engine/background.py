"""Separates the resident's movement from the background: what fires the sensors in an empty home.

Firings are grouped into bouts of the length of a pet's. The background is modelled as a Poisson
process of bouts, so a scan statistic gives the rate at which it would produce the latest ones by
chance. The lower that rate, the stronger the evidence of a person.
"""

import math
from bisect import insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Self

from prompting.engine.movement import MAX_RUN_FOR_BURST, FiringRun
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import HOUR, MINUTE
from prompting.home import Home
from prompting.home.everyday import Background

MOVEMENT_CHANCE_RATE = 0.005 / HOUR
"""Bouts that the background produces at a lower rate are the resident's."""
RETURN_CHANCE_RATE = 0.0005 / HOUR
"""The same, for bouts that contradict a departure."""
MOBILITY_CHANCE_RATE = 0.002 / HOUR
"""The same, for bouts outside the busiest room, whose sensor may be faulty."""
MAX_BOUTS = 8
CONTINUATION_PROBABILITY, MAX_CONTINUATION = 0.1, 5 * MINUTE
"""A bout continues the resident's if the background would start one so soon this seldom."""
CREDIT_FRACTION, MAX_CREDIT = 0.17, 75 * MINUTE
"""The credits for one room's background bouts slow the stillness timer by this fraction."""
MAX_POSSIBLE_ROOMS = 3
DEFAULT_RATE = 2 / HOUR
"""The bouts of a pet whose pattern has not been learned. It errs towards an active animal."""
_get_start = attrgetter("started_at")


@dataclass(slots=True)
class Bout:
    """The movements within one bout length of `started_at`."""

    started_at: Timestamp
    rooms: list[str]
    """In the order of their first movement."""
    is_credited: bool = False


@dataclass(slots=True)
class BoutState:
    """The latest bouts, and what they show."""

    bouts: list[Bout] = field(default_factory=list)
    untested_from: Timestamp = UNSET_TIMESTAMP
    """Earlier bouts were already attributed to the resident, and corroborate nothing more."""
    accepted_until: Timestamp = UNSET_TIMESTAMP
    """A movement up to this time continues the resident's."""
    accepted_at: Timestamp = UNSET_TIMESTAMP
    credited_until: Timestamp = UNSET_TIMESTAMP
    """`accepted_at`, plus a credit for each later bout that may have been the resident's."""
    possible_rooms: list[str] = field(default_factory=list)
    is_room_certain: bool = True


@dataclass(frozen=True, slots=True)
class BackgroundModel:
    """The length of a background bout, and the rate per second at which one starts in each room."""

    bout_length: float
    room_rates: dict[str, float]
    total_rate: float

    @classmethod
    def from_home(cls, home: Home) -> Self | None:
        """Return the model of `home`, or None if every firing is taken for a person's."""
        sensors = home.sensors.items()
        rooms = {sensor.room or name for name, sensor in sensors if sensor.kind == "motion"}
        if not rooms or not (home.pets or home.presence.background):
            return None
        settings = home.presence.background or Background()
        default_rate = DEFAULT_RATE / len(rooms)
        rates = {
            room: settings.per_hour[room] / HOUR if room in settings.per_hour else default_rate
            for room in sorted(rooms)
        }
        total_rate = sum(rates.values())
        return cls(settings.bout, rates, total_rate) if total_rate else None


def compute_chance_rate(rate: float, times: Sequence[float], threshold: float = 0.0) -> float:
    """Return the least rate at which a Poisson process of `rate` matches a suffix of `times`.

    The search stops at the first rate that is at most `threshold`.
    """
    min_rate = math.inf
    for count, start in enumerate(reversed(times)):
        chance_rate = rate * (rate * (times[-1] - start)) ** count / math.factorial(count)
        if chance_rate <= threshold:
            return chance_rate
        if chance_rate < min_rate:
            min_rate = chance_rate
    return min_rate


class BackgroundFilter:
    """Decides, from the past alone, which movements are the resident's."""

    def __init__(
        self, model: BackgroundModel, state: BoutState, max_chance_rate: float | None = None
    ) -> None:
        """`max_chance_rate` replaces `MOVEMENT_CHANCE_RATE`."""
        self.model, self.state = model, state
        self._max_chance_rate = max_chance_rate or MOVEMENT_CHANCE_RATE
        self._continuation = min(MAX_CONTINUATION, CONTINUATION_PROBABILITY / model.total_rate)

    def add_movement(self, time: float, room: str, is_out: bool = False) -> bool:
        """Record a movement in `room`, and return whether it is the resident's.

        With `is_out`, it contradicts a departure, and so needs stronger evidence.
        """
        state, model = self.state, self.model
        bout, is_new = self._add_to_bout(time, room)
        is_accepted = time <= state.accepted_until or not model.room_rates[room]
        if is_new and not is_accepted:
            times = [b.started_at for b in state.bouts if b.started_at >= state.untested_from]
            max_rate = RETURN_CHANCE_RATE if is_out else self._max_chance_rate
            is_accepted = self._is_significant(times, max_rate)
        if is_accepted:
            self._accept_movement(time, bout, room, is_new)
        elif not is_out:
            self._credit_movement(time, bout, room, is_new)
        return is_accepted

    def add_sustained_movement(
        self, start: float, end: float, hold: float, room: str, is_out: bool = False
    ) -> bool:
        """As `add_movement`, for a sensor that movements from `start` to `end` kept on.

        They may have been up to `hold` seconds apart.
        """
        if end - start < self.model.bout_length:
            return self.add_movement(end, room, is_out)
        step, is_accepted = max(self.model.bout_length, hold), False
        for index in range(min(MAX_BOUTS, int((end - start) / step)), -1, -1):
            is_accepted = self.add_movement(end - index * step, room, is_out)
        return is_accepted

    def add_hand_use(self, time: float) -> None:
        """Record that a person used a door, an item or a button at `time`."""
        state = self.state
        state.accepted_at = state.untested_from = time
        state.accepted_until = max(state.accepted_until, time + self._continuation)

    def discard_evidence(self) -> None:
        """Forget the bouts so far, as the resident may just have left."""
        self.state.bouts, self.state.accepted_until = [], UNSET_TIMESTAMP

    def has_mobility(self, runs: Mapping[str, FiringRun]) -> bool:
        """Return whether the latest bouts show a person, even with one room's sensor faulty.

        A room that is in every bout, and whose run in `runs` is long, is left out besides.
        """
        bouts = self.state.bouts
        if len(self.model.room_rates) == 1:
            return self._is_significant([bout.started_at for bout in bouts], RETURN_CHANCE_RATE)
        if not bouts:
            return False
        evidence = [(bout.started_at, bout.rooms) for bout in bouts]
        for room in bouts[0].rooms:
            is_long = (
                room in runs and bouts[-1].started_at - runs[room].started_at > MAX_RUN_FOR_BURST
            )
            if is_long and all(room in bout.rooms for bout in bouts):
                remaining = ((time, [r for r in rooms if r != room]) for time, rooms in evidence)
                evidence = [(time, rooms) for time, rooms in remaining if rooms]
                break
        # Leaving out a room changes the test only if it has a bout of its own.
        for room in {rooms[0] for _, rooms in evidence if len(rooms) == 1} or {""}:
            times = [time for time, rooms in evidence if rooms != [room]]
            # The test ends at the latest bout, so that old evidence does not count for long.
            times[-1:] = [bouts[-1].started_at] if times else []
            if not self._is_significant(times, MOBILITY_CHANCE_RATE):
                return False
        return True

    def _is_significant(self, start_times: Sequence[float], max_rate: float) -> bool:
        return compute_chance_rate(self.model.total_rate, start_times, max_rate) <= max_rate

    def _add_to_bout(self, time: float, room: str) -> tuple[Bout, bool]:
        """Return the bout that `time` belongs to, and whether it is new."""
        bouts, length = self.state.bouts, self.model.bout_length
        for bout in reversed(bouts):
            if time >= bout.started_at + length - 1e-3:
                break
            if time > bout.started_at - length:
                if room not in bout.rooms:
                    bout.rooms.append(room)
                return bout, False
        bout = Bout(time, [room])
        if bouts and time < bouts[-1].started_at:
            insort(bouts, bout, key=_get_start)
        else:
            bouts.append(bout)
        del bouts[:-MAX_BOUTS]
        return bout, True

    def _accept_movement(self, time: float, bout: Bout, room: str, is_new: bool) -> None:
        state = self.state
        if is_new:
            end = bout.started_at + self.model.bout_length + self._continuation
            state.accepted_until = max(state.accepted_until, end)
            state.untested_from = max(state.untested_from, bout.started_at)
            # The whole of this bout may yet be the pet's, so the previous room stays possible.
            del state.possible_rooms[:-1]
        if time > state.accepted_at:
            state.accepted_at = time
        state.possible_rooms[1:] = [room]
        state.is_room_certain = True

    def _credit_movement(self, time: float, bout: Bout, room: str, is_new: bool) -> None:
        """Whoever gets up fires the sensor of their own room first, which a pet seldom does."""
        state = self.state
        if is_new and room in state.possible_rooms:
            credit = min(MAX_CREDIT, CREDIT_FRACTION / self.model.room_rates[room])
            state.credited_until = min(time, max(state.credited_until, state.accepted_at) + credit)
            bout.is_credited = True
        has_other_room = state.possible_rooms.count(room) < len(state.possible_rooms)
        if bout.is_credited and has_other_room:
            state.possible_rooms[MAX_POSSIBLE_ROOMS - 1 :] = [room]
        if has_other_room and (bout.is_credited or len(set(state.possible_rooms)) > 1):
            state.is_room_certain = False
