"""The blueprint, run by the real Home Assistant."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from prompting.formatting import LANGUAGES, translate
from tests.brokers import wait_until
from tests.engine.driver import Driver, build_home
from tests.integrations.home_assistant.household import SPEAKERS, TELEVISION, VOICE
from tests.integrations.home_assistant.real_server import BLUEPRINT

RUNNING, OPEN_ALERTS = "binary_sensor.running", "sensor.open_alerts"


@pytest.fixture
def create_automation(real_hass, listener):
    """A function that creates the automation, and returns once it has subscribed."""

    def create_and_wait(**inputs):
        real_hass.set(RUNNING, "on")
        defaults = {"voice": VOICE, "speakers": [TELEVISION, *SPEAKERS], "grace": {"seconds": 1}}
        real_hass.use_blueprint(
            home="flat", running=RUNNING, open_alerts=OPEN_ALERTS, **defaults, **inputs
        )
        wait_until(lambda: publish_prompt(listener, "Ready?") or real_hass.utterances)

    return create_and_wait


def publish_prompt(listener, text, lifetime=30, **fields):
    expires = (datetime.now(UTC) + timedelta(seconds=lifetime)).isoformat()
    listener.publish(
        "prompting/flat/prompt", {"id": "p", "text": text, "expires": expires} | fields
    )


def publish_alert(listener, hass, alert_id, **fields):
    """Return the `data` of the resulting push."""
    text = f"{alert_id}: {{{{ 1 + 1 }}}}"
    listener.publish("prompting/flat/alert", {"id": alert_id, "text": text} | fields)
    pushes = wait_until(
        lambda: [push for push in hass.pushed if push["message"] == f"flat: {text}"]
    )
    return pushes[0]["data"]


def test_prompt_is_spoken_by_usable_speakers_in_the_room(real_hass, listener, create_automation):
    create_automation()
    publish_prompt(listener, "Too late", lifetime=-1)
    publish_prompt(listener, "Near", room="kitchen")
    publish_prompt(listener, "Anywhere", room="garden")
    expected = {("media_player.kitchen", "Near"), *((speaker, "Anywhere") for speaker in SPEAKERS)}
    wait_until(
        lambda: {speech for speech in real_hass.utterances if speech[1] != "Ready?"} == expected
    )
    real_hass.set_attributes("media_player.kitchen", is_volume_muted=True)
    publish_prompt(listener, "Muted", room="kitchen")
    wait_until(lambda: real_hass.utterances[-1] == ("media_player.bedroom", "Muted"))


def test_push_loudness_and_buttons(real_hass, listener, create_automation):
    removed_device = "0123456789abcdefabcdef0123456789"
    create_automation(phones=[removed_device, real_hass.phone_device])
    latched = publish_alert(listener, real_hass, "alert-1.2", urgent=True, over=True, repeat=2)
    assert (latched["push"]["sound"]["critical"], latched["channel"]) == (1, "alarm_stream")
    for alert_id, fields, is_silent in [
        ("alert-2", {"kind": "battery", "repeat": 0}, False),
        ("alert-2.1", {"kind": "battery", "repeat": 1}, True),
        ("alert-2.2", {"kind": "battery", "repeat": 2, "over": True}, True),
        ("alert-3.1", {"kind": "hazard", "repeat": 1, "over": True}, False),
    ]:
        data = publish_alert(listener, real_hass, alert_id, urgent=False, **fields)
        extra_keys = {"channel", "importance", "push"} if is_silent else set()
        assert data.keys() == {"actions", "tag"} | extra_keys
    real_hass.press_button("PROMPTING_SEEN other alert-2")
    real_hass.press_button(latched["actions"][0]["action"])
    assert wait_until(lambda: listener.get_payloads("prompting/flat/ack")) == ["alert-1.2"]


def test_automation_with_only_notify_entities_works(real_hass, listener, create_automation):
    create_automation(carers=["notify.pixel", "notify.gone"])
    assert publish_alert(listener, real_hass, "alert-1", urgent=True)["priority"] == "high"
    assert "push" not in publish_alert(listener, real_hass, "alert-2")
    real_hass.set(RUNNING, "off")
    wait_until(lambda: real_hass.pushed[-1]["message"].startswith("flat: prompting is offline."))
    assert len(real_hass.pushed) == 3


@pytest.mark.parametrize("language", LANGUAGES)
def test_blueprint_recognises_a_repeat_in_each_language(language):
    pattern = re.search(r"is search\(\s*'(.+)'", BLUEPRINT.read_text())[1]
    home = Driver(build_home("sensors: {smoke: {kind: smoke}}")).turn_on("smoke")
    first, repeat, *_ = home.wait_until("12:30").alert_messages
    assert not re.search(pattern, translate(first.text, language))
    assert re.search(pattern, translate(repeat.text, language))
