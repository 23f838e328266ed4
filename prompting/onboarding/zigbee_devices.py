"""Parse Zigbee2MQTT's `bridge/devices` message into the properties that each device publishes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from prompting.home.sensors import SOS_ACTIONS, is_sos_name
from prompting.mqtt.payloads import get_json_value

_PUBLISHED_ACCESS_BIT = 1
_NON_PRESS_ACTIONS = frozenset({"", "off", "release"})


class Property(NamedTuple):
    """The metadata of one JSON key that a device publishes."""

    unit: str = ""
    can_call_for_help: bool = False
    """At least one of its values is an SOS action."""
    is_sos: bool = False
    """The device's description, or every one of the values, denotes a call for help."""


type Properties = dict[str, Property]


def parse_device_list(devices: Any) -> Iterator[tuple[str, Properties]]:
    """Yield the friendly name and published properties of each device in the JSON `devices`."""
    for device in _get_items(devices):
        name = get_json_value(device, "friendly_name")
        if not isinstance(name, str) or name == "Coordinator":
            continue
        exposes = (
            None
            if get_json_value(device, "disabled")
            else get_json_value(device, "definition.exposes")
        )
        is_sos_model = is_sos_name(str(get_json_value(device, "definition.description")))
        yield name, dict(_parse_exposes(exposes, is_sos_model))


def _parse_exposes(exposes: Any, is_sos_model: bool) -> Iterator[tuple[str, Property]]:
    for expose in _get_items(exposes):
        key, access = get_json_value(expose, "property"), get_json_value(expose, "access")
        is_published = isinstance(access, int) and access & _PUBLISHED_ACCESS_BIT
        if not (isinstance(key, str) and is_published):
            continue
        if key != "power" and get_json_value(expose, "type") == "numeric":
            continue
        actions = {str(value).lower() for value in _get_items(get_json_value(expose, "values"))}
        can_call_for_help = bool(actions & SOS_ACTIONS)
        has_other_actions = bool(actions - SOS_ACTIONS - _NON_PRESS_ACTIONS)
        # A remote control with an emergency key also has keys that are no call for help.
        is_remote = any("arm" in action.replace("alarm", "") for action in actions)
        is_sos = not is_remote and (is_sos_model or (can_call_for_help and not has_other_actions))
        yield key, Property(str(get_json_value(expose, "unit") or ""), can_call_for_help, is_sos)


def _get_items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
