"""The tablet's link in the Home Assistant app, whose own port bypasses ingress."""

import html
import re
from types import SimpleNamespace

from prompting.integrations.home_assistant.supervisor import Supervisor
from prompting.web.app import create_app
from prompting.web.ingress import IngressMiddleware
from prompting.web.keys import OPERATOR, Grant, Keys, Role
from tests.web.settings.supervisor import ADDRESS, PREFIX, SupervisorApi
from tests.web.test_auth import RESIDENT_PATHS

INGRESS = {"REMOTE_ADDR": ADDRESS, "HTTP_X_INGRESS_PATH": PREFIX}


def test_port_accepts_only_the_residents_link(live, tmp_path):
    def fetch_setup_page(host="remote.example"):
        return app.test_client().get("/one/tablet", f"http://{host}", environ_base=INGRESS).text

    def find_link(page):
        return html.unescape(re.search('data-link="(.*?)"', page)[1])

    app, keys = create_app(live.daemon.homes, Keys(tmp_path)), Keys(tmp_path)
    app.wsgi_app = IngressMiddleware(app.wsgi_app, ADDRESS)
    with SupervisorApi(SimpleNamespace(token="token")) as api:
        supervisor = Supervisor(api.url, ADDRESS, "token")
        app.extensions["installation"] = SimpleNamespace(supervisor=supervisor)
        api.app_port = 9000
        link = find_link(fetch_setup_page())
        assert link.startswith("http://box.local:9000/one/resident?key=")
        assert find_link(fetch_setup_page("192.168.1.5:8123")).startswith(
            "http://192.168.1.5:9000/"
        )
        api.app_port = None
        assert "port for the tablet is closed" in fetch_setup_page()

    tablet, path = app.test_client(), link.removeprefix("http://box.local:9000")
    assert tablet.get("/one/prompt", headers={"X-Ingress-Path": PREFIX}).status_code == 401
    for grant in (OPERATOR, Grant("one", Role.CARER)):
        assert tablet.get(f"/one/resident?key={keys.create_link_key(grant)}").status_code == 401
    assert tablet.get(path).status_code == 200
    allowed_paths = {
        rule.rule.removeprefix("/<name>/")
        for rule in app.url_map.iter_rules()
        for method in rule.methods & {"GET", "POST"}
        if tablet.open(rule.rule.replace("<name>", "one"), method=method).status_code != 403
    }
    assert allowed_paths == {*RESIDENT_PATHS, "/files.page/<path:filename>", "/files.shared/<file>"}

    app.test_client().post("/one/tablet/remove", environ_base=INGRESS)
    assert tablet.get(path).status_code == 401
