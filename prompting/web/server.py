"""The HTTP server. It runs on separate threads, so that no client can delay a prompt."""

import logging
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from prompting.daemon.handle import HomeHandle
from prompting.errors import PromptingError
from prompting.web.app import create_app
from prompting.web.keys import ALL_HOMES, OPERATOR, Grant, Keys, Role

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8750
MAX_REQUEST_BYTES = 131_072
MAX_HEADER_BYTES = 65_536
MAX_CONNECTIONS = 500
IDLE_TIMEOUT = 20


class WebServer:
    """A running server. Close it, or use it in a `with` block."""

    def __init__(
        self, homes: Mapping[str, HomeHandle], keys: Keys, app: Flask, listener: socket.socket
    ) -> None:
        self.host, self.port = listener.getsockname()[:2]
        self._homes, self._keys = homes, keys
        for name in (ALL_HOMES, *homes):
            keys.read_secret(name)  # report an unusable secret file now, not at sign-in
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # brief queueing is normal
        self._sockets: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            threads=6,
            ident="prompting",
            max_request_body_size=MAX_REQUEST_BYTES,
            max_request_header_size=MAX_HEADER_BYTES,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_TIMEOUT,
            cleanup_interval=5,
            asyncore_loop_timeout=5,
            asyncore_use_poll=True,  # with many journals, descriptors exceed select's limit
            clear_untrusted_proxy_headers=False,  # middleware decides whether to trust them
            log_socket_errors=False,
        )
        self._thread = threading.Thread(target=self._server.run, name="page", daemon=True)
        self._thread.start()

    def get_url(self, home: str = "") -> str:
        """Return the URL of `home`, or of the list of homes. It requires sign-in."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{self.port}/{home}{'/' if home else ''}"

    def get_sign_in_link(self, grant: Grant = OPERATOR) -> str:
        """Return a URL that signs a browser in with `grant`, and opens that role's start view."""
        base_url = self.get_url("" if grant == OPERATOR else grant.home)
        view = "resident" if grant.role is Role.RESIDENT else ""
        return f"{base_url}{view}?key={self._keys.create_link_key(grant)}"

    def describe_links(self) -> str:
        """Return the links to print at start-up: a single home's, or else the operator's."""
        if len(self._homes) != 1:
            return f"the page is at {self.get_sign_in_link()} (the link signs you in to every home)"
        (name,) = self._homes
        return (
            f"the page is at {self.get_sign_in_link(Grant(name, Role.CARER))} "
            "(the link signs you in), and the resident's view alone is at "
            f"{self.get_sign_in_link(Grant(name, Role.RESIDENT))}"
        )

    def close(self) -> None:
        """Stop serving, and drop every connection."""
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown(timeout=1)
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join(5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def start_server(
    homes: Mapping[str, HomeHandle],
    state_directory: Path,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    extend: Callable[[Flask], None] | None = None,
) -> WebServer:
    """Serve `homes` by name, which may change later. Store secrets in `state_directory`.

    `extend` may add blueprints or middleware to the app before it serves any request.
    """
    keys = Keys(state_directory)
    app = create_app(homes, keys)
    if extend:
        extend(app)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise PromptingError(f"cannot serve the page on {host}, port {port}: {error}") from error
    try:
        return WebServer(homes, keys, app, listener)
    except BaseException:
        listener.close()
        raise
