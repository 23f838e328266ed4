"""The daemon on Mosquitto under crashes, outages, clock jumps and a full disk."""

import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.daemon import clock, timer
from prompting.daemon.commands import MarkActivity, SendPrompt
from prompting.daemon.daemon import Daemon
from prompting.engine.decisions import Alert, Suppressed, get_first_id
from prompting.journal.database import Journal, JournalError
from prompting.mqtt import devices
from prompting.mqtt.broker import Broker
from tests.brokers import (
    MOSQUITTO_PATH,
    RecordingClient,
    find_free_port,
    start_mosquitto,
    wait_until,
)
from tests.daemon.crash_testing import ALERT, PROMPT, run_kill_rounds
from tests.daemon.support import (
    DaemonProcess,
    create_daemon,
    get_alert_kinds,
    open_journal,
    publish_readings,
    start_home,
    write_home,
)

pytestmark = pytest.mark.skipif(not MOSQUITTO_PATH, reason="Mosquitto is not installed")


@pytest.fixture
def system_clock(monkeypatch):
    """Shift the daemon's clocks: `jump` moves only the system clock, `suspend` both."""
    shift = SimpleNamespace(jump=0, suspend=0)
    shifted = SimpleNamespace(
        time=lambda: time.time() + shift.jump + shift.suspend,
        monotonic=lambda: time.monotonic() + shift.suspend,
    )
    monkeypatch.setattr(clock, "time", shifted)
    return shift


def test_kills_and_broker_restarts_lose_and_duplicate_nothing(tmp_path):
    with start_mosquitto(tmp_path, "max_queued_messages 0") as broker:
        counts, faults = run_kill_rounds(broker, tmp_path, rounds=5)
    assert not faults
    assert counts["events"] and counts["alerts"]


def test_doses_caps_and_open_alerts_survive_kill(listener, broker, tmp_path):
    home, state = write_home(tmp_path, policy={"per_hour": 1}), tmp_path / "state"
    journal = open_journal(state)
    with DaemonProcess(home, broker.url, state, "--no-page"):
        listener.wait_for_status("flat")
        publish_readings(listener, "caddy", "OPEN", "CLOSE")
        wait_until(lambda: listener.get_json_payloads(PROMPT))
        publish_readings(listener, "kettle", "ON")
        publish_readings(listener, "hob", "ON")
        hazard = wait_until(lambda: listener.get_json_payloads(ALERT))[0]
        publish_readings(listener, "hob", "OFF")
        publish_readings(listener, "box", "OPEN", "CLOSE")  # early, so it causes no engine snapshot
        wait_until(lambda: len(journal.read_events()) == 7)
    listener.wait_for_status("flat", "offline")
    prompt_count = len(listener.get_json_payloads(PROMPT))
    with create_daemon(broker, state) as daemon:
        handle = start_home(daemon, policy={"per_hour": 1})
        assert hazard["id"] in [
            get_first_id(alert.id) for alert in handle.get_status().engine.alerts
        ]
        publish_readings(listener, "box", "OPEN")
        wait_until(lambda: "double dose" in listener.get_json_payloads(ALERT)[-1]["text"])
        handle.execute_command(MarkActivity("tea", True))
        suppressions = wait_until(lambda: journal.read_records(Suppressed))
    assert suppressions[0].cause == "hourly cap"
    assert len(listener.get_json_payloads(PROMPT)) == prompt_count


def test_outage_delays_alerts_and_drops_prompts(broker, tmp_path):
    hazards = {"hob": {"sensor": "hob", "after": "1s"}}
    with (
        RecordingClient(broker, client_id="carer") as hub,
        create_daemon(broker, tmp_path) as daemon,
    ):
        handle = start_home(daemon, hazards=hazards)
        publish_readings(hub, "caddy", "OPEN")
        publish_readings(hub, "hob", "ON")
        wait_until(lambda: len(handle.journal.read_events()) == 2)
        broker.stop()
        wait_until(lambda: len(handle.journal.read_records(Alert)) == 2)
        assert "lost its connection" in handle.get_status().errors[0]
        broker.start()
        wait_until(lambda: {*get_alert_kinds(hub)} == {"gap", "hazard"})
        publish_readings(hub, "hall", "ON")
        wait_until(lambda: len(handle.journal.read_events()) == 3)
    assert not hub.get_json_payloads(PROMPT)


