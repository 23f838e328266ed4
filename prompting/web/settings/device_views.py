"""The views of Home Assistant, sensors, speakers and contacts.

All but the speakers require the operator's role. Through them a carer could see other homes'
sensors on a shared broker, or make the daemon connect to any address.
"""

import asyncio

from flask import after_this_request, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.wrappers import Response

from prompting.daemon.commands import SendContactTest, SendMessage
from prompting.errors import PromptingError
from prompting.formatting import DAY, LANGUAGES, _, join_text, translate
from prompting.integrations.home_assistant.api import HomeAssistantApi, Inventory
from prompting.integrations.notifications.diagnostics import send_test_notification
from prompting.mqtt import test_publisher
from prompting.web.auth import require_role
from prompting.web.keys import Role
from prompting.web.settings import connections
from prompting.web.settings.blueprint import (
    blueprint,
    get_form_data,
    get_installation,
    get_next_url,
    get_session,
    get_snapshot,
    handle_post,
    list_faulty_sensors,
    propose_and_redirect,
    render_page,
    save_and_redirect,
)
from prompting.web.settings.sensor_selection import (
    MAX_DISCOVERED_ROWS,
    build_rows,
    list_replacements,
    poll_row_usage,
    select_sensors,
)
from prompting.web.settings.session import FlashMessage

_TOPIC_COOKIE = "prompting_ntfy_topic"
DEFAULT_TEST_TEXT = _("This is a test. There is nothing that you need to do.")


@blueprint.route("/connect", methods=["GET", "POST"], endpoint="connect")
@require_role(Role.OPERATOR)
def show_connection() -> ResponseReturnValue:
    """Show or set Home Assistant's address and token."""
    if get_installation().supervisor:
        return redirect(url_for(".index"), 303)

    def submit_form() -> ResponseReturnValue:
        address, token = request.form.get("address", ""), request.form.get("token", "")
        change = connections.connect_home_assistant(get_snapshot(), address, token)
        return save_and_redirect(change, get_next_url("connect"))

    return handle_post(submit_form) or render_page("connect")


@blueprint.route("/sensors", methods=["GET", "POST"], endpoint="sensors")
@require_role(Role.OPERATOR)
def show_sensors() -> ResponseReturnValue:
    """Show the home's and the discovered sensors, or apply the selection."""
    session = get_session()

    def submit_form() -> ResponseReturnValue:
        discovery = session.discovery or session.start_discovery(get_snapshot())
        change = select_sensors(get_snapshot(), discovery, get_form_data())
        return propose_and_redirect(change, get_next_url("sensors"))

    if response := handle_post(submit_form):
        return response
    home, warnings = get_snapshot().home, []
    try:
        session.sensor_rows = build_rows(home, session.start_discovery(get_snapshot()))
    except PromptingError as error:
        session.sensor_rows, session.discovery = build_rows(home, None), None
        broker_error = "" if home.home_assistant else get_installation().check_broker()
        warnings = [broker_error or str(error)]
    return render_page(
        "sensors",
        rows=session.sensor_rows,
        form=get_form_data(),
        faulty_ids=list_faulty_sensors(),
        list_replacements=list_replacements,
        warnings=warnings,
        max_rows=MAX_DISCOVERED_ROWS,
    )


@blueprint.get("/sensors/uses", endpoint="sensor_usage")
@require_role(Role.OPERATOR)
def get_sensor_usage() -> ResponseReturnValue:
    """Return JSON with each row's usage, and the keys of all rows discovered so far."""
    session = get_session()
    if not (discovery := session.discovery):
        return {"error": _("The sensors are no longer being followed. Open this page again.")}
    try:
        if discovery.is_incremental:
            session.sensor_rows = build_rows(get_snapshot().home, discovery)
        usage_by_key = poll_row_usage(session.sensor_rows, discovery)
    except PromptingError as error:
        return {"error": str(error)}
    return {
        "usage": {key: usage._asdict() for key, usage in usage_by_key.items()},
        "keys": [row.key for row in session.sensor_rows],
    }


