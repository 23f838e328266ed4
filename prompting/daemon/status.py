"""The status of a running home."""

from dataclasses import dataclass

from prompting.daemon.tablets import TabletStatus
from prompting.engine.status import EngineStatus
from prompting.home import Home
from prompting.integrations.notifications.status import SenderStatus


@dataclass(frozen=True, slots=True)
class HomeStatus:
    """All fields describe the same instant, so a reload cannot make them inconsistent."""

    home: Home
    time: float
    engine: EngineStatus
    online: bool
    """Whether the home is connected to its broker, and has received its backlog."""
    errors: list[str]
    """Sentences for the carer on current faults of the daemon and its integrations."""
    contacts: SenderStatus | None
    """The state of notification delivery, or None with `--clock events`."""
    resume_at: float | None = None
    """When a pause of recording is due to end, if that is scheduled."""
    tablet: TabletStatus | None = None
    """None if no tablet has shown the resident's display."""
