"""The thread-safe interface to a running home."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from prompting.daemon.annotator import Annotator
from prompting.daemon.commands import (
    Command,
    CorrectAnnotation,
    MarkActivity,
    MarkHelpNeeded,
    MarkStep,
    PauseRecording,
    RateAlert,
    RatePrompt,
    ResumeRecording,
    SendContactTest,
)
from prompting.daemon.listener import HomeListener
from prompting.daemon.status import HomeStatus
from prompting.daemon.tablets import TabletReport
from prompting.engine.decisions import Prompt
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home import Home
from prompting.journal.database import JournalReader

COMMAND_TIMEOUT = 30.0


def call_on_loop[Result](loop: asyncio.AbstractEventLoop, function: Callable[[], Result]) -> Result:
    """Run `function` on `loop` from another thread, and return its result or raise its error."""
    future: Future[Result] = Future()

    def run_function() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    if loop.is_closed():
        raise PromptingError(_("the daemon has stopped"))
    loop.call_soon_threadsafe(run_function)
    try:
        return future.result(COMMAND_TIMEOUT)
    except TimeoutError:
        future.cancel()  # a command that was reported as failed must not run later
        raise PromptingError(
            _(
                "the command timed out after {count} s waiting for the daemon",
                count=round(COMMAND_TIMEOUT),
            )
        ) from None


class HomeHandle:
    """Reads a home's status and journal, and executes commands, from any thread."""

    def __init__(self, listener: HomeListener, loop: asyncio.AbstractEventLoop) -> None:
        self._listener, self._loop = listener, loop
        self.journal = JournalReader(listener.store.journal.path)
        self.media = listener.media
        self._annotator = Annotator(listener, self.journal, self._run_on_loop)

    @property
    def home(self) -> Home:
        """The current settings. A reload replaces them."""
        return self._listener.engine.home

    @property
    def online(self) -> bool:
        """Whether the home is connected to its broker."""
        return self._listener.session.online

    def get_status(self) -> HomeStatus:
        """Return the current status, after running the engine's due timers."""
        return self._run_on_loop(self._listener.get_status)

    def execute_command(self, command: Command) -> Prompt | None:
        """Execute and commit `command`, and return the manual prompt that it created, if any.

        An invalid command raises `PromptingError` and changes nothing.
        """
        match command:
            case MarkActivity() | MarkStep() if self._listener.pause.is_active:
                raise PromptingError(_("Nothing can be marked while recording is paused."))
            case (
                MarkActivity()
                | MarkStep()
                | MarkHelpNeeded()
                | RatePrompt()
                | RateAlert()
                | CorrectAnnotation()
            ):
                self._annotator.execute_command(command)
            case PauseRecording(minutes):
                self._run_on_loop(partial(self._listener.pause_recording, minutes=minutes))
            case ResumeRecording():
                self._run_on_loop(self._listener.resume_recording)
            case SendContactTest(name):
                self._send_contact_test(name)
            case _:
                dispatch = self._listener.dispatcher.dispatch_command
                return self._run_on_loop(partial(dispatch, command=command))
        return None

    def report_tablet(self, report: TabletReport) -> None:
        """Record the state of one of the resident's tablets."""
        call_on_loop(self._loop, partial(self._listener.playback.handle_tablet_report, report))

    def remove_tablets(self) -> None:
        """Stop expecting a tablet to play prompts, until one reports again."""
        self._run_on_loop(lambda now: self._listener.playback.tablets.remove_tablets())

    def prune_media(self) -> None:
        """Delete the recordings and pictures whose wording has gone. It may raise `OSError`."""
        if self.media.directory.exists() and not self._listener.error:
            status = self.get_status()
            self.media.prune_files(status.home, [item.text for item in status.engine.reminders])

    def _send_contact_test(self, name: str) -> None:
        if (sender := self._listener.sender) is None or name not in self.home.contacts:
            raise PromptingError(_("no alerts are sent to {name}", name=repr(name[:60])))
        asyncio.run_coroutine_threadsafe(sender.send_test_message(name), self._loop).result()

    def _run_on_loop[Result](self, action: Callable[[float], Result]) -> Result:
        return call_on_loop(self._loop, lambda: self._listener.run_action(action))
