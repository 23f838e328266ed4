"""The view on which a carer trains a start on the confirmed days, and accepts or removes it."""

from datetime import date, timedelta
from typing import NamedTuple

from flask import current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from prompting.classifier.accepted_starts import get_starts_path, read_starts
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.training.defaults import MIN_START_DAYS
from prompting.web.settings.blueprint import (
    blueprint,
    get_installation,
    get_session,
    get_snapshot,
    handle_post,
    render_page,
    require_running_home,
)
from prompting.web.settings.jobs import Job
from prompting.web.settings.session import FlashMessage
from prompting.web.settings.start_training import (
    StartProposal,
    list_learnable_rules,
    read_confirmed_days,
    run_training,
    store_start,
)
from prompting.web.views.weeks import get_stored_date_range


class RuleView(NamedTuple):
    """One routine or activity on the page."""

    id: str
    name: str
    day_count: int
    unconfirmed_day: date | None
    """The latest whole day that has no label."""
    is_accepted: bool
    due_time: str
    """The time of day at which its accepted start is overdue, or "" if none applies."""
    job: Job[StartProposal] | None
    is_done: bool


@blueprint.route("/starts", methods=["GET", "POST"], endpoint="starts")
@require_running_home
def show_starts() -> ResponseReturnValue:
    """List what can be learned, with the result of the last training."""
    if response := handle_post(_handle_form):
        return response
    snapshot, journal = get_snapshot(), g.handle.journal
    home = snapshot.home
    starts = read_starts(get_starts_path(journal.path.parent, home.name))
    confirmed_days = read_confirmed_days(journal, home)
    first_day, today = get_stored_date_range(home, journal, g.handle.get_status().time)
    past_days = [today - timedelta(age) for age in range(1, (today - first_day).days + 1)]
    rules = []
    for id, name in list_learnable_rules(home).items():
        start, days = starts.get(id), confirmed_days[id]
        job = get_session().get_analysis(snapshot, run_training, id, _get_model_path())
        is_in_use = start and start.is_applicable(home, id)
        rules.append(
            RuleView(
                id,
                name,
                len(days),
                next((day for day in past_days if day not in days), None),
                start is not None,
                f"{start.window.end:%H:%M}" if start and is_in_use else "",
                job,
                bool(job and job.is_done),
            )
        )
    return render_page("starts", rules=rules, min_day_count=MIN_START_DAYS)


def _handle_form() -> ResponseReturnValue:
    session, snapshot = get_session(), get_snapshot()
    rule_id, action = request.form.get("id", ""), request.form.get("action")
    if rule_id not in list_learnable_rules(snapshot.home):
        raise PromptingError(_("That routine is no longer in the settings."))
    if action == "learn":
        session.start_analysis(snapshot, run_training, rule_id, _get_model_path())
    elif action == "accept":
        proposal = session.get_analysis_result(snapshot, run_training, rule_id, _get_model_path())
        if not proposal.pickled_start:
            raise PromptingError(_("What was learned is no better than the present rule."))
        _apply_start(rule_id, proposal.pickled_start)
        session.flash = FlashMessage(_("What was learned is now in use."))
    elif action == "remove":
        _apply_start(rule_id, None)
        session.flash = FlashMessage(_("What was learned is removed. The confirmed days are kept."))
    return redirect(url_for(".starts"), 303)


def _apply_start(rule_id: str, pickled_start: bytes | None) -> None:
    with get_installation().files.lock:
        store_start(g.handle.journal.path.parent, get_snapshot().home, rule_id, pickled_start)
        get_session().cancel_analysis()  # it was compared with the rule that this replaces
        get_session().reload_home()
    current_app.extensions["response_cache"].invalidate_home(g.name)


def _get_model_path() -> str:
    files = get_installation().files
    return str(files.get_model_path(get_session().editor.path, get_snapshot().home) or "")
