"""The blueprint and helpers of all settings views. `g.name` is None while the home is a draft."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from prompting.errors import PromptingError
from prompting.formatting import _, join_text
from prompting.home import HomeError, parse_home
from prompting.web.keys import Role
from prompting.web.settings.change import Change, EditConflictError, HomeSnapshot
from prompting.web.settings.change_warnings import find_change_warnings
from prompting.web.settings.editor import OperatorRequiredError
from prompting.web.settings.fields import FormData
from prompting.web.settings.form_merge import list_typed_text
from prompting.web.settings.installation import Installation
from prompting.web.settings.session import EditSession, FlashMessage, Proposal
from prompting.web.settings.undo import UndoRecord

STEP_TITLES = {
    "index": _("The home"),
    "connect": _("Home Assistant"),
    "sensors": _("Sensors"),
    "household": _("Pets, visitors and outings"),
    "routines": _("Routines"),
    "safety": _("Medicine and hazards"),
    "speakers": _("Speaker"),
    "contacts": _("Contacts"),
    "consent": _("Their agreement"),
    "review": _("Start"),
}
"""The steps of the guided set-up, by endpoint."""

type View = Callable[[], ResponseReturnValue]

blueprint = Blueprint("setup", __name__, template_folder="templates", static_folder="static")


def get_installation() -> Installation:
    """Return the installation of the current app."""
    installation: Installation = current_app.extensions["installation"]
    return installation


def get_session() -> EditSession:
    """Return the edit session of the requested home."""
    return get_installation().get_session(g.name)


def get_snapshot() -> HomeSnapshot:
    """Return the home file. Raise `EditConflictError` if the form has a stale `version`."""
    if "snapshot" not in g:
        g.snapshot = get_session().editor.read_snapshot(request.form.get("version"))
    snapshot: HomeSnapshot = g.snapshot
    return snapshot


def get_form_data() -> FormData:
    """Return all values of the submitted form."""
    return request.form.to_dict(flat=False)


def is_operator() -> bool:
    """Return whether the request has the operator's role."""
    return bool(g.role >= Role.OPERATOR)


def get_undoable_change() -> UndoRecord | None:
    """Return the last change, if the request's role may undo it."""
    record = get_session().editor.get_undo_record(get_snapshot().file.text)
    return record if record and (is_operator() or not record.by_operator) else None


def list_faulty_sensors() -> list[str]:
    """Return the ids of the sensors that the engine considers faulty. A draft has no engine."""
    with suppress(PromptingError):
        if g.name:
            sensors = g.handle.get_status().engine.sensors
            return [id for id, status in sensors.items() if status.fault]
    return []


def list_steps() -> list[str]:
    """Return the set-up's endpoints. Under a Supervisor, Home Assistant is already connected."""
    return [step for step in STEP_TITLES if step != "connect" or not get_installation().supervisor]


def get_next_url(step: str) -> str:
    """Return the URL of the step after `step`, or of the settings for a running home."""
    steps = list_steps()
    return url_for(".index" if g.name else f".{steps[steps.index(step) + 1]}")


def render_page(template: str, **context: Any) -> ResponseReturnValue:
    """Render `template` with the pending flash message and any error of this request."""
    session, error = get_session(), g.get("error", "")
    flash = FlashMessage()
    if template != "change":  # a preview polls, and may do so just after its change is saved
        flash, session.flash = session.flash, flash
    can_undo = flash.can_undo and not error and get_undoable_change() is not None
    context |= {"error": error, "notice": flash.text, "can_undo": can_undo}
    return render_template(f"setup/{template}.html", **context), g.get("error_status", 200)


def handle_post(action: Callable[[], ResponseReturnValue | None]) -> ResponseReturnValue | None:
    """Run `action` on a POST. None means that the form should be rendered, with any error."""
    if request.method != "POST":
        return None
    try:
        return action()
    except PromptingError as error:
        g.error, g.error_status = str(error), _get_status_code(error)
        return None


def save_and_redirect(change: Change, return_url: str, remark: str = "") -> ResponseReturnValue:
    """Save `change` without a replay. `remark` is added to the flash message."""
    warning = get_session().save_change(change, is_operator())
    is_live_change = bool(g.name) and not change.is_empty
    sentences = [
        _("Saved: {title}.", title=change.title) if is_live_change else "",
        remark,
        warning,
    ]
    if text := join_text(" ", filter(None, sentences)):
        get_session().flash = FlashMessage(text, can_undo=is_live_change)
    if is_live_change:
        current_app.extensions["response_cache"].invalidate_home(g.name)
    return redirect(return_url, 303)


def propose_and_redirect(change: Change, return_url: str) -> ResponseReturnValue:
    """Redirect to the replay of `change` for confirmation. A draft is saved directly.

    So is a change that was confirmed on a preview, and whose form `show_change` has resubmitted.
    """
    session, snapshot, form = get_session(), get_snapshot(), dict(get_form_data())
    is_confirmed = form.pop("confirmed", None) == [change.description_digest]
    if not g.name or change.is_empty or is_confirmed:
        warnings = find_change_warnings(snapshot.home, parse_home(change.text))
        response = save_and_redirect(change, return_url, join_text(" ", warnings))
        if proposal := session.get_proposal("".join(form.get("proposal", ()))):
            proposal.is_saved = True
        return response
    model_path = get_installation().files.get_model_path(session.editor.path, snapshot.home)
    replay = session.start_replay(snapshot, change, model_path)
    form_url = f"{request.path.rpartition('/')[2]}?{urlencode(request.args)}"
    form = {key: value for key, value in form.items() if key not in ("proposal", "form_url")}
    proposal = Proposal(change, replay, return_url, is_operator(), form_url, form)
    return redirect(url_for(".change", id=session.add_proposal(proposal)), 303)


def require_running_home(view: View) -> View:
    """Decorate a view that needs a journal, so that it returns 404 for a draft."""

    @wraps(view)
    def check_home() -> ResponseReturnValue:
        return view() if g.name else abort(404)

    return check_home


@blueprint.before_request
def _require_draft() -> ResponseReturnValue | None:
    draft, endpoint = get_installation().draft, str(request.endpoint).partition(".")[2]
    if g.name or not draft or draft.exists or endpoint in ("index", "static"):
        return None
    return redirect(url_for("entrance.homes"), 303)


@blueprint.errorhandler(PromptingError)
def _render_error(error: PromptingError) -> ResponseReturnValue:
    typed_text = list_typed_text(get_form_data())
    page = render_template(
        "setup/error.html",
        text=str(error),
        typed_text=typed_text,
        is_file_error=isinstance(error, HomeError),
    )
    return page, _get_status_code(error)


def _get_status_code(error: PromptingError) -> int:
    return {EditConflictError: 409, OperatorRequiredError: 403}.get(type(error), 400)


@blueprint.context_processor
def _get_template_context() -> dict[str, Any]:
    return {
        "get_snapshot": get_snapshot,
        "get_next_url": get_next_url,
        "steps": {step: STEP_TITLES[step] for step in list_steps()},
        "is_app": get_installation().supervisor is not None,
    }
