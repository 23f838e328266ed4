"""Authentication, authorisation and request validation, against the test's own server."""

import json
import socket
import stat
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from prompting.errors import PromptingError
from prompting.web.app import create_app
from prompting.web.auth import SIGNED_IN_ELSEWHERE
from prompting.web.keys import OPERATOR, OPERATOR_LINK_LIFETIME, Grant, Keys, Role
from prompting.web.server import MAX_REQUEST_BYTES, start_server
from tests.brokers import wait_until
from tests.web.daemon_support import NOON

AWAY = {"mode": "away"}
JSON = {"Content-Type": "application/json"}
CHROME = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,"
    "image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
}
RESIDENT_PATHS = {"resident", "resident/report", "prompt", "prompt/file", "done", "help"}
CARER, RESIDENT = Grant("one", Role.CARER), Grant("one", Role.RESIDENT)


@pytest.fixture
def keys(tmp_path):
    return Keys(tmp_path)


@pytest.fixture
def app(live, keys):
    return create_app(live.daemon.homes, keys)


def create_client(app, keys, grant):
    browser = app.test_client()
    browser.get(f"/one/resident?key={keys.create_link_key(grant)}")
    return browser


def list_allowed_paths(app, browser, home):
    """Return the paths of `home` that `browser` is authorised to use."""
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint.startswith("home.")]
    return {
        rule.rule.removeprefix("/<name>/")
        for rule in rules
        if browser.open(
            rule.rule.replace("<name>", home), method="GET" if "GET" in rule.methods else "POST"
        ).status_code
        != 401
    }


def add_link_key(live, path):
    return f"/one/{path}?{live.get_sign_in_link().partition('?')[2]}"


