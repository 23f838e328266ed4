"""Changes to a home's external connections: Home Assistant, speakers, contacts and heartbeat."""

import re
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home.home_assistant import HomeAssistant
from prompting.home.secret import MAX_LENGTH, Secret
from prompting.home.values import KeyPath
from prompting.integrations.home_assistant.api import HomeAssistantApi, Inventory
from prompting.web.settings.change import Change, EditConflictError, Edits, HomeSnapshot, NewSecret
from prompting.web.settings.fields import Field, FieldKind, FormData
from prompting.web.settings.form_merge import MergedForm, merge_form
lazy from prompting.integrations.notifications.services import AppriseService  # Apprise takes 20 MB

PUBLIC_NTFY_SERVER = "https://ntfy.sh"

_SPEAKER_FIELDS = (
    Field("speaker", _("Where prompts are said"), FieldKind.MULTISELECT),
    Field("voice", _("Voice"), FieldKind.SELECT),
)
_HEARTBEAT_PATH: KeyPath = ("alerts", "heartbeat")
_TOPIC_ALPHABET = "abcdefghjkmnpqrstuvwxyz"
"""Without the letters that are mistaken for digits."""


def fetch_survey(snapshot: HomeSnapshot) -> Inventory | None:
    """Return the entities of the home's Home Assistant, or None if it has none configured."""
    settings = snapshot.home.home_assistant
    return HomeAssistantApi.from_settings(settings).fetch_inventory() if settings else None


def connect_home_assistant(snapshot: HomeSnapshot, address: str, token: str) -> Change:
    """Verify that Home Assistant at `address` accepts `token`, and return the change to use it."""
    address, token = address.strip(), "".join(token.split())
    if not (address and token):
        raise PromptingError(_("Give both Home Assistant's address and a token."))
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        # An address copied from the browser ends in the path of a dashboard.
        settings = {"url": f"{parts.scheme}://{parts.netloc}", "token": "-"}
        url = HomeAssistant.model_validate(settings).url
    except ValueError, ValidationError:
        raise PromptingError(
            _(
                "Give Home Assistant's address as your browser shows it, such as "
                "http://homeassistant.local:8123."
            )
        ) from None
    HomeAssistantApi(url, _validate_secret(token)).fetch_inventory()
    return set_home_assistant(snapshot, url, NewSecret(token))


def set_home_assistant(
    snapshot: HomeSnapshot, url: str, token: NewSecret | dict[str, str]
) -> Change:
    """Set Home Assistant's `url` and `token`, and retain its speakers."""
    edits: Edits = {("home_assistant", "url"): url, ("home_assistant", "token"): token}
    return snapshot.build_change(_("Connect to Home Assistant"), edits)


def merge_speaker_form(snapshot: HomeSnapshot, form: FormData | None) -> MergedForm:
    """Merge the speakers and the voice in `form` with those in the home file."""
    settings = snapshot.home.home_assistant
    current_values = {
        "speaker": list(settings.speakers) if settings else [],
        "voice": [settings.voice] if settings and settings.voice else [],
    }
    return merge_form(_SPEAKER_FIELDS, current_values, form)


def set_speakers(
    snapshot: HomeSnapshot, survey: Inventory, voice: str, speaker_ids: Collection[str]
) -> Change:
    """Use `speaker_ids`, each with its room. A room in the home file takes precedence."""
    rooms = {speaker.id: speaker.room for speaker in survey.speakers}
    if not set(speaker_ids) <= rooms.keys():
        raise PromptingError(_("Home Assistant no longer has that speaker. Choose again."))
    if speaker_ids and voice not in [entity.id for entity in survey.voices]:
        raise PromptingError(_("Choose a voice for the speakers."))
    current = snapshot.home.home_assistant.speakers if snapshot.home.home_assistant else {}
    speakers = {id: current.get(id) or room for id, room in rooms.items() if id in speaker_ids}
    edits: Edits = {("home_assistant", "voice"): voice} if speaker_ids else {}
    if speakers != current:
        edits["home_assistant", "speakers"] = speakers or None
    return snapshot.build_change(_("Change the speakers"), edits)


def generate_ntfy_topic() -> str:
    """Return an unguessable topic name that is easy to type on a phone."""
    groups = ("".join(secrets.choice(_TOPIC_ALPHABET) for _ in range(5)) for _ in range(4))
    return "-".join(["care", *groups])


def build_ntfy_url(server: str, topic: str) -> str:
    """Return the Apprise URL of `topic` on `server`."""
    match = re.fullmatch(r"(https?://)?([\w.-]+(?::\d+)?)/?", server.strip().lower())
    if not match:
        raise PromptingError(
            _("Give the ntfy server's address alone, such as {url}.", url=PUBLIC_NTFY_SERVER)
        )
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", topic.strip()):
        raise PromptingError(_("A topic has only letters, digits and hyphens."))
    scheme = "ntfy" if match[1] == "http://" else "ntfys"
    return f"{scheme}://{match[2]}/{topic.strip()}?mode=private"


