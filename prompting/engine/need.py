"""The need that learned and written activities raise, and the interface of a learned tracker."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol, override

from prompting.formatting import Translatable

NeedKind = Literal[
    "stall", "skipped", "order", "start", "learned", "medicine", "hazard", "routine", "watch",
    "reminder", "by hand",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Need:
    """A step that needs help. The object stays the same until the resident progresses."""

    since: float
    activity: str
    step: str
    kind: NeedKind
    reason: Translatable
    is_marked: bool = False
    """For a model's need: whether the attempt began with a start mark."""


class NeedTracker(Protocol):
    """Tracks learned activities and raises needs. Time is monotonic between resets."""

    activity: str | None
    step: str | None
    need: Need | None
    due: float
    """The time of its next `run_due_actions`; infinity if it only waits for events."""

    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        """Handle a change of `sensor`. Repeated and retained states are not passed in."""

    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        """Handle a start or end mark for `activity`, which overrides recognition."""

    def run_due_actions(self, now: float) -> None:
        """Run with `now == due`, before any later event, and advance `due`."""

    def reset_tracking(self) -> None:
        """Discard the tracked activity, as after an outage or a clock jump."""


class NullTracker(NeedTracker):
    """The null tracker of a home with no model, which still stores the carer's ratings."""

    activity = step = need = None
    due = math.inf

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        pass

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        pass

    @override
    def run_due_actions(self, now: float) -> None:
        pass

    @override
    def reset_tracking(self) -> None:
        pass
