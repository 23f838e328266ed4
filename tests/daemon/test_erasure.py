"""`prompting erase`, with a real broker and a real ntfy server."""

import asyncio
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.daemon.config_loader import ConfigLoader, Shard
from prompting.daemon.registry import HomeRegistry
from prompting.home import load_home
from prompting.integrations.home_assistant.recordings import get_directory_id
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import connect_to_broker
from prompting.web.keys import ALL_HOMES, Keys
from tests.brokers import RecordingClient, find_free_port, start_mosquitto, wait_until
from tests.daemon.support import create_daemon, make_home_yaml, start_home, write_home
from tests.integrations.home_assistant.mock_server import MockHomeAssistant
from tests.integrations.notifications.conftest import ntfy, start_ntfy  # noqa: F401

NAMES = ("flat", "flat-2")
STATE_FILE_SUFFIXES = ("sqlite.damaged-1", "sqlite.snapshot", "undo", "starts", "consent")


def run_erase(home_path, state, url, *options, user_input=None):
    arguments = ["erase", "--home", home_path, "--state", state, "--broker", url, *options]
    return CliRunner().invoke(main, list(map(str, arguments)), user_input, catch_exceptions=False)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def list_retained_topics(broker):
    with RecordingClient(broker, "#") as client:
        client.publish("end", "1")
        wait_until(lambda: client.get_payloads("end"))
        return {message.topic for _, message in client.messages if message.retain}


def has_session(broker, name):
    async def open_connection():
        address, will = Broker(broker.host, broker.port), ("unused", "")
        async with connect_to_broker(address, f"prompting-{name}", will) as connection:
            return connection.session_present

    return asyncio.run(open_connection())


@pytest.fixture
def state(tmp_path):
    (tmp_path / "data/state").mkdir(parents=True)
    return tmp_path / "data/state"


@pytest.fixture
def homes(state):
    (state.parent / "homes/secrets").mkdir(parents=True)
    return state.parent / "homes"


def test_erase_deletes_all_of_one_home_and_nothing_else(broker, ntfy, homes, state):  # noqa: F811
    (homes / "secrets/shared-warden").write_text(ntfy.get_contact_url("warden"))
    for name, secret in zip(NAMES, ("daughter", "0123456789abcdef"), strict=True):
        (homes / "secrets" / secret).write_text(ntfy.get_contact_url(name))
        url, shared_url = {"file": f"secrets/{secret}"}, {"file": "secrets/shared-warden"}
        contacts = {"daughter": {"url": url}, "warden": {"url": shared_url}}
        write_home(homes, name, contacts=contacts, alerts={"heartbeat": {"url": url}})

    def count_warnings():
        return [len(ntfy.fetch_messages(name, scheduled=1)) for name in NAMES]

    with create_daemon(broker, state) as daemon, RecordingClient(broker) as hub:
        assert not ConfigLoader(daemon, homes, None, Shard()).load_all()
        daemon.wait_online()
        wait_until(lambda: count_warnings() == [1, 1])
        for name in NAMES:
            hub.publish(f"prompting/{name}/sensor/hall", "ON", retain=True)
            hub.publish(f"former/device/prompting_{name}/config", "{}", retain=True)
        hub.publish("zigbee2mqtt/flat", "{}", retain=True)
        (other_state := state.parent / "other").mkdir()
        for directory in (state, other_state):
            result = run_erase(homes / "flat.yaml", directory, broker.url, "--yes")
            assert result.exit_code == 1 and "already run by another daemon" in result.output
        assert (homes / "secrets/daughter").exists() and count_warnings() == [1, 1]
    for name in NAMES:
        Keys(state).read_secret(name)
        (state / f"{name}.media").mkdir()
        for suffix in (*STATE_FILE_SUFFIXES, "media/0.mp3"):
            (state / f"{name}.{suffix}").write_text("data")
    Keys(state).read_secret(ALL_HOMES)
    (state / "flat.lock").unlink(missing_ok=True)
    files, topics = read_files(state.parent), list_retained_topics(broker)

    for user_input in ("n\n", ""):
        assert (
            run_erase(homes / "flat.yaml", state, broker.url, user_input=user_input).exit_code == 1
        )
    assert (read_files(state.parent), list_retained_topics(broker)) == (files, topics)

    result = run_erase(homes / "flat.yaml", state, broker.url, user_input="y\n")
    assert result.exit_code == 0 and "shared-warden was kept" in result.output
    assert read_files(state.parent) == {
        path: content
        for path, content in files.items()
        if not path.is_relative_to(state / "flat.media")
        and not (path.parent == state and path.name.startswith("flat."))
        and path.name != "daughter"
        and not content.endswith(b"/flat.yaml")  # the claim on its secret
    }
    assert not list(state.glob("flat.*"))
    assert "homeassistant/device/prompting_flat/config" in topics
    erased_topics = {topic for topic in topics if "/flat/" in topic or "_flat/" in topic}
    assert list_retained_topics(broker) == topics - erased_topics
    assert count_warnings() == [0, 1]
    assert [has_session(broker, name) for name in NAMES] == [False, True]
    result = run_erase(homes / "flat.yaml", state, broker.url, "--yes")
    assert result.exit_code == 0 and "holds no data of this home" in result.output


