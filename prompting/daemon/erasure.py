"""Erases all that is stored of one stopped home, apart from its home file.

A failed step does not stop the others: a server that has gone for good must not prevent erasure.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from prompting.daemon.registry import HomeRegistry, delete_path
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home import Home
from prompting.home.secret import Secret
from prompting.home.secret_store import claim_secrets, list_claim_files, list_owned_files
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.integrations.notifications.heartbeat import cancel_heartbeat
from prompting.journal.database import acquire_lock, get_journal_path
from prompting.mqtt.broker import Broker
from prompting.mqtt.erasure import erase_broker_data
from prompting.mqtt.session import probe_broker
from prompting.mqtt.topics import Topics

INLINE_SECRET_TEXT = _("A secret remains in the home file.")
HEARTBEAT_FAILURE_TEXT = _(
    "One warning that the home is silent may still arrive, as it could not be cancelled: {reason}"
)
RECORDINGS_FAILURE_TEXT = _(
    "Look for leftover recordings in Home Assistant's media, which could not be checked: {reason}"
)


@dataclass(slots=True)
class ErasureReport:
    """What was deleted, and sentences on what was not."""

    deleted_paths: list[Path] = field(default_factory=list)
    has_stored_data: bool = False
    """Whether the state directory held any of the home's data."""
    failures: list[str] = field(default_factory=list)
    """Steps that a second run may complete."""
    retained_secret_files: list[Path] = field(default_factory=list)
    """The home's own secret files that such a run needs."""
    manual_steps: list[str] = field(default_factory=list)
    """What is beyond this program's reach, or is not the home's alone."""


class HomeEraser:
    """Erases `home`, which was loaded from `home_path`."""

    def __init__(self, home: Home, home_path: Path, state_directory: Path, broker: Broker) -> None:
        self._home, self._home_path, self._broker = home, home_path, broker
        self._state_directory = state_directory
        self._registry = HomeRegistry(state_directory, home_path)
        self._report = ErasureReport()
        self._needed_files: set[Path] = set()

    def check_preconditions(self) -> None:
        """Raise `PromptingError` if `erase_home` would refuse. This changes no data."""
        with self._lock_home():
            pass

    def erase_home(self) -> ErasureReport:
        """Raise `PromptingError`, with nothing erased, while a daemon runs the home."""
        report = self._report
        with self._lock_home():
            claim_secrets(self._home, self._home_path, self._state_directory)
            paths = self._registry.list_data_files(self._home.name)
            archives = list(self._select_archives())  # this reads the secrets
            report.has_stored_data = bool(paths or archives)
            self._erase_at_services()
            self._delete_secrets()
            self._erase_at_broker()
            self._delete_paths([*archives, *paths])
        if self._home.model:
            report.manual_steps.append(
                _("The model file {path} was kept, as you supplied it.", path=str(self._home.model))
            )
        return report

    @contextmanager
    def _lock_home(self) -> Iterator[None]:
        """Hold the journal's lock, so that no daemon with this state directory starts the home."""
        name = self._home.name
        lock = acquire_lock(get_journal_path(self._state_directory, name))
        try:
            if self._registry.is_other_household(self._home):
                raise PromptingError(
                    f'the data under the name "{name}" in {self._state_directory} is that of '
                    f"another home: neither its sensors nor its contacts match {self._home_path}"
                )
            with suppress(OSError):  # `_erase_at_broker` reports it
                asyncio.run(probe_broker(self._broker, Topics(name)))
            yield
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def _erase_at_services(self) -> None:
        home = self._home
        if heartbeat := home.alerts.resolve_heartbeat(home.contacts):
            self._call_service(heartbeat.url, self._cancel_heartbeat, HEARTBEAT_FAILURE_TEXT)
        if settings := home.home_assistant:
            self._call_service(
                settings.token,
                lambda: HomeAssistantApi.from_settings(settings).remove_recordings(home.name),
                RECORDINGS_FAILURE_TEXT,
            )

    def _call_service(self, secret: Secret, action: Callable[[], None], failure_text: str) -> None:
        """Run `action`, which needs `secret`. On failure, retain that file for the next run."""
        report = self._report
        is_deleted = secret.file is not None and not secret.file.exists()
        if is_deleted and not report.has_stored_data:
            return  # an earlier run took this step, or the operator gave it up
        try:
            action()
        except PromptingError as error:
            texts = report.manual_steps if is_deleted else report.failures
            texts.append(failure_text.format(reason=error))
            if secret.file and not is_deleted:
                self._needed_files.add(secret.file.resolve())

    def _cancel_heartbeat(self) -> None:
        if not cancel_heartbeat(self._home):
            self._report.manual_steps.append(
                _("Delete the heartbeat's check at its service, or it will raise an alarm.")
            )

    def _erase_at_broker(self) -> None:
        try:
            asyncio.run(erase_broker_data(self._broker, self._home))
        except (OSError, PromptingError) as error:
            reason = self._broker.describe_error(error) if isinstance(error, OSError) else error
            self._report.failures.append(
                _(
                    "The home's messages at {address} were not cleared: {reason}",
                    address=str(self._broker),
                    reason=reason,
                )
            )

    def _delete_secrets(self) -> None:
        owned_files = list_owned_files(self._home, self._home_path, self._state_directory)
        for secret in self._home.list_secrets():
            if secret.env and secret.env != "SUPERVISOR_TOKEN":
                text = _("A secret remains in the variable {name}.", name=secret.env)
            elif secret.value:
                text = INLINE_SECRET_TEXT
            elif secret.file and secret.file not in owned_files and secret.file.exists():
                text = _("{path} was kept, as it is not this home's alone.", path=str(secret.file))
            else:
                continue
            if text not in self._report.manual_steps:
                self._report.manual_steps.append(text)
        retained_files = [file for file in owned_files if file.resolve() in self._needed_files]
        self._report.retained_secret_files = retained_files
        self._delete_paths(file for file in owned_files if file not in retained_files)
        if not retained_files:
            self._delete_paths(list_claim_files(self._home_path, self._state_directory))

    def _select_archives(self) -> Iterator[Path]:
        for archive in self._registry.list_archives(self._home.name):
            if HomeRegistry(archive, self._home_path).is_same_household(self._home):
                yield archive
            else:
                self._report.manual_steps.append(
                    _(
                        "{path} was kept, as it is from another home of that name.",
                        path=str(archive),
                    )
                )

    def _delete_paths(self, paths: Iterable[Path]) -> None:
        for path in paths:
            try:
                delete_path(path)
            except OSError as error:
                self._report.failures.append(
                    _("{path} was not deleted: {reason}", path=str(path), reason=error.strerror)
                )
            else:
                self._report.deleted_paths.append(path)
