"""Plays a recording on Home Assistant's media players.

A player fetches audio with no sign-in, so it cannot fetch it from the page. The file is uploaded
to Home Assistant's media directory, which signs its URLs, and is removed after it has played.
"""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress

lazy import requests

from prompting.formatting import _
from prompting.integrations.home_assistant.client import (
    Client,
    CommandError,
    HomeAssistantError,
    get_http_url,
)
from prompting.integrations.home_assistant.speech import call_on_speakers

UPLOAD_TIMEOUT = 5.0
"""It leaves time to fall back to speech before the prompt expires."""


def get_directory_id(home_name: str) -> str:
    """Return the media source id of the directory for the recordings of `home_name`."""
    return f"media-source://media_source/local/prompting/{home_name}"


async def upload_recording(client: Client, home_name: str, audio: bytes) -> str:
    """Upload the MP3 `audio`, and return its media source id, or raise `HomeAssistantError`."""
    # Players cache by URL, so each upload has a new name.
    directory_id, file_name = get_directory_id(home_name), f"{secrets.token_hex(8)}.mp3"

    def send_upload() -> int:
        with requests.Session() as session:
            session.trust_env = False  # the token must not go to a proxy
            return session.post(
                f"{get_http_url(client.url)}/api/media_source/local_source/upload",
                data={"media_content_id": directory_id},
                files={"file": (file_name, audio, "audio/mpeg")},
                headers={"Authorization": f"Bearer {client.token}"},
                timeout=UPLOAD_TIMEOUT,
                allow_redirects=False,
            ).status_code

    try:
        status_code = await asyncio.to_thread(send_upload)
    except OSError:
        raise HomeAssistantError(_("Home Assistant did not take the recording in time.")) from None
    if status_code != 200:
        raise HomeAssistantError(
            _(
                "Home Assistant refused the recording (HTTP {status}). It needs an administrator's "
                "token, and its media directory called local.",
                status=status_code,
            )
        )
    return f"{directory_id}/{file_name}"


async def play_recording(client: Client, speakers: Sequence[str], media_id: str) -> None:
    """Play the uploaded `media_id`. Raise `HomeAssistantError` if every speaker fails."""
    await call_on_speakers(
        speakers,
        lambda speaker: client.send_command(
            "call_service",
            domain="media_player",
            service="play_media",
            target={"entity_id": speaker},
            service_data={
                "media_content_id": media_id,
                "media_content_type": "music",
                "announce": True,
            },
        ),
    )


async def remove_recording(client: Client, media_id: str) -> None:
    """Remove the uploaded `media_id`, or raise `HomeAssistantError`."""
    await client.send_command("media_source/local_source/remove", media_content_id=media_id)


async def remove_recordings(client: Client, home_name: str) -> None:
    """Remove every uploaded recording of `home_name`, or raise `HomeAssistantError`."""
    files = []
    with suppress(CommandError):  # there is no such directory before the first upload
        directory = await client.send_command(
            "media_source/browse_media", media_content_id=get_directory_id(home_name)
        )
        files = [child for child in directory["children"] if child["can_play"]]
    for file in files:
        await remove_recording(client, file["media_content_id"])
