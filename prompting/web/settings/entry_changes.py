"""Convert the input on an entry's form, or a press of one of its buttons, to a `Change`."""

from typing import Any

from prompting.errors import PromptingError
from prompting.formatting import MINUTE, _
from prompting.home import Home
from prompting.home.values import KeyPath
from prompting.home.yaml_editor import normalize_value
from prompting.web.settings.change import (
    Change,
    EditConflictError,
    Edits,
    HomeSnapshot,
    generate_id,
)
from prompting.web.settings.entries import Entry, iter_entries, iter_steps, iter_templates
from prompting.web.settings.fields import FormData
from prompting.web.settings.form_merge import merge_form, parse_initial_values
from prompting.web.settings.invalid_change import InvalidChangeError

type _FieldValues = dict[tuple[str, ...], Any]
"""Serialized values, by key path within an entry."""


def find_entry(snapshot: HomeSnapshot, key: str) -> Entry:
    """Return the entry, step or template whose `Entry.key` is `key`."""
    home = snapshot.home
    activity_ids = (id for id in home.activities if f"activities/{id}/steps/" in key)
    steps = (step for id in activity_ids for step in iter_steps(home, id))
    for entry in (*iter_entries(home), *iter_templates(home), *steps):
        if entry.key == key and entry.fields:
            return entry
    raise EditConflictError(
        _("That is no longer in the settings. It may have been changed meanwhile.")
    )


def is_removable(snapshot: HomeSnapshot, entry: Entry) -> bool:
    """Return whether `entry` is a rule or step in the file. An implied hazard rule is not."""
    is_in_file = snapshot.get_raw_value(entry.key_path) is not None
    return len(entry.key_path) > 1 and not entry.template and is_in_file


def apply_form(snapshot: HomeSnapshot, entry: Entry, form: FormData) -> Change:
    """Return the change to those fields of `entry` whose input differs from the initial value."""
    merged = merge_form(entry.fields, entry.initial_values, form)
    if not entry.template:
        merged.raise_on_conflict()
    old = entry.initial_values
    new = {f.key: f.parse_input(form if entry.template else merged.values) for f in entry.fields}
    changed_fields = [field for field in entry.fields if new[field.key] != old[field.key]]
    values = {tuple(f.key.split(".")): f.serialize_value(new[f.key]) for f in changed_fields}
    if entry.template:
        name = "".join(new.get("name", ())) or entry.title
        title = _("Add {name}", name=name)
        details = [f.describe_value(new[f.key]) for f in entry.fields if new[f.key]]
        edits = _instantiate_template(snapshot, entry, name, values)
    else:
        title = _("Change {name}", name=entry.title)
        details = [f.describe_value(new[f.key], old[f.key]) for f in changed_fields]
        edits = _build_value_edits(snapshot, entry, values)
    try:
        return snapshot.build_change(title, edits, details)
    except InvalidChangeError as error:
        inputs: dict[KeyPath, tuple[str, str]] = {
            tuple(f.key.split(".")): (f.label, f.format_value(new[f.key])) for f in entry.fields
        }
        error.args = (error.format_problems(inputs),)
        raise


def _build_value_edits(snapshot: HomeSnapshot, entry: Entry, values: _FieldValues) -> Edits:
    edits = _expand_shorthand(snapshot, entry, values) if values else {}
    for keys, value in values.items():
        removes_start = keys == ("start", "window") and value is None
        edits[*entry.key_path, *(keys[:1] if removes_start else keys)] = value
    if values.get(("optional",)):
        edits |= _remove_step_references(snapshot.home, entry.key_path)
    return edits


def remove_entry(snapshot: HomeSnapshot, entry: Entry, form: FormData) -> Change:
    """Remove a rule or a step, unless it has been edited since `form` was rendered."""
    if parse_initial_values(form) not in ({}, entry.initial_values):
        raise EditConflictError(
            _("Someone changed this meanwhile. Look at it before you remove it.")
        )
    if not is_removable(snapshot, entry):
        raise PromptingError(_("This can be changed, but not removed."))
    key_path = entry.key_path
    edits = _remove_step_references(snapshot.home, key_path) if _is_step(key_path) else {}
    return snapshot.build_change(_("Remove {name}", name=entry.title), edits | {key_path: None})


