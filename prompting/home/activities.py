"""The schema of activities and steps. With `evidence` they are rule-based; without, learned."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from prompting.formatting import HOUR, MINUTE, _, ngettext
from prompting.home.pattern import Pattern
from prompting.home.recurrence import ReminderSchedule
from prompting.home.values import (
    AnyCase,
    Duration,
    Id,
    KeyPath,
    OneOrMore,
    PositiveDuration,
    Section,
    SensorIds,
    Text,
    raise_errors,
    suggest_spelling,
)

MAX_STEPS = 200
LEARNED_START_ERRORS = frozendict(
    medicine=_(
        "a dose cannot be learned, since motion does not show whether medicine was taken; "
        "remove start: learned, and add a dose under `medicine`, with a sensor on its box"
    ),
    hazard=_(
        "the start of a hazardous activity is never prompted, so it cannot be learned; "
        "remove start: learned"
    ),
)
_MEAL_PATTERN = re.compile(
    r"breakfast|lunch|dinner|supper|meal|frühstück|essen|abendbrot|desayuno|almuerzo|comida"
    r"|\bcena\b|déjeuner|dîner|repas",
    re.IGNORECASE,
)


def _validate_link(link: str) -> str:
    if not link.lower().startswith(("http://", "https://", "/")):
        raise ValueError(_("expected a link that starts with https://, http:// or /"))
    return link


class Wording(Section):
    """Level 1 is the hint, level 2 the instruction, and level 3 the instruction with `media`."""

    hint: Text = ""
    instruction: Text = ""
    media: Annotated[Text, AfterValidator(_validate_link)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, raw: Any) -> Any:
        return {"hint": raw, "instruction": raw} if isinstance(raw, str) else raw


class Step(Section):
    """One step of an activity, and the sensors that indicate it."""

    id: Id
    name: Text = ""
    wording: Wording = Field(default_factory=Wording)
    hazard: bool = False
    medicine: bool = False
    evidence: SensorIds = Field(default_factory=list)
    """The ids of the sensors that indicate this step."""
    needs: Annotated[Literal["any", "all"], AnyCase] = "any"
    state: Annotated[Literal["on", "off"], AnyCase] = "on"
    """An `off` step is done for as long as all of its sensors are off."""
    lasting: Duration = 0.0
    optional: bool = False
    starts: bool = False
    """Whether this step starts the activity. By default, the first required step does."""
    after: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """The ids of steps that must precede this one; otherwise it is an order error."""
    counts_after: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """The ids of steps before whose completion `evidence` is ignored."""
    patience: PositiveDuration | None = None
    look_back: Duration | None = None
    skip_after: Duration | None = None
    """None: the activity's setting applies."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, raw: Any) -> Any:
        return {"id": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.name = self.name or self.id.replace("_", " ").replace("-", " ")
        raise_errors(
            ((key,), _("this works only for a step that turns something on; remove it"))
            for key in ("lasting", "starts", "after", "counts_after")
            if self.state == "off" and getattr(self, key)
        )
        return self


class StartWindow(ReminderSchedule):
    """The daily window in which an activity should start, unless it is already done."""

    late: Duration = HOUR
    """It is recognised only from `early` before the window until this long after it."""
    anytime: bool = False
    """True: it is recognised, and its steps are prompted, at any time of day."""

    def is_recognizable_at(self, time: float, zone: tzinfo) -> bool:
        """Return whether the activity may be recognised at `time`."""
        opens, _ = self.get_next_occurrence(time - self.late, zone)
        return self.anytime or opens - self.early <= time


class Activity(Section):
    """A task that the resident performs as a sequence of steps."""

    name: Text = ""
    steps: list[Step] = Field(default_factory=list, max_length=MAX_STEPS)
    prompt: bool = True
    """False: track it, but never prompt."""
    speak: Annotated[Literal["proven", "always", "never"], AnyCase] = "proven"
    """When a model's prompts are spoken. The others are suppressed, for the carer to rate."""
    alert: bool = True
    """False: raise no alert when prompts do not help."""
    wording: Wording = Field(default_factory=Wording)
    """For a prompt to start, and for a need that names no step."""
    hazard: bool = False
    medicine: bool = False
    start: StartWindow | None = None
    """For `start: learned` this is None, and `has_learned_start` is true."""
    order: Annotated[Literal["fixed", "any"], AnyCase] = "fixed"
    patience: PositiveDuration = 2 * MINUTE
    skip_after: Duration = 15.0
    """The delay after which a bypassed step counts as skipped."""
    recognise: bool = True
    """False: only a start mark begins it."""
    sure_after: Annotated[int, Field(ge=1)] = 1
    """The number of observed steps that is required to recognise it."""
    look_back: Duration = 5 * MINUTE
    """Steps done this long before it was recognised count."""
    rest: Duration = 10 * MINUTE
    """The cooldown after it ends, so that tidying up does not start it again."""
    give_up: PositiveDuration = 30 * MINUTE
    pattern: Pattern | None = None
    _has_learned_start: bool = PrivateAttr(False)

    @property
    def has_learned_start(self) -> bool:
        """Whether a model recognises it, and prompts when it is overdue."""
        return self._has_learned_start

    @property
    def is_meal(self) -> bool:
        """Whether its name is that of a meal, in one of the built-in languages."""
        return bool(_MEAL_PATTERN.search(self.name))

    @property
    def is_rule_based(self) -> bool:
        """Whether its steps have `evidence`, so that it needs no model."""
        return any(step.evidence for step in self.steps)

    @property
    def is_reminder(self) -> bool:
        """Whether it is only a scheduled prompt, with no steps to track."""
        return self.start is not None and not self.steps

    def get_step(self, step_id: str) -> Step | None:
        """Return the step with `step_id`, or None."""
        return next((step for step in self.steps if step.id == step_id), None)

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        raise_errors(self._find_errors())
        if self.is_rule_based and not any(step.starts for step in self.steps):
            next(step for step in self._get_observable_steps() if not step.optional).starts = True
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _parse_learned_start(cls, raw: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        start = raw.get("start") if isinstance(raw, dict) else None
        if not isinstance(start, str):
            return handler(raw)
        if start.lower() != "learned":
            raise_errors(
                [(("start",), "expected learned, or a mapping such as {window: 07:30-09:00}")]
            )
        activity = handler(raw | {"start": None})
        activity._has_learned_start = True
        raise_errors((("start",), message) for message in activity._find_learned_start_errors())
        return activity

    def _find_learned_start_errors(self) -> Iterator[str]:
        if self.medicine or any(step.medicine for step in self.steps):
            yield LEARNED_START_ERRORS["medicine"]
        elif self.hazard or any(step.hazard for step in self.steps[:1]):
            yield LEARNED_START_ERRORS["hazard"]
        elif self.is_rule_based:
            yield _(
                "its steps have evidence, so no model learns it; give its start a window instead"
            )

    def _get_observable_steps(self) -> list[Step]:
        return [step for step in self.steps if step.evidence and step.state == "on"]

    def _find_errors(self) -> Iterator[tuple[KeyPath, str]]:
        written = self.is_rule_based
        earlier_steps: dict[str, Step] = {}
        for index, step in enumerate(self.steps):
            key_path = ("steps", index)
            if step.id in earlier_steps:
                yield (
                    (*key_path, "id"),
                    _('two steps are called "{name}"; rename one', name=step.id),
                )
            if written and not step.evidence and not step.optional:
                yield key_path, _("no sensor shows this step; add evidence, or optional: true")
            required = [other.id for other in earlier_steps.values() if not other.optional]
            for key in ("after", "counts_after"):
                for other in getattr(step, key):
                    if other not in required:
                        hint = suggest_spelling(other, required)
                        yield (
                            (*key_path, key),
                            _(
                                'no required step "{name}" comes before; {hint}',
                                name=other,
                                hint=hint,
                            ),
                        )
            earlier_steps[step.id] = step
        if written and all(step.optional for step in self._get_observable_steps()):
            yield ("steps",), _("nothing shows it being done; add a required step with state: on")
        elif written and self.sure_after > len(self._get_observable_steps()):
            yield (
                ("sure_after",),
                ngettext(
                    "only {count} step can be seen; lower this",
                    "only {count} steps can be seen; lower this",
                    len(self._get_observable_steps()),
                ),
            )
