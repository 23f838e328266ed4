"""One field of a form: how a setting is displayed, and how input is converted for the home file.

A field's value is always a list of strings, as a browser submits it: empty for an unchecked
checkbox, and two strings for a time window.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import time
from enum import StrEnum, auto
from typing import Any

from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE, _, format_hours_and_minutes, join_text, ngettext
from prompting.home.values import DailyWindow

type FormValue = list[str]
type FormData = Mapping[str, FormValue]


class FieldKind(StrEnum):
    """The type of a field's input."""

    TEXT = auto()
    NUMBER = auto()
    MINUTES = auto()
    HOURS = auto()
    TIME = auto()
    DATE = auto()
    WINDOW = auto()
    CHECKBOX = auto()
    SELECT = auto()
    MULTISELECT = auto()


MAX_TEXT_LENGTH = 1000
_ATTRIBUTE_BY_KEY = {"from": "first_date"}
_SECONDS_PER_UNIT = {FieldKind.MINUTES: MINUTE, FieldKind.HOURS: HOUR}


@dataclass(frozen=True)
class Field:
    """`key` is the dotted path of the setting within its entry."""

    key: str
    label: str
    kind: FieldKind = FieldKind.TEXT
    help: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The label of each value."""
    required: bool = False
    empty_value: str | None = None
    """The value to write for empty input. None removes the key, which restores the default."""

    def get_initial_value(self, section: object) -> FormValue:
        """Return the form value for a validated `section` of the home, defaults included."""
        value: Any = section
        for key in self.key.split("."):
            value = getattr(value, _ATTRIBUTE_BY_KEY.get(key, key), None)
        if isinstance(value, DailyWindow):
            return [f"{bound:%H:%M}" for bound in value]
        if value is None or value is False or value in ("", math.inf):
            return []
        if self.kind in _SECONDS_PER_UNIT:
            return [f"{round(value / _SECONDS_PER_UNIT[self.kind], 3):g}"]
        if self.kind is FieldKind.MULTISELECT:
            return [choice for choice in self.choices if choice in value]
        if self.kind is FieldKind.SELECT and isinstance(value, float):
            return [serialize_interval(value)]
        return [f"{value:%H:%M}" if isinstance(value, time) else str(value)]

    def normalize_input(self, raw_value: FormValue) -> FormValue:
        """Return the submitted `raw_value` in the form of `get_initial_value`, unvalidated."""
        value = [text.strip() for text in raw_value if text.strip()]
        return [str(True)] if value and self.kind is FieldKind.CHECKBOX else value

    def parse_input(self, form: FormData) -> FormValue:
        """Validate this field in `form`. Unedited input equals `get_initial_value`."""
        value = self.normalize_input(form.get(self.key, []))
        if self.required and not value:
            raise PromptingError(_('"{label}" needs an answer.', label=self.label))
        is_choice = self.kind in (FieldKind.SELECT, FieldKind.MULTISELECT)
        if is_choice and not set(value) <= self.choices.keys():
            raise PromptingError(_('For "{label}", choose from the list.', label=self.label))
        if self.kind is FieldKind.MULTISELECT:
            return [choice for choice in self.choices if choice in value]
        if self.kind is FieldKind.WINDOW and len(value) not in (0, 2):
            raise PromptingError(_('"{label}" needs both times.', label=self.label))
        if self.kind is FieldKind.WINDOW and len(set(value)) == 1:
            raise PromptingError(_('"{label}" needs two different times.', label=self.label))
        if any(len(text) > MAX_TEXT_LENGTH for text in value):
            raise PromptingError(_('"{label}" is too long. Use fewer words.', label=self.label))
        return value if self.kind is FieldKind.WINDOW else value[:1]

    def serialize_value(self, value: FormValue) -> Any:
        """Convert `value` to its form in the home file."""
        if self.kind is FieldKind.CHECKBOX:
            return bool(value)
        if not value:
            return self.empty_value
        if self.kind in _SECONDS_PER_UNIT:
            return f"{self._parse_amount(value[0]):g}{self.kind[0]}"
        return value if self.kind is FieldKind.MULTISELECT else "-".join(value)

    def describe_value(self, value: FormValue, old_value: FormValue | None = None) -> str:
        """Return the label with `value`, and with `old_value` if there is one."""
        text = _("{label}: {value}", label=self.label, value=self.format_value(value))
        if old_value is None:
            return text
        return _("{change} (it was {value})", change=text, value=self.format_value(old_value))

    def format_value(self, value: Sequence[str]) -> str:
        """Format `value` for the description of a change."""
        if self.kind is FieldKind.CHECKBOX:
            return _("yes") if value else _("no")
        if not value:
            return _("not set")
        if self.kind in _SECONDS_PER_UNIT:
            return format_timeout(
                round(float(value[0].replace(",", ".")) * _SECONDS_PER_UNIT[self.kind])
            )
        if self.kind is FieldKind.TEXT:
            return _("“{text}”", text=value[0])
        if self.kind is FieldKind.WINDOW:
            return _("{start} to {end}", start=value[0], end=value[-1])
        return join_text(", ", (self.choices.get(item, item) for item in value))

    def _parse_amount(self, text: str) -> float:
        try:
            amount = float(text.replace(",", "."))
        except ValueError:
            amount = math.nan
        if not 0.001 <= amount < 100_000:
            raise PromptingError(_('"{label}" needs a number above zero.', label=self.label))
        return amount


def format_timeout(seconds: float) -> str:
    """Format `seconds` without rounding two and a half hours, or minutes, to two."""
    if seconds % MINUTE and seconds < HOUR:
        return ngettext("{count:,} second", "{count:,} seconds", seconds)
    if seconds < 2 * HOUR:
        return ngettext("{count:,} minute", "{count:,} minutes", seconds / MINUTE)
    return format_hours_and_minutes(seconds)


def serialize_interval(seconds: float) -> str:
    """Return `seconds` as the home file has it, in the largest unit that divides it."""
    for unit_seconds, unit in ((DAY, "d"), (HOUR, "h")):
        if not seconds % unit_seconds:
            return f"{seconds / unit_seconds:g}{unit}"
    return f"{seconds / MINUTE:g}m"
