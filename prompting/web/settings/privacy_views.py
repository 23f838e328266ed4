"""The views for consent, pausing the recording, and downloading or erasing a home's data."""

import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from flask import abort, current_app, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from prompting.daemon.commands import PauseRecording, ResumeRecording
from prompting.daemon.consent import (
    MAX_NAME_LENGTH,
    ConsentDecision,
    ConsentEntry,
    append_entries,
    build_statement,
    create_entry,
    get_consent_path,
    get_draft_consent_path,
    is_withdrawn,
    read_entries,
)
from prompting.errors import PromptingError
from prompting.formatting import DateStyle, _, format_date, format_time, resolve_language
from prompting.home import Home
from prompting.web.auth import require_role
from prompting.web.keys import Role
from prompting.web.language import get_language
from prompting.web.settings.blueprint import (
    blueprint,
    get_installation,
    get_next_url,
    get_session,
    get_snapshot,
    handle_post,
    render_page,
    require_running_home,
)
lazy from prompting.daemon.data_export import write_archive
lazy from prompting.daemon.erasure import INLINE_SECRET_TEXT, HomeEraser

PAUSE_LABEL_BY_MINUTES = {
    "60": _("For 1 hour"),
    "240": _("For 4 hours"),
    "1440": _("For 24 hours"),
    "10080": _("For a week"),
    "": _("Until someone resumes it"),
}
DECISION_TEXTS = {
    ConsentDecision.RESIDENT_AGREED: _("{name}, who lives here, agreed."),
    ConsentDecision.REPRESENTATIVE_AGREED: _("{name} agreed on their behalf."),
    ConsentDecision.WITHDRAWN: _("{name} withdrew the agreement."),
}
_EXPORT_LOCK = threading.Lock()
"""An archive needs temporary disk space and a web thread, so one is built at a time."""


@blueprint.route("/consent", methods=["GET", "POST"], endpoint="consent")
def show_consent() -> ResponseReturnValue:
    """Show the statement for the resident, or record a decision on it."""
    home = g.handle.home if g.name else get_snapshot().home
    retention_days = get_installation().daemon.settings.retention_days

    def record_decision() -> ResponseReturnValue:
        name, decision = request.form.get("person", ""), request.form.get("decision", "")
        entry = create_entry(home, retention_days, time.time(), name, decision)
        if entry.decision is ConsentDecision.WITHDRAWN:
            if not g.name:
                abort(400)
            _execute_command(PauseRecording())
        append_entries(_get_consent_path(), entry)
        return redirect(url_for(".privacy") if g.name else get_next_url("consent"), 303)

    return handle_post(record_decision) or render_page(
        "consent",
        statement=build_statement(home, retention_days),
        statement_language=resolve_language(home.language),
        max_name_length=MAX_NAME_LENGTH,
        **_get_consent_context(home),
    )


@blueprint.route("/privacy", methods=["GET", "POST"], endpoint="privacy")
@require_running_home
def show_privacy() -> ResponseReturnValue:
    """Show the state of consent and recording, or pause the recording."""
    if response := handle_post(_handle_pause_form):
        return response
    status = g.handle.get_status()
    is_resume_due = status.resume_at is not None and status.resume_at <= status.time
    return render_page(
        "privacy",
        is_paused=status.engine.is_paused,
        is_resume_due=is_resume_due,
        resume_time=status.resume_at
        and format_time(status.resume_at, status.home.zone, status.time),
        pause_labels=PAUSE_LABEL_BY_MINUTES,
        has_help_button=any(sensor.is_sos for sensor in status.home.sensors.values()),
        **_get_consent_context(status.home),
    )


