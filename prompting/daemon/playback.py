"""Tracks whether a speaker or a tablet played each published prompt, and alerts if none did.

Other subscribers to the prompt topic report nothing, so a home that has neither a bridged speaker
nor a tablet is not monitored.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from prompting.daemon.outbox import Outbox
from prompting.daemon.tablets import (
    ASLEEP_TEXT,
    DISCONNECTED_TEXT,
    SOUND_TEXTS,
    SoundState,
    TabletRegistry,
    TabletReport,
)
from prompting.engine.decisions import Prompt
from prompting.errors import PromptingError
from prompting.formatting import DAY, _, format_time, join_text
from prompting.journal.records import UnsentRecord
from prompting.journal.state_store import StateStore

RESULT_TIMEOUT = 60.0
"""Longer than the bridge takes to report a failure, and than a tablet takes to time out."""
MIN_ALERT_INTERVAL = DAY
STORED_KEY = "unheard_at"


@dataclass(slots=True)
class _Playback:
    prompt: Prompt
    timer: asyncio.TimerHandle
    is_speaker_pending: bool
    is_tablet_pending: bool
    speaker_failure: str = ""
    has_tablet_failed: bool = False


class PlaybackMonitor:
    """Runs on the event loop. `run_action` is that of the home's listener."""

    def __init__(
        self,
        store: StateStore,
        outbox: Outbox,
        run_action: Callable[[Callable[[float], None]], None],
    ) -> None:
        self.tablets = TabletRegistry(store)
        self._store, self._outbox, self._run_action = store, outbox, run_action
        self._playbacks: dict[str, _Playback] = {}
        self._alerted_at: float | None = store.restored_values.get(STORED_KEY)

    def handle_publication(self, prompt: Prompt) -> None:
        """Start to wait for the results of `prompt`."""
        settings = self._outbox.engine.home.home_assistant
        has_speakers = bool(settings and settings.speakers)
        has_tablet = self.tablets.get_status(time.time()) is not None
        if has_speakers or has_tablet:
            loop = asyncio.get_running_loop()
            timer = loop.call_later(RESULT_TIMEOUT, self._finish_playback, prompt.id)
            self._playbacks[prompt.id] = _Playback(prompt, timer, has_speakers, has_tablet)

    def handle_speaker_result(self, prompt_id: str, failure: str) -> None:
        """Record why the speakers did not play a prompt. An empty `failure` means that they did."""
        if playback := self._playbacks.get(prompt_id):
            playback.is_speaker_pending, playback.speaker_failure = False, failure
            if not (failure and playback.is_tablet_pending):
                self._finish_playback(prompt_id, is_played=not failure)

    def handle_tablet_report(self, report: TabletReport) -> None:
        """Record a tablet's state, and the result of its latest prompt."""
        self.tablets.record_report(time.time(), report)
        if playback := self._playbacks.get(report.prompt_id):
            status = self.tablets.get_status(time.time())
            playback.has_tablet_failed = not report.is_played
            playback.is_tablet_pending = status is not None and len(status.reports) > 1
            if report.is_played or not (playback.is_speaker_pending or playback.is_tablet_pending):
                self._finish_playback(report.prompt_id, report.is_played)

    def _finish_playback(self, prompt_id: str, is_played: bool = False) -> None:
        playback = self._playbacks.pop(prompt_id)
        playback.timer.cancel()
        with suppress(PromptingError):  # the home has been stopped
            if is_played:
                self._run_action(self._resolve_alert)
            else:
                self._run_action(lambda now: self._report_failure(now, playback))

    def _resolve_alert(self, now: float) -> None:
        text = _("Prompts can be heard again.")
        self._outbox.add_decisions(self._outbox.engine.resolve_alert(now, "unheard", text))

    def _report_failure(self, now: float, playback: _Playback) -> None:
        prompt, status, engine = playback.prompt, self.tablets.get_status(now), self._outbox.engine
        visible_reports = (
            [report for report in status.reports if report.is_visible] if status else []
        )
        sounds = {report.sound for report in visible_reports}
        if SoundState.READY in sounds and not playback.has_tablet_failed:
            return  # the prompt was withdrawn before the tablet fetched it
        reasons = []
        if playback.is_speaker_pending:
            playback.speaker_failure = _("Home Assistant did not answer")
        if failure := playback.speaker_failure:
            reasons.append(_("The speakers did not play it: {reason}.", reason=failure))
            if not visible_reports:
                self._store.append_record(UnsentRecord(now, prompt.id, failure))
        if status and not visible_reports:
            reasons.append(ASLEEP_TEXT if status.reports else DISCONNECTED_TEXT)
        elif SoundState.READY in sounds:
            reasons.append(_("The tablet showed it, but made no sound."))
        else:
            reasons += [SOUND_TEXTS[sound] for sound in sorted(sounds - {SoundState.OFF})]
        is_recent = (
            self._alerted_at is not None and 0 <= now - self._alerted_at < MIN_ALERT_INTERVAL
        )
        if reasons and not is_recent:
            self._alerted_at = now
            self._store.set_value(STORED_KEY, now)
            prompt_time = format_time(prompt.time, engine.home.zone, now)
            summary = _("The prompt at {time} may not have been heard.", time=prompt_time)
            self._outbox.add_decisions(
                engine.raise_alert(now, "unheard", join_text(" ", [summary, *reasons]))
            )
