"""Rooms and batteries of entities, from Home Assistant's entity, device and area registries."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from prompting.integrations.home_assistant.client import Client


@dataclass(frozen=True)
class Registry:
    """Registry entries by id. A child device shares its parent's area and battery."""

    entities: dict[str, dict[str, Any]]
    devices: dict[str, dict[str, Any]]
    room_names: dict[str, str]

    @classmethod
    async def fetch_entries(cls, client: Client) -> Self:
        """Read all three registries."""
        entities = await client.send_command("config/entity_registry/list")
        devices = await client.send_command("config/device_registry/list")
        areas = await client.send_command("config/area_registry/list")
        return cls(
            {entry["entity_id"]: entry for entry in entities},
            {entry["id"]: entry for entry in devices},
            {entry["area_id"]: entry["name"] for entry in areas},
        )

    def get_device_ids(self, entity: str) -> list[str]:
        """Return the device of `entity` and then its parent, omitting those that do not exist."""
        device_id = self.entities.get(entity, {}).get("device_id", "")
        parent_id = self.devices.get(device_id, {}).get("parent_device_id")
        return [identifier for identifier in (device_id, parent_id) if identifier]

    def get_room(self, entity: str) -> str:
        """Return the name of the area of `entity`, its device or its parent device, or ""."""
        devices = [self.devices.get(device_id, {}) for device_id in self.get_device_ids(entity)]
        for entry in (self.entities.get(entity, {}), *devices):
            if area_id := entry.get("area_id"):
                return self.room_names.get(area_id, "")
        return ""

    def is_prompting_entity(self, entity: str) -> bool:
        """Return whether `entity` was created by this program's own MQTT discovery."""
        return str(self.entities.get(entity, {}).get("unique_id")).startswith("prompting_")


async def find_batteries(client: Client, entities: Collection[str]) -> dict[str, str]:
    """Map each battery entity to only one of the `entities` that it powers, for a single alert."""
    if not entities:
        return {}
    registry = await Registry.fetch_entries(client)
    batteries = sorted(
        state["entity_id"]
        for state in await client.send_command("get_states")
        if state["attributes"].get("device_class") == "battery"
    )
    # A percentage (sensor.) sorts after a warning (binary_sensor.), and so replaces it.
    battery_by_device = {
        device_ids[0]: battery
        for battery in batteries
        if (device_ids := registry.get_device_ids(battery))
    }
    entity_by_battery = {}
    for entity in sorted(entities):
        for device_id in registry.get_device_ids(entity):
            if device_id in battery_by_device:
                entity_by_battery[battery_by_device[device_id]] = entity
                break
    return entity_by_battery
