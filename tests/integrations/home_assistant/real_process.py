"""Runs Home Assistant's real core, under its own Python: `python real_process.py DIRECTORY`.

Only the integrations that the bridge and the blueprint use are set up: there is no discovery,
analytics, cloud or web interface. The voice and the speakers are mocks that report to the test.
"""

import asyncio
import json
import logging
import signal
import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import aiohttp
import household
from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import media_player, media_source, tts
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.components.network import util as network
from homeassistant.config import async_hass_config_yaml
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import (
    aiohttp_client,
    area_registry,
    device_registry,
    entity_registry,
    recorder,
)
from homeassistant.setup import async_setup_component

DIRECTORY = Path(sys.argv[1])
SETTINGS = json.loads((DIRECTORY / "test.json").read_text())
INTEGRATIONS = """http system_log recorder auth api websocket_api config history media_player tts
media_source notify mobile_app mqtt automation"""


def restrict_to_loopback():
    """Home Assistant would find its own address, and resolve names, over the network."""
    network.async_get_source_ip = lambda _: "127.0.0.1"

    class Resolver(aiohttp.ThreadedResolver):
        real_close = aiohttp.ThreadedResolver.close

    aiohttp_client._async_make_resolver = lambda _: Resolver()

    def reject_external_address(event, arguments):
        if event in ("socket.connect", "socket.sendto", "socket.bind"):
            address = arguments[1]
        elif event == "socket.getaddrinfo":
            address = arguments
        else:
            return
        outgoing = event == "socket.bind" and address == ("", 0)  # as paho does, to connect
        if address[0] not in ("127.0.0.1", "::1") and not outgoing:
            raise OSError(f"{event} to {address[0]}: only loopback is allowed")

    sys.addaudithook(reject_external_address)


class Voice(tts.TextToSpeechEntity):
    entity_id = household.VOICE
    _attr_name = "Voice"
    _attr_default_language = "en"
    _attr_supported_languages = ("en",)

    async def async_get_tts_audio(self, message, language, options):
        if self.hass.states.is_state(household.VOICE_SERVER, "stopped"):
            raise ConnectionRefusedError("the voice's server has stopped")
        return "mp3", b"audio"


class Speaker(media_player.MediaPlayerEntity):
    _attr_state = "idle"
    _attr_supported_features = media_player.MediaPlayerEntityFeature.PLAY_MEDIA

    def __init__(self, entity, room):
        self.entity_id = self._attr_unique_id = entity
        self._attr_name = f"{room} speaker"

    async def async_play_media(self, media_type, media_id, **_):
        session = aiohttp_client.async_get_clientsession(self.hass)
        if media_id.startswith("media-source://tts/"):
            text = parse_qs(urlsplit(media_id).query)["message"][0]
            await session.post(f"{SETTINGS['test']}/spoken", json=[self.entity_id, text])
            return
        # As a real player does, it fetches the signed URL with no credentials.
        media = await media_source.async_resolve_media(self.hass, media_id, self.entity_id)
        url = media_player.async_process_play_media_url(self.hass, media.url)
        audio = await (await session.get(url, raise_for_status=True)).read()
        await session.post(f"{SETTINGS['test']}/played", json=[self.entity_id, audio.hex()])


async def create_entities(hass):
    areas, entities = area_registry.async_get(hass), entity_registry.async_get(hass)
    await hass.data[tts.DATA_COMPONENT].async_add_entities([Voice()])
    speakers = [Speaker(entity, room) for entity, room in household.SPEAKERS.items()]
    television = Speaker(household.TELEVISION, "Television")
    television._attr_supported_features = media_player.MediaPlayerEntityFeature(0)
    await hass.data[media_player.DATA_COMPONENT].async_add_entities([*speakers, television])
    for entity, room in (household.SPEAKERS | {household.TELEVISION: "Kitchen"}).items():
        entities.async_update_entity(entity, area_id=areas.async_get_or_create(room).id)
    (owner,) = hass.config_entries.async_entries("mqtt")
    for entity, (name, room, *_) in household.SENSORS.items():
        # A sensor is in its device's room, and a speaker in its own.
        devices = device_registry.async_get(hass)
        device = devices.async_get_or_create(
            config_entry_id=owner.entry_id,
            identifiers={("test", household.get_device_id(entity))},
            name=name,
        )
        if room:
            devices.async_update_device(device.id, area_id=areas.async_get_or_create(room).id)
        if entity == household.CHILD_ENTITY:
            device = devices.async_get_or_create_child(
                config_entry_id=owner.entry_id,
                identifiers={("test", "child")},
                name=name,
                parent_device_id=device.id,
            )
        domain, object_id = entity.split(".")
        entities.async_get_or_create(
            domain, "test", entity, suggested_object_id=object_id, device_id=device.id
        )
    for entity, (state, attributes) in SETTINGS["states"].items():
        hass.states.async_set(entity, state, attributes)


async def create_token(hass):
    user = await hass.auth.async_create_user("Carer", group_ids=["system-admin"])
    refresh = await hass.auth.async_create_refresh_token(
        user,
        client_name="Prompting",
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(refresh)


async def main():
    hass = core.HomeAssistant(str(DIRECTORY))
    loader.async_setup(hass)
    hass.config.skip_pip = True
    config = await async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    recorder.async_initialize_recorder(hass)
    assert await async_setup_component(hass, "homeassistant", config)
    await async_process_ha_core_config(hass, config["homeassistant"])
    for domain in INTEGRATIONS.split():
        assert await async_setup_component(hass, domain, config), domain
        if domain == "http" and (store := await async_get_and_load_store(hass)).pending:
            await store.async_promote_pending()  # or it goes back to listening everywhere
        if domain == "mqtt" and not hass.config_entries.async_entries("mqtt"):
            entry = config_entries.ConfigEntry(
                domain="mqtt",
                title="Broker",
                data={"broker": "127.0.0.1", "port": SETTINGS["broker"], "protocol": "3.1.1"},
                version=2,
                minor_version=1,
                source="user",
                unique_id=None,
                options={},
                discovery_keys={},
                subentries_data=None,
            )
            await hass.config_entries.async_add(entry)
    await create_entities(hass)
    if not (DIRECTORY / "token").exists():
        (DIRECTORY / "token").write_text(await create_token(hass))
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await hass.async_start()
    (DIRECTORY / "started").touch()
    await stop.wait()
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    restrict_to_loopback()
    asyncio.run(main())
