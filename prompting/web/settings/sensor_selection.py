"""The form on which the user selects sensors: the home's own, followed by the discovered ones."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prompting.errors import PromptingError
from prompting.formatting import _, format_list, join_text, pgettext
from prompting.home import Home, Sensor
from prompting.onboarding.guess import ALARM_KINDS, Settings
from prompting.web.settings.change import (
    Change,
    EditConflictError,
    Edits,
    HomeSnapshot,
    generate_id,
    hash_text,
)
from prompting.web.settings.entries import format_sensor_label
from prompting.web.settings.fields import Field, FieldKind, FormData, FormValue
from prompting.web.settings.form_merge import MergedForm, merge_form
from prompting.web.settings.invalid_change import MAX_LISTED_RULES, InvalidChangeError
from prompting.web.settings.sensor_discovery import SensorDiscovery, SensorUsage
from prompting.web.settings.sensor_replacement import (
    build_source_edits,
    build_threshold_edits,
    compute_similarity,
    is_likely_replacement,
)

MAX_DISCOVERED_ROWS, MAX_REPLACEMENT_CHOICES = 300, 30
_MISSING_SENSOR_MESSAGE = _("A sensor that you chose can no longer be found. Look again.")
_EXISTING_KEY_PREFIX = "existing-"
KIND_LABELS = {
    "motion": pgettext("kind of sensor", "Movement"),
    "door": _("Door or lid"),
    "item": _("Thing picked up"),
    "water": pgettext("kind of sensor", "Tap"),
    "burner": _("Cooker"),
    "power": _("Appliance"),
    "vibration": _("Vibration"),
    "light": pgettext("kind of sensor", "Light"),
    "button": _("Button"),
    "sos": _("SOS button or pendant"),
    "leak": _("Leak alarm"),
    "smoke": _("Smoke alarm"),
    "gas": _("Gas alarm"),
    "other": _("Other"),
}
_PRESELECTED_KINDS = ("motion", "door", "item", "water", "burner", "sos", *ALARM_KINDS)
_FIELDS = (
    Field("name", _("They call it"), required=True),
    Field(
        "kind",
        pgettext("of a sensor", "Kind"),
        FieldKind.SELECT,
        choices=KIND_LABELS,
        required=True,
    ),
    Field("room", _("Room")),
)


@dataclass(frozen=True)
class SensorRow:
    """One sensor on the form. `settings` is None for a sensor that the home already has."""

    id: str
    sensor: Sensor
    settings: Settings | None
    is_selected: bool
    fields: tuple[Field, ...] = _FIELDS

    @property
    def label(self) -> str:
        """Its name, room and source."""
        return format_sensor_label(self.id, self.sensor)

    @property
    def source(self) -> str:
        """The entity, device or topic from which it is read."""
        sensor = self.sensor
        return sensor.entity or sensor.device or sensor.topic or self.id

    @property
    def key(self) -> str:
        """Its identifier on the form, which is stable as more sensors are discovered."""
        if self.settings is None:
            return _EXISTING_KEY_PREFIX + hash_text(self.id)
        return hash_text(f"{self.source} {self.sensor.key}")

    def merge_input(self, form: FormData) -> MergedForm:
        """Merge this row's fields in `form`, which omits them if the row is unedited."""
        current_values = {field.key: field.get_initial_value(self.sensor) for field in self.fields}
        is_submitted = f"{self.key}.initial" in form
        return merge_form(
            self.fields, current_values, form if is_submitted else None, f"{self.key}."
        )


