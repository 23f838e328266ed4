"""Many homes in one daemon, and one home between two daemons."""

import os
import signal
import socket
import sqlite3
from contextlib import closing
from urllib.request import urlopen

import pytest

from prompting.daemon import config_loader
from prompting.daemon import listener as listener_module
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.home import parse_home
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import (
    DaemonProcess,
    create_daemon,
    make_home_yaml,
    open_journal,
    start_home,
    write_home,
)


def raise_hazard_alert(hub, name):
    hub.publish(f"prompting/{name}/sensor/hob", "ON")
    return wait_until(lambda: hub.get_json_payloads(f"prompting/{name}/alert"))


def test_directory_runs_valid_homes_and_kill_sets_each_offline(each_broker, tmp_path):
    homes, state = tmp_path / "homes", tmp_path / "state"
    homes.mkdir()
    for name in ("ash", "birch", "cedar"):
        write_home(homes, name)
    (homes / "broken.yaml").write_text("name: [")
    write_home(homes, "elm", model=".")
    write_home(homes, "fir", model="broken.yaml")
    (homes / "copy.yaml").write_text((homes / "ash.yaml").read_text())
    with RecordingClient(each_broker) as hub, socket.create_server(("127.0.0.1", 0)) as busy_socket:
        with DaemonProcess(
            homes, each_broker.url, state, "--page-port", busy_socket.getsockname()[1]
        ) as run:
            run.wait_for_log("online at", 3)
            run.wait_for_log("the page is at")
            with urlopen(run.read_log().split("the page is at ")[1].split()[0]) as page:
                assert b"birch" in page.read()
            assert "broken.yaml: 1 problem" in run.read_log()
            assert 'the name "ash" is already taken' in run.read_log()
            assert "cannot read the model" in run.read_log()
            assert "not a model file" in run.read_log()
            raise_hazard_alert(hub, "birch")

            (homes / "cedar.yaml").unlink()
            write_home(homes, "damson")
            run.process.send_signal(signal.SIGHUP)
            hub.wait_for_status("cedar", "offline")
            hub.wait_for_status("damson")
        for name in ("ash", "birch", "damson"):
            hub.wait_for_status(name, "offline")
    assert not hub.get_json_payloads("prompting/ash/alert")
    assert (
        len(open_journal(state, "ash").read_events()),
        len(open_journal(state, "birch").read_events()),
    ) == (
        0,
        1,
    )


def test_engine_error_is_isolated_to_its_home(listener, broker, tmp_path, monkeypatch):
    sense = Engine.sense

    def raise_on_hall(engine, time, sensor, value):
        return 1 / 0 if sensor == "hall" else sense(engine, time, sensor, value)

    monkeypatch.setattr(Engine, "sense", raise_on_hall)
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon, "ash"), start_home(daemon, "birch")
        for value in range(25):
            listener.publish("prompting/ash/sensor/hall", value)
        assert [alert["kind"] for alert in raise_hazard_alert(listener, "birch")] == ["hazard"]
        listener.publish("prompting/ash/sensor/hob", "ON")
        alerts = "prompting/ash/alert"
        wait_until(
            lambda: (
                [alert["kind"] for alert in listener.get_json_payloads(alerts)]
                == ["error", "hazard"]
            )
        )


@pytest.mark.parametrize("second_state", ["first", "second"])
def test_second_daemon_for_home_is_rejected(each_broker, tmp_path, second_state):
    with (
        RecordingClient(each_broker) as hub,
        create_daemon(each_broker, tmp_path / "first") as first,
    ):
        start_home(first)
        with (
            pytest.raises(PromptingError, match="already run by another daemon"),
            create_daemon(each_broker, tmp_path / second_state) as second,
        ):
            start_home(second)
        assert len(raise_hazard_alert(hub, "flat")) == 1
        assert hub.get_payloads("prompting/flat/status") == ["online"]


def test_two_shards_partition_directory(listener, broker, tmp_path):
    names = [f"flat{number}" for number in range(8)]
    for name in names:
        write_home(tmp_path, name)
    states = [tmp_path / "one", tmp_path / "two"]
    with (
        DaemonProcess(tmp_path, broker.url, states[0], "--share", "1/2", "--no-page"),
        DaemonProcess(tmp_path, broker.url, states[1], "--share", "2/2", "--no-page"),
    ):
        for name in names:
            listener.wait_for_status(name)
        assert [len(raise_hazard_alert(listener, name)) for name in names] == [1] * 8
    names_by_daemon = [[path.stem for path in state.glob("*.sqlite")] for state in states]
    assert all(names_by_daemon)
    assert sorted(names_by_daemon[0] + names_by_daemon[1]) == names


