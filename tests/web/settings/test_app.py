"""The Home Assistant app: its files, ingress, and the broker from the Supervisor."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import requests
import yaml

from prompting.integrations.home_assistant.supervisor import Supervisor
from tests.brokers import MOSQUITTO_PATH, find_free_port, start_mosquitto, wait_until
from tests.daemon.support import DaemonProcess, write_home
from tests.web.settings.supervisor import ADDRESS, PREFIX, SupervisorApi, send_supervisor_request
from tests.web.settings.support import ROOT

APP = yaml.safe_load((ROOT / "config.yaml").read_text())
INGRESS = {"X-Ingress-Path": PREFIX, "X-Remote-User-Id": "1", "X-Forwarded-For": ADDRESS}


def make_list_validator(rule):
    return lambda values: isinstance(values, list) and all(map(rule, values))


def make_pattern_validator(pattern):
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def is_flag(value):
    return isinstance(value, bool)


# The Supervisor's constraints on each key in use, from its apps/validate.py and apps/const.py.
# It silently discards an unknown key, so the test treats one as a failure.
RULES = {
    "name": make_pattern_validator(".+"),
    "version": make_pattern_validator(r"\d+(\.\d+)+"),
    "slug": make_pattern_validator(r"[-_.A-Za-z0-9]{1,60}"),
    "description": make_pattern_validator(".+"),
    "arch": make_list_validator(make_pattern_validator("aarch64|amd64")),
    "homeassistant_api": is_flag,
    "services": make_list_validator(make_pattern_validator("(mqtt|mysql):(provide|want|need)")),
    "ingress": is_flag,
    "ingress_port": lambda port: port in range(65536),
    "ports": lambda ports: all(map(make_pattern_validator(r"\d+/tcp"), ports)),
    "ports_description": lambda texts: texts.keys() == APP["ports"].keys(),
    "panel_title": make_pattern_validator(".+"),
    "panel_icon": make_pattern_validator("mdi:.+"),
    "watchdog": make_pattern_validator(r"(https?|tcp)://\[HOST]:(\[PORT:\d+]|\d+).*"),
    "map": make_list_validator(
        lambda one: one["type"] == "app_config" and is_flag(one["read_only"])
    ),
    "backup": make_pattern_validator("hot|cold"),
    "backup_pre": make_pattern_validator(".+"),
    "backup_post": make_pattern_validator(".+"),
    "backup_exclude": make_list_validator(make_pattern_validator(".+")),
    "timeout": lambda seconds: seconds in range(10, 301),
    "environment": lambda variables: all(map(make_pattern_validator(".*"), variables.values())),
    "schema": lambda options: all(
        map(make_pattern_validator(r"(str|password)\??"), options.values())
    ),
}


def test_app_config_satisfies_supervisor_schema():
    assert {"name", "version", "slug", "description", "arch"} <= APP.keys()
    assert [key for key, value in APP.items() if not RULES[key](value)] == []
    assert yaml.safe_load((ROOT / "repository.yaml").read_text())["name"]
    # An option with no default must be optional, or the app will not start.
    assert all(kind.endswith("?") for kind in APP["schema"].values())
    # The Supervisor treats any file with these names, outside hidden directories, as an app.
    config_files = [
        file
        for directory in ROOT.glob("[!.]*/")
        for file in directory.glob("**/config.*")
        if file.suffix in (".yaml", ".yml", ".json") and not (directory / "pyvenv.cfg").exists()
    ]
    assert not config_files


def test_app_config_matches_code():
    from prompting.integrations.home_assistant.supervisor import APP_PORT
    from prompting.web.server import DEFAULT_PORT

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert APP["version"] == project["project"]["version"]
    assert APP["ingress_port"] == DEFAULT_PORT
    assert APP["ports"] == {f"{DEFAULT_PORT}/tcp": APP_PORT}
    assert APP["watchdog"].endswith(f"[PORT:{DEFAULT_PORT}]/health.check")
    assert APP["environment"].keys() == {"PROMPTING_SUPERVISOR", "PROMPTING_INGRESS_FROM"}
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    required_paths = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    assert {f"!{name}" for name in required_paths} <= set(
        (ROOT / ".dockerignore").read_text().split()
    )


def test_app_uses_supervisor_broker_and_accepts_only_ingress_requests(
    stand_in, home_directory, state, tmp_path
):
    if not MOSQUITTO_PATH:
        pytest.skip("Mosquitto is not installed")
    passwords, port = tmp_path / "passwords", find_free_port()
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "addons", "right"], check=True)
    write_home(home_directory)
    settings = ("allow_anonymous false", f"password_file {passwords}")
    with start_mosquitto(tmp_path, *settings) as broker, SupervisorApi(stand_in) as supervisor:
        supervisor.offer_broker(broker, username="addons", password="wrong")
        with DaemonProcess(
            home_directory, broker.url, state, "--page-port", port, **supervisor.environment
        ) as run:
            run.wait_for_log("cannot connect")
            run.wait_for_log("sidebar")
            _, headers, body = send_supervisor_request(port, "/flat/settings/", headers=INGRESS)
            assert b"refuses Prompting" in body
            assert f'href="{PREFIX}/flat/"'.encode() in body
            assert "frame-ancestors 'self'" in dict(headers)["Content-Security-Policy"]
            assert send_supervisor_request(port, "/health.check")[0] == 200
            assert send_supervisor_request(port, "/flat/settings/")[0] == 401
            for path in ("/flat/settings/", "/", "/health.check", "/flat/voice"):
                response = requests.get(f"http://127.0.0.1:{port}{path}", headers=INGRESS)
                assert response.status_code == 403

            supervisor.offer_broker(broker, username="addons", password="right")
            run.wait_for_log("flat: online")
            assert run.stop() == 0
            assert "right" not in run.read_log()


def test_ingress_headers_are_ignored_without_supervisor(broker, home_directory, state):
    port = find_free_port()
    # One variable is missing, as in a terminal app, which also has a token.
    partial_environment = {"SUPERVISOR_TOKEN": "token", "PROMPTING_INGRESS_FROM": ADDRESS}
    with DaemonProcess(
        home_directory, broker.url, state, "--page-port", port, **partial_environment
    ) as run:
        run.wait_for_log("open this link")
        assert send_supervisor_request(port, "/set.up/", headers=INGRESS)[0] == 401


def test_app_shows_errors_of_its_only_home_file(stand_in, broker, home_directory, state):
    (file := home_directory / "flat.yaml").write_text("name: flat\nzone: Lundon\n")
    port = find_free_port()
    with SupervisorApi(stand_in) as supervisor:
        supervisor.offer_broker(broker)
        with DaemonProcess(
            home_directory, broker.url, state, "--page-port", port, **supervisor.environment
        ) as run:
            run.wait_for_log("sidebar")
            assert b"line 2: zone" in send_supervisor_request(port, "/set.up/", headers=INGRESS)[2]
            file.write_text("name: flat\nzone: UTC\n")
            assert send_supervisor_request(port, "/set.up/", headers=INGRESS)[0] == 303
            wait_until(lambda: "flat: online" in run.read_log())


def test_broker_option_overrides_supervisor(stand_in, broker, tmp_path):
    with SupervisorApi(stand_in) as api:
        supervisor = Supervisor(api.url, ADDRESS, stand_in.token)
        assert supervisor.find_broker(tmp_path) is None
        api.offer_broker(broker)
        Path(tmp_path, "options.json").write_text("{}")
        assert supervisor.find_broker(tmp_path).port == broker.port
        assert Supervisor(api.url, ADDRESS, "another token").find_broker(tmp_path) is None
        options = {"broker": "127.0.0.1:1", "username": "me", "password": "mine"}
        Path(tmp_path, "options.json").write_text(json.dumps(options))
        selected_broker = supervisor.find_broker(tmp_path)
        assert (selected_broker.port, selected_broker.username, selected_broker.password) == (
            1,
            "me",
            "mine",
        )
