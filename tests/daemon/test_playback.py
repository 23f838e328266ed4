"""The carer's alert when a tablet does not play a prompt."""

from dataclasses import replace

from prompting.daemon import playback
from prompting.daemon.commands import SendMessage
from prompting.daemon.tablets import SoundState, TabletReport, WakeMethod
from prompting.engine.decisions import Alert
from tests.brokers import wait_until
from tests.daemon.support import create_daemon, start_home

READY = TabletReport("tablet", True, SoundState.READY, WakeMethod.VIDEO)


def send_message(handle, **result):
    prompt = handle.execute_command(SendMessage("Hello."))
    if result:
        handle.report_tablet(replace(READY, prompt_id=prompt.id, **result))


def read_alerts(handle):
    return [alert for alert in handle.journal.read_records(Alert) if alert.kind == "unheard"]


def test_silent_tablet_is_reported_once_a_day_until_it_plays(broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        handle.report_tablet(READY)
        send_message(handle, is_played=True)
        send_message(handle, sound=SoundState.OFF)
        assert read_alerts(handle) == []

        send_message(handle, sound=SoundState.BLOCKED)
        send_message(handle, sound=SoundState.NO_VOICE)
        (alert,) = read_alerts(handle)
        assert "until somebody touches its screen" in alert.text and not alert.urgent
        send_message(handle, is_played=True)
        assert [alert.over for alert in read_alerts(handle)] == [False, True]


def test_tablet_that_does_not_return_after_a_restart_is_reported(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "RESULT_TIMEOUT", 0.05)
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon).report_tablet(READY)
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        send_message(handle)
        (alert,) = wait_until(lambda: read_alerts(handle))
        assert "The tablet is not connected." in alert.text
        handle.remove_tablets()
    with create_daemon(broker, tmp_path) as daemon:
        assert start_home(daemon).get_status().tablet is None
