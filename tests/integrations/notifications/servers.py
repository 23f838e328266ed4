"""Loopback notification servers: a real ntfy, and a mock that records, rejects or hangs."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import requests

from tests.brokers import BrokerProcess, find_free_port

NTFY = shutil.which("ntfy")


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class RecordingServer:
    """Responds with `status`, or hangs while it is None. `contact_url` is its Apprise URL."""

    def __init__(self):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.contact_url = f"json://127.0.0.1:{self.port}/SECRET"
        self.status, self.headers = 200, {}
        self.received_requests, self.accepted_requests = [], []

    @property
    def texts(self):
        return [request.json["message"] for request in self.accepted_requests]

    def start(self):
        recorder, stopped = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request, status = Request(self.path, dict(self.headers), body), recorder.status
                recorder.received_requests.append(request)
                self.close_connection = True
                if status is None:
                    stopped.wait()
                    return
                if status == 200:
                    recorder.accepted_requests.append(request)
                self.send_response(status)
                defaults = {"Content-Type": "application/json", "Content-Length": "2"}
                for header in (defaults | {"Connection": "close"} | recorder.headers).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(b"{}")

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._stopped = stopped
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Ntfy(BrokerProcess):
    """A real ntfy server, with a client that reads messages and presses buttons as a phone does."""

    def __init__(self, directory, **settings):
        port = find_free_port()
        self._config = directory / "ntfy.yml"
        defaults = {
            "listen-http": f"127.0.0.1:{port}",
            "cache-file": str(directory / "cache.db"),
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
        }
        self._config.write_text(json.dumps(defaults | settings))
        super().__init__(port, [NTFY, "serve", "--config", str(self._config)])
        self.url = f"http://127.0.0.1:{port}"

    def run_command(self, command, *arguments, **environment):
        """Run a command such as `ntfy user add`, and return its output."""
        command_line = [NTFY, command, "--config", str(self._config), *arguments]
        result = subprocess.run(
            command_line, env=environment, capture_output=True, text=True, check=True
        )
        return result.stdout + result.stderr

    def get_contact_url(self, topic, credentials=""):
        return f"ntfy://{credentials}127.0.0.1:{self.port}/{topic}"

    def fetch_messages(self, topic, auth=None, **query):
        url, query = f"{self.url}/{topic}/json", {"poll": 1} | query
        response = requests.get(url, query, auth=auth, timeout=10)
        response.raise_for_status()
        events = map(json.loads, response.content.splitlines())
        return [event for event in events if event["event"] == "message"]

    def press_button(self, message):
        (button,) = message["actions"]
        requests.post(button["url"], button["body"], timeout=10).raise_for_status()
