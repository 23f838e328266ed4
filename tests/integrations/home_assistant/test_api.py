"""The blocking API, against the stand-in and against the real Home Assistant."""

import logging
import time

import pytest

from prompting.integrations.home_assistant.api import Entity, HomeAssistantApi
from prompting.integrations.home_assistant.client import HomeAssistantError, get_websocket_url
from prompting.integrations.home_assistant.push import Button, Push
from tests.brokers import find_free_port, wait_until
from tests.integrations.home_assistant.household import (
    CHILD_ENTITY,
    PHONE,
    SPEAKERS,
    VOICE,
    VOICE_SERVER,
    ZONE,
)
from tests.integrations.notifications.servers import RecordingServer

HALL, HOB = "binary_sensor.hall_motion", "sensor.hob_power"


def test_inventory_lists_usable_entities_with_their_rooms(hass):
    inventory = HomeAssistantApi(hass.url, hass.token).fetch_inventory()
    assert Entity(HALL, "Hall motion", "Hall", "motion", "", "off") in inventory.sensors
    assert Entity(HOB, "Hob power", "Kitchen", "power", "W", "0") in inventory.sensors
    assert Entity(CHILD_ENTITY, "Pill box", "Kitchen", "opening", "", "off") in inventory.sensors
    assert {speaker.id: speaker.room for speaker in inventory.speakers} == SPEAKERS
    assert [voice.id for voice in inventory.voices] == [VOICE]
    assert (inventory.phones, inventory.zone) == ([PHONE], ZONE)


def test_states_and_history_show_each_change(hass):
    api, start_time = HomeAssistantApi(hass.url, hass.token), time.time()
    for entity, value in [(HALL, "on"), (HOB, "1500"), (HALL, "off")]:
        hass.set(entity, value)
    states = api.fetch_states([HALL, "sensor.none"])
    assert [(state.value, state.time > start_time) for state in states.values()] == [("off", True)]
    assert api.fetch_states([]) == {}

    def fetch_changes():
        history = api.fetch_history([HALL, HOB], days=2)
        return [(state.entity, state.value) for state in history if state.time > start_time]

    wait_until(lambda: fetch_changes() == [(HALL, "on"), (HOB, "1500"), (HALL, "off")])


def test_history_over_many_days_contains_each_change_once(stand_in):
    api, now = HomeAssistantApi(stand_in.url, stand_in.token), time.time()
    past = [(now - hours * 3600 - 100, HALL, ("on", "off")[hours % 2]) for hours in range(300)]
    for change in past:
        stand_in.insert_history(*change)
    assert api.fetch_history([HALL])[:-1] == sorted(past[:240])
    stand_in.has_history = False
    assert api.fetch_history([HALL]) == []


def test_speech_plays_or_raises_with_the_unusable_entity(hass):
    api = HomeAssistantApi(hass.url, hass.token)
    api.play_speech(VOICE, ["media_player.kitchen"], "Tea & {{ toast }}?")
    assert hass.utterances == [("media_player.kitchen", "Tea & {{ toast }}?")]
    with pytest.raises(HomeAssistantError, match=r"has no media_player\.attic"):
        api.play_speech(VOICE, ["media_player.attic"], "Hello")
    hass.set_attributes("media_player.bedroom", is_volume_muted=True)
    with pytest.raises(HomeAssistantError, match=r"media_player\.bedroom is muted"):
        api.play_speech(VOICE, ["media_player.bedroom"], "Hello")
    hass.set(VOICE_SERVER, "stopped")
    with pytest.raises(HomeAssistantError, match=r"tts\.voice made no sound"):
        api.play_speech(VOICE, ["media_player.kitchen"], "Hello")


def test_push_is_critical_or_silent_and_its_failure_is_detected(hass):
    api = HomeAssistantApi(hass.url, hass.token)
    button = Button("flat", "alert-1", "the son")
    api.send_push(PHONE, Push("flat", "The hob is on.", urgent=True, button=button))
    ((data, message),) = [(push["data"], push["message"]) for push in hass.pushed]
    assert (message, data["push"]["sound"]["critical"]) == ("The hob is on.", 1)
    assert Button.parse_event({"data": data["actions"][0]}) == button
    with pytest.raises(HomeAssistantError, match="has no phone mobile_app_old"):
        api.send_push("mobile_app_old", Push("flat", "Hello"))
    hass.pushes_fail = True
    for _ in range(2):
        with pytest.raises(HomeAssistantError, match="could not push"):
            api.send_push(PHONE, Push("flat", "Hello"))
    hass.pushes_fail = False
    api.send_push(PHONE, Push("flat", "Hello", silent=True))
    data = hass.pushed[-1]["data"]
    assert (data["importance"], data["push"]["interruption-level"]) == ("low", "passive")


def test_rejected_token_raises_and_is_never_logged(hass, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(HomeAssistantError, match="refuses the token") as error:
        HomeAssistantApi(hass.url, "SECRET").fetch_inventory()
    messages = [item.getMessage() for item in caplog.records if item.name != "websockets.server"]
    assert "SECRET" not in f"{error.value} {messages}"


def test_wrong_url_raises():
    with pytest.raises(HomeAssistantError, match="cannot be reached"):
        HomeAssistantApi(f"http://127.0.0.1:{find_free_port()}", "token").fetch_inventory()
    with RecordingServer() as other, pytest.raises(HomeAssistantError, match="Check the address"):
        HomeAssistantApi(other.url, "token").fetch_inventory()


def test_redirect_does_not_send_the_token_elsewhere(stand_in):
    with RecordingServer() as other, pytest.raises(HomeAssistantError, match="cannot be reached"):
        other.status, other.headers = 302, {"Location": get_websocket_url(stand_in.url)}
        HomeAssistantApi(other.url, stand_in.token).fetch_inventory()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://127.0.0.1:8123", "ws://127.0.0.1:8123/api/websocket"),
        ("https://127.0.0.1/lovelace/0", "wss://127.0.0.1/api/websocket"),
        ("ws://127.0.0.1/core/websocket", "ws://127.0.0.1/core/websocket"),
    ],
)
def test_browser_url_is_converted_to_a_websocket_url(url, expected):
    assert get_websocket_url(url) == expected
