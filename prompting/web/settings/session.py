"""The in-memory state of one home's settings pages: the pending changes and the running jobs."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from prompting.daemon.memory import release_free_memory
from prompting.errors import PromptingError
from prompting.formatting import HOUR, _, join_text
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.mqtt.broker import Broker
from prompting.web.settings.change import Change, HomeSnapshot, hash_text
from prompting.web.settings.editor import HomeEditor
from prompting.web.settings.fields import FormData
from prompting.web.settings.jobs import Job
from prompting.web.settings.sensor_discovery import (
    BrokerDiscovery,
    HomeAssistantDiscovery,
    SensorDiscovery,
)
from prompting.web.settings.sensor_selection import SensorRow
from prompting.web.settings.tasks import ReplayComparison, compare_replays, get_task_inputs

ANALYSIS_LIFETIME = HOUR
MAX_PROPOSALS = 16
"""Per home. Saving an evicted proposal submits its form again, so nothing is lost."""


@dataclass
class Proposal:
    """A change that awaits confirmation, with its replay and the request that produced it."""

    change: Change
    replay: Job[ReplayComparison]
    return_url: str
    by_operator: bool
    form_url: str
    """Relative to the settings index."""
    form: FormData
    is_saved: bool = False


class FlashMessage(NamedTuple):
    """The outcome of the last request, for the next page to display."""

    text: str = ""
    can_undo: bool = False


class EditSession:
    """A restart loses this state, but nothing that was saved."""

    def __init__(
        self,
        editor: HomeEditor,
        broker: Broker,
        journal_path: Path | None = None,
        reload_home: Callable[[], None] = lambda: None,
    ) -> None:
        """`reload_home` makes the daemon read the file again. A draft has no journal or daemon."""
        self.editor, self.reload_home = editor, reload_home
        self.flash = FlashMessage()
        self.sensor_rows: list[SensorRow] = []
        """The rows that the sensor form last displayed."""
        self.discovery: SensorDiscovery | None = None
        self._broker, self._journal_path = broker, journal_path
        self._proposals: dict[str, Proposal] = {}
        self._analyses: dict[tuple[object, ...], tuple[list[Any], Job[Any]]] = {}
        self._lock = threading.Lock()

    def save_change(self, change: Change, by_operator: bool = True) -> str:
        """Save and apply `change`. Raise only if the file is unchanged; return any warning."""
        if change.is_empty:
            return ""
        self.editor.save_change(change, by_operator)
        return self._apply_saved_file()

    def undo_change(self, snapshot: HomeSnapshot, by_operator: bool) -> None:
        """Revert and apply the last change. Raise only if the file is unchanged."""
        title = self.editor.undo_change(snapshot, by_operator)
        sentences = _("Undone: {title}.", title=title), self._apply_saved_file()
        self.flash = FlashMessage(join_text(" ", filter(None, sentences)))

    def _apply_saved_file(self) -> str:
        try:
            self.reload_home()
        except (PromptingError, OSError) as error:
            return _(
                "The file is changed, but the home still runs as it did before: {reason}",
                reason=error,
            )
        release_free_memory()
        return ""

    def start_replay(
        self, snapshot: HomeSnapshot, change: Change, model_path: Path | None
    ) -> Job[ReplayComparison]:
        """Start the comparison of the last week without and with `change`."""
        call = partial(compare_replays, snapshot.home, change.text, self._journal_path, model_path)
        return Job(call)

    def add_proposal(self, proposal: Proposal) -> str:
        """Store `proposal` beside those of other users, and return its id."""
        proposal_id = hash_text(f"{proposal.change.id} {proposal.by_operator}")
        with self._lock:
            if previous := self._proposals.pop(proposal_id, None):
                previous.replay.cancel_job()
            self._proposals[proposal_id] = proposal
            if len(self._proposals) > MAX_PROPOSALS:
                self._proposals.pop(next(iter(self._proposals))).replay.cancel_job()
        return proposal_id

    def get_proposal(self, proposal_id: str) -> Proposal | None:
        """Return a proposal, or None if it was evicted or the process has restarted."""
        return self._proposals.get(proposal_id)

    def cancel_jobs(self) -> None:
        """Stop every analysis and every proposal's replay, which read the journal."""
        self.cancel_analysis()
        for proposal in list(self._proposals.values()):
            proposal.replay.cancel_job()

    def start_analysis[Result](
        self, snapshot: HomeSnapshot, task: Callable[..., Result], *arguments: str
    ) -> Job[Result]:
        """Start `task(snapshot, journal_path, *arguments)`, and cancel its previous run."""
        self.cancel_analysis(task, *arguments)
        job = Job(partial(task, snapshot, self._journal_path, *arguments))
        self._analyses[task, *arguments] = get_task_inputs(snapshot, task, *arguments), job
        return job

    def cancel_analysis(self, *key_prefix: object) -> None:
        """Stop or discard each analysis whose task and arguments start with `key_prefix`."""
        for key in list(self._analyses):
            if key[: len(key_prefix)] == key_prefix and (run := self._analyses.pop(key, None)):
                run[1].cancel_job()

    def get_analysis[Result](
        self, snapshot: HomeSnapshot, task: Callable[..., Result], *arguments: str
    ) -> Job[Result] | None:
        """Return the last such analysis, unless its settings have changed or it has expired."""
        inputs, job = self._analyses.get((task, *arguments), ([], None))
        if job and inputs == get_task_inputs(snapshot, task, *arguments):
            return job if time.time() < job.started_at + ANALYSIS_LIFETIME else None
        return None

    def get_analysis_result[Result](
        self, snapshot: HomeSnapshot, task: Callable[..., Result], *arguments: str
    ) -> Result:
        """Return the result of `get_analysis`, or raise `PromptingError` if there is none."""
        job = self.get_analysis(snapshot, task, *arguments)
        if job is None or job.result is None:
            raise PromptingError(_("What was found is out of date. Please look again."))
        return job.result

    def start_discovery(self, snapshot: HomeSnapshot) -> SensorDiscovery:
        """Query Home Assistant if the home has one, or else start or continue a broker scan."""
        home, discovery = snapshot.home, self.discovery
        if home.home_assistant:
            self.discovery = None  # in case the query fails
            discovery = HomeAssistantDiscovery(HomeAssistantApi.from_settings(home.home_assistant))
        elif not isinstance(discovery, BrokerDiscovery) or discovery.home_name != home.name:
            discovery = BrokerDiscovery(self._broker, home.name)
        self.discovery = discovery
        return discovery
