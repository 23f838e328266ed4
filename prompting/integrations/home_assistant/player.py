"""Plays a prompt on the right speakers: its recording, or else its text in the voice."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from prompting.formatting import MINUTE, _
from prompting.home.home_assistant import HomeAssistant
from prompting.integrations.home_assistant.api import get_output_error
from prompting.integrations.home_assistant.client import Client, HomeAssistantError
from prompting.integrations.home_assistant.recordings import (
    play_recording,
    remove_recording,
    upload_recording,
)
from prompting.integrations.home_assistant.speech import play_speech
from prompting.integrations.home_assistant.states import StateSubscription

REMOVAL_DELAY = 2 * MINUTE
"""A player may stream a recording, which lasts up to a minute, as it plays."""


@dataclass(frozen=True, slots=True)
class PlayRequest:
    """A published prompt. `recording` is MP3 audio."""

    text: str
    room: str
    expires_at: float
    recording: bytes | None


class PromptPlayer:
    """Plays over one connection. `set_error(category, text)` sets or clears an error."""

    def __init__(
        self,
        client: Client,
        home_name: str,
        settings: HomeAssistant,
        subscription: StateSubscription,
        tasks: asyncio.TaskGroup,
        set_error: Callable[[str, str], None],
    ) -> None:
        self._client, self._home_name, self._settings = client, home_name, settings
        self._subscription, self._tasks, self._set_error = subscription, tasks, set_error

    async def play_prompt(self, request: PlayRequest) -> str:
        """Return why `request` was not played, or "" if it was."""
        voice, speakers = str(self._settings.voice), self._select_speakers(request.room)
        if speakers and request.recording and await self._play_recording(request, speakers):
            return ""
        if not speakers or get_output_error(voice, self._subscription):
            return _("no speaker or voice was available")
        if time.time() >= request.expires_at:
            return _("it had expired")
        try:
            await play_speech(self._client, voice, speakers, request.text)
        except HomeAssistantError as error:
            self._set_error("speech", _("The last prompt was not spoken. {reason}", reason=error))
            return _("Home Assistant could not speak it")
        self._set_error("speech", "")
        return ""

    async def _play_recording(self, request: PlayRequest, speakers: Sequence[str]) -> bool:
        assert request.recording
        try:
            media_id = await upload_recording(self._client, self._home_name, request.recording)
            self._tasks.create_task(self._remove_later(media_id))
            if time.time() >= request.expires_at:
                return False
            await play_recording(self._client, speakers, media_id)
        except HomeAssistantError as error:
            text = _("The speakers could not play the last recording. {reason}", reason=error)
            self._set_error("recording", text)
            return False
        self._set_error("recording", "")
        return True

    async def _remove_later(self, media_id: str) -> None:
        await asyncio.sleep(REMOVAL_DELAY)
        with suppress(HomeAssistantError):  # the next connection removes what is left
            await remove_recording(self._client, media_id)

    def _select_speakers(self, room: str) -> list[str]:
        """Return the usable speakers in `room` or, if it has none, all usable speakers."""
        room_by_speaker = {
            speaker: _normalize_room(speaker_room)
            for speaker, speaker_room in self._settings.speakers.items()
            if not get_output_error(speaker, self._subscription)
        }
        room = _normalize_room(room)
        local_speakers = [
            name for name in room_by_speaker if room and room_by_speaker[name] == room
        ]
        return local_speakers or list(room_by_speaker)


def _normalize_room(room: str) -> str:
    return room.replace("_", " ").casefold()
