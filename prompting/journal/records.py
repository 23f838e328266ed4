"""The typed records of a journal, with their one encoder and one decoder.

A record is an engine `Decision` or one of the classes below. It is stored as a row of time, kind
and JSON object. `_FORMATS` declares each kind and its stored keys apart from the class and field
names, so those can be renamed without a migration. A translatable field is stored as its English
text, with its message node under the same key in the object `messages`.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter

from prompting.engine.decisions import (
    Alert,
    Assignment,
    DailyMeasures,
    Decision,
    Outcome,
    Presence,
    Progress,
    Prompt,
    Reason,
    Silence,
    Suppressed,
    VisitOutcome,
)
from prompting.formatting import Message

Name = Annotated[str, Field(min_length=1, max_length=200)]


class _Annotation(BaseModel):
    """Field names are also keys in the journal and in the web API, so they are fixed."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class AttemptAnnotation(_Annotation):
    """An attempt as a person annotated it. Each of `steps` is a start time and a step id."""

    kind: Literal["attempt"] = "attempt"
    activity: Name
    start: FiniteFloat
    end: FiniteFloat | None = None
    steps: tuple[tuple[FiniteFloat, Name], ...] = ()

    @property
    def last_time(self) -> float:
        """The time of the last mark, which is `end` if that is set."""
        return max([self.start, self.end or self.start, *(time for time, _ in self.steps)])

    @property
    def step(self) -> str | None:
        """The id of the step that was marked last."""
        return self.steps[-1][1] if self.steps else None


class HelpAnnotation(_Annotation):
    """A time that a person annotated as needing a prompt."""

    kind: Literal["help"] = "help"
    time: FiniteFloat


