"""The views of the set-up's first and last steps, of the settings index, and of going live."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from flask import abort, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from prompting.daemon.commands import SetMode
from prompting.errors import PromptingError
from prompting.formatting import (
    LANGUAGES,
    _,
    capitalize_first,
    end_sentence,
    format_time,
    join_text,
)
from prompting.home.summary import NO_CONTACTS_WARNING, find_warnings
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.web.language import get_language
from prompting.web.settings.blueprint import (
    blueprint,
    get_installation,
    get_next_url,
    get_session,
    get_snapshot,
    get_undoable_change,
    handle_post,
    is_operator,
    list_faulty_sensors,
    render_page,
    require_running_home,
)
from prompting.web.settings.entries import iter_entries, list_time_zones
from prompting.web.settings.session import FlashMessage
from prompting.web.settings.shadow_report import (
    MIN_SHADOW_DAYS,
    build_shadow_report,
    count_shadow_days,
)

MAX_LISTED_PROMPTS = 100


@blueprint.route("/", methods=["GET", "POST"], endpoint="index")
def show_index() -> ResponseReturnValue:
    """Show a running home's settings, or the first step of the set-up."""
    return _show_settings() if g.name else handle_post(_handle_welcome_form) or _show_welcome()


def _show_settings() -> ResponseReturnValue:
    if request.method == "POST":  # load a file that was edited by hand
        get_session().reload_home()
        return redirect(url_for("entrance.homes"), 303)
    home = get_snapshot().home
    broker_error = "" if g.handle.online else get_installation().check_broker()
    warnings = [broker_error] if broker_error else []
    with suppress(PromptingError):
        warnings = warnings or list(g.handle.get_status().errors)
    return render_page(
        "settings",
        entries=list(iter_entries(home)),
        last_change=get_undoable_change(),
        writable=get_session().editor.is_writable,
        edited_by_hand=home != g.handle.home,
        warnings=warnings,
        faulty_sensors=[
            home.sensors[id].name for id in list_faulty_sensors() if id in home.sensors
        ],
    )


def _handle_welcome_form() -> ResponseReturnValue:
    name, zone, language = (request.form.get(key, "") for key in ("name", "zone", "language"))
    get_installation().configure_draft(name, zone, language)
    return redirect(get_next_url("index"), 303)


def _show_welcome() -> ResponseReturnValue:
    installation = get_installation()
    if not (installation.daemon.homes or installation.files.is_empty):
        if errors := installation.files.load_all():  # the invalid files may have been corrected
            raise PromptingError(join_text("\n", map(str, errors)))
        return redirect(url_for("entrance.homes"), 303)
    warnings = [installation.check_broker()]
    values: Mapping[str, str] = {"name": "", "zone": "", "language": get_language()}
    if request.method == "POST":
        values = request.form
    elif installation.draft and installation.draft.exists:
        home = get_snapshot().home
        values = {"name": home.display_name, "zone": str(home.zone), "language": home.language}
    elif supervisor := installation.supervisor:
        try:
            survey = HomeAssistantApi(supervisor.websocket_url, supervisor.token).fetch_inventory()
            values = {"name": "", "zone": survey.zone, "language": survey.language.split("-")[0]}
        except PromptingError as error:
            warnings.append(str(error))
    return render_page(
        "welcome",
        values=values,
        zones=list_time_zones(),
        languages=LANGUAGES,
        warnings=[*filter(None, warnings)],
    )


@blueprint.route("/review", methods=["GET", "POST"], endpoint="review")
def show_review() -> ResponseReturnValue:
    """Show all settings of the draft, or start it in shadow mode."""
    if g.name:
        abort(404)

    def start_home() -> ResponseReturnValue:
        name = get_installation().start_draft()
        return redirect(url_for("settings.trial", name=name) if name else url_for(".index"), 303)

    if response := handle_post(start_home):
        return response
    draft = get_installation().draft
    if "error" in g and not (draft and draft.exists):
        raise PromptingError(g.error)  # the home file was saved, but could not be started
    home = get_session().editor.read_snapshot().home
    broker_error = "" if "error" in g else get_installation().check_broker()
    return render_page(
        "review",
        draft=home,
        rules=[entry for entry in iter_entries(home) if len(entry.key_path) > 1],
        # The template has its own text for a home without contacts.
        notes=[
            end_sentence(capitalize_first(warning))
            for warning in find_warnings(home)
            if warning != NO_CONTACTS_WARNING
        ],
        warnings=[broker_error] if broker_error else [],
    )


@blueprint.get("/trial", endpoint="trial")
@require_running_home
def show_shadow_report() -> ResponseReturnValue:
    """Show the prompts that shadow mode suppressed."""
    status = g.handle.get_status()
    home, now = status.home, status.time
    report = build_shadow_report(home, g.handle.journal, now)
    latest_prompts = reversed(report.prompts[-MAX_LISTED_PROMPTS:])
    return render_page(
        "trial",
        report=report,
        prompts=[(format_time(prompt.time, home.zone, now), prompt) for prompt in latest_prompts],
        is_shadow=status.engine.shadow,
        min_days=MIN_SHADOW_DAYS,
    )


@blueprint.post("/trial", endpoint="go_live")
@require_running_home
def enable_live_mode() -> ResponseReturnValue:
    """Switch to live mode, in the home file too, in case the journal is ever lost."""
    session, is_saved = get_session(), False
    if session.editor.is_writable:
        change = session.editor.read_snapshot().build_change(_("Go live"), {("mode",): "live"})
        session.flash = FlashMessage(session.save_change(change, is_operator()))
        is_saved = not change.is_empty
    try:
        g.handle.execute_command(SetMode("live"))
    except PromptingError as error:
        if not is_saved:
            raise
        session.flash = FlashMessage(
            _("Saved: Go live. It could not be recorded: {reason}", reason=error)
        )
    return redirect(url_for(".trial"), 303)


@blueprint.app_template_global("get_shadow_progress")
def get_shadow_progress() -> dict[str, Any] | None:
    """Return the length of shadow mode for the carer's first page, or None for a live home."""
    with suppress(PromptingError):
        if (status := g.handle.get_status()).engine.shadow:
            day_count = count_shadow_days(g.handle.journal, status.time)
            return {"day_count": int(day_count), "is_long_enough": day_count >= MIN_SHADOW_DAYS}
    return None