def move_step_up(snapshot: HomeSnapshot, entry: Entry) -> Change:
    """Swap a step with the previous one. Each retains its comments."""
    key_path = entry.key_path
    if not _is_step(key_path) or entry.template or key_path[-1] == 0:
        raise PromptingError(_("This cannot be moved up."))
    previous_index = int(key_path[-1]) - 1
    previous_step = snapshot.home.activities[str(key_path[1])].steps[previous_index]
    references = _remove_step_references(snapshot.home, (*key_path[:-1], previous_index))
    edits = {path: value for path, value in references.items() if path[:-1] == key_path}
    details = [_("It now comes before “{name}”.", name=previous_step.name)]
    return snapshot.build_change(_("Move {name}", name=entry.title), edits, details, up=key_path)


def add_activity(snapshot: HomeSnapshot, name: str) -> tuple[str, Change]:
    """Return the id of the activity `name`, and the change that adds it, without steps, if new."""
    if not (name := name.strip()):
        raise PromptingError(_("Give the activity a name, such as \u201cmaking tea\u201d."))
    for id, activity in snapshot.home.activities.items():
        if activity.name.casefold() == name.casefold():
            return id, snapshot.build_change("", {})
    id = _generate_rule_id(snapshot.home, name)
    return id, snapshot.build_change(
        _("Add {name}", name=name), {("activities", id): {"name": name}}
    )


def _generate_rule_id(home: Home, name: str) -> str:
    return generate_id(name, {*home.activities, *home.routines, *home.medicine})


def _is_step(key_path: KeyPath) -> bool:
    return key_path[2:3] == ("steps",)


def _instantiate_template(
    snapshot: HomeSnapshot, entry: Entry, name: str, values: _FieldValues
) -> Edits:
    """Return the edit that adds `entry`. A repeated submission, which would copy it, adds none."""
    home, key_path, settings = snapshot.home, entry.key_path, dict(entry.template or {})
    for (*sections, key), value in values.items():
        if value is not None:
            (settings.setdefault(sections[0], {}) if sections else settings)[key] = value
    siblings = snapshot.get_raw_value(key_path[:-1]) or {}
    for sibling in siblings.values() if isinstance(siblings, dict) else siblings:
        is_copy = isinstance(sibling, dict) and (
            sibling | {"id": ""} == normalize_value(settings | {"id": ""})
        )
        if is_copy and key_path[0] != "watch":
            return {}
    if _is_step(key_path):
        step_ids = [step.id for step in home.activities[str(key_path[1])].steps]
        settings["id"] = generate_id(name, step_ids)
    elif key_path[0] in ("medicine", "routines"):
        key_path = (key_path[0], _generate_rule_id(home, name))
    elif key_path[0] in ("visits", "outings"):
        key_path = (key_path[0], generate_id(name, getattr(home, str(key_path[0]))))
    elif key_path[0] == "hazards":
        is_door = home.sensors[settings["sensor"]].kind == "door"
        id = f"{settings['sensor']} left {'open' if is_door else 'on'}"
        key_path = ("hazards", generate_id(id, home.hazards) if id in home.hazards else id)
    return {key_path: settings}


def _expand_shorthand(snapshot: HomeSnapshot, entry: Entry, values: _FieldValues) -> Edits:
    """Return edits that write out a shorthand or implied entry, so that its keys can be set."""
    key_path, raw_value = entry.key_path, snapshot.get_raw_value(entry.key_path)
    if key_path[:1] == ("hazards",) and raw_value is None:
        hazard = snapshot.home.hazards[str(key_path[1])]
        return {key_path: {"sensor": hazard.sensor, "after": f"{hazard.after / MINUTE:g}m"}}
    if _is_step(key_path) and isinstance(raw_value, str):
        return {key_path: {"id": raw_value}}
    wording = snapshot.get_raw_value((*key_path, "wording"))
    if isinstance(wording, str) and any(keys[0] == "wording" and keys[1:] for keys in values):
        return {(*key_path, "wording"): {"hint": wording, "instruction": wording}}
    return {}


def _remove_step_references(home: Home, key_path: KeyPath) -> Edits:
    """Return edits that remove the step at `key_path` from all `after` and `counts_after` lists."""
    steps = home.activities[str(key_path[1])].steps
    step_id = steps[int(key_path[-1])].id
    return {
        (*key_path[:-1], index, key): [id for id in getattr(step, key) if id != step_id] or None
        for index, step in enumerate(steps)
        for key in ("after", "counts_after")
        if step_id in getattr(step, key)
    }
