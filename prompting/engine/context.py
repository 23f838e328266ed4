"""What the rules of one engine share: the home, the state and the pending decisions."""

from typing import Any

from prompting.engine.decisions import Decision, Progress
from prompting.engine.state import HomeState
from prompting.engine.subscriptions import Subscriptions
from prompting.formatting import format_time
from prompting.home import Home


class Context:
    """Passed to every rule of one engine."""

    def __init__(self, home: Home, state: HomeState, saved_states: dict[str, Any]) -> None:
        self.home, self.state = home, state
        self.saved_states = saved_states
        """The rules' saved states by rule key. A rule removes its entry when it is constructed."""
        self.restored_keys = frozenset(saved_states)
        self.decisions: list[Decision] = []
        self.subscriptions = Subscriptions(home.sensors)
        self.is_review_pending = False
        """Read and reset by the scheduler. Rules call `request_review`."""

    def request_review(self) -> None:
        """Have every rule evaluated again, after a change that other rules may depend on."""
        self.is_review_pending = True

    def set_current_step(self, now: float, activity: str, step: str | None) -> None:
        """Record that `activity` is in progress at `step`."""
        steps = self.state.current_steps
        if activity not in steps or steps[activity] != step:
            steps.pop(activity, None)
            steps[activity] = step
            self.state.activity_times[activity] = now
            self.decisions.append(Progress(now, activity, step))

    def end_activity(self, now: float, activity: str) -> None:
        """Record that `activity` is no longer in progress."""
        if activity in self.state.current_steps:
            previous = self.get_current_step()
            del self.state.current_steps[activity]
            self.state.activity_times[activity] = now
            if self.get_current_step() != previous:
                self.decisions.append(Progress(now, *self.get_current_step()))

    def get_current_step(self) -> tuple[str | None, str | None]:
        """Return the activity in progress that advanced last, and its step."""
        return next(reversed(self.state.current_steps.items()), (None, None))

    def format_time(self, timestamp: float, now: float | None = None) -> str:
        """Format `timestamp` in the home's zone, with its date if that is not the date of `now`."""
        return format_time(timestamp, self.home.zone, now)

    def create_id(self, prefix: str, now: float) -> str:
        """Return an id that is unique among this home's prompts, alerts and reminders."""
        # The counter separates equal times, and the time separates runs that lost their state.
        self.state.id_counter += 1
        return f"{prefix}-{round(now * 1000)}-{self.state.id_counter}"
