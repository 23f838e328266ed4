"""The views of activities: their steps, and teaching one by demonstration."""

from functools import reduce

from flask import g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from prompting.daemon.commands import CorrectAnnotation, MarkActivity
from prompting.formatting import DAY, _, format_duration, format_time
from prompting.home.yaml_editor import edit_home
from prompting.journal.annotations import Annotations
from prompting.journal.records import AttemptAnnotation
from prompting.web.settings.blueprint import (
    blueprint,
    get_session,
    get_snapshot,
    handle_post,
    propose_and_redirect,
    render_page,
    require_running_home,
    save_and_redirect,
)
from prompting.web.settings.change import Change
from prompting.web.settings.entries import iter_entries, iter_steps
from prompting.web.settings.entry_changes import add_activity, find_entry
from prompting.web.settings.tasks import TEACH_DAYS, run_teach


@blueprint.route("/activities", methods=["GET", "POST"], endpoint="activities")
@require_running_home
def show_activities() -> ResponseReturnValue:
    """List the activities, or add one."""

    def submit_form() -> ResponseReturnValue:
        id, change = add_activity(get_snapshot(), request.form.get("name", ""))
        return save_and_redirect(change, url_for(".activity", id=id))

    if response := handle_post(submit_form):
        return response
    entries = [e for e in iter_entries(get_snapshot().home) if e.key_path[:1] == ("activities",)]
    return render_page("activities", entries=entries)


@blueprint.route("/activity", methods=["GET", "POST"], endpoint="activity")
@require_running_home
def show_activity() -> ResponseReturnValue:
    """Show one activity's steps, and its demonstrations."""
    id = request.args.get("id", "")
    entry = find_entry(get_snapshot(), f"activities/{id}")
    if response := handle_post(lambda: _handle_teaching_form(id, entry.title)):
        return response
    home, now = get_snapshot().home, g.handle.get_status().time
    marks = Annotations.read_from(g.handle.journal, now - TEACH_DAYS * DAY)
    finished_attempts = {
        key: _(
            "{time}, for {duration}",
            time=format_time(attempt.start, home.zone, now),
            duration=format_duration(attempt.end - attempt.start),
        )
        for key, attempt in marks.attempts.items()
        if attempt.activity == id and attempt.end
    }
    open_attempts = {
        key: format_time(attempt.start, home.zone, now)
        for key, attempt in marks.get_open_attempts(now).items()
        if attempt.activity == id
    }
    job = get_session().get_analysis(get_snapshot(), run_teach, id)
    return render_page(
        "activity",
        entry=entry,
        step_entries=list(iter_steps(home, id)),
        finished_attempts=finished_attempts,
        open_attempts=open_attempts,
        job=job,
        done=bool(job and job.is_done),
    )


def _handle_teaching_form(activity_id: str, name: str) -> ResponseReturnValue:
    url, action = url_for(".activity", id=activity_id), request.form.get("action")
    session, snapshot = get_session(), get_snapshot()
    if action == "keep":
        result = session.get_analysis_result(snapshot, run_teach, activity_id)
        text = reduce(edit_home, result.edits, snapshot.file.text)
        change = Change(snapshot.file, text, _("Teach {name}", name=name), result.details)
        return propose_and_redirect(change, url)
    if action == "learn":
        session.start_analysis(snapshot, run_teach, activity_id)
        return redirect(f"{url}#learned", 303)
    session.cancel_analysis(run_teach, activity_id)  # its set of attempts is about to change
    if action in ("start", "end"):
        g.handle.execute_command(MarkActivity(activity_id, action == "start"))
    else:
        key = request.form.get("forget", "")
        attempt = Annotations.read_from(g.handle.journal).get(key)
        if isinstance(attempt, AttemptAnnotation) and attempt.activity == activity_id:
            g.handle.execute_command(CorrectAnnotation(key, attempt, None))
    return redirect(f"{url}#teach", 303)
