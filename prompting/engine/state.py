"""The state that all rules share: the time, the mode, the sensors and the current activities.

This and each rule's own state are plain data of bounded size, so they can be saved at any time.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from prompting.engine.decisions import Reason
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.errors import PromptingError
from prompting.home import Home, Mode


class Fault(StrEnum):
    """Why a sensor's readings cannot be relied on. `NONE` is falsy."""

    NONE = ""
    UNAVAILABLE = "unavailable"
    UNHEARD = "unheard"
    UNREADABLE = "unreadable"
    SILENT = "silent"
    STUCK = "stuck"
    CHATTERING = "chattering"


@dataclass(slots=True)
class SensorState:
    """The latest value of one sensor, its timestamps and its fault."""

    active: bool | None = None
    is_cached: bool = False
    """`active` came from a broker's or hub's store, and the sensor has not yet confirmed it."""
    known_since: Timestamp | None = None
    reported_at: Timestamp = UNSET_TIMESTAMP
    silent_since: Timestamp = UNSET_TIMESTAMP
    """The time of its latest report, plus the length of any outage or outing since then."""
    changed_at: Timestamp = UNSET_TIMESTAMP
    activated_at: Timestamp = UNSET_TIMESTAMP
    used_at: Timestamp = UNSET_TIMESTAMP
    """The latest live change. A restated reading sets neither this nor `activated_at`."""
    fault: Fault = Fault.NONE
    lossy_until: Timestamp = UNSET_TIMESTAMP
    """The latest time at which one of its changes may have been lost."""


@dataclass(slots=True)
class HomeState:
    """The state that rules share. The engine writes it, apart from faults and activities."""

    file_mode: Mode
    mode: Mode
    shadow: bool
    """Stays true when a home goes from shadow mode to away or visitor."""
    now: Timestamp = UNSET_TIMESTAMP
    id_counter: int = 0
    outage_started_at: Timestamp | None = None
    outage_ended_at: Timestamp = UNSET_TIMESTAMP
    """The end of the latest outage, of any length."""
    is_paused: bool = False
    """The current outage is a pause of recording."""
    sensors: dict[str, SensorState] = field(default_factory=dict)
    current_steps: dict[str, str | None] = field(default_factory=dict)
    """The step of each activity in progress. The last entry advanced most recently."""
    activity_times: dict[str, float] = field(default_factory=dict)
    silence_reasons: tuple[Reason, ...] = ()

    def set_mode(self, mode: Mode) -> None:
        """Change the mode, and remember whether the home has gone live."""
        self.mode = mode
        if mode in ("live", "shadow"):
            self.shadow = mode == "shadow"

    def sync_with_home(self, home: Home) -> None:
        """Adapt the state to `home`, which may have changed since the state was saved."""
        if home.mode != self.file_mode:
            self.file_mode = home.mode
            self.set_mode(home.mode)
        # A new id may be that of a renamed sensor, whose history is then lost.
        self.sensors = {
            name: self.sensors.get(name) or SensorState(silent_since=self.now, lossy_until=self.now)
            for name in home.sensors
        }
        written = {name for name, activity in home.activities.items() if activity.is_rule_based}
        self.current_steps = {
            name: step for name, step in self.current_steps.items() if name in written
        }


def dump_state(state: object) -> Any:
    """Return the dataclass `state` as data that JSON can hold."""
    return _get_adapter(type(state)).dump_python(state, mode="json")


def load_state[State](state_type: type[State], saved: object, owner: str) -> State:
    """Reverse `dump_state`. An unknown key is an error, since ignoring it would lose data."""
    try:
        state: State = _get_adapter(state_type).validate_python(saved, extra="forbid")
    except ValidationError as error:
        key_path = ".".join(map(str, (owner, *error.errors()[0]["loc"])))
        raise PromptingError(f"the saved state is damaged at {key_path}") from error
    return state


_get_adapter: Any = cache(TypeAdapter)
