"""The views that propose, preview, save and undo a change."""

import re

from flask import current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from prompting.formatting import _, format_duration, format_time
from prompting.home import parse_home
from prompting.journal.alert_ratings import read_rated_alert
from prompting.web.settings.blueprint import (
    blueprint,
    get_session,
    get_snapshot,
    is_operator,
    propose_and_redirect,
    render_page,
    require_running_home,
    save_and_redirect,
)
from prompting.web.settings.change import EditConflictError
from prompting.web.settings.change_warnings import find_change_warnings
from prompting.web.settings.editor import OperatorRequiredError
from prompting.web.settings.invalid_change import InvalidChangeError
lazy from prompting.web.settings.alert_changes import NoProposalError, propose_change


@blueprint.route("/change", methods=["GET", "POST"], endpoint="change")
@require_running_home
def show_change() -> ResponseReturnValue:
    """Show a pending change with its effect on the last week, or save it.

    If the file has changed since the proposal, Save resubmits the original form. Its view merges
    the two edits, or returns the form with the conflict.
    """
    proposal = get_session().get_proposal(request.args.get("id", ""))
    if proposal and proposal.by_operator and not is_operator():
        raise OperatorRequiredError
    if request.method == "POST":
        if proposal and proposal.is_saved:
            return redirect(proposal.return_url, 303)
        if proposal and proposal.change.original == get_snapshot().file:
            response = save_and_redirect(proposal.change, proposal.return_url)
            proposal.is_saved = True
            proposal.replay.cancel_job()
            return response
        if re.fullmatch(r"\w+\?[\w%&=+.~-]*", form_url := request.form.get("form_url", "")):
            return redirect(url_for(".index") + form_url, 307)
    if not proposal:
        raise EditConflictError(_("That change is no longer waiting. Please make it again."))
    change, replay = proposal.change, proposal.replay
    new_home = parse_home(change.text)
    return render_page(
        "change",
        proposal=proposal,
        change=change,
        done=replay.is_done,
        replay=replay,
        back=proposal.return_url,
        notes=find_change_warnings(parse_home(change.original.text), new_home),
        format_duration=format_duration,
        format_time=lambda time: format_time(time, new_home.zone, replay.started_at),
    )


@blueprint.route("/normal", methods=["GET", "POST"], endpoint="normal")
@require_running_home
def show_alert_proposal() -> ResponseReturnValue:
    """Show the change that would allow for an alert's cause, or send it to the preview."""
    snapshot, journal, today_url = get_snapshot(), g.handle.journal, url_for("home.carer")
    alert, is_marked = read_rated_alert(journal, request.args.get("alert", ""))
    try:
        change, refusal = propose_change(snapshot, journal, alert), ""
    except (NoProposalError, InvalidChangeError) as error:
        change, refusal = None, str(error)
    if change and request.method == "POST":
        return propose_and_redirect(change, url_for(".index"))
    return render_page(
        "normal",
        alert=alert,
        time=format_time(alert.time, snapshot.home.zone, g.handle.get_status().time),
        is_marked=is_marked,
        change=change,
        refusal=refusal,
        back=today_url,
    )


@blueprint.post("/undo", endpoint="undo")
@require_running_home
def undo_change() -> ResponseReturnValue:
    """Revert the last change."""
    get_session().undo_change(get_snapshot(), is_operator())
    current_app.extensions["response_cache"].invalidate_home(g.name)
    return redirect(url_for(".index"), 303)
