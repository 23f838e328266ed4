"""The views of the household, routines, watch rules, medicine and hazards: lists and forms."""

from collections.abc import Iterable

from flask import g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from prompting.formatting import _
from prompting.web.settings.blueprint import (
    blueprint,
    get_form_data,
    get_session,
    get_snapshot,
    handle_post,
    propose_and_redirect,
    render_page,
)
from prompting.web.settings.change import Edits
from prompting.web.settings.entries import Entry, iter_entries, iter_templates
from prompting.web.settings.entry_changes import (
    apply_form,
    find_entry,
    is_removable,
    move_step_up,
    remove_entry,
)
from prompting.web.settings.form_merge import merge_form
from prompting.web.settings.suggestions import accept_suggestions
from prompting.web.settings.tasks import run_suggest

_LIST_ENDPOINTS = {
    "medicine": ".safety",
    "hazards": ".safety",
    "routines": ".routines",
    "watch": ".routines",
    "presence": ".routines",
    "visits": ".household",
    "outings": ".household",
}

type _EntriesBySection = dict[str, list[Entry]]


@blueprint.route("/household", methods=["GET", "POST"], endpoint="household")
def show_household() -> ResponseReturnValue:
    """Show the visits and outings, or set whether there is a pet."""

    def submit_form() -> ResponseReturnValue:
        snapshot, has_pets = get_snapshot(), request.form.get("pets") == "yes"
        edits: Edits = {("pets",): has_pets}
        if not has_pets and snapshot.home.presence.background:
            edits["presence", "background"] = None
        title = _("There is a pet") if has_pets else _("There is no pet")
        detail = (
            _("A stray movement may be the pet's.")
            if has_pets
            else _("A stray movement is taken for the resident's.")
        )
        change = snapshot.build_change(title, edits, [detail])
        endpoint = ".routines" if "from_routines" in request.form else ".household"
        return propose_and_redirect(change, url_for(endpoint))

    return handle_post(submit_form) or render_page("household", **_get_lists())


@blueprint.route("/routines", methods=["GET", "POST"], endpoint="routines")
def show_routines() -> ResponseReturnValue:
    """Show the routines and watch rules, search the history for more, or accept the results."""
    session, snapshot = get_session(), get_snapshot()

    def submit_form() -> ResponseReturnValue:
        if "look" in request.form:
            session.start_analysis(snapshot, run_suggest)
            return redirect(url_for(".routines"), 303)
        settings = session.get_analysis_result(snapshot, run_suggest).settings
        change = accept_suggestions(snapshot, settings, request.form.getlist("keep"))
        return propose_and_redirect(change, url_for(".routines"))

    if response := handle_post(submit_form):
        return response
    job = session.get_analysis(snapshot, run_suggest)
    has_rules = any(snapshot.get_raw_value((key,)) for key in ("presence", "routines", "watch"))
    if not (job or g.name or has_rules) and snapshot.home.home_assistant:
        job = session.start_analysis(snapshot, run_suggest)
    # Read `is_done` first: a job that ends just now must not appear done and without a result.
    done = bool(job and job.is_done)
    suggestions = job.result.settings if job and done and job.result else []
    return render_page(
        "routines", job=job, done=done, suggestions=suggestions, has_rules=has_rules, **_get_lists()
    )


@blueprint.get("/safety", endpoint="safety")
def show_safety() -> ResponseReturnValue:
    """Show the doses and hazard rules."""
    return render_page("safety", **_get_lists())


def _get_lists() -> dict[str, _EntriesBySection]:
    home = get_snapshot().home
    return {
        "existing": _group_entries(iter_entries(home)),
        "addable": _group_entries(iter_templates(home)),
    }


def _group_entries(entries: Iterable[Entry]) -> _EntriesBySection:
    groups: _EntriesBySection = {section: [] for section in _LIST_ENDPOINTS}
    for entry in entries:
        if entry.key_path and entry.key_path[0] in groups:
            groups[str(entry.key_path[0])].append(entry)
    return groups


@blueprint.route("/edit", methods=["GET", "POST"], endpoint="edit")
def edit_entry() -> ResponseReturnValue:
    """Show or submit the form of one entry or template."""
    snapshot = get_snapshot()
    entry = find_entry(snapshot, request.args.get("entry", ""))
    list_url = _get_list_url(entry)

    def submit_form() -> ResponseReturnValue:
        if "remove" in request.form:
            is_activity = entry.key_path[:1] == ("activities",) and len(entry.key_path) == 2
            return_url = url_for(".activities") if is_activity else list_url
            return propose_and_redirect(remove_entry(snapshot, entry, get_form_data()), return_url)
        if "up" in request.form:
            return propose_and_redirect(move_step_up(snapshot, entry), list_url)
        return propose_and_redirect(apply_form(snapshot, entry, get_form_data()), list_url)

    if response := handle_post(submit_form):
        return response
    is_edit = request.method == "POST" and not request.form.keys() & {"remove", "up"}
    form = merge_form(entry.fields, entry.initial_values, get_form_data() if is_edit else None)
    removable = is_removable(snapshot, entry)
    return render_page("edit", entry=entry, form=form, back=list_url, removable=removable)


def _get_list_url(entry: Entry) -> str:
    section = str(entry.key_path[0]) if entry.key_path else ""
    if section == "activities":
        return url_for(".activity", id=entry.key_path[1])
    return url_for(_LIST_ENDPOINTS.get(section, ".index" if g.name else ".review"))