def build_rows(home: Home, discovery: SensorDiscovery | None) -> list[SensorRow]:
    """Return the form's rows. In a home without sensors, the usual kinds are preselected."""
    existing_rows = [SensorRow(id, sensor, None, True) for id, sensor in home.sensors.items()]
    used_channels = {_get_channel(row) for row in existing_rows}
    new_rows = []
    for id, settings in discovery.list_sensors().items() if discovery else ():
        if "name" in settings and not home.language.startswith("de"):  # German capitalises nouns
            settings = settings | {"name": settings["name"].lower()}
        sensor = Sensor.model_validate(settings)
        errors = list(sensor.fill_defaults(id, (discovery and discovery.prefixes) or home.prefixes))
        is_selected = not existing_rows and sensor.kind in _PRESELECTED_KINDS
        row = SensorRow(id, sensor, settings, is_selected)
        if not errors and _get_channel(row) not in used_channels:
            new_rows.append(row)
    new_rows.sort(key=lambda r: (r.sensor.kind not in _PRESELECTED_KINDS, r.sensor.room, r.id))
    return existing_rows + new_rows[:MAX_DISCOVERED_ROWS]


def poll_row_usage(rows: list[SensorRow], discovery: SensorDiscovery) -> dict[str, SensorUsage]:
    """Return the usage of each row's sensor, by the row's key."""
    rows_by_id: dict[str, SensorRow] = {}
    for row in rows:
        rows_by_id[row.key if row.id in rows_by_id else row.id] = row
    usage_by_id = discovery.poll_usage({id: row.sensor for id, row in rows_by_id.items()})
    return {rows_by_id[id].key: usage for id, usage in usage_by_id.items()}


def list_replacements(row: SensorRow, rows: list[SensorRow]) -> list[SensorRow]:
    """Return the `rows` whose device could replace that of `row`, the most similar first.

    One that the home already has is included only under the same name: it was added as a successor.
    """
    name = row.sensor.name.casefold()
    candidates = (
        other
        for other in rows
        if other.settings is not None or (other is not row and other.sensor.name.casefold() == name)
    )
    return heapq.nlargest(
        MAX_REPLACEMENT_CHOICES,
        candidates,
        lambda other: compute_similarity(row.sensor, other.sensor),
    )


def select_sensors(
    snapshot: HomeSnapshot, discovery: SensorDiscovery | None, form: FormData
) -> Change:
    """Return the change to the selected rows. A row that `form` did not display is unchanged."""
    home, rows = snapshot.home, build_rows(snapshot.home, discovery)
    displayed_keys, selected_keys = set(form.get("shown", ())), set(form.get("use", ()))
    missing_keys = selected_keys - {row.key for row in rows}
    if any(not key.startswith(_EXISTING_KEY_PREFIX) for key in missing_keys):
        raise EditConflictError(_MISSING_SENSOR_MESSAGE)
    replacements = _find_replacements(rows, form)
    successor_keys = {row.key for row in replacements.values()}
    units = discovery.units if discovery else {}
    edits: Edits = {}
    details, used_ids = [], set(home.sensors)
    for row in (row for row in rows if row.key in displayed_keys):
        key_path, name = ("sensors", row.id), row.sensor.name
        successor = replacements.get(row.key)
        if row.key in successor_keys or not (row.key in selected_keys or successor):
            if row.settings is None:
                edits[key_path] = None
                details.append(_("Stop using: {sensor}", sensor=row.label))
        elif row.settings is None:
            for field, value in _parse_changed_fields(row, form):
                edits[*key_path, field.key] = field.serialize_value(value)
                details.append(join_text(", ", (name, field.describe_value(value))))
            source_edits = build_threshold_edits(row.sensor, units)
            if successor:
                settings = successor.settings or snapshot.get_raw_value(("sensors", successor.id))
                source_edits = build_source_edits(
                    home, row.sensor, successor.id, successor.sensor, settings or {}, units
                )
                edits |= _build_prefix_edits(successor, home, discovery)
                details.append(
                    _(
                        "“{name}” is now read from {source}. Its rules are kept.",
                        name=name,
                        source=(successor.source),
                    )
                )
            edits |= {(*key_path, key): value for key, value in source_edits.items()}
            unit = units.get(str((successor or row).sensor.entity))
            if unit and (above := source_edits.get("above")):
                details.append(
                    _(
                        "“{name}” is on above {threshold:g} {unit}",
                        name=name,
                        threshold=above,
                        unit=unit,
                    )
                )
        else:
            values = {f.key: f.serialize_value(v) for f, v in _parse_changed_fields(row, form)}
            settings = row.settings | values
            # Its id is the last level of its topic, unless it has a source of its own.
            needs_new_id = row.id in used_ids or row.sensor.entity
            id = generate_id(settings.get("name") or row.id, used_ids) if needs_new_id else row.id
            used_ids.add(id)
            edits["sensors", id] = {k: value for k, value in settings.items() if value is not None}
            details.append(_("Use: {sensor}", sensor=settings.get("name") or name))
            edits |= _build_prefix_edits(row, home, discovery)
    removed_ids = {id for id in home.sensors if edits.get(("sensors", id), True) is None}
    for id, activity in home.activities.items():
        if activity.pattern:
            pattern_edits = activity.pattern.build_removal_edits(removed_ids)
            edits |= {("activities", id, "pattern", k): v for k, v in pattern_edits.items()}
    if not home.sensors and used_ids:  # one edit for all sensors is much faster than one for each
        sensors = {path[1]: edits.pop(path) for path in list(edits) if path[0] == "sensors"}
        edits["sensors",] = sensors
    try:
        change = snapshot.build_change(_("Change the sensors"), edits, details)
    except InvalidChangeError as error:
        if not error.broken_rules:
            raise
        raise PromptingError(
            _(
                "That would take away a sensor or room that is needed for: {rules}. Change or "
                "remove those first. To replace a sensor, tap it, and choose the new one.",
                rules=format_list(error.broken_rules, MAX_LISTED_RULES),
            )
        ) from None
    if not selected_keys and displayed_keys >= {row.key for row in rows if row.settings is None}:
        raise PromptingError(_("Choose at least one sensor."))
    return change