def test_concurrent_daemons_agree_on_one_owner(listener, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(listener_module, "STANDBY_RETRY_DELAY", 0.3)
    names = [f"flat{number}" for number in range(6)]
    with (
        create_daemon(broker, tmp_path / "one") as first_daemon,
        create_daemon(broker, tmp_path / "two") as second_daemon,
    ):
        for name in names:
            home = parse_home(make_home_yaml(name))
            first_daemon.add_home(home), second_daemon.add_home(home)
        wait_until(
            lambda: (
                sorted([*first_daemon.get_rejections(), *second_daemon.get_rejections()]) == names
            )
        )
        assert all(
            first_daemon.homes[name].online != second_daemon.homes[name].online for name in names
        )
        assert [len(raise_hazard_alert(listener, name)) for name in names] == [1] * 6
        first_daemon.remove_homes(*names)
        wait_until(lambda: all(handle.online for handle in second_daemon.homes.values()))


def test_stale_online_status_does_not_block_start(listener, broker, tmp_path):
    listener.publish("prompting/flat/status", "online", retain=True)
    with create_daemon(broker, tmp_path) as daemon:
        assert start_home(daemon).online


def test_invalid_home_does_not_stop_others_on_start_or_reload(listener, broker, tmp_path):
    resource = pytest.importorskip("resource")
    homes, state = tmp_path / "homes", tmp_path / "state"
    homes.mkdir()
    for name in ("ash", "birch", "zelkova"):
        write_home(homes, name)
    with create_daemon(broker, state) as daemon:
        start_home(daemon, "ash"), start_home(daemon, "birch")
    with closing(sqlite3.connect(state / "ash.sqlite")) as database, database:
        database.execute("""REPLACE INTO state VALUES ('receipts', '"0g"')""")
    with (state / "birch.sqlite").open("r+b") as journal:
        journal.seek(4096)
        journal.write(bytes(4096))
    (state / "cedar.sqlite").mkdir()
    write_home(homes, "cedar")
    os.mkfifo(homes / "damson.yaml")
    (homes / "junk").write_text("[" * 5_000_000)
    write_home(homes, "elm", model="junk")
    with DaemonProcess(homes, broker.url, state, "--no-page") as run:
        run.wait_for_log("online at", 3)
        for name in ("cedar.sqlite", "damson.yaml", "junk"):
            run.wait_for_log(name)
        for name in ("ash", "birch"):
            alert = wait_until(
                lambda name=name: listener.get_json_payloads(f"prompting/{name}/alert")
            )[0]
            assert (alert["kind"], "damaged" in alert["text"]) == ("journal", True)
        if hasattr(resource, "prlimit"):
            resource.prlimit(run.process.pid, resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        aliases = ",".join(["*a"] * 90_000)
        (homes / "ash.yaml").write_text(f"name: &a {'x' * 500_000}\nsensors: [{aliases}]")
        run.process.send_signal(signal.SIGHUP)
        run.wait_for_log("goes on with its old settings")
        assert raise_hazard_alert(listener, "zelkova")[0]["kind"] == "hazard"


def test_unexpected_load_error_names_its_file(broker, tmp_path, monkeypatch):
    def load_or_fail(file):
        if file.stem == "ash":
            raise MemoryError
        return parse_home(file.read_text())

    monkeypatch.setattr(config_loader, "load_home", load_or_fail)
    write_home(tmp_path, "ash"), write_home(tmp_path, "birch")
    with create_daemon(broker, tmp_path / "state") as daemon:
        (error,) = config_loader.ConfigLoader(
            daemon, tmp_path, None, config_loader.Shard()
        ).load_all()
        assert "ash.yaml" in str(error) and "MemoryError" in str(error)
        assert list(daemon.homes) == ["birch"]


@pytest.mark.parametrize("private_prefixes", [["status"], ["discovery"], ["status", "discovery"]])
def test_shared_home_assistant_prefix_is_logged(broker, tmp_path, caplog, private_prefixes):
    for name in ("ash", "birch"):
        sensors = {"door": {"kind": "door", "preset": "zigbee2mqtt"}}
        prefixes = {key: f"homes/{name}/{key}" for key in ["zigbee2mqtt", *private_prefixes]}
        no_rules = {"activities": {}, "medicine": {}, "hazards": {}}
        write_home(tmp_path, name, sensors=sensors, prefixes=prefixes, **no_rules)
    with create_daemon(broker, tmp_path / "state") as daemon:
        assert not config_loader.ConfigLoader(
            daemon, tmp_path, None, config_loader.Shard()
        ).load_all()
    assert ("separate `prefixes`" in caplog.text) == (len(private_prefixes) == 1)
