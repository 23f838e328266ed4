"""A running home whose sensors, speakers and phone are all reached through Home Assistant."""

import time

import pytest

from prompting.daemon.commands import PauseRecording, ResumeRecording, SendPrompt
from prompting.engine.rules import box_coverage
from prompting.home import parse_home
from prompting.integrations.home_assistant import bridge
from prompting.journal.records import UnsentRecord
from tests.brokers import wait_until
from tests.daemon.support import create_daemon, make_home_yaml
from tests.integrations.home_assistant.household import (
    PHONE,
    SPEAKERS,
    TELEVISION,
    VOICE,
    VOICE_SERVER,
)

HALL, KITCHEN = "binary_sensor.hall_motion", "binary_sensor.kitchen_motion"
DOOR, BOX, HOB = "binary_sensor.front_door", "binary_sensor.pill_box", "sensor.hob_power"
SENSORS = {
    "caddy": {"kind": "door", "entity": DOOR},
    "kettle": {"kind": "power"},
    "hob": {"kind": "burner", "entity": HOB, "above": 50},
    "box": {"kind": "item", "entity": BOX},
    "hall": {"kind": "motion", "entity": HALL, "room": "hall"},
    "kitchen": {"kind": "motion", "entity": KITCHEN, "room": "kitchen"},
}


@pytest.fixture(autouse=True)
def short_retry_delays(monkeypatch):
    monkeypatch.setattr(bridge, "MIN_RETRY_DELAY", 0.05)
    monkeypatch.setattr(bridge, "MAX_RETRY_DELAY", 0.1)


def build_home(hass, token=None, speakers=SPEAKERS, **overrides):
    section = {"url": hass.url, "token": token or hass.token, "voice": VOICE, "speakers": speakers}
    contacts, alerts = {"the son": {"phone": PHONE}}, {"quiet": "none", "summary": "never"}
    settings = {"sensors": SENSORS, "contacts": contacts, "alerts": alerts} | overrides
    return parse_home(make_home_yaml(home_assistant=section, **settings))


def start_home(daemon, hass, **options):
    handle = daemon.add_home(build_home(hass, **options))
    wait_until(lambda: handle.get_status().engine.sensors["kitchen"].active is not None)
    return handle


def get_fault(handle, sensor):
    return handle.get_status().engine.sensors[sensor].fault


def get_errors(handle):
    return handle.get_status().errors


def read_live_events(handle):
    return [(event.sensor, event.value) for event in handle.journal.read_events() if event.live]


def wait_for_unsent_ids(handle):
    records = wait_until(lambda: handle.journal.read_records(UnsentRecord))
    return [record.prompt_id for record in records]


def wait_for_push(hass, text):
    return wait_until(lambda: [push for push in hass.pushed if text in push["message"]])[0]


def open_and_close_box(hass):
    hass.set(BOX, "on")
    hass.set(BOX, "off")


def test_sensor_change_reaches_the_local_speaker_and_the_phone(hass, broker, tmp_path):
    hass.set(HALL, "on")
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass)
        assert handle.get_status().engine.sensors["hall"].active and not read_live_events(handle)
        for entity, state in [(HALL, "off"), (KITCHEN, "on"), (DOOR, "on")]:
            hass.set(entity, state)
        assert wait_until(lambda: hass.utterances) == [
            ("media_player.kitchen", "Is the kettle on?")
        ]

        hass.set(HOB, "1500")
        push = wait_for_push(hass, "hob")
        assert push["data"]["push"]["sound"]["critical"] == 1
        hass.press_button(push["data"]["actions"][0]["action"])
        wait_until(lambda: not handle.get_status().engine.alerts)
        assert "Seen by the son." in str(handle.get_status().contacts.progress_by_alert_id)

        hass.set("sensor.pill_box_battery", "5")  # on the parent of the box's device
        assert "push" not in wait_for_push(hass, 'battery of "box" is low')["data"]
        assert get_errors(handle) == []


