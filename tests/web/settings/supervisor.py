"""Loopback stubs of the Supervisor's API and ingress proxy."""

import json
import select
import socket
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS = "127.0.0.2"
"""The source address of ingress requests. That of a browser or a test is 127.0.0.1."""
PREFIX = "/api/hassio_ingress/Zm9yLXRlc3Rz_only-1"
_HOP_HEADERS = {"connection", "content-length", "transfer-encoding", "content-encoding"}


class _Handler(BaseHTTPRequestHandler):
    def send_reply(self, status, body, headers=()):
        self.send_response(status)
        for header in [*headers, ("Content-Length", len(body))]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server:
    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self.Handler)
        self._server.owner, self._server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class SupervisorApi(_Server):
    """Serves the `mqtt` service once it is set, and proxies the WebSocket API to `hass`."""

    def __init__(self, hass):
        self.hass, self.mqtt, self.app_port = hass, None, 8750

    def offer_broker(self, broker, **credentials):
        self.mqtt = {"host": broker.host, "port": broker.port, "ssl": False} | credentials

    @property
    def environment(self):
        """The variables that config.yaml and the Supervisor set, with this stub's addresses."""
        return {
            "PROMPTING_SUPERVISOR": self.url,
            "PROMPTING_INGRESS_FROM": ADDRESS,
            "SUPERVISOR_TOKEN": self.hass.token,
        }

    class Handler(_Handler):
        def do_GET(self):
            owner = self.server.owner
            if self.path == "/core/websocket":
                self.relay_websocket(owner.hass.port)
            elif self.headers["Authorization"] != f"Bearer {owner.hass.token}":
                self.send_reply(401, b"401: Unauthorized")
            elif self.path in ("/info", "/addons/self/info"):
                data = {"hostname": "box", "network": {"8750/tcp": owner.app_port}}
                self.send_reply(200, json.dumps({"result": "ok", "data": data}).encode())
            elif self.path == "/services/mqtt" and owner.mqtt:
                self.send_reply(200, json.dumps({"result": "ok", "data": owner.mqtt}).encode())
            else:
                self.send_reply(400, b'{"result": "error", "message": "Service not enabled"}')

        def relay_websocket(self, port):
            with socket.create_connection(("127.0.0.1", port)) as core:
                head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
                core.sendall(f"GET /api/websocket HTTP/1.1\r\n{head}\r\n".encode())
                peers = {core: self.connection, self.connection: core}
                while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                    peers[ready].sendall(data)


class IngressProxy(_Server):
    """`/panel` frames the app as the sidebar does. All under PREFIX goes to the app, without it."""

    def __init__(self, port):
        self.port, self.strayed = port, []

    class Handler(_Handler):
        def do_GET(self):
            owner = self.server.owner
            if self.path == "/panel":
                style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0"
                page = f'<link rel="icon" href="data:,"><iframe src="{PREFIX}/" style="{style}">'
                return self.send_reply(
                    200, f"{page}</iframe>".encode(), [("Content-Type", "text/html")]
                )
            if not self.path.startswith(f"{PREFIX}/"):
                owner.strayed.append(self.path)
                return self.send_reply(404, b"")
            # Browsers send no Sec-Fetch-* over plain HTTP, except to loopback.
            headers = {n: v for n, v in self.headers.items() if not n.startswith("Sec-Fetch")}
            headers |= {
                "X-Ingress-Path": PREFIX,
                "X-Forwarded-For": "127.0.0.1",
                "X-Forwarded-Host": self.headers["Host"],
                "X-Forwarded-Proto": "http",
                "X-Remote-User-Id": "1",
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix(PREFIX)
            status, response_headers, body = send_supervisor_request(
                owner.port, path, self.command, body, headers
            )
            return self.send_reply(status, body, response_headers)

        do_POST = do_GET


def send_supervisor_request(port, path, method="GET", body=None, headers=None):
    """Send a request from `ADDRESS`, and return the response's status, headers and body."""
    app = HTTPConnection("127.0.0.1", port, timeout=60, source_address=(ADDRESS, 0))
    try:
        app.request(method, path, body, headers or {})
        response = app.getresponse()
        response_headers = [
            header for header in response.getheaders() if header[0].lower() not in _HOP_HEADERS
        ]
        return response.status, response_headers, response.read()
    finally:
        app.close()
