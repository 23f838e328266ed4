"""The guided set-up, and a running home's settings: the same forms on the same home file.

The `*_views` modules and `blueprint` handle HTTP. The imports are lazy, because a `Job`'s child
process imports this package and needs none of them.
"""

lazy from flask import Flask
lazy from flask.typing import ResponseReturnValue

lazy from prompting.formatting import _
lazy from prompting.web.auth import require_role
lazy from prompting.web.ingress import IngressMiddleware
lazy from prompting.web.keys import Role
lazy from prompting.web.settings.installation import Installation


def register_settings(installation: Installation, app: Flask) -> None:
    """Register the set-up and the settings on `app`. Under a Supervisor, require ingress."""
    from prompting.web.settings import (  # noqa: F401 (importing them registers their routes)
        activity_views,
        change_views,
        device_views,
        guide_views,
        privacy_views,
        rule_views,
        start_views,
    )
    from prompting.web.settings.blueprint import blueprint

    app.extensions["installation"] = installation
    app.register_blueprint(blueprint, name="settings", url_prefix="/<name>/settings")
    app.config["MENU"]["settings.index"] = _("Settings")
    app.config["CARDS"].insert(0, "setup/privacy-card.html")
    app.config["CARDS"].append("setup/shadow-card.html")
    if installation.draft:
        app.register_blueprint(blueprint, name="draft", url_prefix="/set.up")
        app.config["FIRST_VIEW"] = "draft.index"
    if supervisor := installation.supervisor:
        app.wsgi_app = IngressMiddleware(app.wsgi_app, supervisor.address)  # type: ignore[method-assign]

    @app.get("/health.check", endpoint="health")
    @require_role(Role.ANYONE)
    def check_health() -> ResponseReturnValue:
        return ("ok", 200) if installation.is_alive() else ("the homes have stopped", 503)
