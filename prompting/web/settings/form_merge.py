"""The three-way merge of a form's input with the home file's current values.

A form carries the values from which it was rendered, in the hidden field `initial`. Only a field
whose input differs from those is an edit, so a stale form cannot revert another edit.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from prompting.formatting import _, join_text
from prompting.web.settings.change import EditConflictError
from prompting.web.settings.fields import Field, FieldKind, FormData, FormValue


@dataclass(frozen=True)
class MergedForm:
    """The current value of each field, and its value with the user's edits applied."""

    current_values: FormData
    values: FormData
    edited_fields: list[Field]
    conflicting_fields: list[Field]
    """Edited both on the form and in the file, to different values."""

    def raise_on_conflict(self) -> None:
        """Raise `EditConflictError` with the file's value of each conflicting field."""
        sentences = [
            _(
                '"{label}" was changed meanwhile, to: {value}.',
                label=field.label,
                value=field.format_value(self.current_values[field.key]),
            )
            for field in self.conflicting_fields
        ]
        if sentences:
            advice = _("Nothing was saved. Your answer is still here: send it again to use yours.")
            raise EditConflictError(join_text(" ", [*sentences, advice]))


def merge_form(
    fields: Iterable[Field], current_values: FormData, form: FormData | None, prefix: str = ""
) -> MergedForm:
    """Merge the inputs of `form` whose names start with `prefix`. None means no submission."""
    if form is None:
        return MergedForm(current_values, current_values, [], [])
    initial_values = parse_initial_values(form, prefix) or current_values
    values, edited_fields, conflicting_fields = dict(current_values), [], []
    for field in fields:
        raw_value, current = form.get(prefix + field.key, []), current_values[field.key]
        value, initial = field.normalize_input(raw_value), initial_values.get(field.key, current)
        if field.kind is FieldKind.MULTISELECT:  # each checkbox is an independent value
            if set(value) != set(initial):
                edited_fields.append(field)
                added = [item for item in value if item not in initial and item not in current]
                values[field.key] = [i for i in current if i in value or i not in initial] + added
        elif value != initial:
            edited_fields.append(field)
            values[field.key] = raw_value
            if current not in (initial, value):
                conflicting_fields.append(field)
    return MergedForm(current_values, values, edited_fields, conflicting_fields)


def parse_initial_values(form: FormData, prefix: str = "") -> dict[str, FormValue]:
    """Return the values from which `form` was rendered, or {} if they are missing or malformed."""
    with suppress(LookupError, ValueError, TypeError, AttributeError, RecursionError):
        values = json.loads(form[f"{prefix}initial"][0])
        return {key: list(map(str, value)) for key, value in values.items()}
    return {}


def list_typed_text(form: FormData) -> list[str]:
    """Return the edited values of `form`, except for checkboxes, for a page without that form."""
    prefixes = (key.removesuffix("initial") for key in form if key.endswith("initial"))
    return [
        text
        for prefix in prefixes
        for key, initial in parse_initial_values(form, prefix).items()
        for text in form.get(prefix + key, [])
        if text.strip() and text not in (*initial, "on")
    ]
