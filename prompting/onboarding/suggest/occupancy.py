"""Records what the engine's occupancy estimator makes of a history."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prompting.engine.decisions import Decision, Presence
from prompting.engine.engine import Engine
from prompting.home import Home
from prompting.onboarding.suggest.history import History, Outings


class Period(NamedTuple):
    """An interval at home. `room` is "" if the room is not certain."""

    start: float
    duration: float
    room: str


@dataclass(frozen=True)
class OccupancyTrace:
    """The estimates of one replay, from which the limits are fitted."""

    outings: Outings
    still_periods: list[Period]
    stays: list[Period]
    movement_times: NDArray[np.float64]
    """The movements that were attributed to the resident."""
    movement_rooms: NDArray[np.str_]

    @classmethod
    def from_history(cls, history: History, home: Home) -> Self:
        """Replay `history` in `home`, which should have no rules."""
        engine, log = Engine(home.model_copy(update={"mode": "live"})), history.log
        presence = engine.presence
        state = presence.state
        decisions: list[Decision] = []
        still_periods, stays, times, rooms = [], [], [], []
        room, room_since = "", log.times[0]

        def record_stillness(end: float, duration: float) -> None:
            if not presence.has_visitor:
                still_periods.append(Period(end - duration, duration, room))

        presence.stillness_listeners.append(record_stillness)
        for time, sensor, value in zip(log.times, log.sensors, log.values, strict=True):
            moved_at = state.movement.moved_at
            decisions += engine.sense(time, sensor, value)
            if state.movement.moved_at > moved_at:
                times.append(state.movement.moved_at)
                rooms.append(state.room)
            if (new_room := presence.certain_room or "") != room:
                end = time if state.departed_at is None else state.departed_at
                if state.arrived_at == time:  # the stay ended with the departure
                    end = moved_at
                stays.append(Period(room_since, end - room_since, room))
                room, room_since = new_room, time
        estimates = [decision for decision in decisions if isinstance(decision, Presence)]
        outings = Outings.from_estimates(estimates, history.end)
        return cls(outings, still_periods, stays, np.array(times), np.array(rooms, dtype=str))