def send_request(live, path, body=None, headers=None):
    with closing(HTTPConnection("127.0.0.1", live.page.port, timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_each_link_grants_only_its_own_role_and_home(live, app, keys):
    assert send_request(live, "/one/now")[0] == 401  # on loopback too
    assert list_allowed_paths(app, app.test_client(), "one") == set()
    resident, carer, operator = (
        create_client(app, keys, item) for item in (RESIDENT, CARER, OPERATOR)
    )
    assert list_allowed_paths(app, resident, "one") == RESIDENT_PATHS
    assert resident.get("/").location == "/one/resident"
    assert (
        list_allowed_paths(app, resident, "two") == list_allowed_paths(app, carer, "two") == set()
    )
    assert carer.get(f"/two/?key={keys.create_link_key(CARER)}").status_code == 401
    assert carer.get("/").location == "/one/"
    assert (
        list_allowed_paths(app, carer, "one")
        == list_allowed_paths(app, operator, "two")
        > {"now", "links"}
    )
    assert stat.S_IMODE(keys.get_secret_path("all.homes").stat().st_mode) == 0o600


def test_resident_cannot_acknowledge_alert(live, app, keys):
    live.publish_event(NOON + 1, "hob", "unavailable")
    live.advance_clock(NOON + 200)
    alerts = live.handle.get_status().engine.alerts
    acknowledgement = {"id": alerts[0].id}
    create_client(app, keys, RESIDENT).post("/one/done", json=acknowledgement)
    assert live.handle.get_status().engine.alerts == alerts


@pytest.mark.parametrize("grant", [CARER, OPERATOR])
def test_resident_link_signs_out_higher_roles(app, keys, grant):
    tablet = create_client(app, keys, grant)
    tablet.get(f"/one/resident?key={keys.create_link_key(RESIDENT)}")
    assert list_allowed_paths(app, tablet, "one") == RESIDENT_PATHS


def test_sign_out_revokes_one_cookie_and_renewal_revokes_all_others(app, keys):
    renewing_client, other_client = create_client(app, keys, CARER), create_client(app, keys, CARER)
    leaving_client, old_link = (
        app.test_client(use_cookies=False),
        f"/one/?key={keys.create_link_key(CARER)}",
    )
    copied_cookie = {"Cookie": leaving_client.get(old_link).headers["Set-Cookie"].partition(";")[0]}
    assert leaving_client.get("/one/now", headers=copied_cookie).status_code == 200
    leaving_client.post("/sign.out", headers=copied_cookie)
    assert leaving_client.get("/one/now", headers=copied_cookie).status_code == 401
    assert other_client.get("/one/now").status_code == 200

    renewing_client.post("/one/links")
    assert [item.get("/one/now").status_code for item in (renewing_client, other_client)] == [
        200,
        401,
    ]
    assert "That link does not work" in other_client.get(old_link, headers=CHROME).text


def test_secret_signs_in_and_home_names_do_not_leak(app, keys):
    browser, secret = app.test_client(), {"secret": keys.read_secret("one")}
    assert "two" not in browser.get("/", headers=CHROME).text
    existing_page, missing_page = (
        browser.get(f"/{name}/", headers=CHROME).text for name in ("Two", "Six")
    )
    assert existing_page.replace("Two", "Six") == missing_page
    assert browser.post("/two/", data=secret).status_code == 401
    assert browser.post("/One/", data=secret | {"onward": "//away"}).location == "/away"
    assert browser.get("/One/now").status_code == 200
    assert app.test_client().post("/", data=secret | {"home": "One "}).location == "/one/"

    keys.get_secret_path("two").write_text("short")
    response = browser.post("/two/", data={"secret": "short"})
    assert response.status_code == 503
    assert str(keys.state_directory) not in response.text


def test_cross_site_requests_are_rejected_except_links(live):
    for headers in [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
    ]:
        assert (
            send_request(
                live, add_link_key(live, "command/set_mode"), json.dumps(AWAY), JSON | headers
            )[0]
            == 403
        )
        assert send_request(live, add_link_key(live, "now"), headers=headers)[0] == 403
    link = CHROME | {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert send_request(live, add_link_key(live, ""), headers=link)[0] == 200
    assert (
        send_request(live, add_link_key(live, "command/set_mode"), json.dumps(AWAY), JSON | link)[0]
        == 403
    )
    assert send_request(live, add_link_key(live, "command/set_mode"), json.dumps(AWAY))[0] == 415
    assert live.handle.get_status().engine.mode == "live"

    same_origin_headers = {"Origin": f"http://127.0.0.1:{live.page.port}"}
    assert (
        send_request(
            live,
            add_link_key(live, "command/set_mode"),
            json.dumps(AWAY),
            JSON | same_origin_headers,
        )[0]
        == 200
    )
    assert [handle.get_status().engine.mode for handle in live.daemon.homes.values()] == [
        "away",
        "live",
    ]


def test_error_format_follows_accept_header(app, keys):
    browser = create_client(app, keys, OPERATOR)
    for path, expected_text in [("/tree/", "No home is called tree"), ("/one/x/y", "no such page")]:
        page = browser.get(path, headers=CHROME)
        assert (page.status_code, page.mimetype) == (404, "text/html")
        assert expected_text in page.text
        assert expected_text in browser.get(path).json["error"]


def test_only_authenticating_host_may_frame_page(app):
    browser = app.test_client()
    framed = browser.get("/one/", environ_overrides={SIGNED_IN_ELSEWHERE: True})
    assert framed.status_code == 200
    assert "Sign out" not in framed.text
    assert "frame-ancestors 'self'" in framed.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in browser.get("/one/").headers["Content-Security-Policy"]


def test_invalid_command_returns_cause_and_changes_nothing(live):
    before = live.handle.journal.read_records()
    for command, body, cause in [
        ("snooze", "{", "JSON"),
        ("snooze", "[" * 5000, "JSON"),
        ("_note", "{}", "no command"),
        ("snooze", '{"minutes": NaN}', "finite"),
        ("snooze", '{"minutes": -1}', "from 0"),
        ("set_mode", '{"mode": "party"}', "party"),
        ("mark_step", '{"activity": "tea", "step": "boyl"}', "boil"),
        ("say", '{"text": "Hello", "level": 9}', "level"),
        ("say", "{}", "needs some words"),
        ("rate_prompt", '{"id": "nothing", "helpful": true}', "no prompt"),
        ("correct", '{"id": "a", "before": null, "after": {"kind": "help", "time": 1e30}}', "past"),
        ("add_reminder", '{"text": "Hello", "at": "25:00", "days": ["monday"]}', "at: "),
        ("add_reminder", '{"text": "Hello", "at": "15:00", "on": "2020-01-01"}', "passed"),
    ]:
        status, text = send_request(live, add_link_key(live, f"command/{command}"), body, JSON)
        assert status == 400
        assert cause in json.loads(text)["error"]
    too_long = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert send_request(live, "/one/command/snooze", "", JSON | too_long)[0] == 413
    assert live.handle.journal.read_records() == before


def test_stalled_clients_block_neither_prompt_nor_page(live):
    with ExitStack() as stack:
        for _ in range(20):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", live.page.port)))
            stalled.sendall(b"POST /one/command HTTP/1.1\r\nContent-Length: 99\r\n\r\n{")
        live.start_stalled_activity()
        [expected_text] = wait_until(live.get_published_texts)
        assert (
            json.loads(send_request(live, add_link_key(live, "prompt"))[1])["prompt"]["text"]
            == expected_text
        )


def test_port_in_use_raises_clear_error(tmp_path):
    with (
        start_server({}, tmp_path, port=0) as page,
        pytest.raises(PromptingError, match=str(page.port)),
    ):
        start_server({}, tmp_path, port=page.port)


def test_operator_link_expires_but_its_session_and_family_links_do_not(app, keys, monkeypatch):
    operator_key, carer_key = keys.create_link_key(OPERATOR), keys.create_link_key(CARER)
    operator = create_client(app, keys, OPERATOR)
    expires_at, _, signature = operator_key.partition("-")
    expired_time = time.time() + OPERATOR_LINK_LIFETIME + 1
    monkeypatch.setattr(time, "time", lambda: expired_time)
    for key in (operator_key, f"{int(expires_at) + 9999}-{signature}", signature, "-"):
        assert app.test_client().get(f"/two/?key={key}").status_code == 401
    assert operator.get("/two/").status_code == 200
    assert app.test_client().get(f"/one/?key={carer_key}").status_code == 200
