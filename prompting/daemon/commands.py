"""The commands that a person can give a running home, over MQTT or HTTP.

Field names are also the keys of the web API's request bodies. A field's type constrains only its
shape; `CommandDispatcher` and the engine validate its meaning.
"""

import datetime
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import ConfigDict, Field, FiniteFloat

from prompting.formatting import DAY
from prompting.journal.records import Annotation

MAX_TEXT_LENGTH = 500
"""Characters in the text of a prompt, message or reminder."""

Id = Annotated[str, Field(min_length=1, max_length=300)]


class _Command:
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Acknowledge(_Command):
    """Acknowledge an alert, or answer a prompt."""

    id: Id
    checked: bool = False
    """The carer has checked that the alert's condition has ended."""


@dataclass(frozen=True)
class AnswerPrompt(_Command):
    """Answer a prompt as the resident. Unlike `Acknowledge`, it never affects an alert."""

    id: Id


@dataclass(frozen=True)
class RequestHelp(_Command):
    """Call for help as the resident. A display retries it until the daemon responds."""

    seconds_ago: Annotated[float, Field(ge=0, le=DAY)] = 0.0


@dataclass(frozen=True)
class ReopenAlert(_Command):
    """Revoke the acknowledgement of an alert."""

    id: Id


@dataclass(frozen=True)
class Snooze(_Command):
    """Suppress ordinary prompts for `minutes`. Zero ends a snooze."""

    minutes: FiniteFloat


@dataclass(frozen=True)
class SetMode(_Command):
    """Change the mode to one of `MODES`."""

    mode: str


@dataclass(frozen=True)
class PauseRecording(_Command):
    """Stop recording and watching for `minutes`, or until `ResumeRecording` if that is None."""

    minutes: FiniteFloat | None = None


@dataclass(frozen=True)
class ResumeRecording(_Command):
    """End a pause, as soon as the home is connected to its broker."""


@dataclass(frozen=True)
class SendPrompt(_Command):
    """Send a manual prompt, even in shadow mode. An empty `text` selects the step's wording."""

    text: str = ""
    activity: str = ""
    step: str = ""
    level: int = 1
    not_after: FiniteFloat | None = None
    """The Unix time after which the sender has timed out, and the prompt is rejected."""


@dataclass(frozen=True)
class SendMessage(_Command):
    """Send the carer's own `text`. Unlike `SendPrompt`, it annotates no need for help."""

    text: str = ""
    not_after: FiniteFloat | None = None


@dataclass(frozen=True)
class AddReminder(_Command):
    """Schedule `text` at the time `at`. `Engine.add_reminder` describes the repeat rules."""

    text: str
    at: datetime.time
    on: datetime.date | None = None
    days: tuple[str, ...] = ()
    every: FiniteFloat | None = None
    until: datetime.time | None = None
    unless: tuple[Id, ...] = ()


@dataclass(frozen=True)
class RemoveReminder(_Command):
    """Delete one of the reminders that the status lists."""

    id: Id


@dataclass(frozen=True)
class SendContactTest(_Command):
    """Send the contact `name` a test notification, and wait until their service accepts it."""

    name: Id


@dataclass(frozen=True)
class MarkActivity(_Command):
    """Mark the start or the end of an activity."""

    activity: Id
    starts: bool


@dataclass(frozen=True)
class MarkStep(_Command):
    """Annotate the start of a step. The engine does not receive it."""

    activity: Id
    step: Id


@dataclass(frozen=True)
class MarkHelpNeeded(_Command):
    """Annotate that help is needed now. `CorrectAnnotation` can annotate a past time."""


@dataclass(frozen=True)
class RatePrompt(_Command):
    """Rate a sent or suppressed prompt. `helpful=None` withdraws the rating."""

    id: Id
    helpful: bool | None


@dataclass(frozen=True)
class RateAlert(_Command):
    """Mark the cause of an alert as normal, or withdraw that. The engine does not receive it."""

    id: Id
    normal: bool


@dataclass(frozen=True)
class CorrectAnnotation(_Command):
    """Replace the annotation `id` with `after`, provided that it still equals `before`.

    `before=None` creates it, and `after=None` deletes it. No prompt results, even if this ends or
    cancels an attempt that is in progress.
    """

    id: Id
    before: Annotation | None
    after: Annotation | None


type EngineCommand = (
    Acknowledge
    | AnswerPrompt
    | RequestHelp
    | ReopenAlert
    | Snooze
    | SetMode
    | SendPrompt
    | SendMessage
    | AddReminder
    | RemoveReminder
    | MarkActivity
)
"""These read nothing from the journal, so they run on the event loop."""

type AnnotationCommand = (
    MarkActivity | MarkStep | MarkHelpNeeded | RatePrompt | RateAlert | CorrectAnnotation
)
"""These are first checked against the journal, on the caller's thread."""

type Command = (
    EngineCommand | AnnotationCommand | PauseRecording | ResumeRecording | SendContactTest
)