def test_restart_of_home_assistant_is_a_fault_and_not_activity(hass, broker, tmp_path):
    hass.set(HALL, "on")
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass)
        hass.stop()
        wait_until(lambda: get_fault(handle, "box") == "unavailable")
        wait_until(lambda: "cannot be reached" in " ".join(get_errors(handle)))
        prompt = handle.execute_command(SendPrompt("Hello"))
        assert wait_for_unsent_ids(handle) == [prompt.id]
        hass.start()
        wait_until(lambda: not (get_fault(handle, "kitchen") or get_errors(handle)))
        assert not read_live_events(handle) and not hass.utterances
        hass.set(KITCHEN, "on")
        wait_until(lambda: read_live_events(handle) == [("kitchen", "on")])


@pytest.mark.parametrize("stopped", ["daemon", "broker"])
def test_missed_changes_are_replayed_from_history_once(stopped, hass, broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass)
        open_and_close_box(hass)
        wait_until(lambda: len(read_live_events(handle)) == 2)
        if stopped == "daemon":
            daemon.remove_homes("flat")
            open_and_close_box(hass)
            handle = start_home(daemon, hass)
        else:
            broker.stop()
            wait_until(lambda: not handle.online)
            open_and_close_box(hass)
            broker.start()
        wait_until(lambda: len(read_live_events(handle)) >= 4)
        hass.set(HALL, "on")
        wait_until(lambda: read_live_events(handle)[-1] == ("hall", "on"))
        assert read_live_events(handle)[:-1] == [("box", "on"), ("box", "off")] * 2


def test_backlog_from_a_pause_stores_only_current_states_and_calls(stand_in, broker, tmp_path):
    sensors = SENSORS | {"pendant": {"kind": "sos", "entity": "binary_sensor.bedroom_motion"}}
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, stand_in, sensors=sensors)
        handle.execute_command(PauseRecording())
        stand_in.set(HALL, "on")
        stand_in.stop()
        wait_until(lambda: get_errors(handle))
        stand_in.set(HALL, "off")
        stand_in.set("binary_sensor.bedroom_motion", "on")
        stand_in.set("binary_sensor.bedroom_motion", "off")
        handle.execute_command(ResumeRecording())
        wait_until(lambda: get_fault(handle, "kitchen"))
        stand_in.set(KITCHEN, "on")
        reconnected_at = time.time()
        stand_in.start()
        wait_until(lambda: not get_fault(handle, "hob"))
        wait_until(lambda: not get_fault(handle, "hall"))
        events = handle.journal.read_events(reconnected_at)
        assert {event.value for event in events if event.sensor == "hall"} == {"off"}
        assert read_live_events(handle) == [("kitchen", "on")]
        assert "sos" in [alert.kind for alert in handle.get_status().engine.alerts]


@pytest.fixture
def backlogs(monkeypatch):
    """The sensors in each of the bridge's reports of a lossless gap."""
    reports, callbacks_type = [], bridge.BridgeCallbacks

    def create_callbacks(on_button_press, on_playback_result, read_recording, on_backlog, *others):
        def record_backlog(sensors):
            reports.append(set(sensors))
            on_backlog(sensors)

        return callbacks_type(
            on_button_press, on_playback_result, read_recording, record_backlog, *others
        )

    monkeypatch.setattr(bridge, "BridgeCallbacks", create_callbacks)
    return reports


def test_gap_is_lossless_for_sensors_that_stayed_available(hass, broker, backlogs, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon, hass)
        daemon.remove_homes("flat")
        backlogs.clear()
        open_and_close_box(hass)
        hass.set(HALL, "unavailable")
        hass.set(HALL, "off")
        start_home(daemon, hass)
        assert wait_until(lambda: backlogs)[0] == {"caddy", "hob", "box", "kitchen"}


def test_restart_of_home_assistant_is_not_lossless(real_hass, broker, backlogs, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, real_hass)
        real_hass.stop()
        wait_until(lambda: get_fault(handle, "box"))
        backlogs.clear()
        real_hass.start()
        wait_until(lambda: not get_fault(handle, "box"))
        assert backlogs == []


def test_opening_during_a_lost_connection_is_observed(stand_in, broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, stand_in)
        stand_in.stop()
        wait_until(lambda: get_fault(handle, "box"))
        open_and_close_box(stand_in)
        stand_in.start()
        (opening,) = wait_until(lambda: handle.get_status().engine.openings)
        assert opening.is_observed