def test_unreachable_servers_are_reported_and_a_second_run_finishes(each_broker, homes, state):
    closed_port, broker = find_free_port(), each_broker
    with create_daemon(broker, state) as daemon:
        start_home(daemon)
    (secret := homes / "secrets/beat").write_text(f"ntfy://127.0.0.1:{closed_port}/topic")
    path = write_home(homes, alerts={"heartbeat": {"url": {"file": "secrets/beat"}}})
    result = run_erase(path, state, f"mqtt://127.0.0.1:{closed_port}", "--yes")
    assert result.exit_code == 1
    assert "were not cleared" in result.output and "may still arrive" in result.output
    assert f"Kept {secret}" in result.output and not list(state.glob("flat.*"))
    assert "prompting/flat/status" in list_retained_topics(broker)
    result = run_erase(path, state, broker.url, "--yes")
    assert result.exit_code == 1 and "may still arrive" in result.output
    assert not [topic for topic in list_retained_topics(broker) if "flat" in topic]
    secret.unlink()  # the server has gone for good
    assert run_erase(path, state, broker.url, "--yes").exit_code == 0
    assert not read_files(state)


@pytest.mark.parametrize("second_file_name", ["flat.yaml", "flat.yaml.erased"])
def test_second_run_removes_recordings_from_home_assistant(broker, homes, state, second_file_name):
    with MockHomeAssistant() as hass:
        own_id, other_id = (f"{get_directory_id(name)}/0.mp3" for name in NAMES)
        hass.media_files |= {own_id: b"audio", other_id: b"audio"}
        (token_file := homes / "secrets/token").write_text(hass.token)
        (contact_file := homes / "secrets/son").write_text("json://127.0.0.1/son")
        path = write_home(
            homes,
            home_assistant={"url": hass.url, "token": {"file": "secrets/token"}},
            contacts={"son": {"url": {"file": "secrets/son"}}},
        )
        hass.stop()
        result = run_erase(path, state, broker.url, "--yes")
        hass.start()
        assert result.exit_code == 1 and "leftover recordings" in result.output
        assert token_file.exists() and not contact_file.exists()
        path = path.replace(homes / second_file_name)  # the page renames the file
        assert run_erase(path, state, broker.url, "--yes").exit_code == 0
        assert list(hass.media_files) == [other_id]
    assert list(read_files(state.parent)) == [path]


def test_access_list_that_prevents_clearing_is_reported(mosquitto, homes, state, tmp_path):
    with start_mosquitto(tmp_path) as broker, RecordingClient(broker) as hub:
        hub.publish("prompting/flat/sensor/hall", "ON", retain=True)
    (acl := tmp_path / "acl").write_text("topic read #\ntopic write prompting/flat/owner\n")
    with start_mosquitto(tmp_path, f"acl_file {acl}") as broker:
        result = run_erase(write_home(homes), state, broker.url, "--yes")
    assert result.exit_code == 1 and "clearing prompting/flat/sensor/hall" in result.output


def test_another_household_with_the_same_name_is_not_erased(broker, homes, state):
    path = write_home(homes, contacts={"son": {"url": "json://127.0.0.1/son"}})
    other_settings = {"activities": {}, "medicine": {}, "hazards": {}}
    other_settings |= {"sensors": {"attic": {"kind": "motion"}}}
    other_settings |= {"contacts": {"niece": {"url": "json://127.0.0.1/niece"}}}
    (other_path := state.parent / "other.yaml").write_text(make_home_yaml(**other_settings))
    matching_archive, other_archive = state / "removed/flat.1", state / "removed/flat.2"
    for directory, file in ((matching_archive, path), (other_archive, other_path), (state, path)):
        directory.mkdir(parents=True, exist_ok=True)
        HomeRegistry(directory, file).register_home(load_home(file), file)
    files = read_files(state)
    result = run_erase(other_path, state, broker.url, "--yes")
    assert result.exit_code == 1 and "another home" in result.output
    assert read_files(state) == files
    result = run_erase(path, state, broker.url, "--yes")
    assert result.exit_code == 0 and "A secret remains in the home file." in result.output
    assert list(read_files(state)) == [other_archive / "flat.identity"]


def test_secret_that_another_home_file_names_is_kept(broker, homes, state):
    (secret := homes / "secrets/warden").write_text("json://127.0.0.1/warden")
    for name in NAMES:
        write_home(homes, name, contacts={"warden": {"url": {"file": "secrets/warden"}}})
    assert run_erase(homes / "flat.yaml", state, broker.url, "--yes").exit_code == 0
    assert secret.exists()


def test_export_of_all_data_before_erasure(broker, listener, homes, state):
    with create_daemon(broker, state) as daemon:
        handle = start_home(daemon)
        listener.publish("prompting/flat/sensor/hall", "ON")
        wait_until(handle.journal.read_events)
    arguments = ["export", "--all", "--home", str(write_home(homes)), "--state", str(state)]
    assert "needs -o" in CliRunner().invoke(main, arguments).output
    assert CliRunner().invoke(main, [*arguments, "-o", str(homes / "all.zip")]).exit_code == 0
    assert b",hall,ON,1" in ZipFile(homes / "all.zip").read("events.csv")
