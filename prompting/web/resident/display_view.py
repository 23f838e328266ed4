"""The JSON documents that the resident's display renders. They hold no reason and no fault."""

from enum import StrEnum
from typing import Any

from prompting.daemon.status import HomeStatus
from prompting.engine.decisions import Prompt
from prompting.engine.policy.recordable import NIGHT_RULE_IDS, Utterance, is_neutral_check
from prompting.engine.status import ConditionState
from prompting.formatting import LANGUAGES, _, capitalize_first, format_weekday, pgettext
from prompting.home import Home
from prompting.journal.media_store import MediaKind, MediaStore
from prompting.summaries import lanes
from prompting.web.resident.orientation import get_night, is_displayable, list_upcoming_events

PROMPT_LEASE = 30.0
"""A display that loses its connection removes a prompt after this long, or when it expires."""


class ResponseKind(StrEnum):
    """The meaning of a prompt's main button."""

    DONE = "done"
    CHECKED = "checked"
    THANKS = "thanks"
    FINE = "fine"


class HelpState(StrEnum):
    """The state of a call for help that has reached the daemon."""

    CALLING = "calling"
    ACKNOWLEDGED = "acknowledged"


# Translators: the resident, who has dementia, reads these. Use the polite form and short words.
TEXTS = frozendict(
    done=pgettext("resident's button", "Done"),
    checked=pgettext("resident's button", "I have checked"),
    thanks=pgettext("resident's button", "Thank you"),
    fine=pgettext("resident's button", "I am fine"),
    help=pgettext("resident's button", "I need help"),
    night=_("It is night"),
    next=_("Coming up today"),
    calling=_("We are trying to reach someone for you."),
    acknowledged=_("Someone has seen your call for help."),
    undelivered=_("Your call has not got through yet. Please telephone someone."),
)
NEUTRAL_TEXTS = frozendict(
    dict.fromkeys(ResponseKind, "OK"),
    help="SOS",
    night="☾",
    next="",
    calling="SOS …",
    acknowledged="SOS ✓",
    undelivered="SOS ✗ ☎",
)
"""For a home whose language has no catalog."""


def build_settings_view(home: Home) -> dict[str, Any]:
    """Return what the display needs to show the day and the time with no connection."""
    night, has_catalog = get_night(home), _has_catalog(home)
    return {
        "language": home.language,
        "zone": lanes.get_zone_name(home),
        "night": [f"{night.start:%H:%M}", f"{night.end:%H:%M}"],
        "texts": dict(TEXTS if has_catalog else NEUTRAL_TEXTS),
        "headings": [_list_headings(index) for index in range(7)] if has_catalog else None,
    }


def build_display_view(status: HomeStatus, media: MediaStore) -> dict[str, Any]:
    """Return the prompt to display, the upcoming events, and the state of any call for help."""
    calls = [  # an `UNKNOWN` one is a call that an outage may have lost, with no press observed
        condition
        for condition in status.engine.conditions
        if condition.kind == "sos" and condition.state == ConditionState.ACTIVE
    ]
    is_acknowledged = all(call.acknowledged for call in calls)
    prompt = get_displayed_prompt(status)
    return {
        "time": status.time,
        "prompt": prompt and _build_prompt_view(status, prompt, media),
        "upcoming": list_upcoming_events(status.home, status.time, status.engine),
        "help": (HelpState.ACKNOWLEDGED if is_acknowledged else HelpState.CALLING)
        if calls
        else None,
    }


def get_displayed_prompt(status: HomeStatus) -> Prompt | None:
    """Return the current prompt. A state of an earlier release may hold a shadow one."""
    prompt = status.engine.prompt
    return prompt if prompt and not prompt.shadow else None


def get_utterance(prompt: Prompt) -> Utterance:
    """Return the utterance that selects the media of `prompt`."""
    return Utterance(prompt.text, prompt.activity, prompt.step)


def _build_prompt_view(status: HomeStatus, prompt: Prompt, media: MediaStore) -> dict[str, Any]:
    home, utterance = status.home, get_utterance(prompt)
    is_check = is_neutral_check(home, utterance)
    return {
        "id": prompt.id,
        "text": prompt.text,
        "title": "" if is_check else _get_title(home, prompt),
        "response_kind": ResponseKind.CHECKED if is_check else _get_response_kind(prompt),
        "has_help_button": prompt.kind == "watch",
        "has_recording": bool(media.find_file(home, utterance, MediaKind.RECORDING)),
        "has_picture": bool(media.find_file(home, utterance, MediaKind.PICTURE)),
        "media": prompt.media,
        "may_speak": status.time < prompt.expires,
        "seconds_left": max(prompt.expires - status.time, PROMPT_LEASE),
    }


def _get_title(home: Home, prompt: Prompt) -> str:
    if prompt.kind == "watch":
        return ""
    if subject := home.activities.get(prompt.activity) or home.routines.get(prompt.activity):
        return capitalize_first(subject.name) if is_displayable(subject.name) else ""
    if not _has_catalog(home):
        return ""
    return _("A reminder") if prompt.kind == "reminder" else _("A message for you")


def _get_response_kind(prompt: Prompt) -> ResponseKind:
    if prompt.kind == "watch":
        return ResponseKind.THANKS if prompt.activity in NIGHT_RULE_IDS else ResponseKind.FINE
    return ResponseKind.DONE if prompt.activity else ResponseKind.THANKS


def _has_catalog(home: Home) -> bool:
    return home.language.partition("-")[0] in LANGUAGES


def _list_headings(weekday_index: int) -> list[str]:
    weekday = format_weekday(weekday_index)
    headings = (
        # Translators: the resident's clock, from the end of the night until noon.
        _("{weekday} morning", weekday=weekday),
        # Translators: the resident's clock, from noon until 18:00.
        _("{weekday} afternoon", weekday=weekday),
        # Translators: the resident's clock, from 18:00 until the night.
        _("{weekday} evening", weekday=weekday),
    )
    return [capitalize_first(heading) for heading in headings]
