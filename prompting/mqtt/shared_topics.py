"""Heuristics for topics that several devices share, such as a Zigbee or 433 MHz gateway's.

A message without a sensor's reading comes either from another device, which is normal, or from the
sensor itself, whose `key` or `map` is then wrong.
"""

import re
from typing import Any

from prompting.home import Sensor
from prompting.mqtt.payloads import get_json_value

_SENDER_KEYS = frozenset({"id", "device", "device_id", "ieee", "mac", "address", "addr", "src"})
_MULTIPLEXED_TOPIC = re.compile(r"/(SENSOR|RESULT|events|events/rpc)$")
_RADIO_CODE = re.compile(r"(?i)(0x|#)?(?=[a-f]*\d)[0-9a-f]{5,}")


def is_foreign_message(sensor: Sensor, message: Any) -> bool:
    """Return whether `message`, which lacks `sensor.key`, appears to be another device's."""
    if sensor.preset == "zigbee2mqtt" or not isinstance(message, dict):
        return False
    path = (sensor.key or "").split(".")
    depth, node = 0, message
    while depth < len(path) - 1 and isinstance(node.get(path[depth]), dict):
        depth, node = depth + 1, node[path[depth]]
    missing_key, remaining_path = path[depth], ".".join(path[depth + 1 :])
    if missing_key.lower() in map(str.lower, node):
        return False  # the key is there, in another case or without a usable value
    if _strip_digits(missing_key) in map(_strip_digits, node):
        return True  # Switch2, where Switch1 is expected
    if remaining_path and (
        depth > 0
        or any(get_json_value(sibling, remaining_path) is not None for sibling in node.values())
    ):
        return True  # ZbReceived.0x2222, where ZbReceived.0x1111 is expected
    is_multiplexed = bool(_MULTIPLEXED_TOPIC.search(sensor.topic or ""))
    return depth == 0 and (is_multiplexed or not _SENDER_KEYS.isdisjoint(map(str.lower, node)))


def is_foreign_code(sensor: Sensor, value: str) -> bool:
    """Return whether `sensor.map` lists radio codes, and `value` is a code that it omits."""
    return (
        bool(sensor.map)
        and value.lower() not in sensor.map
        and all(_RADIO_CODE.fullmatch(code) for code in (value, *sensor.map))
    )


def _strip_digits(key: str) -> str:
    return re.sub(r"\d+", "", key)