def _find_replacements(rows: list[SensorRow], form: FormData) -> dict[str, SensorRow]:
    """Return the successor of each replaced row, by the replaced row's key.

    Deselecting a sensor and selecting its only likely successor is a replacement too.
    """
    rows_by_key, selected_keys = {row.key: row for row in rows}, set(form.get("use", ()))
    existing_rows = [r for r in rows if r.settings is None and r.key in form.get("shown", ())]
    replacements = {}
    for row in existing_rows:
        if key := "".join(form.get(f"{row.key}.replacement", ())):
            if key not in rows_by_key or key == row.key:
                raise EditConflictError(_MISSING_SENSOR_MESSAGE)
            replacements[row.key] = rows_by_key[key]
    successor_keys = {row.key for row in replacements.values()}
    if len(successor_keys) < len(replacements) or successor_keys & replacements.keys():
        raise PromptingError(_("Each new sensor can replace only one old one."))
    new_rows = [r for r in rows if r.settings and r.key in selected_keys - successor_keys]
    pairs = [
        (old.key, new.key)
        for old in existing_rows
        if old.key not in selected_keys and old.key not in {*replacements, *successor_keys}
        for new in new_rows
        if is_likely_replacement(old.sensor, _apply_input(new, form))
    ]
    counts = Counter(key for pair in pairs for key in pair)
    return replacements | {
        old: rows_by_key[new] for old, new in pairs if counts[old] == counts[new] == 1
    }


def _apply_input(row: SensorRow, form: FormData) -> Sensor:
    values = {field.key: "".join(value) for field, value in _parse_changed_fields(row, form)}
    return row.sensor.model_copy(update=values)


def _get_channel(row: SensorRow) -> tuple[str, str | None]:
    return row.sensor.entity or row.sensor.topic or row.id, row.sensor.key


def _parse_changed_fields(row: SensorRow, form: FormData) -> Iterator[tuple[Field, FormValue]]:
    merged = row.merge_input(form)
    merged.raise_on_conflict()
    for field in merged.edited_fields:
        if (value := field.parse_input(merged.values)) != merged.current_values[field.key]:
            yield field, value


def _build_prefix_edits(row: SensorRow, home: Home, discovery: SensorDiscovery | None) -> Edits:
    hub = row.sensor.preset
    if not (hub and row.settings and discovery and discovery.prefixes):
        return {}
    prefix = getattr(discovery.prefixes, hub)
    return {("prefixes", hub): prefix} if prefix != getattr(home.prefixes, hub) else {}