Annotation = Annotated[AttemptAnnotation | HelpAnnotation, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class UnsentRecord:
    """A prompt was not delivered to the resident."""

    time: float
    prompt_id: str
    reason: str


@dataclass(frozen=True, slots=True)
class MessageRecord:
    """A manual prompt was the carer's own message, so it annotates no need for help."""

    time: float
    prompt_id: str


@dataclass(frozen=True, slots=True)
class OutageStartRecord:
    """No sensor event was received from `time` until the next `OutageEndRecord`."""

    time: float


@dataclass(frozen=True, slots=True)
class OutageEndRecord:
    """Sensor events are received again."""

    time: float


@dataclass(frozen=True, slots=True)
class PauseRecord:
    """Recording was paused or resumed. The pause is also recorded as an outage."""

    time: float
    is_paused: bool


@dataclass(frozen=True, slots=True)
class BacklogRecord:
    """All events of `sensors` that occurred during the outage are about to be delivered."""

    time: float
    sensors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LateEventRecord:
    """The non-live event received at `time` occurred between `earliest` and `latest`.

    The two are equal if the message had a timestamp. Otherwise they span the outage.
    """

    time: float
    sensor: str
    value: str
    earliest: float
    latest: float


@dataclass(frozen=True, slots=True)
class AckRecord:
    """An alert was acknowledged, or a prompt was answered."""

    time: float
    id: str
    checked: bool = False
    """The carer also confirmed that the alert's condition has ended."""


@dataclass(frozen=True, slots=True)
class ReopenRecord:
    """The acknowledgement of an alert was revoked."""

    time: float
    alert_id: str


@dataclass(frozen=True, slots=True)
class DeliveryRecord:
    """A contact's notification service accepted an alert, or failed with `error_message`."""

    time: float
    alert_id: str
    contact: str
    succeeded: bool
    error_message: str = ""


@dataclass(frozen=True, slots=True)
class AnswerRecord:
    """A contact pressed a notification's button. An `AckRecord` follows."""

    time: float
    alert_id: str
    contact: str


@dataclass(frozen=True, slots=True)
class SnoozeRecord:
    """Ordinary prompts were snoozed. Zero `minutes` ends a snooze."""

    time: float
    minutes: float


@dataclass(frozen=True, slots=True)
class ModeRecord:
    """The home's mode was changed."""

    time: float
    mode: str


@dataclass(frozen=True, slots=True)
class ActivityRecord:
    """An activity boundary was marked. If it is not `live`, `time` is only its arrival time."""

    time: float
    activity: str
    starts: bool
    live: bool = True


@dataclass(frozen=True, slots=True)
class StepRecord:
    """The start of a step was marked."""

    time: float
    activity: str
    step: str


@dataclass(frozen=True, slots=True)
class HelpNeededRecord:
    """A person marked that a prompt was needed at `time`."""

    time: float


@dataclass(frozen=True, slots=True)
class FeedbackRecord:
    """A prompt was rated. `helpful=None` withdraws the rating."""

    time: float
    prompt_id: str
    helpful: bool | None


@dataclass(frozen=True, slots=True)
class AlertRatingRecord:
    """A carer marked the cause of an alert as normal, or withdrew that mark."""

    time: float
    alert_id: str
    is_normal: bool


@dataclass(frozen=True, slots=True)
class CorrectionRecord:
    """An annotation was replaced, created (`before=None`) or deleted (`after=None`)."""

    time: float
    id: str
    before: Annotation | None
    after: Annotation | None


type JournalRecord = (
    Decision
    | UnsentRecord
    | MessageRecord
    | OutageStartRecord
    | OutageEndRecord
    | PauseRecord
    | BacklogRecord
    | LateEventRecord
    | AckRecord
    | ReopenRecord
    | DeliveryRecord
    | AnswerRecord
    | SnoozeRecord
    | ModeRecord
    | ActivityRecord
    | StepRecord
    | HelpNeededRecord
    | FeedbackRecord
    | AlertRatingRecord
    | CorrectionRecord
)


class _Format(NamedTuple):
    record_type: type[Any]
    kind: str
    field_by_key: dict[str, str]


def _create_format(record_type: type[Any], kind: str, stored_keys: str = "") -> _Format:
    """Pair `stored_keys` with the fields of `record_type` in order, skipping `time`."""
    field_names = [field.name for field in fields(record_type) if field.name != "time"]
    if len(keys := stored_keys.split()) != len(field_names):
        raise TypeError(f"declare one stored key for each field of {record_type.__name__}")
    return _Format(record_type, kind, dict(zip(keys, field_names, strict=True)))


_FORMATS = (
    _create_format(
        Prompt, "prompt", "id expires activity step level text reason media shadow room kind told"
    ),
    _create_format(Alert, "alert", "id kind text urgent repeat over rule"),
    _create_format(
        Suppressed, "suppressed", "activity step reason held_by kind level text id told"
    ),
    _create_format(Assignment, "assignment", "activity step kind since seed probability withheld"),
    _create_format(Progress, "progress", "activity step"),
    _create_format(Presence, "presence", "state since room got_up"),
    _create_format(Outcome, "outcome", "activity started result helped alerted openings"),
    _create_format(DailyMeasures, "daily_measures", "date values"),
    _create_format(VisitOutcome, "visit", "visit opens result arrived_at left_at"),
    _create_format(Silence, "silence", "reasons"),
    _create_format(UnsentRecord, "unsent", "id why"),
    _create_format(MessageRecord, "message", "id"),
    _create_format(OutageStartRecord, "gap"),
    _create_format(OutageEndRecord, "resume"),
    _create_format(PauseRecord, "pause", "paused"),
    _create_format(BacklogRecord, "backlog", "sensors"),
    _create_format(LateEventRecord, "late_event", "sensor value earliest latest"),
    _create_format(AckRecord, "ack", "id checked"),
    _create_format(ReopenRecord, "reopen", "id"),
    _create_format(DeliveryRecord, "delivery", "alert contact ok why"),
    _create_format(AnswerRecord, "answer", "alert contact"),
    _create_format(SnoozeRecord, "snooze", "minutes"),
    _create_format(ModeRecord, "mode", "mode"),
    _create_format(ActivityRecord, "activity", "activity starts live"),
    _create_format(StepRecord, "step", "activity step"),
    _create_format(HelpNeededRecord, "help_needed"),
    _create_format(FeedbackRecord, "feedback", "id helpful"),
    _create_format(AlertRatingRecord, "alert_rating", "id normal"),
    _create_format(CorrectionRecord, "correction", "id before after"),
)
_REASON_FORMAT = _create_format(Reason, "", "activity step cause text")
_FORMAT_BY_TYPE = {entry.record_type: entry for entry in _FORMATS}
_FORMAT_BY_KIND = {entry.kind: entry for entry in _FORMATS}
_ANNOTATION_ADAPTER: TypeAdapter[Annotation | None] = TypeAdapter(Annotation | None)


def get_stored_kind(record_type: type) -> str:
    """Return the value of the `kind` column for records of `record_type`."""
    return _FORMAT_BY_TYPE[record_type].kind


def is_manual_prompt(record: JournalRecord) -> bool:
    """Return whether `record` is a prompt that a person sent, rather than the engine."""
    return isinstance(record, Prompt) and record.kind == "by hand"


def encode_record(record: JournalRecord) -> tuple[str, dict[str, Any]]:
    """Return the stored kind and the JSON object of `record`."""
    record_format = _FORMAT_BY_TYPE[type(record)]
    data = _encode_fields(record_format, record)
    match record:
        case Prompt():
            data["by_hand"] = is_manual_prompt(record)
        case Silence():
            data["reasons"] = [_encode_fields(_REASON_FORMAT, item) for item in record.reasons]
        case CorrectionRecord():
            data["before"] = record.before and record.before.model_dump()
            data["after"] = record.after and record.after.model_dump()
    return record_format.kind, data


def decode_record(time: float, kind: str, data: dict[str, Any]) -> JournalRecord | None:
    """Decode a row of any release. Return None if `kind` is unknown or `data` is corrupt."""
    try:
        record_format = _FORMAT_BY_KIND[kind]
        arguments = _decode_fields(record_format, data | _convert_values(time, kind, data))
        record: JournalRecord = record_format.record_type(time=time, **arguments)
    except AttributeError, LookupError, TypeError, ValueError:
        return None
    return record


def _convert_values(time: float, kind: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return nested values in their Python types, and values that release 0.1.0 did not store."""
    match kind:
        case "prompt" if data.get("by_hand"):
            return {"kind": "by hand"}
        case "alert" if "repeat" not in data:
            return {
                "repeat": int(data["id"].partition(".")[2] or 0),
                "urgent": data["kind"] in ("hazard", "medicine"),
            }
        case "suppressed" if not data.get("id"):  # stored feedback refers to this synthetic id
            return {"id": f"held@{time}@{data['activity']}"}
        case "silence":
            reasons = (_decode_fields(_REASON_FORMAT, reason) for reason in data["reasons"])
            return {"reasons": tuple(Reason(**arguments) for arguments in reasons)}
        case "outcome":
            return {"openings": tuple(map(tuple, data.get("openings", ())))}
        case "backlog":
            return {"sensors": tuple(data["sensors"])}
        case "correction":
            return {
                key: _ANNOTATION_ADAPTER.validate_python(data[key]) for key in ("before", "after")
            }
    return {}


def _encode_fields(record_format: _Format, value: object) -> dict[str, Any]:
    data = {key: getattr(value, name) for key, name in record_format.field_by_key.items()}
    if nodes := {key: text.node for key, text in data.items() if isinstance(text, Message)}:
        data["messages"] = nodes
    return data


def _decode_fields(record_format: _Format, data: dict[str, Any]) -> dict[str, Any]:
    if "messages" in data:
        data = data | {key: Message(data[key], node) for key, node in data["messages"].items()}
    return {name: data[key] for key, name in record_format.field_by_key.items() if key in data}
