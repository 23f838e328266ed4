"""The probabilities that the occupancy estimate reports. They are computed only on request."""

from typing import NamedTuple

from prompting.engine.background import CONTINUATION_PROBABILITY, compute_chance_rate
from prompting.engine.decisions import ResidentState
from prompting.engine.movement import SEQUENCE_WINDOW
from prompting.formatting import DAY, HOUR
lazy from prompting.engine.presence import PresenceRule

RESIDENT_BOUT_RATE = 2 / HOUR
"""How often a resident who is at home starts to move, over day and night."""
PRIOR_STRAY_COUNT, PRIOR_EMPTY_TIME = 0.5, DAY / 2
"""The gamma prior of the rate at which one room's sensors fire in the empty home."""


class OccupancyProbabilities(NamedTuple):
    """Each is None if this home's sensors cannot tell."""

    moved: float | None
    """That the latest firing was a person's, and not a pet's or a stray."""
    out: float | None
    company: float | None


def compute_probabilities(presence: PresenceRule, now: float) -> OccupancyProbabilities:
    """Return the probabilities of `presence` at `now`."""
    out = _compute_out_probability(presence)
    company = None
    if presence.has_visitor or presence.shared.mode == "visitor":
        company = 1.0
    elif out is not None and presence.motion_sensors:
        company = (1 - out) * presence.state.company.get_probability(now)
    return OccupancyProbabilities(_compute_moved_probability(presence, out or 0.0), out, company)


def _compute_out_probability(presence: PresenceRule) -> float | None:
    state = presence.state
    if presence.is_away:
        return 1.0
    if not presence.settings.outer_doors or presence.coverage.blind_since is not None:
        return None
    if state.departed_at is not None:
        return state.exit.get_out_probability()
    if state.is_departure_pending:
        return state.exit.get_out_probability() / 2  # the stillness is not yet evidence
    return None if state.estimate == ResidentState.UNKNOWN else 0.0


def _compute_moved_probability(presence: PresenceRule, out_probability: float) -> float | None:
    """Compare the resident's rate of movement with that at which chance gives the same firings."""
    state, movement, min_probability = presence.state, presence.movement, 0.0
    if presence.background:
        times = [bout.started_at for bout in state.bouts.bouts]
        rate = presence.background.model.total_rate
        if times and state.bouts.accepted_at >= times[-1]:
            min_probability = 1 - CONTINUATION_PROBABILITY
    else:
        last_firing_at = max((run.times[-1] for run in movement.runs.values()), default=0.0)
        times = sorted(time for run in movement.runs.values() for time in run.times)
        times = [time for time in times if time > last_firing_at - SEQUENCE_WINDOW]
        stray_count = PRIOR_STRAY_COUNT + state.stray_counts.get(movement.last_room, 0)
        rate = stray_count / (PRIOR_EMPTY_TIME + state.total_time_out)
    if state.hand_used_at >= max(times, default=0.0):
        return 1.0
    if not times:
        return None
    resident_rate = RESIDENT_BOUT_RATE * (1 - out_probability)
    chance_rate = compute_chance_rate(rate, times)
    return max(min_probability, 1 - chance_rate / (resident_rate + chance_rate or 1.0))