@blueprint.route("/speakers", methods=["GET", "POST"], endpoint="speakers")
def show_speakers() -> ResponseReturnValue:
    """Show or set the speakers, or test the selection on the form."""
    survey, warnings = _fetch_survey()
    form = connections.merge_speaker_form(get_snapshot(), get_form_data() or None)
    voice, speaker_ids = "".join(form.values["voice"]), form.values["speaker"]

    def submit_form() -> ResponseReturnValue | None:
        snapshot = get_snapshot()
        form.raise_on_conflict()
        change = survey and connections.set_speakers(snapshot, survey, voice, speaker_ids)
        if "test" not in request.form:
            change = change or snapshot.build_change("", {})
            return save_and_redirect(change, get_next_url("speakers"))
        _play_test(voice, speaker_ids if survey else [], request.form.get("words", "")[:500])
        return None

    return handle_post(submit_form) or render_page(
        "speakers",
        survey=survey,
        form=form,
        warnings=warnings,
        test_text=translate(DEFAULT_TEST_TEXT, get_snapshot().home.language),
    )


def _play_test(voice: str, speaker_ids: list[str], text: str) -> None:
    home = get_snapshot().home
    text = text.strip() or translate(DEFAULT_TEST_TEXT, home.language)
    if home.home_assistant and speaker_ids:
        HomeAssistantApi.from_settings(home.home_assistant).play_speech(voice, speaker_ids, text)
    elif g.name and not (home.home_assistant and home.home_assistant.speakers):
        g.handle.execute_command(SendMessage(text))
    elif home.home_assistant:
        raise PromptingError(_("Tick a speaker to test."))
    elif error := get_installation().check_broker():
        raise PromptingError(error)
    else:
        broker = get_installation().daemon.settings.broker
        asyncio.run(test_publisher.publish_test_message(broker, home, text, alert=False))
    get_session().flash = FlashMessage(
        _("The test was sent. If nothing was heard, check the speaker's volume.")
    )


@blueprint.route("/contacts", methods=["GET", "POST"], endpoint="contacts")
@require_role(Role.OPERATOR)
def show_contacts() -> ResponseReturnValue:
    """Show the contacts in escalation order, or change them."""
    if response := handle_post(_handle_contact_form):
        return response
    survey, warnings = _fetch_survey()
    # The topic has to survive a reload while it is typed into another app, and is per browser.
    topic = request.form.get("topic") or request.cookies.get(_TOPIC_COOKIE)
    _set_topic_cookie(topic := topic or connections.generate_ntfy_topic())
    return render_page(
        "contacts",
        languages=LANGUAGES,
        warnings=warnings,
        topic=topic,
        phones=survey.phones if survey else [],
        server=connections.PUBLIC_NTFY_SERVER,
    )


def _set_topic_cookie(topic: str) -> None:
    """Store the ntfy topic that is on offer to this browser. "" deletes it."""

    @after_this_request
    def set_cookie(response: Response) -> Response:
        max_age, path = int(DAY) if topic else 0, url_for(".contacts")
        response.set_cookie(
            _TOPIC_COOKIE, topic[:60], max_age, path=path, httponly=True, samesite="Lax"
        )
        return response


def _handle_contact_form() -> ResponseReturnValue:
    form, return_url = request.form, url_for(".contacts")
    action, name, url = form.get("action"), form.get("name", ""), form.get("url", "")
    if action == "test":
        if g.name:
            g.handle.execute_command(SendContactTest(name))
        else:
            send_test_notification(get_snapshot().home, name)
        get_session().flash = FlashMessage(
            _("A test was sent to {name}. Check that it arrived, and was loud enough.", name=name)
        )
        return redirect(return_url, 303)
    snapshot = get_snapshot()
    if action == "remove":
        change = connections.remove_contact(snapshot, name)
        return save_and_redirect(change, return_url, join_text(" ", change.details))
    if action == "up":
        return save_and_redirect(connections.move_contact_up(snapshot, name), return_url)
    if action == "language":
        change = connections.set_contact_language(snapshot, name, form.get("language", ""))
        return save_and_redirect(change, return_url)
    if action == "heartbeat":
        return save_and_redirect(connections.set_heartbeat(snapshot, url), return_url)
    if action == "ntfy":
        url = connections.build_ntfy_url(form.get("server", ""), form.get("topic", ""))
    change = connections.add_contact(
        snapshot,
        name,
        phone=form.get("phone", ""),
        url=url,
        urgent_only="urgent_only" in form,
        heartbeat="heartbeat" in form or (False if "asks_heartbeat" in form else None),
        language=form.get("language", ""),
    )
    remark = _("{name} is now a contact. Send them a test.", name=name.strip())
    response = save_and_redirect(change, return_url, remark)
    if action == "ntfy":
        _set_topic_cookie("")
    return response


def _fetch_survey() -> tuple[Inventory | None, list[str]]:
    """Return Home Assistant's entities, or None and the error message."""
    snapshot = get_snapshot()
    try:
        return connections.fetch_survey(snapshot), []
    except PromptingError as error:
        return None, [str(error)]
