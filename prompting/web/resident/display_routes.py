"""The routes that the resident's role may use."""

from collections.abc import Callable
from functools import wraps

from flask import abort, g, render_template, request, send_file
from flask.typing import ResponseReturnValue

from prompting.daemon.commands import AnswerPrompt, RequestHelp
from prompting.daemon.tablets import TabletReport
from prompting.journal.media_store import MediaKind
from prompting.web.auth import require_role
from prompting.web.commands import parse_body
from prompting.web.keys import Role
from prompting.web.resident.display_view import (
    build_display_view,
    build_settings_view,
    get_displayed_prompt,
    get_utterance,
)
from prompting.web.routes import blueprint, read_json_body

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data: http: https:; media-src 'self' http: https:; "
    "base-uri 'none'; form-action 'none'"
)
"""A step's `media` link in the home file may name any host."""


def allow_resident(view: Callable[[], ResponseReturnValue]) -> Callable[[], ResponseReturnValue]:
    """Open `view` to the resident's role, and respond in the home's language."""

    @require_role(Role.RESIDENT)
    @wraps(view)
    def set_language() -> ResponseReturnValue:
        g.language = g.handle.home.language
        return view()

    return set_language


@blueprint.get("/resident", endpoint="resident")
@allow_resident
def show_display() -> ResponseReturnValue:
    """Render the display, which then needs no reload."""
    g.content_security_policy = CONTENT_SECURITY_POLICY
    return render_template("resident.html", settings=build_settings_view(g.handle.home))


@blueprint.get("/prompt")
@allow_resident
def get_display_state() -> ResponseReturnValue:
    """Return what the display should show."""
    return build_display_view(g.handle.get_status(), g.handle.media)


@blueprint.get("/prompt/file")
@allow_resident
def send_prompt_file() -> ResponseReturnValue:
    """Send the file of `?kind=` of the prompt `?id=`, only while that prompt is displayed."""
    status, kind = g.handle.get_status(), request.args.get("kind", type=MediaKind)
    prompt = get_displayed_prompt(status)
    if not (kind and prompt and prompt.id == request.args.get("id")):
        abort(404)
    path = g.handle.media.find_file(status.home, get_utterance(prompt), kind) or abort(404)
    return send_file(path.absolute()), {"Cache-Control": "no-store"}


@blueprint.post("/done")
@allow_resident
def acknowledge_prompt() -> ResponseReturnValue:
    """Record the resident's answer to a prompt."""
    g.handle.execute_command(parse_body(AnswerPrompt, read_json_body()))
    return {}


@blueprint.post("/help")
@allow_resident
def request_help() -> ResponseReturnValue:
    """Raise the resident's call for help."""
    g.handle.execute_command(parse_body(RequestHelp, read_json_body()))
    return {}


@blueprint.post("/resident/report")
@allow_resident
def report_tablet() -> ResponseReturnValue:
    """Record a tablet's state, and return the current settings. A carer's preview is no tablet."""
    report = parse_body(TabletReport, read_json_body())
    if g.role is Role.RESIDENT:
        g.handle.report_tablet(report)
    return build_settings_view(g.handle.home)
