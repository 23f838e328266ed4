"""Parses text, JSON, timestamps and readings from MQTT payloads, within size limits."""

import json
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from prompting.errors import PromptingError

MAX_PAYLOAD_SIZE = 65_536
MAX_VALUE_LENGTH = 255
"""The maximum characters in a reading, which is Home Assistant's limit for a state."""
_MAX_TIMESTAMP = 32_503_680_000  # the year 3000; a larger value is in milliseconds, or invalid


class InvalidPayloadError(PromptingError):
    """A payload is invalid. It has had no effect, and later messages are still handled."""


def decode_payload(payload: bytes, limit: int = MAX_PAYLOAD_SIZE) -> str:
    """Decode `payload` as stripped UTF-8 text of at most `limit` bytes."""
    if len(payload) > limit:
        raise InvalidPayloadError(f"the payload is over {limit:,} bytes")
    try:
        return payload.decode().strip()
    except UnicodeDecodeError:
        raise InvalidPayloadError("the payload is not UTF-8 text") from None


def parse_json(text: str) -> Any:
    """Parse `text` as JSON."""
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidPayloadError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise InvalidPayloadError(f"the payload is not JSON: {error}") from None


def parse_time(value: object, zone: tzinfo) -> float | None:
    """Parse Unix seconds or ISO 8601. A time without an offset is in `zone`."""
    if value is None:
        return None
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            parsed = datetime.fromisoformat(value)
            value = parsed.replace(tzinfo=parsed.tzinfo or zone).timestamp()
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and 0 <= value < _MAX_TIMESTAMP
    ):
        return float(value)
    raise InvalidPayloadError(
        '"time" must be Unix seconds or ISO 8601, such as 2026-03-01T08:15:02Z'
    )


def get_json_value(message: Any, path: str) -> Any:
    """Return the value at the dot-separated `path` in `message`, or None."""
    if isinstance(message, dict) and path in message:
        return message[path]
    for key in path.split("."):
        if isinstance(message, list):
            message = {str(index): item for index, item in enumerate(message)}
        message = message.get(key) if isinstance(message, dict) else None
    return message


def format_reading(value: object) -> str:
    """Convert the JSON scalar `value` to the text of a reading."""
    if isinstance(value, dict | list) or value is None:
        raise InvalidPayloadError("expected one reading, such as ON, true or 21.5")
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if len(text) > MAX_VALUE_LENGTH or not text.isprintable():
        raise InvalidPayloadError(
            f"a reading must be printable text of at most {MAX_VALUE_LENGTH} characters"
        )
    return text
