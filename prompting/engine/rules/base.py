"""The base class of all rules.

To add a rule, give it a section in `home/schema.py`, subclass `Rule` in this package, and list it
in `engine/scheduler.py`. Its state is then saved, restored and adjusted for clock jumps.
"""

import math
from collections.abc import Collection, Iterable

from prompting.engine.context import Context
from prompting.engine.decisions import Reason
from prompting.engine.state import load_state
from prompting.engine.status import EngineStatus
from prompting.engine.timestamps import Span


class Rule[State]:
    """Derives decisions from its `state` and the time.

    The decisions must not depend on how often `run_due_actions` is called.
    """

    sensors: Collection[str] = ()
    """The sensors whose changes it receives."""
    due = math.inf
    """The time of its next action."""
    is_idle = False
    """It has no silence reasons, and need run only when it is due, or for a review or a change."""
    ignores_implied_off = False
    """It does not receive the OFF that is implied by each ON of a momentary sensor."""

    def __init__(self, context: Context, key: str, initial_state: State) -> None:
        """Start from the state saved under `key`, or else from the dataclass `initial_state`."""
        self.context, self.home, self.shared = context, context.home, context.state
        self.key = key
        saved = context.saved_states.pop(key, None)
        self.state = initial_state if saved is None else load_state(type(initial_state), saved, key)

    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        """Handle a live change of `sensor`. Return whether it may have changed what is due."""
        return False

    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        """Handle a change of `sensor` that is learned of at `time`.

        It happened within `span`. With no `span`, only a restated value shows that it happened.
        """

    def run_due_actions(self, now: float) -> None:
        """Do what is due at `now`, and set `due` to a later time."""

    def handle_acknowledgement(self, now: float, id: str) -> None:
        """Handle a carer's acknowledgement of the alert `id`, or the resident's of a prompt."""

    def handle_resolution(self, now: float, condition_id: str) -> None:
        """Reset whatever raised `condition_id`, which a carer has checked and cleared."""

    def handle_outage(self, now: float) -> None:
        """Stop tracking what is in progress, as no reading arrives from `now` on."""

    def handle_resume(self, now: float) -> None:
        """Restart timers after a pause of recording. The sensors' states are current again."""

    def handle_backlog(self, now: float, sensors: Collection[str]) -> None:
        """Record that the current or just-ended outage lost no change of `sensors`."""

    def handle_clock_jump(self, now: float, seconds: float) -> None:
        """Handle a jump by `seconds`. Every `Timestamp` in `state` has already been shifted."""

    def get_condition_ids(self) -> Iterable[str]:
        """Return the conditions that it tracks. On a restore, all others are discarded."""
        return ()

    def describe_condition(self, now: float, condition_id: str) -> str:
        """Return current text for `condition_id`, or "" to retain the text that it has."""
        return ""

    def get_silence_reasons(self, now: float) -> Iterable[Reason]:
        """Return why it is not prompting. The result may change only in `run_due_actions`."""
        return ()

    def add_status(self, now: float, status: EngineStatus) -> None:
        """Add its part to `status`."""
