"""The Supervisor's API, for running as a Home Assistant app.

The app's config.yaml sets the two variables that locate the Supervisor. Without them and
the Supervisor's token, this module is unused.
"""

import json
import os
import ssl
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from prompting.errors import PromptingError
from prompting.mqtt.broker import Broker

TOKEN_VARIABLE = "SUPERVISOR_TOKEN"
RESPONSE_TIMEOUT = 5.0
DEFAULT_HOSTNAME, APP_PORT = "homeassistant", 8750
_RESPONSE_ERRORS = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Supervisor:
    """`url` is its API, and `address` is the source IP address of its ingress requests."""

    url: str
    address: str
    token: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return the Supervisor, or None if this process is not the app."""
        names = ("PROMPTING_SUPERVISOR", "PROMPTING_INGRESS_FROM", TOKEN_VARIABLE)
        values = [os.environ.get(name, "") for name in names]
        return cls(*values) if all(values) else None

    @property
    def websocket_url(self) -> str:
        """The URL of its proxy for Home Assistant's WebSocket API."""
        return f"ws://{urlsplit(self.url).netloc}/core/websocket"

    def find_broker(self, data_directory: Path) -> Broker | None:
        """Return the broker in the app's options, or else the one that another app provides.

        Return None if there is neither, or the Supervisor does not respond.
        """
        return _read_broker_options(data_directory / "options.json") or self._fetch_broker()

    def fetch_local_address(self) -> tuple[str, int | None]:
        """Return the box's mDNS name, and the host port of the app, which is None if it is closed.

        If the Supervisor does not respond, return the defaults.
        """
        try:
            port = self._fetch_data("/addons/self/info")["network"][f"{APP_PORT}/tcp"]
            return f"{self._fetch_data('/info')['hostname'] or DEFAULT_HOSTNAME}.local", port
        except _RESPONSE_ERRORS:
            return f"{DEFAULT_HOSTNAME}.local", APP_PORT

    def _fetch_broker(self) -> Broker | None:
        try:
            mqtt = self._fetch_data("/services/mqtt")
            tls = ssl.create_default_context() if mqtt.get("ssl") else None
            credentials = mqtt.get("username"), mqtt.get("password")
            return Broker(mqtt["host"], int(mqtt["port"]), *credentials, tls)
        except _RESPONSE_ERRORS:
            return None

    def _fetch_data(self, path: str) -> Any:
        host = urlsplit(self.url).netloc
        with closing(HTTPConnection(host, timeout=RESPONSE_TIMEOUT)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            return json.load(connection.getresponse())["data"]


def _read_broker_options(path: Path) -> Broker | None:
    try:
        options = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise PromptingError(f"cannot read the app's options in {path}: {error}") from error
    if not (url := (options.get("broker") or "").strip()):
        return None
    broker = Broker.from_url(url, options.get("username"))
    return Broker(broker.host, broker.port, broker.username, options.get("password"), broker.tls)
