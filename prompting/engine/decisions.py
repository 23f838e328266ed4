"""The engine's outputs. Every prompt, emitted or suppressed, carries its reason."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from prompting.engine.need import NeedKind
from prompting.formatting import Translatable

AlertKind = Literal[
    "stall", "missed", "medicine", "hazard", "watch", "change", "sensor", "battery", "gap",
    "sos", "visit", "clock", "journal", "flood", "error", "delivery", "test", "unheard",
]  # fmt: skip


class ResidentState(StrEnum):
    """The occupancy estimate of the resident."""

    UP = "up"
    ASLEEP = "asleep"
    OUT = "out"
    UNKNOWN = "unknown"


class Result(StrEnum):
    """How an attempt, a routine or a dose ended."""

    DONE = "done"
    UNFINISHED = "unfinished"
    MISSED = "missed"
    OUT = "out"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    VISITOR = "visitor"
    """The only activity that would have completed a routine fell in a visit."""


class VisitResult(StrEnum):
    """Whether a scheduled visit happened."""

    CAME = "came"
    MISSED = "missed"
    UNCONFIRMED = "unconfirmed"
    """The evidence is incomplete."""
    UNKNOWN = "unknown"
    """The visit could not be monitored."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """Text for the resident. A `shadow` prompt is recorded but not published."""

    id: str
    time: float
    expires: float
    activity: str
    step: str
    level: int
    text: str
    reason: Translatable
    media: str | None = None
    shadow: bool = False
    room: str | None = None
    """The room in which the resident was last observed."""
    kind: NeedKind = "stall"
    is_marked: bool = False
    """For a learned prompt: whether the attempt began with a start mark."""


@dataclass(frozen=True, slots=True)
class Alert:
    """Text for the carer. No mode, cap or quiet hour suppresses it."""

    id: str
    time: float
    kind: AlertKind
    text: Translatable
    urgent: bool = False
    repeat: int = 0
    """Zero when it is raised. Each repeat or update increments it, with the id `<first id>.<n>`."""
    over: bool = False
    """Its cause has ended. If it is still `urgent`, a carer must acknowledge it nonetheless."""
    rule: str = ""
    """The id of the activity, dose, hazard, routine or watch rule that it is about, if any."""


@dataclass(frozen=True, slots=True)
class Suppressed:
    """A prompt that was due for `reason`, and was suppressed for the cause `cause`."""

    time: float
    activity: str
    step: str
    reason: Translatable
    cause: str
    kind: NeedKind = "stall"
    level: int = 1
    text: str = ""
    """The text that the prompt would have had."""
    id: str = ""
    is_marked: bool = False


@dataclass(frozen=True, slots=True)
class Assignment:
    """A trial's coin toss for the need that arose at `since`. Its prompt or suppression follows."""

    time: float
    activity: str
    step: str
    kind: NeedKind
    since: float
    seed: int
    withhold_probability: float
    is_withheld: bool

    @property
    def arm_probability(self) -> float:
        """The probability of the result that the toss had."""
        return self.withhold_probability if self.is_withheld else 1 - self.withhold_probability


@dataclass(frozen=True, slots=True)
class Progress:
    """A change of the tracked activity or step. None means that there is none."""

    time: float
    activity: str | None
    step: str | None


@dataclass(frozen=True, slots=True)
class Presence:
    """A change of the occupancy estimate."""

    time: float
    state: ResidentState
    since: float
    room: str = ""
    got_up: float | None = None
    """When they were first up and about after the latest night, if they have been."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of an attempt, a scheduled activity or a dose.

    A later one with the same `activity` and `started` supersedes it, as when a dose is late.
    """

    time: float
    activity: str
    started: float
    """The attempt's start or, if a scheduled one did not start, the start of its window."""
    result: Result
    helped: bool
    """Whether a need arose, with or without a published prompt."""
    alerted: bool = False
    openings: tuple[tuple[float, float], ...] = ()
    """For a dose: the earliest and latest time of each opening that may have been for it."""


@dataclass(frozen=True, slots=True)
class VisitOutcome:
    """The result of the scheduled `visit` whose window opened at `opens`."""

    time: float
    visit: str
    opens: float
    result: VisitResult
    arrived_at: float | None
    left_at: float | None


@dataclass(frozen=True, slots=True)
class Reason:
    """Why one rule is not prompting: a `Cause` for programs, and `text` for people."""

    activity: str
    step: str
    cause: str
    text: Translatable


@dataclass(frozen=True, slots=True)
class Silence:
    """Why nothing is prompted, until the next `Silence`.

    `reasons` is sorted by priority. If it is empty, nothing is due or in progress.
    """

    time: float
    reasons: tuple[Reason, ...]


@dataclass(frozen=True, slots=True)
class DailyMeasures:
    """The measures of the day `date` (ISO 8601) and of the night after it."""

    time: float
    date: str
    values: dict[str, int] = field(hash=False)
    """By measure id. A measure that could not be observed is absent."""


Decision = (
    Prompt
    | Alert
    | Suppressed
    | Assignment
    | Progress
    | Presence
    | Outcome
    | VisitOutcome
    | Silence
    | DailyMeasures
)


def get_first_id(alert_id: str) -> str:
    """Return the id with which an alert was raised, given the id of any revision."""
    return alert_id.partition(".")[0]
