"""The notification state that is stored in the journal. Each alias is a stored key."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, with_config

from prompting.formatting import Translatable

TECHNICAL_FAULT_KINDS = frozenset({"gap", "sensor", "clock", "battery"})


def generate_reply_code() -> str:
    """Return the unguessable token that a notification's button sends back."""
    return secrets.token_hex(8)


@with_config(ConfigDict(extra="forbid"))
@dataclass
class QueueEntry:
    """One alert, with its repeats and its resolution. A contact gets only the latest revision."""

    alert_id: Annotated[str, Field(alias="id")]
    updated_at: Annotated[float, Field(alias="time")]
    text: Annotated[Translatable, Field(alias="text")]
    urgent: Annotated[bool, Field(alias="urgent")] = False
    kind: Annotated[str, Field(alias="kind")] = ""
    reply_code: Annotated[str, Field(alias="code")] = field(default_factory=generate_reply_code)
    acknowledged_by: Annotated[str | None, Field(alias="seen_by")] = None
    """The contact's name, or "" if it was acknowledged in another way."""
    resolution_text: Annotated[Translatable, Field(alias="ending")] = ""
    """The text that reported the end of the condition."""
    latched: Annotated[bool, Field(alias="latched")] = False
    """The condition has ended, but the alert escalates until it is acknowledged."""
    escalated_to: Annotated[list[str], Field(alias="asked")] = field(default_factory=list)
    escalated_at: Annotated[float, Field(alias="asked_at")] = 0.0
    """When the last of `escalated_to` was added. For the summary, its scheduled time."""
    pending_contacts: Annotated[list[str], Field(alias="owed")] = field(default_factory=list)
    failed_contacts: Annotated[list[str], Field(alias="failed")] = field(default_factory=list)
    sent_at: Annotated[dict[str, float], Field(alias="sent")] = field(default_factory=dict)
    revision: Annotated[int, Field(alias="revision")] = 0
    """Incremented by each change, so that a change during a send is not marked as sent."""
    rule: Annotated[str, Field(alias="rule")] = ""
    is_long_outage: Annotated[bool, Field(alias="long_outage")] = False
    """It is an outage that ended unreported, as a power cut does, and is too long to drop."""

    @property
    def is_resolved(self) -> bool:
        """Whether the condition has ended and needs no acknowledgement."""
        return bool(self.resolution_text) and not self.latched

    @property
    def is_open(self) -> bool:
        """Whether the alert is neither acknowledged nor resolved."""
        return self.acknowledged_by is None and not self.is_resolved

    @property
    def is_loud(self) -> bool:
        """Whether its messages are sent with the service's highest priority."""
        return self.urgent and self.is_open

    @property
    def is_technical_fault(self) -> bool:
        """Whether it is a non-urgent alert about the equipment, and not about the resident."""
        return self.kind in TECHNICAL_FAULT_KINDS and not (self.urgent or self.is_long_outage)

    def set_pending(self, contacts: list[str]) -> None:
        """Start a new revision, to be sent to `contacts` only."""
        self.pending_contacts = list(dict.fromkeys(contacts))
        self.failed_contacts = [name for name in self.failed_contacts if name in contacts]
        self.revision += 1


@with_config(ConfigDict(extra="forbid"))
@dataclass
class SenderState:
    """All that the sender needs after a restart. It holds contacts' names, but no URL."""

    entries: Annotated[list[QueueEntry], Field(alias="entries")] = field(default_factory=list)
    last_summary_at: Annotated[float, Field(alias="summarised")] = field(default_factory=time.time)
    last_delivered_at: Annotated[dict[str, float], Field(alias="delivered")] = field(
        default_factory=dict
    )


_ADAPTER = TypeAdapter(SenderState)


def deserialize_state(stored: dict[str, Any]) -> SenderState:
    """Raise `ValueError` if `stored` has an unknown key or an invalid value."""
    return _ADAPTER.validate_python(stored)


def serialize_state(state: SenderState) -> dict[str, Any]:
    """Return a JSON-compatible copy of `state`, with the stored keys."""
    stored: dict[str, Any] = _ADAPTER.dump_python(state, by_alias=True)
    return stored