@pytest.mark.parametrize("has_history", [True, False])
def test_lost_connection_makes_dose_uncertain_only_without_history(
    has_history, stand_in, broker, tmp_path, monkeypatch
):
    def get_dose():
        return next(dose for dose in handle.get_status().engine.doses if dose.opened)

    monkeypatch.setattr(box_coverage, "BACKLOG_TIMEOUT", 0.0)
    stand_in.has_history, now = has_history, time.time()
    window = "-".join(time.strftime("%H:%M", time.gmtime(now + offset)) for offset in (0, 300))
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(
            daemon, stand_in, medicine={"pills": {"sensor": "box", "window": window}}
        )
        stand_in.set(BOX, "on")
        wait_until(lambda: handle.get_status().engine.openings)
        initial_uncertainty = get_dose().uncertainty
        stand_in.stop()
        wait_until(lambda: get_fault(handle, "box"))
        stand_in.set(BOX, "off")
        stand_in.start()
        wait_until(lambda: handle.get_status().engine.sensors["box"].active is False)
        assert (get_dose().uncertainty == initial_uncertainty) is has_history


def test_rejected_token_is_reported_and_replaced_without_a_restart(stand_in, broker, tmp_path):
    token_file = tmp_path / "token"
    token_file.write_text("SECRET")
    with create_daemon(broker, tmp_path) as daemon:
        handle = daemon.add_home(build_home(stand_in, token={"file": str(token_file)}))
        wait_until(lambda: get_fault(handle, "hob") == "unavailable")
        (error,) = get_errors(handle)
        assert "Make a new long-lived access token" in error
        assert "SECRET" not in str(handle.get_status())
        token_file.write_text(stand_in.token)
        wait_until(lambda: not (get_errors(handle) or get_fault(handle, "hob")))


def test_missing_entity_is_reported_and_another_speaker_is_used(stand_in, broker, tmp_path):
    stand_in.is_admin = stand_in.has_history = False
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, stand_in)
        stand_in.set(KITCHEN, "on")
        stand_in.set("media_player.kitchen", "unavailable")
        stand_in.remove(HOB)
        wait_until(lambda: get_fault(handle, "hob") == "unavailable")
        button_error, sensor_error, speaker_error = get_errors(handle)
        assert "not an administrator's" in button_error
        assert sensor_error.startswith("Home Assistant has no sensor.hob_power.")
        assert speaker_error.startswith("Home Assistant cannot reach media_player.kitchen.")
        handle.execute_command(SendPrompt("Hello"))
        assert wait_until(lambda: stand_in.utterances) == [("media_player.bedroom", "Hello")]


def test_muted_and_unsupported_players_are_skipped_and_reported(hass, broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass, speakers=SPEAKERS | {TELEVISION: "Kitchen"})
        hass.set(KITCHEN, "on")
        hass.set_attributes("media_player.kitchen", is_volume_muted=True)
        wait_until(lambda: len(get_errors(handle)) == 2)
        errors = " ".join(get_errors(handle))
        assert "media_player.kitchen is muted" in errors and f"{TELEVISION} cannot play" in errors
        handle.execute_command(SendPrompt("Hello"))
        assert wait_until(lambda: hass.utterances) == [("media_player.bedroom", "Hello")]

        hass.set_attributes("media_player.bedroom", volume_level=0)
        wait_until(lambda: len(get_errors(handle)) == 3)
        prompt = handle.execute_command(SendPrompt("Hello again"))
        assert wait_for_unsent_ids(handle) == [prompt.id]


def test_prompt_is_unsent_if_the_voice_has_stopped(hass, broker, tmp_path):
    hass.set(VOICE_SERVER, "stopped")
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass)
        prompt = handle.execute_command(SendPrompt("Hello"))
        assert wait_for_unsent_ids(handle) == [prompt.id]
        assert "tts.voice made no sound" in " ".join(get_errors(handle))
        hass.set(VOICE_SERVER, "running")
        handle.execute_command(SendPrompt("Hello again"))
        wait_until(lambda: not get_errors(handle))


def test_expired_or_malformed_prompt_is_not_spoken(stand_in, broker, listener, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, stand_in)
        for payload in ({"id": "1", "text": "Late", "expires": time.time() - 1}, "[", {"id": 2}):
            listener.publish("prompting/flat/prompt", payload)
        handle.execute_command(SendPrompt("Hello"))
        assert {text for _, text in wait_until(lambda: stand_in.utterances)} == {"Hello"}
