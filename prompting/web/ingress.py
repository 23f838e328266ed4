"""WSGI middleware for Home Assistant's ingress, which proxies authenticated users' requests."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prompting.web.auth import RESIDENT_ONLY, SIGNED_IN_ELSEWHERE


class IngressMiddleware:
    """Trusts the proxy headers of requests from `address`. Others reach only the display."""

    def __init__(self, app: WSGIApplication, address: str) -> None:
        self._app, self._address = app, address

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("REMOTE_ADDR") != self._address:
            environ[RESIDENT_ONLY] = True
            return self._app(environ, start_response)
        # The Supervisor's watchdog uses the same address, with no ingress path and no user.
        prefix = environ.get("HTTP_X_INGRESS_PATH", "")
        if re.fullmatch(r"(/[\w-]+)+", prefix):
            environ["SCRIPT_NAME"], environ[SIGNED_IN_ELSEWHERE] = prefix, True
            if host := environ.get("HTTP_X_FORWARDED_HOST"):
                environ["HTTP_HOST"] = host.partition(",")[0].strip()
            if environ.get("HTTP_X_FORWARDED_PROTO", "").startswith("https"):
                environ["wsgi.url_scheme"] = "https"
        return self._app(environ, start_response)
