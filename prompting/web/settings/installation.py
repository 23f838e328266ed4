"""The interface between the settings views and the daemon that serves them."""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from prompting.daemon.config_loader import ConfigLoader
from prompting.daemon.consent import move_draft_consent
from prompting.daemon.daemon import Daemon
from prompting.errors import PromptingError
from prompting.formatting import _, join_text
from prompting.integrations.home_assistant.supervisor import TOKEN_VARIABLE, Supervisor
from prompting.journal.database import get_journal_path
from prompting.mqtt.connection import AuthenticationError, connect_to_broker
from prompting.web.settings.connections import set_home_assistant
from prompting.web.settings.draft_home import DraftHome
from prompting.web.settings.editor import HomeEditor
from prompting.web.settings.session import EditSession

NO_BROKER_APP_MESSAGE = _(
    "Prompting needs the Mosquitto app, which carries its messages. In Home Assistant, open "
    "Settings, then Apps; install Mosquitto and start it. Prompting finds it by itself."
)
_LOGIN_REFUSED_MESSAGE = _(
    "The program that carries the sensors' messages, at {address}, refuses Prompting's user name "
    "or password. Correct those, and start Prompting again."
)
_UNREACHABLE_MESSAGE = _(
    "Prompting cannot reach the program that carries the sensors' messages, at {address}. Start "
    "that program (usually Mosquitto), or correct its address."
)


class Installation:
    """A daemon with its home files and, if it `can_add` homes, the draft of a new one."""

    def __init__(
        self,
        daemon: Daemon,
        files: ConfigLoader,
        can_add: bool,
        supervisor: Supervisor | None = None,
        broker_offered: bool = False,
    ) -> None:
        self.daemon, self.files, self.supervisor = daemon, files, supervisor
        self.draft = DraftHome(files.path) if can_add else None
        self._broker, self._broker_offered = daemon.settings.broker, broker_offered
        self._sessions: dict[tuple[str, Path], EditSession] = {}
        self._start_lock = threading.Lock()
        self._migrate_undo_files()

    def get_session(self, name: str | None) -> EditSession:
        """Return the edit session of the running home `name`, or of the draft for None."""
        if name is None and self.draft:
            session = EditSession(self.draft.editor, self._broker)
            return self._sessions.setdefault(("", session.editor.path), session)
        if not (name and (path := self.files.get_home_path(name))):
            raise PromptingError(_("This home has no home file to change."))
        state = self.daemon.settings.state_directory
        editor = HomeEditor(path, state, state / f"{name}.undo")
        reload_home = partial(self.files.load_changed_file, path)
        session = EditSession(editor, self._broker, get_journal_path(state, name), reload_home)
        return self._sessions.setdefault((name, path), session)

    def discard_session(self, name: str) -> None:
        """Stop the analyses of the home `name`, and drop its proposals and its undo record."""
        for key in [key for key in list(self._sessions) if key[0] == name]:
            self._sessions.pop(key).cancel_jobs()

    def _migrate_undo_files(self) -> None:
        """Load each undo record, which rewrites one of the first format without its secrets."""
        for undo_path in self.daemon.settings.state_directory.glob("*.undo"):
            with suppress(PromptingError, OSError, ValueError, TypeError):
                if "before" in json.loads(undo_path.read_bytes()):
                    editor = self.get_session(undo_path.stem).editor
                    editor.get_undo_record(editor.read_snapshot().file.text)

    def configure_draft(self, name: str, zone: str, language: str) -> None:
        """Create or rename the draft. Under a Supervisor, also connect it to Home Assistant."""
        if not self.draft:
            return
        homes = [handle.home for handle in list(self.daemon.homes.values())]
        if name.strip().casefold() in (home.display_name.casefold() for home in homes):
            raise PromptingError(_("Another home has that name. Choose a different one."))
        self.draft.set_basics(name, zone, language, {home.name.lower() for home in homes})
        if self.supervisor:
            url, token = self.supervisor.websocket_url, {"env": TOKEN_VARIABLE}
            change = set_home_assistant(self.draft.read_snapshot(), url, token)
            self.get_session(None).save_change(change)

    def start_draft(self) -> str | None:
        """Run the draft as a home, and return its name. Return None if it was already started."""
        with self._start_lock:
            if not (self.draft and self.draft.exists):
                return None
            if broker_error := self.check_broker():
                raise PromptingError(broker_error)
            name = self.draft.publish_home()
            self._sessions.pop(("", self.draft.editor.path), None)
            try:
                self.files.load_changed_file(self.files.path / f"{name}.yaml")
            except (PromptingError, OSError) as error:
                message = _("The home is saved, but could not be started: {reason}", reason=error)
                raise PromptingError(message) from error
            finally:  # not earlier, as the start archives a previous home's record
                state_directory = self.daemon.settings.state_directory
                move_draft_consent(self.draft.editor.path, state_directory, name)
            return name

    def check_broker(self) -> str:
        """Return a message for the user if the broker is unusable, or "" if it is usable."""
        if self.supervisor and not self._broker_offered:
            return NO_BROKER_APP_MESSAGE

        async def open_connection() -> None:
            async with connect_to_broker(self._broker):
                pass

        address = f"{self._broker.host}:{self._broker.port}"
        advice = (
            _("The settings for it are on this app's Configuration tab.")
            if self.supervisor
            else _("Whoever installed Prompting can do that.")
        )
        try:
            asyncio.run(open_connection())
        except AuthenticationError:
            return join_text(" ", (_LOGIN_REFUSED_MESSAGE.format(address=address), advice))
        except OSError:
            return join_text(" ", (_UNREACHABLE_MESSAGE.format(address=address), advice))
        return ""

    def has_broker_changed(self) -> bool:
        """Return whether the Supervisor offers another broker. Skip the query while online."""
        homes = list(self.daemon.homes.values())
        if not self.supervisor or (self._broker_offered and homes and all(h.online for h in homes)):
            return False
        if not (
            offered_broker := self.supervisor.find_broker(self.daemon.settings.state_directory)
        ):
            return False
        is_same = replace(offered_broker, tls=None) == replace(self._broker, tls=None)
        return not (is_same and self._broker_offered)

    def is_alive(self) -> bool:
        """Return whether the event loop responds. A restart would not fix a missing broker."""
        with self.files.lock:
            rejected = self.daemon.get_rejections()
            running = [home for name, home in self.daemon.homes.items() if name not in rejected]
        try:
            for home in running[:1]:
                home.get_status()
        except PromptingError:
            return False
        return True
