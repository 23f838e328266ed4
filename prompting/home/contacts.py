"""The home file's `contacts` and `alerts` sections."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import time
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prompting.errors import PromptingError
from prompting.formatting import HOUR, LANGUAGES, MINUTE, _
from prompting.home.secret import Secret
from prompting.home.values import (
    AnyCase,
    DailyWindow,
    DurationOrNever,
    Id,
    OrNone,
    PositiveDuration,
    Section,
    TimeOfDay,
    WindowSetting,
)

MAX_CONTACTS = 20

_NTFY_URL_PATTERN = re.compile(r"ntfys?://|https?://ntfy\.sh/", re.IGNORECASE)
_SYNTAX_ERROR = "give each contact a name and a url, as in daughter: {url: ntfys://HOST/TOPIC}"


def _validate_mapping(value: Any) -> Any:
    """Reject a URL in a position where the default validation error would quote it."""
    if not isinstance(value, dict) or any("://" in str(key) for key in value):
        raise ValueError(_SYNTAX_ERROR)
    return value


def _validate_url(url: Secret) -> Secret:
    if url.value and not re.match(r"[A-Za-z0-9]+://\S", url.read_value()):
        raise ValueError(_("expected a whole URL, such as ntfys://HOST/TOPIC"))
    return url


Url = Annotated[Secret, AfterValidator(_validate_url)]


def _parse_phone(name: str) -> str:
    if not re.fullmatch(r"(notify\.)?[a-z0-9_]{1,200}", name):
        raise ValueError(_("give Home Assistant's action for the phone, such as mobile_app_pixel"))
    return name.removeprefix("notify.")


def _validate_language(tag: str) -> str:
    if len(tag) > 35 or tag.partition("-")[0] not in LANGUAGES:
        raise ValueError(
            _(
                "alerts are not written in this language; choose {choices}",
                choices=", ".join(LANGUAGES),
            )
        )
    return tag


class Contact(Section):
    """A recipient of alerts, with an Apprise `url` or a Home Assistant `phone`."""

    url: Url | None = None
    phone: Annotated[str, AfterValidator(_parse_phone)] | None = None
    urgent_only: bool = False
    summary: bool | None = None
    """Whether they get the daily summary. By default only the first contact does."""
    language: Annotated[str, AfterValidator(_validate_language), AnyCase] | None = None
    """None: the home's."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else _validate_mapping(value)

    @model_validator(mode="after")
    def _validate_channel(self) -> Self:
        if (self.url is None) == (self.phone is None):
            raise ValueError(_("give either a url or a phone; for both, list the person twice"))
        return self


Contacts = Annotated[
    dict[Id, Contact], Field(max_length=MAX_CONTACTS), BeforeValidator(_validate_mapping)
]


class Heartbeat(Section):
    """Periodic requests to an external service, which alerts the carer when they stop."""

    url: Url
    """An HTTP URL to ping, or an Apprise URL of an ntfy topic."""
    every: PositiveDuration = 15 * MINUTE

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, dict) or value.keys() & {"file", "env"}:
            return {"url": value}
        if any("://" in str(key) for key in value):
            raise ValueError("write url: before the address")
        return value


class Alerts(Section):
    """Escalation timeouts, quiet hours, the daily summary and the heartbeat."""

    urgent_next_after: DurationOrNever = 5 * MINUTE
    next_after: DurationOrNever = 4 * HOUR
    """The timeout for an acknowledgement, after which the alert escalates to the next contact."""
    quiet: Annotated[WindowSetting | None, OrNone] = DailyWindow(time(22), time(7))
    """Non-urgent alerts are delayed until the end of this window."""
    summary: Annotated[TimeOfDay | None, OrNone] = time(20)
    heartbeat: Annotated[Heartbeat | None, OrNone] = None
    """The explicit setting. `resolve_heartbeat` applies the default."""

    @property
    def has_default_heartbeat(self) -> bool:
        """Whether `heartbeat` is neither given nor switched off with `none`."""
        return "heartbeat" not in self.model_fields_set

    def resolve_heartbeat(self, contacts: Mapping[str, Contact]) -> Heartbeat | None:
        """Return the effective heartbeat: by default, to the first of `contacts` that uses ntfy."""
        if not self.has_default_heartbeat:
            return self.heartbeat
        for url in filter(None, (contact.url for contact in contacts.values())):
            with suppress(PromptingError):  # an unreadable secret is reported for its contact
                if _NTFY_URL_PATTERN.match(url.read_value()):
                    return Heartbeat.model_construct(url=url)
        return None

    def list_summary_recipients(self, contacts: Mapping[str, Contact]) -> list[str]:
        """Return who gets the daily summary. The default is the first contact not `urgent_only`."""
        default = next((name for name, c in contacts.items() if not c.urgent_only), None)
        return [
            name
            for name, contact in contacts.items()
            if self.summary and (name == default if contact.summary is None else contact.summary)
        ]
