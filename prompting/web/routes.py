"""The routes of one home, all below `/<name>/`."""

import time
from collections.abc import Callable
from datetime import date
from typing import Any

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic_core import to_json
from werkzeug.wrappers import Response

from prompting.daemon.commands import MAX_TEXT_LENGTH
from prompting.errors import PromptingError
from prompting.formatting import _, pgettext, translate_data
from prompting.home.values import WEEKDAYS
from prompting.summaries import lanes
from prompting.web import commands
from prompting.web.auth import get_access_control
from prompting.web.keys import Grant, Role, list_grants
from prompting.web.language import get_language
from prompting.web.response_cache import ResponseCache
from prompting.web.views.activities import build_learned_view, list_activity_options
from prompting.web.views.day import build_day_view
from prompting.web.views.status import build_status_view
from prompting.web.views.weeks import build_weeks_view

MODE_LABELS = {
    "live": pgettext("mode", "Live"),
    "shadow": pgettext("mode", "Shadow"),
    "away": pgettext("mode", "Away"),
    "visitor": pgettext("mode", "Visitor"),
}

blueprint = Blueprint("home", __name__)


@blueprint.app_context_processor
def _get_template_context() -> dict[str, Any]:
    if "handle" not in g:
        return {}
    home = g.handle.home
    return {
        "home": home,
        "zone": lanes.get_zone_name(home),
        "list_activity_options": lambda: list_activity_options(home),
        "mode_labels": MODE_LABELS,
        "max_prompt_length": MAX_TEXT_LENGTH,
    }


@blueprint.get("/", endpoint="carer")
def show_today() -> ResponseReturnValue:
    """Render the Today view."""
    return render_template("carer.html")


@blueprint.get("/study", endpoint="study")
def show_study() -> ResponseReturnValue:
    """Render the view for live marking and manual prompts."""
    return render_template("study.html")


@blueprint.get("/days", endpoint="days")
def show_days() -> ResponseReturnValue:
    """Render the chart with a row per day, and the weekly trend."""
    return render_template("days.html")


@blueprint.get("/days/<iso_date>", endpoint="day")
def show_day(iso_date: str) -> ResponseReturnValue:
    """Render one stored day, with the controls that correct its marks."""
    return render_template("day.html", date=_parse_date(iso_date))


@blueprint.get("/messages", endpoint="messages")
def show_messages() -> ResponseReturnValue:
    """Render the forms for messages and reminders."""
    return render_template("messages.html", weekdays=WEEKDAYS)


@blueprint.get("/links", endpoint="links")
def show_links() -> ResponseReturnValue:
    """Render the sign-in links for another carer and for the resident's tablet."""
    carer_key, resident_key = map(get_access_control().keys.create_link_key, list_grants(g.name))
    return render_template("links.html", carer_key=carer_key, resident_key=resident_key)


@blueprint.post("/links")
def renew_links() -> ResponseReturnValue:
    """Revoke this home's links, and every session but the requester's."""
    access = get_access_control()
    access.keys.rotate_secret(g.name)
    if g.role is Role.CARER:
        access.start_session(Grant(g.name, Role.CARER))
    return redirect(url_for("home.links", renewed=1), 303)


@blueprint.post("/command/<kind>")
def run_command(kind: str) -> ResponseReturnValue:
    """Execute the command `kind`, with the request's body as its arguments."""
    commands.execute_command(kind, read_json_body(), g.handle)
    _get_cache().invalidate_home(g.name)
    return {}


@blueprint.get("/now")
def get_status() -> ResponseReturnValue:
    """Return the home's status. The client derives a manual prompt's deadline from `X-Time`."""
    response = _make_cached_response("now", lambda: build_status_view(g.handle))
    return response, {"X-Time": str(time.time())}


@blueprint.get("/day")
def get_day() -> ResponseReturnValue:
    """Return the timeline and lists of `?date=`, or of today."""
    day = _parse_date(request.args["date"]) if "date" in request.args else None
    return _make_cached_response("day", lambda: build_day_view(g.handle, day), str(day))


@blueprint.get("/weeks")
def get_weeks() -> ResponseReturnValue:
    """Return the chart of days and the weekly trend."""
    return _make_cached_response("weeks", lambda: build_weeks_view(g.handle))


@blueprint.get("/learned")
def get_learned_activities() -> ResponseReturnValue:
    """Return which learned activities may prompt."""
    return _make_cached_response("learned", lambda: build_learned_view(g.handle))


def _parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise PromptingError(_("A day is written as year, month and day: 2026-03-04")) from None


def read_json_body() -> bytes:
    """Return the request's body, or abort unless its content type is JSON."""
    if not request.is_json:  # a cross-site form cannot send this content type
        abort(415, "Send a command as application/json.")
    return request.get_data()


def _get_cache() -> ResponseCache:
    cache: ResponseCache = current_app.extensions["response_cache"]
    return cache


def _make_cached_response(view: str, build: Callable[[], object], variant: str = "") -> Response:
    language = get_language()
    body = _get_cache().get_or_build(
        g.name, view, f"{language}/{variant}", lambda: to_json(translate_data(build(), language))
    )
    return Response(body, mimetype="application/json")
