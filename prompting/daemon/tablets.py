"""What the resident's tablets report about themselves, and what that means for the carer."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import ConfigDict, Field

from prompting.formatting import MINUTE, _
from prompting.journal.state_store import StateStore

REPORT_TIMEOUT = 25.0
"""A tablet reports every 5 s, and counts as disconnected after this long."""
MAX_TABLETS = 10
SAVE_INTERVAL = 10 * MINUTE
STORED_KEY = "tablet_seen_at"


class SoundState(StrEnum):
    """What a tablet's browser can play."""

    READY = "ready"
    NO_VOICE = "no_voice"
    BLOCKED = "blocked"
    """The browser's autoplay policy requires a user gesture first."""
    OFF = "off"
    """The tablet's link has `sound=off`."""


class WakeMethod(StrEnum):
    """How a tablet's page prevents the screen from sleeping."""

    WAKE_LOCK = "wake_lock"
    VIDEO = "video"
    NONE = "none"


SOUND_TEXTS = frozendict(
    {
        SoundState.READY: _("The tablet can speak, and play recordings."),
        SoundState.NO_VOICE: _(
            "The tablet has no voice for this language, so it plays only recordings. "
            "Install a voice in its settings."
        ),
        SoundState.BLOCKED: _("The tablet stays silent until somebody touches its screen once."),
        SoundState.OFF: _("The tablet shows prompts with no sound, as its link says."),
    }
)
DISCONNECTED_TEXT = _("The tablet is not connected. Check that it is on, and shows the clock.")
ASLEEP_TEXT = _("The tablet's screen is off, or shows something else.")


@dataclass(frozen=True, slots=True)
class TabletReport:
    """The body of a tablet's periodic request. `id` is random, and identifies one browser tab."""

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")

    id: Annotated[str, Field(min_length=1, max_length=40)]
    is_visible: bool
    sound: SoundState
    wake_method: WakeMethod
    prompt_id: Annotated[str, Field(max_length=300)] = ""
    """The latest prompt whose playback has started or failed."""
    is_played: bool = False


@dataclass(frozen=True, slots=True)
class TabletStatus:
    """`reports` has the latest report of each connected tablet."""

    last_seen_at: float
    reports: list[TabletReport]


class TabletRegistry:
    """Runs on the event loop. Only the time of the last report survives a restart."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._last_seen_at: float | None = store.restored_values.get(STORED_KEY)
        self._saved_at = 0.0
        self._reports: dict[str, tuple[float, TabletReport]] = {}

    def record_report(self, now: float, report: TabletReport) -> None:
        """Replace the previous report of the same tablet with `report`."""
        self._reports.pop(report.id, None)
        self._reports[report.id], self._last_seen_at = (now, report), now
        if len(self._reports) > MAX_TABLETS:
            del self._reports[next(iter(self._reports))]
        if abs(now - self._saved_at) >= SAVE_INTERVAL:
            self._saved_at = now
            self._store.set_value(STORED_KEY, now)

    def remove_tablets(self) -> None:
        """Expect no tablet until one reports again."""
        self._reports, self._last_seen_at, self._saved_at = {}, None, 0.0
        self._store.set_value(STORED_KEY, None)

    def get_status(self, now: float) -> TabletStatus | None:
        """Return None if the home has no tablet."""
        if self._last_seen_at is None:
            return None
        reports = [report for at, report in self._reports.values() if now < at + REPORT_TIMEOUT]
        return TabletStatus(self._last_seen_at, reports)
