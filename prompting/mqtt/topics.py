"""A home's MQTT topics, and the payloads other than sensor readings.

The JSON keys are a documented interface, so they are spelled out here, apart from field names.
"""

import json
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

from prompting.engine.decisions import Alert, Prompt, get_first_id
from prompting.engine.status import ConditionStatus, EngineStatus
from prompting.formatting import translate_data
from prompting.home import Home
from prompting.mqtt.payloads import (
    MAX_VALUE_LENGTH,
    InvalidPayloadError,
    decode_payload,
    parse_json,
)


class Topics:
    """The topics of the home named `home`."""

    def __init__(self, home: str) -> None:
        self.home = home
        base = f"prompting/{home}"
        self.client_id = f"prompting-{home}"
        self.wildcard = f"{base}/#"
        self.sensors = f"{base}/sensor/#"
        self.activity = f"{base}/activity"
        self.ack = f"{base}/ack"
        self.snooze = f"{base}/snooze"
        self.mode = f"{base}/mode"
        self.clock = f"{base}/clock"
        self.prompt = f"{base}/prompt"
        self.alert = f"{base}/alert"
        self.state = f"{base}/state"
        self.status = f"{base}/status"
        self.owner = f"{base}/owner"


def format_iso_time(time: float, zone: tzinfo) -> str:
    """Format the Unix time `time` as ISO 8601 in `zone`, with milliseconds."""
    return datetime.fromtimestamp(time, zone).isoformat(timespec="milliseconds")


def encode_decision(decision: Prompt | Alert, home: Home) -> str:
    """Return the JSON payload of a prompt or an alert, in the language of `home`."""
    zone = home.zone
    payload: dict[str, Any] = {"id": decision.id, "time": format_iso_time(decision.time, zone)}
    if isinstance(decision, Prompt):
        payload |= {
            "expires": format_iso_time(decision.expires, zone),
            "activity": decision.activity,
            "step": decision.step,
            "level": decision.level,
            "text": decision.text,
            "reason": decision.reason,
            "media": decision.media,
            "room": decision.room,
            "told": decision.is_marked,
        }
    else:
        payload |= {
            "kind": decision.kind,
            "text": decision.text,
            "urgent": decision.urgent,
            "repeat": decision.repeat,
            "over": decision.over,
            "rule": decision.rule,
        }
    return json.dumps(translate_data(payload, home.language))


def encode_state(
    status: EngineStatus, home: Home, only_alert: str | None, errors: Sequence[str]
) -> str:
    """Return the JSON payload of the `state` topic."""
    presence, zone = status.presence, home.zone
    payload = {
        "activity": status.activity,
        "step": status.step,
        "mode": status.mode,
        "paused": status.is_paused,
        "snoozed_until": status.snoozed_until and format_iso_time(status.snoozed_until, zone),
        "faults": {id: sensor.fault for id, sensor in status.sensors.items() if sensor.fault},
        "alerts": [get_first_id(alert.id) for alert in status.alerts],
        "conditions": [_encode_condition(condition, zone) for condition in status.conditions],
        "errors": list(errors),
        "only_alert": only_alert,
        "presence": {
            "state": presence.state,
            "since": presence.since and format_iso_time(presence.since, zone),
            "room": presence.room,
            "probabilities": {
                name: probability and round(probability, 1)
                for name, probability in (
                    ("out", presence.out_probability),
                    ("company", presence.company_probability),
                )
            },
        },
    }
    return json.dumps(translate_data(payload, home.language))


def _encode_condition(condition: ConditionStatus, zone: tzinfo) -> dict[str, Any]:
    return {
        "id": condition.alert_id,
        "kind": condition.kind,
        "rule": condition.rule,
        "text": condition.text,
        "urgent": condition.urgent,
        "state": condition.state,
        "since": format_iso_time(condition.since, zone),
        "acknowledged": condition.acknowledged,
    }


def parse_fields(payload: bytes, required_key: str) -> dict[str, Any]:
    """Parse a JSON object that has `required_key`. A bare value is taken as that key's value."""
    text = decode_payload(payload)
    parsed = parse_json(text) if text.startswith(("{", "[", '"')) else text
    fields = parsed if isinstance(parsed, dict) else {required_key: parsed}
    value = fields.get(required_key)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidPayloadError(f'expected JSON with "{required_key}", as text or a number')
    if len(str(value)) > MAX_VALUE_LENGTH or not str(value).isprintable():
        raise InvalidPayloadError(
            f'"{required_key}" must be printable text of at most {MAX_VALUE_LENGTH} characters'
        )
    return fields