def test_late_backlog_starts_no_activity(listener, broker, tmp_path, system_clock):
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon)
    listener.publish("prompting/flat/activity", {"activity": "tea", "state": "start"})
    publish_readings(listener, "hall", *["ON", "OFF"] * 15)  # more than the broker sends at once
    publish_readings(listener, "caddy", "OPEN")
    publish_readings(listener, "box", "OPEN")
    system_clock.suspend = 600
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        status = handle.get_status().engine
        assert not any(event.live for event in handle.journal.read_events())
    assert status.activity is None
    assert status.sensors["caddy"].active
    assert status.doses[0].opened
    wait_until(
        lambda: get_alert_kinds(listener) == ["gap", "medicine"]
    )  # another opening may have been missed


@pytest.mark.parametrize(
    ("change", "seconds", "kind"),
    [("jump", 3 * 86_400, "clock"), ("jump", -86_400, "clock"), ("suspend", 300, "gap")],
)
def test_clock_jump_raises_one_alert(
    listener, broker, tmp_path, system_clock, change, seconds, kind
):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, medicine={})
        handle.execute_command(MarkActivity("tea", True))
        setattr(system_clock, change, seconds)
        assert handle.get_status().engine.activity is None
        assert wait_until(lambda: get_alert_kinds(listener)) == [kind]
        assert not listener.get_json_payloads(PROMPT)
        publish_readings(listener, "hob", "ON")
        wait_until(lambda: get_alert_kinds(listener) == [kind, "hazard"])


def test_full_disk_still_alerts_and_loses_no_event(listener, broker, tmp_path):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux")
    state = tmp_path / "state"
    with DaemonProcess(write_home(tmp_path), broker.url, state, "--no-page") as run:
        listener.wait_for_status("flat")
        original_limits = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (4000, original_limits[1]))
        publish_readings(listener, "hall", *range(50))
        publish_readings(listener, "hob", "ON")
        wait_until(lambda: get_alert_kinds(listener) == ["journal", "hazard"])
        assert not listener.get_json_payloads(PROMPT)
        assert "Is the disk full?" in run.read_log()
        assert len(run.read_log().splitlines()) < 10
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, original_limits)
        run.wait_for_log("can be written again")
    assert len(open_journal(state).read_events()) == 51


def test_uncommitted_prompt_is_not_in_status(broker, tmp_path, monkeypatch):
    def raise_disk_full(self, state):
        raise JournalError("the disk is full")

    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        monkeypatch.setattr(Journal, "commit", raise_disk_full)
        with RecordingClient(broker) as hub:
            publish_readings(hub, "caddy", "OPEN")
        wait_until(lambda: handle.get_status().engine.needs)
        assert handle.get_status().engine.prompt is None


def test_daemon_waits_for_broker_to_start(broker, tmp_path):
    broker.stop()
    with DaemonProcess(write_home(tmp_path), broker.url, tmp_path / "state", "--no-page") as run:
        run.wait_for_log("no connection to")
        broker.start()
        run.wait_for_log("online at")


