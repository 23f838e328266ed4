"""Text-to-speech on Home Assistant's media players, with checks that it can be heard.

`tts.speak` succeeds once the command is dispatched, even if the player is muted or the voice's
server has stopped. So both are checked separately.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from prompting.formatting import _
from prompting.integrations.home_assistant.client import (
    Client,
    HomeAssistantError,
    get_http_url,
)
from prompting.integrations.home_assistant.states import Attributes

PLAY_MEDIA_FEATURE = 512
HTTP_TIMEOUT = 20.0


def can_play_media(attributes: Attributes) -> bool:
    """Return whether a media player with these `attributes` accepts audio."""
    return bool(attributes.get("supported_features", PLAY_MEDIA_FEATURE) & PLAY_MEDIA_FEATURE)


def get_playback_error(speaker: str, attributes: Attributes) -> str:
    """Return why `speaker` would not be heard, or ""."""
    if not can_play_media(attributes):
        return _("{speaker} cannot play speech. Choose another speaker.", speaker=speaker)
    if attributes.get("is_volume_muted") or attributes.get("volume_level") == 0:
        return _("{speaker} is muted, or its volume is at zero. Turn it up.", speaker=speaker)
    return ""


async def call_on_speakers(
    speakers: Sequence[str], call: Callable[[str], Awaitable[object]]
) -> None:
    """Await `call` for each of `speakers`, and raise the first error if all of them fail.

    Each has its own command, because one speaker's error fails a whole command.
    """
    results = await asyncio.gather(*map(call, speakers), return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors and len(errors) == len(speakers):
        raise errors[0]


async def play_speech(client: Client, voice: str, speakers: Sequence[str], text: str) -> None:
    """Speak `text`. Raise `HomeAssistantError` if every speaker fails, or `voice` does."""
    await call_on_speakers(
        speakers,
        lambda speaker: client.send_command(
            "call_service",
            domain="tts",
            service="speak",
            target={"entity_id": voice},
            service_data={"media_player_entity_id": [speaker], "message": text},
        ),
    )
    if await asyncio.to_thread(_has_synthesis_failed, client.url, client.token, voice, text):
        raise HomeAssistantError(
            _("The voice {voice} made no sound. Check that it is running.", voice=voice)
        )


def _has_synthesis_failed(url: str, token: str, voice: str, text: str) -> bool:
    """Fetch the audio of `text`, as a speaker does. Return False if the check is unavailable."""
    parts = urlsplit(get_http_url(url))
    connection_type = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    body = json.dumps({"engine_id": voice, "message": text})
    with closing(connection_type(parts.netloc, timeout=HTTP_TIMEOUT)) as connection:
        try:
            connection.request("POST", f"{parts.path}/api/tts_get_url", body, headers)
            audio_path = json.load(connection.getresponse())["path"]
            connection.request("GET", f"{parts.path}{audio_path}", headers=headers)
        except OSError, HTTPException, ValueError, LookupError, TypeError:
            return False
        try:
            response = connection.getresponse()
            return response.status >= 500 or (response.status == 200 and not response.read(1))
        except OSError, HTTPException:
            return True
