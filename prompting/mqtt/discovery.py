"""Home Assistant's MQTT discovery: one message that registers a home as a device.

Publish it, retained, on connecting, when the open alerts change, and after each birth message.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from prompting.engine.decisions import Alert, get_first_id
from prompting.formatting import _, pgettext, translate
from prompting.home import MODES, Home

SNOOZE_MINUTES = 60
MAX_OPTION_COUNT = 30
PLACEHOLDER_OPTION = _("Choose an alert")


def build_discovery_message(home: Home, alerts: Sequence[Alert] = ()) -> tuple[str, str]:
    """Return the discovery topic and payload, with the open `alerts` as options to acknowledge.

    The only user text in a template is the home's validated name.
    """
    base_topic = f"prompting/{home.name}"
    device_id = f"prompting_{home.name}"
    components = _build_status_components(base_topic) | _build_ack_components(
        base_topic, alerts, home.language
    )
    for key, component in components.items():
        component["unique_id"] = f"{device_id}:{key}"
        english_name = component["name"]
        component["name"] = translate(english_name, home.language)
        if component["name"] != english_name:  # Home Assistant derives an id from the name
            object_id = re.sub(r"[\W_]+", "_", f"{device_id} {english_name}").lower()
            component["default_entity_id"] = f"{component['platform']}.{object_id}"
        # The entity that shows the daemon to be offline must itself stay available.
        if key != "running" and "availability" not in component:
            component["availability_topic"] = f"{base_topic}/status"
    config = {
        "device": {"identifiers": [device_id], "name": f"Prompting {home.name}"},
        "origin": {"name": "prompting"},
        "qos": 1,
        "components": components,
    }
    return f"{home.prefixes.discovery.rstrip('/')}/device/{device_id}/config", json.dumps(config)


def _build_ack_components(
    base_topic: str, alerts: Sequence[Alert], language: str
) -> dict[str, dict[str, Any]]:
    """Return a select that lists `alerts`, and a button that is enabled only if unambiguous."""
    sorted_alerts = sorted(alerts, key=lambda alert: (alert.urgent, alert.time), reverse=True)
    # Home Assistant limits a state to 255 characters.
    options = [
        f"{translate(alert.text, language)[:180]} [{get_first_id(alert.id)}]"
        for alert in sorted_alerts[:MAX_OPTION_COUNT]
    ]
    placeholder = translate(PLACEHOLDER_OPTION, language)
    availability_template = "{{ 'online' if value_json.only_alert else 'offline' }}"
    return {
        "acknowledge_alert": {
            "platform": "select",
            "name": _("Acknowledge an alert"),
            "options": [placeholder, *options],
            "state_topic": f"{base_topic}/state",
            "value_template": placeholder,
            "command_topic": f"{base_topic}/ack",
            # An empty payload is ignored.
            "command_template": (
                "{% if '[' in value %}{{ {'id': value.split('[')[-1][:-1]} | to_json }}{% endif %}"
            ),
        },
        "acknowledge": {
            "platform": "button",
            "name": pgettext("Home Assistant entity", "Acknowledge"),
            "availability": [
                {"topic": f"{base_topic}/status"},
                {"topic": f"{base_topic}/state", "value_template": availability_template},
            ],
            "availability_mode": "all",
            "json_attributes_topic": f"{base_topic}/state",
            "json_attributes_template": "{{ {'alert': value_json.only_alert} | to_json }}",
            "command_topic": f"{base_topic}/ack",
            "command_template": (
                "{% if this.attributes.alert %}{{ {'id': this.attributes.alert} | to_json }}"
                "{% endif %}"
            ),
        },
    }


def _build_status_components(base_topic: str) -> dict[str, dict[str, Any]]:
    def build_event(kind: str, name: str) -> dict[str, Any]:
        return {
            "platform": "event",
            "name": name,
            "state_topic": f"{base_topic}/{kind}",
            "event_types": [kind],
            "value_template": f"{{{{ dict(value_json, event_type='{kind}') | to_json }}}}",
        }

    def build_entity(
        platform: str, name: str, expression: str, **extra_fields: Any
    ) -> dict[str, Any]:
        state = {"state_topic": f"{base_topic}/state", "value_template": f"{{{{ {expression} }}}}"}
        return {"platform": platform, "name": name} | state | extra_fields

    return {
        "prompt": build_event("prompt", pgettext("Home Assistant entity", "Prompt")),
        "alert": build_event("alert", pgettext("Home Assistant entity", "Alert")),
        "activity": build_entity(
            "sensor", pgettext("Home Assistant entity", "Activity"), "value_json.activity or 'idle'"
        ),
        "step": build_entity(
            "sensor", pgettext("Home Assistant entity", "Step"), "value_json.step or 'idle'"
        ),
        "presence": build_entity(
            "sensor",
            pgettext("Home Assistant entity", "Presence"),
            "value_json.presence.state",
            json_attributes_topic=f"{base_topic}/state",
            json_attributes_template="{{ value_json.presence | to_json }}",
        ),
        "health": build_entity(
            "binary_sensor",
            pgettext("Home Assistant entity", "Health"),
            "'ON' if value_json.faults else 'OFF'",
            device_class="problem",
            json_attributes_topic=f"{base_topic}/state",
            json_attributes_template="{{ {'faults': value_json.faults} | to_json }}",
        ),
        "concern": build_entity(
            "binary_sensor",
            pgettext("Home Assistant entity", "Concern"),
            "'ON' if value_json.conditions else 'OFF'",
            device_class="problem",
            json_attributes_topic=f"{base_topic}/state",
            json_attributes_template="{{ {'conditions': value_json.conditions} | to_json }}",
        ),
        "mode": build_entity(
            "select",
            pgettext("Home Assistant entity", "Mode"),
            "value_json.mode",
            command_topic=f"{base_topic}/mode",
            options=MODES,
        ),
        "snooze": build_entity(
            "switch",
            pgettext("Home Assistant entity", "Snooze"),
            "'ON' if value_json.snoozed_until else 'OFF'",
            command_topic=f"{base_topic}/snooze",
            payload_on=json.dumps({"minutes": SNOOZE_MINUTES}),
            payload_off=json.dumps({"minutes": 0}),
            state_on="ON",
            state_off="OFF",
        ),
        "open_alerts": build_entity("sensor", _("Open alerts"), "value_json.alerts | length"),
        "running": {
            "platform": "binary_sensor",
            "name": pgettext("Home Assistant entity", "Running"),
            "device_class": "connectivity",
            "state_topic": f"{base_topic}/status",
            "payload_on": "online",
            "payload_off": "offline",
        },
    }