def test_password_tls_and_shipped_acl(tmp_path):
    key, certificate, passwords = (tmp_path / name for name in ("key", "certificate", "passwords"))
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(["openssl", "req", "-x509", *curve, *subject, *files], check=True)
    passwords.touch()
    for user in ("prompting", "flat", "other"):
        subprocess.run(["mosquitto_passwd", "-b", passwords, user, "sesame"], check=True)
    access_list = Path(__file__).parents[2] / "deploy" / "mosquitto.acl"
    port = find_free_port()
    settings = [f"password_file {passwords}", f"acl_file {access_list}"]
    settings += [f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"]
    home, state = write_home(tmp_path), tmp_path / "state"
    url, tls_options = (
        f"mqtts://prompting@127.0.0.1:{port}",
        ["--ca-file", certificate, "--no-page"],
    )

    def run_test_prompt(*options):
        arguments = ["test-prompt", "--home", home, "--broker", url, *options]
        return CliRunner().invoke(main, map(str, arguments), env={"PROMPTING_PASSWORD": "sesame"})

    with start_mosquitto(tmp_path, *settings) as broker:
        assert "certificate verify failed" in run_test_prompt().output
        with DaemonProcess(home, url, state, *tls_options, PROMPTING_PASSWORD="wrong") as run:
            assert run.process.wait(30) == 1
            assert "refused the user name or password" in run.read_log()
        with (
            DaemonProcess(home, url, state, *tls_options, PROMPTING_PASSWORD="sesame") as run,
            RecordingClient(Broker(broker.host, broker.port, "flat", "sesame")) as hub,
            RecordingClient(Broker(broker.host, broker.port, "other", "sesame")) as neighbour,
        ):
            hub.wait_for_status("flat")
            publish_readings(neighbour, "box", "OPEN")
            publish_readings(hub, "hob", "ON")
            wait_until(lambda: hub.get_json_payloads(ALERT))
            assert run_test_prompt(*tls_options[:2], "--text", "Hello").exit_code == 0
            wait_until(lambda: hub.get_json_payloads(PROMPT)[-1]["text"] == "Hello")
            assert not neighbour.messages
            assert "access list" not in run.read_log()
    assert [event.sensor for event in open_journal(state).read_events()] == ["hob"]


def test_overflowed_backlog_is_still_late(listener, broker, tmp_path, system_clock, caplog):
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon)
    for count in range(1100):
        listener.client.publish("prompting/flat/sensor/caddy", count % 2, 1)
    publish_readings(listener, "caddy", "OPEN")
    system_clock.suspend = 600
    with create_daemon(broker, tmp_path) as daemon:
        events = start_home(daemon).journal.read_events()
    assert len(events) >= 900
    assert not any(event.live for event in events)
    assert "access list" not in caplog.text


def test_unconfirmed_prompt_aborts_connection_at_expiry(broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, policy={"expires": "1s"})
        broker.process.send_signal(signal.SIGSTOP)
        try:
            handle.execute_command(SendPrompt("Hello"))
            wait_until(lambda: not handle.online, timeout=10)  # sooner than the keep-alive would
        finally:
            broker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: handle.online)


@pytest.mark.parametrize("name", ["home", "flat"])
def test_shipped_acl_with_default_prefixes_works_or_reports_fault(tmp_path, monkeypatch, name):
    """Only the user `home` may publish under the default prefixes."""
    monkeypatch.setattr(timer, "MAINTENANCE_INTERVAL", 0.1)
    monkeypatch.setattr(devices, "HUB_TIMEOUT", 0.2)
    passwords = tmp_path / "passwords"
    passwords.touch()
    for user in ("prompting", name):
        subprocess.run(["mosquitto_passwd", "-b", passwords, user, "sesame"], check=True)
    access_list = Path(__file__).parents[2] / "deploy" / "mosquitto.acl"
    sensors = {"door": {"kind": "door", "preset": "zigbee2mqtt"}}
    with (
        start_mosquitto(
            tmp_path, f"password_file {passwords}", f"acl_file {access_list}"
        ) as broker,
        RecordingClient(Broker(broker.host, broker.port, name, "sesame"), "#") as hub,
        Daemon(Broker(broker.host, broker.port, "prompting", "sesame"), tmp_path) as daemon,
    ):
        hub.publish("zigbee2mqtt/bridge/state", {"state": "online"}, retain=True)
        handle = start_home(daemon, name, sensors=sensors, activities={}, medicine={}, hazards={})
        hub.publish("zigbee2mqtt/door", {"contact": False})
        if name == "flat":
            assert wait_until(lambda: handle.get_status().engine.sensors["door"].fault) == "unheard"
        else:
            wait_until(lambda: handle.get_status().engine.sensors["door"].active)
            hub.publish("homeassistant/status", "online")
            wait_until(
                lambda: len(hub.get_payloads("homeassistant/device/prompting_home/config")) == 2
            )
            start_home(daemon, "neighbour")
            daemon.homes["home"].execute_command(SendPrompt("Hello"))
            wait_until(lambda: hub.get_payloads("prompting/home/prompt"))
            assert not [
                message.topic for _, message in hub.messages if "neighbour" in message.topic
            ]