@blueprint.get("/download", endpoint="download")
@require_role(Role.OPERATOR)
@require_running_home
def download_data() -> ResponseReturnValue:
    """Send a ZIP archive of all of the home's data."""
    state_directory, home = get_installation().daemon.settings.state_directory, g.handle.home
    if not _EXPORT_LOCK.acquire(blocking=False):
        raise PromptingError(_("Another download is being prepared. Try again in a minute."))
    try:
        file = tempfile.TemporaryFile(dir=state_directory)  # noqa: SIM115 (the response closes it)
        write_archive(home, get_session().editor.path, state_directory, file)
    except OSError as error:
        message = _("The download could not be prepared: {reason}", reason=error.strerror)
        raise PromptingError(message) from error
    finally:
        _EXPORT_LOCK.release()
    file.seek(0)
    file_name = f"{home.name}-{datetime.now(home.zone):%F}.zip"
    response = send_file(file, "application/zip", as_attachment=True, download_name=file_name)
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.route("/erase", methods=["GET", "POST"], endpoint="erase")
@require_role(Role.OPERATOR)
@require_running_home
def show_erasure() -> ResponseReturnValue:
    """Ask for confirmation, or stop and erase the home."""
    return handle_post(_erase_home) or render_page("erase")


@blueprint.app_template_global("is_consent_missing")
def is_consent_missing() -> bool:
    """Return whether to remind the carer to ask. A study has its own consent procedure."""
    return not (g.handle.home.study or _get_consent_path().exists())


def _erase_home() -> ResponseReturnValue:
    installation, home, path = get_installation(), g.handle.home, get_session().editor.path
    if request.form.get("confirmation", "").strip().lower() != home.name.lower():
        raise PromptingError(_("Nothing was erased. To confirm, type {name}.", name=home.name))
    if broker_error := installation.check_broker():
        raise PromptingError(_("Nothing was erased.") + " " + broker_error)
    g.handle.get_status()  # raises if another daemon runs the home
    installation.discard_session(home.name)
    retired_path = installation.files.retire_home(path)
    current_app.extensions["response_cache"].invalidate_home(home.name)
    g.language = get_language()
    del g.handle  # the layout must not link to the stopped home
    settings = installation.daemon.settings
    report = HomeEraser(home, path, settings.state_directory, settings.broker).erase_home()
    is_file_deleted = bool(
        retired_path and "delete_settings" in request.form and not report.failures
    )
    if retired_path and is_file_deleted:
        retired_path.unlink()
        report.manual_steps = [text for text in report.manual_steps if text != INLINE_SECRET_TEXT]
    return render_template(
        "setup/erased.html",
        report=report,
        home_path=path,
        retired_path=retired_path,
        is_file_deleted=is_file_deleted,
    )


def _handle_pause_form() -> ResponseReturnValue:
    if "resume" in request.form:
        if is_withdrawn(read_entries(_get_consent_path())):
            raise PromptingError(_("The agreement was withdrawn. Record a new one first."))
        _execute_command(ResumeRecording())
    elif (minutes := request.form.get("minutes")) in PAUSE_LABEL_BY_MINUTES:
        if not g.handle.get_status().engine.is_paused:  # a stale form must not shorten a pause
            _execute_command(PauseRecording(float(minutes) if minutes else None))
    else:
        abort(400)
    return redirect(url_for(".privacy"), 303)


def _execute_command(command: PauseRecording | ResumeRecording) -> None:
    g.handle.execute_command(command)
    current_app.extensions["response_cache"].invalidate_home(g.name)


def _get_consent_path() -> Path:
    if g.name:
        return get_consent_path(get_installation().daemon.settings.state_directory, g.name)
    return get_draft_consent_path(get_session().editor.path)


def _get_consent_context(home: Home) -> dict[str, Any]:
    try:
        entries = read_entries(_get_consent_path())
    except PromptingError as error:  # pausing and erasing must remain possible
        return {"history": [], "warnings": [str(error)]}
    return {
        "history": [_describe_entry(home, entry) for entry in reversed(entries)],
        "is_withdrawn": is_withdrawn(entries),
        "is_outdated": bool(entries) and not entries[-1].covers_home(home),
    }


def _describe_entry(home: Home, entry: ConsentEntry) -> tuple[str, str]:
    """Return the decision as a sentence, and its date and time."""
    local_time = datetime.fromtimestamp(entry.time, home.zone)
    date_text = format_date(local_time.date(), DateStyle.LONG_YEAR)
    return (
        DECISION_TEXTS[entry.decision].format(name=entry.name),
        _("{date}, {time}", date=date_text, time=f"{local_time:%H:%M}"),
    )
