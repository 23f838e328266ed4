"""The home file's `home_assistant` section: its URL, token, voice and speakers."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prompting.home.secret import Secret
from prompting.home.values import Section, Text

MAX_SPEAKERS = 50


def _build_entity_validator(example: str, domain: str = r"\w+") -> AfterValidator:
    def validate_entity(entity: str) -> str:
        if len(entity) > 255 or not re.fullmatch(rf"{domain}\.[a-z0-9_]+", entity):
            raise ValueError(f"give the entity's whole id in Home Assistant, such as {example}")
        return entity

    return AfterValidator(validate_entity)


def _validate_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https", "ws", "wss") and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not parts.hostname or parts.username or parts.query:
        raise ValueError("give its address alone, such as http://homeassistant.local:8123")
    return url.strip()


def _expand_speakers(value: Any) -> Any:
    """Convert one speaker, or a list of them, to a mapping with no rooms."""
    value = [value] if isinstance(value, str) else value
    return dict.fromkeys(map(str, value), "") if isinstance(value, list) else value


EntityId = Annotated[str, _build_entity_validator("binary_sensor.hall_motion")]
Speaker = Annotated[str, _build_entity_validator("media_player.kitchen", "media_player")]


class HomeAssistant(Section):
    """With this section, the daemon reads sensors from Home Assistant, and speaks through it."""

    url: Annotated[str, Field(max_length=500), AfterValidator(_validate_url)]
    token: Secret
    voice: Annotated[str, _build_entity_validator("tts.piper", "tts")] | None = None
    speakers: Annotated[dict[Speaker, Text], BeforeValidator(_expand_speakers)] = Field(
        default_factory=dict, max_length=MAX_SPEAKERS
    )
    """The room of each speaker. If they are written as a list, every room is ""."""

    @model_validator(mode="after")
    def _validate_voice(self) -> Self:
        if self.speakers and not self.voice:
            raise ValueError("speakers need a voice; add one, as in voice: tts.piper")
        return self
