import json

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.demo import sample
from prompting.home import load_home
from prompting.mqtt.broker import Broker
from tests.brokers import RecordingClient, find_free_port


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PROMPTING_BROKER", raising=False)
    return lambda *arguments: CliRunner().invoke(main, ["init", *map(str, arguments)])


def test_init_drafts_broker_sensors_in_shadow_mode(init, broker, monkeypatch):
    exposes = [{"property": "contact", "access": 1, "description": "x" * 300_000}]
    devices = [{"friendly_name": "Tea: caddy", "definition": {"exposes": exposes}}]
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with RecordingClient(broker) as hub:
        hub.publish("zigbee2mqtt/bridge/devices", json.dumps(devices), retain=True)
        hub.publish("homeassistant/binary_sensor/hall_motion/state", "off", retain=True)
        hub.publish("camera/picture", b"\xff\xd8", retain=True)
        result = init("--broker", broker.url, "--seconds", 1)
    assert "SHADOW MODE" in result.stdout and "NOTHING IS SAID" in result.stdout
    home = load_home("home.yaml")
    assert (home.mode, str(home.zone)) == ("shadow", "Asia/Tokyo")
    assert home.sensors["tea_caddy"].topic == "zigbee2mqtt/Tea: caddy"
    assert home.sensors["hall_motion"].kind == "motion"


def test_init_drafts_from_logs(init):
    assert (
        init("--from", *sorted(sample.LOG_DIRECTORY.iterdir())[:2], "-o", "s.yaml").exit_code == 0
    )
    home = load_home("s.yaml")
    assert (home.mode, set(home.activities)) == ("shadow", {"tea", "soup", "plants"})


def test_init_overwrites_only_with_force(init, tmp_path):
    file, log = tmp_path / "home.yaml", sample.LOG_DIRECTORY / "p01.txt"
    file.write_text("mine")
    result = init("--from", log)
    assert result.exit_code == 1 and "--force" in result.stderr
    assert "one of the inputs" in init("--from", file, "--force").stderr
    assert file.read_text() == "mine"
    assert init("--from", log, "--force").exit_code == 0
    assert load_home(file).sensors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "cannot connect"),
        (["--zone", "london"], "Europe/London"),
        (["--name", "mum's flat"], "mum-s-flat"),
        (["--from"], "--from LOG"),
        (["-o", "missing/home.yaml"], "cannot write"),
    ],
)
def test_invalid_option_is_reported_and_nothing_is_written(init, tmp_path, arguments, cause):
    result = init("--broker", f"mqtt://127.0.0.1:{find_free_port()}", *arguments)
    assert result.exit_code and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_init_without_broker_writes_empty_template(init, monkeypatch):
    monkeypatch.setattr(Broker, "from_url", lambda *_: Broker("127.0.0.1", find_free_port()))
    assert "No sensor was found" in init().stderr
    assert load_home("home.yaml").mode == "shadow"


def test_init_infers_kind_room_and_sends_off(init, tmp_path):
    events = ["Bedroom_M003 ON", "LivingRoom_MA009 ON", "LivingRoom_MA009 OFF", "L_L001 ON"]
    events += ["WorkArea_M010 ON", "Kitchen_D002 OPEN", "Kitchen_D002 CLOSE"]
    (tmp_path / "log").write_text("".join(f"07:{n:02} {s}\n" for n, s in enumerate(events * 3)))
    init("--from", "log")
    sensors = {
        name: (s.kind, s.room, s.sends_off) for name, s in load_home("home.yaml").sensors.items()
    }
    assert sensors == {
        "Bedroom_M003": ("motion", "bedroom", False),
        "LivingRoom_MA009": ("motion", "living room", True),
        "WorkArea_M010": ("motion", "work area", False),
        "Kitchen_D002": ("door", "kitchen", True),
        "L_L001": ("light", "", True),
    }


@pytest.mark.parametrize("watts", [1, 1000])
def test_threshold_detects_low_power_of_rarely_used_hob(init, tmp_path, watts):
    events = [f"hob_power {w / watts}" for w in [2, 3] * 100 + [7000, 300]]
    events += ["sink_leak OFF", "hall_smoke OFF", *(f"BAT{n:03} 90" for n in range(30))]
    (tmp_path / "log").write_text("".join(f"07:00:00 {event}\n" for event in events))
    result = init("--from", "log")
    hall, hob, sink = load_home("home.yaml").sensors.values()
    assert (hall.kind, hob.kind, sink.kind) == ("smoke", "burner", "leak")
    assert (hob.is_active(3 / watts), hob.is_active(300 / watts)) == (False, True)
    assert "BAT029" in result.stdout and "NOBODY'S PHONE" in result.stdout
