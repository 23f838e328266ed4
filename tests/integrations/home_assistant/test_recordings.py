"""A carer's recording, from its upload to a media player."""

from prompting.daemon.commands import SendMessage
from prompting.engine.policy.recordable import Utterance
from prompting.integrations.home_assistant import player
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.journal.media_store import MediaKind
from prompting.web.app import create_app
from prompting.web.keys import OPERATOR, Keys
from tests.brokers import wait_until
from tests.daemon.support import create_daemon
from tests.integrations.home_assistant.household import VOICE
from tests.integrations.home_assistant.test_bridge import get_errors, start_home
from tests.web.resident.support import create_recording, upload_file

SPEAKER, TEXT = "media_player.kitchen", "Hello, Mum."


def test_uploaded_recording_reaches_a_player_and_no_copy_remains(
    hass, broker, tmp_path, monkeypatch
):
    def play_message():
        play_count = len(hass.played_recordings)
        handle.execute_command(SendMessage(TEXT))
        return wait_until(lambda: hass.played_recordings[play_count:])

    with create_daemon(broker, tmp_path) as daemon:
        handle, keys = start_home(daemon, hass, speakers=[SPEAKER]), Keys(tmp_path)
        carer = create_app(daemon.homes, keys).test_client()
        url = f"/flat/voice?key={keys.create_link_key(OPERATOR)}"
        path = carer.post(url, data={"text": TEXT}).location
        assert upload_file(carer, path, "mp3", create_recording()) is None
        audio = handle.media.read_recording(handle.home, Utterance(TEXT))
        assert play_message() == [(SPEAKER, audio)]
        handle.execute_command(SendMessage("Hello, Dad."))
        assert wait_until(lambda: hass.utterances) == [(SPEAKER, "Hello, Dad.")]

        api = HomeAssistantApi(hass.url, hass.token)
        api.remove_recordings("other")
        assert len(hass.media_files) == 1
        api.remove_recordings("flat")  # as erasure does
        assert not hass.media_files
        play_message()
    assert len(hass.media_files) == 1

    monkeypatch.setattr(player, "REMOVAL_DELAY", 1)
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, hass, speakers=[SPEAKER])
        wait_until(lambda: handle.online and not get_errors(handle) and not hass.media_files)
        hass.set(VOICE, "unavailable")
        wait_until(lambda: get_errors(handle))
        assert play_message() == [(SPEAKER, audio)]  # it needs no voice
        wait_until(lambda: not hass.media_files)


def test_rejected_recording_falls_back_to_speech_and_then_to_an_alert(stand_in, broker, tmp_path):
    stand_in.is_admin = False
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, stand_in, speakers=[SPEAKER], contacts={})
        handle.media.create_directory()
        handle.media.get_path(Utterance(TEXT).key, MediaKind.RECORDING).write_bytes(b"audio")
        handle.execute_command(SendMessage(TEXT))
        assert wait_until(lambda: stand_in.utterances) == [(SPEAKER, TEXT)]
        assert "refused the recording (HTTP 401)" in get_errors(handle)[0]
        assert handle.get_status().engine.alerts == []

        stand_in.set_attributes(SPEAKER, is_volume_muted=True)
        wait_until(lambda: "muted" in str(get_errors(handle)))
        handle.execute_command(SendMessage(TEXT))
        (alert,) = wait_until(lambda: handle.get_status().engine.alerts)
        assert (alert.kind, alert.urgent) == ("unheard", False)
        assert "no speaker or voice was available" in alert.text
