"""Authorisation. Every request passes `AccessControl.authorize_request`, and nothing else decides.

A URL rule with `<name>` requires that home's carer, and any other requires the operator, who runs
all homes. A decorator lowers the required role. Views read `g.role`, and `g.handle` for the home.
"""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flask import Flask, abort, after_this_request, current_app, g, request
from werkzeug.wrappers import Response

from prompting.daemon.handle import HomeHandle
from prompting.formatting import _
from prompting.web.keys import ALL_HOMES, Grant, Keys, Role

SIGNED_IN_ELSEWHERE = "prompting.signed_in"
"""The WSGI environment key that middleware sets when an embedding host has authenticated the
user, who then has the operator's role. No request header can set it."""
RESIDENT_ONLY = "prompting.resident_only"
"""The WSGI environment key that middleware sets for a request that bypassed the embedding host. It
reaches only the resident's views, and no key or cookie grants it a higher role."""
COOKIE_MAX_AGE = 365 * 86_400


def require_role[View: Callable[..., Any]](role: Role) -> Callable[[View], View]:
    """Set the minimum role of a view. Apply it below the route's decorator."""

    def set_minimum_role(view: View) -> View:
        view.minimum_role = role  # type: ignore[attr-defined]
        return view

    return set_minimum_role


def get_access_control() -> AccessControl:
    """Return the `AccessControl` of the app that is handling the current request."""
    access: AccessControl = current_app.extensions["access"]
    return access


class AccessControl:
    """Authenticates a request by its link key or cookies, and authorises it."""

    def __init__(self, homes: Mapping[str, HomeHandle], keys: Keys) -> None:
        self.homes, self.keys = homes, keys
        # Browsers share cookies between ports, and another daemon may run on the same host.
        self._cookie_namespace = hashlib.sha256(bytes(keys.state_directory.absolute())).hexdigest()[
            :8
        ]

    def register_hooks(self, app: Flask) -> None:
        """Require authorisation for every route of `app`, including those added later."""
        app.extensions["access"] = self
        app.before_request(self.authorize_request)

        @app.url_value_preprocessor
        def extract_home_name(endpoint: str | None, values: dict[str, Any] | None) -> None:
            typed_name = (values or {}).pop("name", None)
            g.typed_name, g.name = typed_name, typed_name and self.normalize_home_name(typed_name)

        @app.url_defaults
        def add_home_name(endpoint: str, values: dict[str, Any]) -> None:
            if g.get("name") and app.url_map.is_endpoint_expecting(endpoint, "name"):
                values.setdefault("name", g.name)

    def authorize_request(self) -> None:
        """Set `g.role`, or abort. An anonymous client cannot learn whether a home exists."""
        if _is_cross_site_request():
            abort(403, _("This page does not answer requests from other sites."))
        view = current_app.view_functions.get(request.endpoint or "")
        if view is None or request.endpoint in ("static", "shared"):
            return
        minimum_role = getattr(view, "minimum_role", Role.CARER if g.name else Role.OPERATOR)
        if request.environ.get(RESIDENT_ONLY) and minimum_role is not Role.RESIDENT:
            abort(403, _("Open Prompting from Home Assistant's sidebar."))
        key = request.args.get("key")
        grant = self.sign_in(key) if key else None
        g.role = grant.role if grant else self.get_role(g.name or ALL_HOMES)
        if g.role < minimum_role:
            abort(401, _("Sign in to see this."))
        if g.name and g.role > Role.ANYONE:
            g.handle = self.homes.get(g.name) or abort(
                404, _("No home is called {name}.", name=g.name[:64])
            )

    def get_role(self, home: str) -> Role:
        """Return the role that the request's cookies grant in `home`, which may be `ALL_HOMES`."""
        if request.environ.get(SIGNED_IN_ELSEWHERE):
            return Role.OPERATOR
        for scope in self._list_scopes(home):
            token = request.cookies.get(self._get_cookie_name(scope))
            if token and (grant := _restrict_grant(self.keys.verify_session_token(scope, token))):
                return grant.role
        return Role.ANYONE

    def sign_in(self, key: str) -> Grant | None:
        """Start a session if `key` is valid for the requested home or for all homes."""
        for scope in self._list_scopes(g.name or ALL_HOMES):
            if grant := _restrict_grant(self.keys.verify_link_key(scope, key.strip())):
                if grant.role is Role.RESIDENT:
                    self.sign_out(Role.CARER)  # the carer who set up the tablet leaves it there
                self.start_session(grant)
                return grant
        return None

    def start_session(self, grant: Grant) -> None:
        """Set a session cookie for `grant` on the response."""
        self._set_cookie(grant.home, self.keys.create_session_token(grant))

    def sign_out(self, minimum_role: Role = Role.RESIDENT) -> None:
        """End this browser's sessions with `minimum_role` or above, in every home."""
        for scope in (ALL_HOMES, *self.homes):
            token = request.cookies.get(self._get_cookie_name(scope), "")
            grant = self.keys.verify_session_token(scope, token) if token else None
            if grant and grant.role >= minimum_role:
                with suppress(OSError):  # on a full disk, the cookie is still deleted
                    self.keys.revoke_session_token(scope, token)
                self._set_cookie(scope, "")

    def normalize_home_name(self, typed_name: str) -> str:
        """Match `typed_name` case-insensitively, because a phone's keyboard capitalises words."""
        if typed_name in self.homes:
            return typed_name
        matches = (name for name in list(self.homes) if name.lower() == typed_name.lower())
        return next(matches, typed_name)

    def _list_scopes(self, home: str) -> list[str]:
        return [ALL_HOMES, home] if home in self.homes else [ALL_HOMES]

    def _get_cookie_name(self, scope: str) -> str:
        return f"prompting-{self._cookie_namespace}-{scope}"

    def _set_cookie(self, scope: str, token: str) -> None:
        schemes = (request.scheme, request.origin, request.headers.get("X-Forwarded-Proto"))

        @after_this_request
        def set_cookie(response: Response) -> Response:
            response.set_cookie(
                self._get_cookie_name(scope),
                token,
                COOKIE_MAX_AGE if token else 0,
                path=f"{request.script_root}/",
                secure=any((scheme or "").startswith("https") for scheme in schemes),
                httponly=True,
                samesite="Lax",  # a link in a notification must open with the carer signed in
            )
            return response


def _restrict_grant(grant: Grant | None) -> Grant | None:
    is_refused = grant and grant.role > Role.RESIDENT and request.environ.get(RESIDENT_ONLY)
    return None if is_refused else grant


def _is_cross_site_request() -> bool:
    """Return whether another site made this request, other than by a top-level navigation.

    Browsers send Sec-Fetch-Site only to loopback and HTTPS. Elsewhere, Origin is used.
    """
    if site := request.headers.get("Sec-Fetch-Site"):
        is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    return request.origin is not None and request.origin.partition("://")[2] != request.host
