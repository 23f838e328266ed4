"""The Flask application factory: routes, authorisation and security headers."""

from collections.abc import Mapping

from flask import Flask, g, request, send_from_directory
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response

from prompting.daemon.handle import HomeHandle
from prompting.formatting import _
from prompting.summaries import lanes
from prompting.web import month_routes, qr_routes, routes
from prompting.web.auth import SIGNED_IN_ELSEWHERE, AccessControl
from prompting.web.error_handlers import register_error_handlers
from prompting.web.keys import Keys, Role
from prompting.web.language import register_translation
from prompting.web.resident import (  # noqa: F401 (importing them registers their routes)
    display_routes,
    media_routes,
    tablet_routes,
)
from prompting.web.response_cache import ResponseCache
from prompting.web.sign_in_routes import entrance

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'"
)
MENU = {
    "home.carer": _("Today"),
    "home.days": _("Days"),
    "home.messages": _("Messages"),
    "home.study": _("Study"),
}
"""A home's menu labels, by endpoint. An extension may add to the app's copy, `config["MENU"]`."""
SECURITY_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(homes: Mapping[str, HomeHandle], keys: Keys) -> Flask:
    """Create the application for `homes`, by name. It supports any `SCRIPT_NAME` prefix.

    A home's name cannot contain a dot, so the first segment of every other path contains one.
    """
    app = Flask(__name__, static_url_path="/files.page")
    register_translation(app)
    app.extensions["response_cache"] = ResponseCache()
    app.jinja_env.globals.update(Role=Role, SIGNED_IN_ELSEWHERE=SIGNED_IN_ELSEWHERE)
    app.config["MENU"] = dict(MENU)
    app.config["CARDS"] = ["tablet-card.html"]  # included in the Today view; extensions add theirs
    app.config["FIRST_VIEW"] = None  # an extension's endpoint for adding a home
    AccessControl(homes, keys).register_hooks(app)
    register_error_handlers(app)
    app.register_blueprint(entrance)
    app.register_blueprint(qr_routes.blueprint)
    app.register_blueprint(routes.blueprint, url_prefix="/<name>")
    app.register_blueprint(month_routes.blueprint, url_prefix="/<name>")
    app.add_url_rule("/files.shared/<file>", "shared", _send_shared_file)
    app.after_request(_add_security_headers)
    return app


def _send_shared_file(file: str) -> ResponseReturnValue:
    return send_from_directory(str(lanes.SHARED_ASSETS_DIRECTORY), file)


def _add_security_headers(response: Response) -> Response:
    ancestors = "'self'" if request.environ.get(SIGNED_IN_ELSEWHERE) else "'none'"
    response.headers.update(SECURITY_HEADERS)
    policy = g.get("content_security_policy", CONTENT_SECURITY_POLICY)
    response.headers["Content-Security-Policy"] = f"{policy}; frame-ancestors {ancestors}"
    response.headers.setdefault("Cache-Control", "no-store")  # static files set their own
    return response
