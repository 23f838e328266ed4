"""A blocking client, for callers such as web handlers. Each call opens its own connection."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

from prompting.errors import PromptingError
from prompting.formatting import DAY, _
from prompting.home.home_assistant import HomeAssistant
from prompting.integrations.home_assistant.client import (
    Client,
    CommandError,
    HomeAssistantError,
    open_client,
)
from prompting.integrations.home_assistant.push import Push, send_push
from prompting.integrations.home_assistant.recordings import remove_recordings
from prompting.integrations.home_assistant.registry import Registry
from prompting.integrations.home_assistant.speech import (
    can_play_media,
    get_playback_error,
    play_speech,
)
from prompting.integrations.home_assistant.states import (
    State,
    StateSubscription,
    fetch_history,
    fetch_snapshot,
)


@dataclass(frozen=True)
class Entity:
    """A sensor, speaker or voice. A field that Home Assistant does not provide is ""."""

    id: str
    name: str
    room: str
    device_class: str
    unit: str
    state: str


@dataclass(frozen=True)
class Inventory:
    """The settings, entities and phones of a Home Assistant that a home can use."""

    version: str
    zone: str
    language: str
    sensors: list[Entity]
    speakers: list[Entity]
    voices: list[Entity]
    phones: list[str]
    """Values for a contact's `phone`, such as mobile_app_pixel."""


class HomeAssistantApi:
    """Every method blocks, and raises `HomeAssistantError` on failure."""

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token

    @classmethod
    def from_settings(cls, settings: HomeAssistant) -> Self:
        """Return the client for a home file's `home_assistant` section."""
        return cls(settings.url, read_token(settings))

    def fetch_inventory(self) -> Inventory:
        """Return the usable entities and phones, excluding those that Prompting itself creates."""
        return self._run_with_client(_fetch_inventory)

    def fetch_states(self, entities: Collection[str]) -> dict[str, State]:
        """Return the state of each of `entities` that exists. It is cheap enough to poll."""
        return self._run_with_client(lambda client: fetch_snapshot(client, entities)).states

    def fetch_history(self, entities: Collection[str], days: int = 10) -> list[State]:
        """Return the changes in the last `days`, oldest first, or [] if there is no recorder."""

        async def fetch_changes(client: Client) -> list[State]:
            changes, now = [], int(time.time()) + 1
            for start in range(now - days * int(DAY), now, int(DAY)):  # limits the response size
                states = await fetch_history(client, entities, start, start + DAY)
                changes += [state for state in states if state.time > start and state.value]
            return changes

        try:
            return self._run_with_client(fetch_changes)
        except CommandError as error:
            if error.code != "unknown_command":
                raise
            return []

    def play_speech(self, voice: str, speakers: list[str], text: str) -> None:
        """Speak `text` now. Raise if `voice` or any of `speakers` is unusable."""

        async def check_and_play(client: Client) -> None:
            snapshot = await fetch_snapshot(client, [voice, *speakers])
            for entity in (voice, *speakers):
                if error := get_output_error(entity, snapshot):
                    raise HomeAssistantError(error)
            await play_speech(client, voice, speakers, text)

        self._run_with_client(check_and_play)

    def remove_recordings(self, home_name: str) -> None:
        """Remove the recordings of `home_name` that are still in the media directory."""
        self._run_with_client(lambda client: remove_recordings(client, home_name))

    def send_push(self, phone: str, push: Push) -> None:
        """Send `push` to `phone`."""
        self._run_with_client(lambda client: send_push(client, phone, push))

    def _run_with_client[Result](self, function: Callable[[Client], Awaitable[Result]]) -> Result:
        async def run_function() -> Result:
            async with open_client(self._url, self._token) as client:
                return await function(client)

        return asyncio.run(run_function())


def read_token(settings: HomeAssistant) -> str:
    """Return the access token, or raise a `HomeAssistantError` that names its source."""
    try:
        return settings.token.read_value()
    except PromptingError as error:
        raise HomeAssistantError(
            _("The token for Home Assistant is missing: {reason}.", reason=error)
        ) from None


def get_entity_error(entity: str, state: State | None) -> str:
    """Return an error for the carer if `entity` is missing or unavailable, and otherwise ""."""
    if not state or state.value is None:
        return _(
            "Home Assistant has no {entity}. It may have been renamed or removed: choose it "
            "again, or take it out of this home.",
            entity=entity,
        )
    if state.value == "unavailable":
        return _(
            "Home Assistant cannot reach {entity}. Check its power and its connection.",
            entity=entity,
        )
    return ""


def get_output_error(entity: str, snapshot: StateSubscription) -> str:
    """Return why the voice or speaker `entity` cannot be used for speech, or ""."""
    error = get_entity_error(entity, snapshot.states.get(entity))
    if not error and entity.startswith("media_player."):
        return get_playback_error(entity, snapshot.attributes.get(entity, {}))
    return error


async def _fetch_inventory(client: Client) -> Inventory:
    config = await client.send_command("get_config")
    services = await client.send_command("get_services")
    states = sorted(await client.send_command("get_states"), key=lambda state: state["entity_id"])
    registry = await Registry.fetch_entries(client)

    def build_entity(state: dict[str, Any]) -> Entity:
        entity_id, attributes = state["entity_id"], state["attributes"]
        return Entity(
            id=entity_id,
            name=str(attributes.get("friendly_name") or entity_id),
            room=registry.get_room(entity_id),
            device_class=str(attributes.get("device_class") or ""),
            unit=str(attributes.get("unit_of_measurement") or ""),
            state=state["state"],
        )

    def select_states(*domains: str) -> list[dict[str, Any]]:
        return [
            state
            for state in states
            if state["entity_id"].partition(".")[0] in domains
            and not registry.is_prompting_entity(state["entity_id"])
        ]

    players = select_states("media_player")
    notify_actions = services.get("notify", {})
    return Inventory(
        version=config["version"],
        zone=config["time_zone"],
        language=config.get("language", "en"),
        sensors=[*map(build_entity, select_states("binary_sensor", "sensor", "event"))],
        speakers=[build_entity(state) for state in players if can_play_media(state["attributes"])],
        voices=[*map(build_entity, select_states("tts"))],
        phones=sorted(name for name in notify_actions if name.startswith("mobile_app_")),
    )