def add_contact(
    snapshot: HomeSnapshot,
    name: str,
    *,
    phone: str = "",
    url: str = "",
    urgent_only: bool = False,
    heartbeat: bool | None = None,
    language: str = "",
) -> Change:
    """Append a contact. `heartbeat` is whether its topic gets the heartbeat, if that was asked."""
    if not (name := name.strip()):
        raise PromptingError(_("Give this person a name."))
    if name in snapshot.home.contacts:
        raise PromptingError(_("{name} is a contact already. Use another name.", name=name[:60]))
    contact: dict[str, Any] = {"phone": phone}
    if not phone:
        try:
            AppriseService(_validate_secret(url.strip()))
        except PromptingError:
            raise PromptingError(
                _("Messages cannot be sent to that address. Copy it again, whole.")
            ) from None
        contact = {"url": NewSecret(url.strip())}
    options = {"urgent_only": urgent_only, "language": language}
    edits: Edits = {
        ("contacts", name): contact | {key: value for key, value in options.items() if value}
    }
    if heartbeat and not phone:
        edits[_HEARTBEAT_PATH] = contact
    elif heartbeat is False:
        edits[_HEARTBEAT_PATH] = "none"  # it would otherwise be on by default
    return snapshot.build_change(_("Add {name} as a contact", name=name), edits)


def set_contact_language(snapshot: HomeSnapshot, name: str, language: str) -> Change:
    """Set the language of a contact's messages. "" means the home's."""
    if (contact := snapshot.get_raw_value(("contacts", name))) is None:
        raise EditConflictError(_("{name} is no longer a contact.", name=name[:60]))
    edits: Edits = {("contacts", name): {"url": contact}} if isinstance(contact, str) else {}
    edits["contacts", name, "language"] = language or None
    return snapshot.build_change(_("Change the language for {name}", name=name), edits)


def remove_contact(snapshot: HomeSnapshot, name: str) -> Change:
    """Remove a contact. If it received the heartbeat, move that to the first other ntfy contact."""
    contacts, heartbeat = snapshot.home.contacts, snapshot.home.alerts.heartbeat
    edits: Edits = {("contacts", name): None}
    details = []
    url = contacts[name].url if name in contacts else None
    if url and heartbeat and _is_same_secret(url, heartbeat.url):
        urls = {other: contact.url for other, contact in contacts.items() if other != name}
        successor = next((other for other, url in urls.items() if url and _is_ntfy(url)), None)
        if successor is None:
            edits[_HEARTBEAT_PATH] = None
            details.append(
                _("Nobody will now be told if the home falls silent, as in a power cut.")
            )
        else:
            raw_contact = snapshot.get_raw_value(("contacts", successor))
            settings = {"url": raw_contact["url"] if isinstance(raw_contact, dict) else raw_contact}
            if interval := snapshot.get_raw_value((*_HEARTBEAT_PATH, "every")):
                settings["every"] = interval
            edits[_HEARTBEAT_PATH] = settings
            details.append(_("{name} will now be told if the home falls silent.", name=successor))
    change = snapshot.build_change(_("Remove {name} as a contact", name=name), edits)
    return replace(change, details=details)


def _is_same_secret(first: Secret, second: Secret) -> bool:
    with suppress(PromptingError):
        return first.read_value() == second.read_value()
    return first == second


def _is_ntfy(url: Secret) -> bool:
    with suppress(PromptingError):
        return AppriseService(url.read_value()).ntfy is not None
    return False


def move_contact_up(snapshot: HomeSnapshot, name: str) -> Change:
    """Move a contact one position earlier in the escalation order."""
    return snapshot.build_change(_("Alert {name} sooner", name=name), {}, up=("contacts", name))


def set_heartbeat(snapshot: HomeSnapshot, url: str) -> Change:
    """Ping `url` periodically, or stop the heartbeat if `url` is empty."""
    if not (url := url.strip()):
        return snapshot.build_change(_("Stop sending the sign of life"), {_HEARTBEAT_PATH: "none"})
    if not url.lower().startswith(("https://", "http://")):
        raise PromptingError(_("Paste the whole address. It begins with https://."))
    secret = NewSecret(_validate_secret(url))
    return snapshot.build_change(_("Send a sign of life"), {_HEARTBEAT_PATH: {"url": secret}})


def _validate_secret(text: str) -> str:
    if not text or len(text) > MAX_LENGTH or not text.isprintable():
        raise PromptingError(_("That cannot be right. Copy it again, whole."))
    return text
