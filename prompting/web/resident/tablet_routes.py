"""The carer's view of the resident's tablet: its link, its set-up and its state."""

import ipaddress
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from flask import current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from prompting.daemon.status import HomeStatus
from prompting.daemon.tablets import (
    ASLEEP_TEXT,
    DISCONNECTED_TEXT,
    SOUND_TEXTS,
    SoundState,
    TabletReport,
    WakeMethod,
)
from prompting.formatting import _, format_time
from prompting.web.auth import SIGNED_IN_ELSEWHERE, get_access_control
from prompting.web.keys import Grant, Role
from prompting.web.routes import blueprint

WAKE_TEXTS = frozendict(
    {
        WakeMethod.WAKE_LOCK: _("The tablet is connected, and its screen is held awake."),
        WakeMethod.VIDEO: _("The tablet is connected, and its screen is awake."),
        WakeMethod.NONE: _(
            "The tablet is connected and awake, but only its own settings can keep the screen on."
        ),
    }
)


@blueprint.get("/tablet", endpoint="tablet")
def show_tablet_setup() -> ResponseReturnValue:
    """Render the tablet's link, and the steps that set it up."""
    key = get_access_control().keys.create_link_key(Grant(g.name, Role.RESIDENT))
    link = url_for("home.resident", key=key)
    if (origin := _get_app_origin()) is not None:
        link = origin and origin + link.removeprefix(request.script_root)
    return render_template("tablet.html", link=link)


@blueprint.get("/tablet/status")
def get_tablet_status() -> ResponseReturnValue:
    """Return sentences on the tablet's state. There are none if the home has no tablet."""
    return {"lines": _describe_tablets(g.handle.get_status())}


@blueprint.post("/tablet/remove")
def remove_tablet() -> ResponseReturnValue:
    """Stop expecting a tablet. In the app, which has no other links, also revoke its link."""
    if request.environ.get(SIGNED_IN_ELSEWHERE):
        get_access_control().keys.rotate_secret(g.name)
    g.handle.remove_tablets()
    return redirect(url_for("home.tablet", removed=1), 303)


def _get_app_origin() -> str | None:
    """Return the origin of the app's own port: "" if it is closed, and None outside the app."""
    installation = current_app.extensions.get("installation")
    if not (supervisor := installation and installation.supervisor):
        return None
    host, port = supervisor.fetch_local_address()
    browser_host = urlsplit(request.host_url).hostname or ""
    with suppress(ValueError):  # some tablets resolve no .local name, so an address is preferred
        if ipaddress.IPv4Address(browser_host).is_private:
            host = browser_host
    return f"http://{host}:{port}" if port else ""


def _describe_tablets(status: HomeStatus) -> list[dict[str, Any]]:
    if not (tablet := status.tablet):
        return []
    lines = [line for report in tablet.reports for line in _describe_report(report)]
    if not lines:
        time = format_time(tablet.last_seen_at, status.home.zone, status.time)
        lines = [(DISCONNECTED_TEXT, True), (_("It was last heard at {time}.", time=time), False)]
    return [{"text": text, "is_fault": is_fault} for text, is_fault in dict.fromkeys(lines)]


def _describe_report(report: TabletReport) -> list[tuple[str, bool]]:
    """Return each sentence, and whether it describes a fault."""
    if not report.is_visible:
        return [(ASLEEP_TEXT, True)]
    is_silent = report.sound in (SoundState.BLOCKED, SoundState.NO_VOICE)
    return [(WAKE_TEXTS[report.wake_method], False), (SOUND_TEXTS[report.sound], is_silent)]
