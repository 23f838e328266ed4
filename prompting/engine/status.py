"""A snapshot of the engine, for pages and dashboards. Times are Unix seconds."""

from dataclasses import dataclass, field
from enum import StrEnum

from prompting.engine.decisions import (
    Alert,
    AlertKind,
    Prompt,
    Reason,
    ResidentState,
    Result,
    VisitResult,
)
from prompting.engine.need import NeedKind
from prompting.engine.state import Fault
from prompting.engine.timestamps import Span
from prompting.home import Mode


class ConditionState(StrEnum):
    """What the evidence says of a condition that is not cleared."""

    ACTIVE = "active"
    UNKNOWN = "unknown"
    """It was active, or may be, and the sensors that would show its end are unavailable."""


@dataclass(frozen=True, slots=True)
class ConditionStatus:
    """A condition that is not cleared, whether or not its alert is acknowledged."""

    id: str
    alert_id: str
    """The first id of its latest alert."""
    kind: AlertKind
    rule: str
    text: str
    urgent: bool
    state: ConditionState
    since: float
    acknowledged: bool
    is_resolvable: bool
    """Whether `Engine.resolve_condition` clears it. Only evidence clears a technical fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenAlert(Alert):
    """The latest revision of an alert that is not acknowledged."""

    raised: float


@dataclass(frozen=True, slots=True)
class PresenceStatus:
    """The occupancy estimate. `text` is a phrase such as "out since 11:40", or empty."""

    state: ResidentState = ResidentState.UNKNOWN
    since: float | None = None
    room: str | None = None
    last_moved: float | None = None
    got_up: float | None = None
    text: str = ""
    moved_probability: float | None = None
    """That the latest firing was a person's. A probability is None if the sensors cannot tell."""
    out_probability: float | None = None
    company_probability: float | None = None


@dataclass(frozen=True, slots=True)
class SensorStatus:
    """One sensor's last state and its health."""

    active: bool | None
    last_received_at: float | None
    fault: Fault | None
    check_in_interval: float | None
    battery_low: bool = False


@dataclass(frozen=True, slots=True)
class HazardStatus:
    """A hazard's sensor that is on or open. It is `overdue` once a rule has tripped."""

    sensor: str
    name: str
    state: str
    since: float
    overdue: bool
    acknowledged: bool


@dataclass(frozen=True, slots=True)
class DoseStatus:
    """One of today's dose windows."""

    dose: str
    name: str
    opens: float
    closes: float
    opened: float | None
    openings: list[float]
    uncertainty: str | None
    """A sentence on why the dose may have been taken unobserved."""
    result: Result | None = None
    """That of the window's latest `Outcome`; None while it is undecided."""
    opening_spans: tuple[Span, ...] = ()


@dataclass(frozen=True, slots=True)
class BoxUncertaintyStatus:
    """A recent time in which a second opening of a medicine box could have been lost."""

    detected_at: float
    period: str
    """A phrase such as "from 08:10 to 08:25"."""
    text: str


@dataclass(frozen=True, slots=True)
class OpeningStatus:
    """One of today's openings of a medicine box, and the doses that it may belong to."""

    box: str
    time: float
    is_observed: bool
    doses: list[str]
    earliest: float
    """It happened from this time to `time`. They differ if it arrived late."""


@dataclass(frozen=True, slots=True)
class RoutineStatus:
    """Today's occurrence of a routine."""

    id: str
    name: str
    meal: bool
    opens: float
    closes: float
    done_at: float | None
    result: Result | None


@dataclass(frozen=True, slots=True)
class VisitStatus:
    """The previous, current or next occurrence of a visit. It has a `result` once it is over."""

    id: str
    name: str
    opens: float
    closes: float
    arrived_at: float | None
    left_at: float | None
    result: VisitResult | None


@dataclass(frozen=True, slots=True)
class NeedStatus:
    """A step that needs help now."""

    since: float
    activity: str
    step: str
    kind: NeedKind
    reason: str
    is_marked: bool
    alerted: bool


@dataclass(frozen=True, slots=True)
class ReminderStatus:
    """A carer's reminder, and when it is next due."""

    id: str
    text: str
    at: str
    days: list[str]
    due: float
    suppression_cause: str
    every: float | None = None
    """The seconds between repeats, if it has an interval."""
    until: str = ""
    unless: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class LearnedStatus:
    """Whether an activity's learned prompts are published, and the counts that decide it."""

    is_proven: bool
    true_positives: int
    false_positives: int
    reason: str
    with_marks: LearnedStatus | None = None
    """The same for attempts that begin with a start mark."""


@dataclass(slots=True)
class EngineStatus:
    """The engine fills in the first fields, and each rule adds its part in `Rule.add_status`."""

    time: float | None
    mode: Mode
    shadow: bool
    connected: bool
    activity: str | None
    step: str | None
    silence: list[Reason]
    conditions: list[ConditionStatus] = field(default_factory=list)
    alerts: list[OpenAlert] = field(default_factory=list)
    prompt: Prompt | None = None
    snoozed_until: float | None = None
    is_paused: bool = False
    """Recording is paused, so `connected` is false too."""
    presence: PresenceStatus = field(default_factory=PresenceStatus)
    sensors: dict[str, SensorStatus] = field(default_factory=dict)
    hazards: list[HazardStatus] = field(default_factory=list)
    doses: list[DoseStatus] = field(default_factory=list)
    openings: list[OpeningStatus] = field(default_factory=list)
    box_uncertainties: list[BoxUncertaintyStatus] = field(default_factory=list)
    routines: list[RoutineStatus] = field(default_factory=list)
    visits: list[VisitStatus] = field(default_factory=list)
    needs: list[NeedStatus] = field(default_factory=list)
    reminders: list[ReminderStatus] = field(default_factory=list)
    learned: dict[str, LearnedStatus] = field(default_factory=dict)
    level: float | None = None
    """The support level that the model uses, from -1.5 to 1.5; None without a model."""
