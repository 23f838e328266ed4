"""The stored state of the occupancy estimate."""

from dataclasses import dataclass, field

from prompting.engine.background import BoutState
from prompting.engine.company import CompanyEvidence
from prompting.engine.coverage import Coverage
from prompting.engine.decisions import ResidentState
from prompting.engine.departures import ExitEvidence
from prompting.engine.movement import (
    MovementEvidence,
)
from prompting.engine.sensor_holds import SensorHolds
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Timestamp


@dataclass(slots=True)
class PresenceState:
    """The estimate, and the evidence for it."""

    estimate: ResidentState = ResidentState.UNKNOWN
    since: Timestamp = UNSET_TIMESTAMP
    observed_from: Timestamp = UNSET_TIMESTAMP
    """The start of tracking, or the end of away mode. Earlier evidence is not used."""
    movement: MovementEvidence = field(default_factory=MovementEvidence)
    coverage: Coverage = field(default_factory=Coverage)
    holds: SensorHolds = field(default_factory=SensorHolds)
    bouts: BoutState = field(default_factory=BoutState)
    exit: ExitEvidence = field(default_factory=ExitEvidence)
    company: CompanyEvidence = field(default_factory=CompanyEvidence)
    stray_counts: dict[str, int] = field(default_factory=dict)
    """By room, the firings in the empty home."""
    hand_used_at: Timestamp = UNSET_TIMESTAMP
    room_moved_at: Timestamp = UNSET_TIMESTAMP
    """The last movement in `room`, once the OFF of its sensor has shown it."""
    room: str = ""
    room_since: Timestamp = UNSET_TIMESTAMP
    door_at: Timestamp = UNSET_TIMESTAMP
    """The latest change of an outer door."""
    is_departure_pending: bool = False
    """That change may have been a departure: nobody has been observed indoors since."""
    departed_at: Timestamp | None = None
    arrived_at: Timestamp = UNSET_TIMESTAMP
    """The end of the latest outing, by any evidence."""
    entered_at: Timestamp = UNSET_TIMESTAMP
    """The latest opening of an outer door from outside."""
    has_exited: bool = False
    """The door has been opened again since `entered_at`."""
    candidate_times: list[Timestamp] = field(default_factory=list)
    """Recent firings that are not yet enough to end an outing or sleep."""
    bedroom_firing_count: int = 0
    """The night's firings in the bedroom since the departure."""
    active_minutes: list[Timestamp] = field(default_factory=list)
    got_up_at: CalendarTime | None = None
    total_time_out: float = 0.0
    away_since: Timestamp | None = None
    is_occupied_in_away: bool = False
    visitor_left_at: Timestamp = UNSET_TIMESTAMP
    possible_visit_until: Timestamp = UNSET_TIMESTAMP
    """If the outer door is used again by this time, a visitor may have been here until then."""
