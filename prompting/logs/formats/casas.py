"""The payload of a CASAS line: a sensor, optional locations, a value and an annotation."""

import re
from collections.abc import Sequence
from functools import lru_cache

from prompting.logs.diagnostics import UnknownLayoutError, create_skip, create_warning
from prompting.logs.rows import (
    INCOMPLETE_ENTRY,
    NO_ACTIVITY_LABELS,
    NUMBER_PATTERN,
    TYPO_PATTERN,
    Cells,
    Entry,
    is_value,
    parse_state,
    repair_value,
)

_SENSOR_ID = re.compile(r"[A-Z]+\d+")
_CUE_COMMAND = re.compile(r"/[KL]\d{3,4}\.(?:wav|mpg)</do>")
_ACTIVITY_MARK = re.compile(
    r"(?<![\d.])(?P<number>\d+)[- ]?(?P<number_boundary>start|end)"
    r"|(?<![^\s,])(?P<name>[^\s,=]+|[^\W\d]\w*(?: [^\W\d]\w*){1,8}?)"
    r"(?:[ _-]|=\"?)(?P<name_boundary>begin|start|end)\b\"?",
    re.IGNORECASE,
)
_NUMERIC_STEP_TAG = re.compile(r"(?<![\d:-])([1-9]\d?)\.([1-9]\d?)(?!\d)")
_NAMED_STEP_TAG = re.compile(r"(\D\S*)-(\d+)")
_RESIDENT_TASK_PAIRS = re.compile(r"\d+(?: \d+)+")
_SECOND_READING = re.compile(r"-\d+\.\d+|\d+\.(?:0\d*|\d{3,})|(?:0|\d{3,})\.\d+")
_INVALID_SENSOR_NAME = re.compile(r"[\d/.:+-]*[/.:-]\d+|[01]|[{\[].*|.*=.*|.*:")
_MAX_LOCATIONS = 2
_VALUE_INDICES = range(1, 2 + _MAX_LOCATIONS)
_OTHER_STATES = {"true", "false", "yes", "no", "opened", "detected", "clear", "wet", "dry"}
_BINARY_STATES = {"ON", "OFF", "OPEN", "CLOSE"}

_UNKNOWN_ANNOTATION = create_warning("ignoring words after the value that are no mark or step")
_UNPAIRED_RESIDENT = create_warning("ignoring a resident with no task")
_EXTRA_READING = create_warning("ignoring a second number after the reading")


def parse_records(
    records: Sequence[Cells], counts: Sequence[int], allow_locations: bool = True
) -> list[Entry]:
    """Parse the distinct `records`, whose frequencies are `counts`.

    If `allow_locations`, location cells may come between the sensor and the value.
    """
    value_index = _find_value_index(records, counts) if allow_locations else 1
    results = [_parse_record(cells, value_index) for cells in records]
    entries = [entry for entry, _ in results]
    marks = {mark for entry in entries for mark in entry.marks}
    if not _has_marks_or_steps(entries, counts, marks):
        return [_apply_label(entry, text) if entry.sensor else entry for entry, text in results]
    # A line between two marks may repeat its activity's name, which needs no warning.
    redundant_labels = NO_ACTIVITY_LABELS | {activity.lower() for activity, _ in marks}
    for code, (entry, text) in enumerate(results):
        if entry.diagnostic is _UNKNOWN_ANNOTATION and text.lower() in redundant_labels:
            entries[code] = entry._replace(diagnostic=None)
    _remove_false_steps(entries)
    return entries


def validate_layout(origin: str, records: Sequence[Cells], counts: Sequence[int]) -> None:
    """Raise `UnknownLayoutError` unless most lines have a sensor name and then a value."""
    invalid_count, example = 0, ""
    for cells, count in zip(records, counts, strict=True):
        if count and len(cells) > 1 and not _has_sensor_and_value(cells):
            invalid_count += count
            example = example or " ".join(cells)
    if 2 * invalid_count > sum(counts):
        raise UnknownLayoutError(origin, f"{example[:60]!r} after the time")


def _has_marks_or_steps(
    entries: list[Entry], counts: Sequence[int], marks: set[tuple[str, bool]]
) -> bool:
    """Return whether the annotations are marks or step tags, and not per-event labels."""
    if any((activity, not is_start) in marks for activity, is_start in marks):
        return True
    if any(entry.steps for entry in entries):
        return True
    # An unpaired mark, such as `Day_End`, is just another label if most lines have labels.
    label_count = sum(
        count
        for entry, count in zip(entries, counts, strict=True)
        if entry.diagnostic is _UNKNOWN_ANNOTATION
    )
    return bool(marks) and 2 * label_count <= sum(counts)


def _is_value_or_typo(token: str) -> bool:
    return is_value(token) or bool(TYPO_PATTERN.fullmatch(token))


@lru_cache(maxsize=2**15)
def _has_sensor_and_value(cells: Cells) -> bool:
    sensor, next_cell = cells[:2]
    if parse_state(sensor) or _INVALID_SENSOR_NAME.fullmatch(sensor):
        return False
    if NUMBER_PATTERN.fullmatch(sensor):
        return bool(parse_state(next_cell)) or next_cell in ("0", "1")
    if len(cells) == 2 or _SENSOR_ID.fullmatch(sensor) or next_cell.lower() in _OTHER_STATES:
        return True
    return any(_is_value_or_typo(cell) or "<do>" in cell for cell in cells[1 : 2 + _MAX_LOCATIONS])


def _remove_false_steps(entries: list[Entry]) -> None:
    """Treat the 59.5 in `P001 1064 59.5` as a second reading, unless the file has a task 59."""
    tasks = {task for entry in entries for task, _ in entry.marks}
    ambiguous_codes = []
    for code, entry in enumerate(entries):
        if not entry.steps:
            continue
        if NUMBER_PATTERN.fullmatch(entry.value):
            ambiguous_codes.append(code)
        else:
            tasks.update(task for task, _ in entry.steps)
    for code in ambiguous_codes:
        entry = entries[code]
        steps = tuple((task, step) for task, step in entry.steps if task in tasks)
        if steps != entry.steps:
            entries[code] = entry._replace(steps=steps, diagnostic=_EXTRA_READING)


def _find_value_index(records: Sequence[Cells], counts: Sequence[int]) -> int:
    """Return the first cell index that holds a value on most lines, or else 1."""
    codes_by_frequency = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
    majority = sum(counts) / 2
    for index in _VALUE_INDICES:
        value_count = 0
        for code in codes_by_frequency:
            if index < len(records[code]) and is_value(records[code][index]):
                value_count += counts[code]
                if value_count > majority:
                    return index
    return 1


@lru_cache(maxsize=2**15)
def _parse_record(cells: Cells, value_index: int) -> tuple[Entry, str]:
    """Return the entry, and the text after the value."""
    if value_index >= len(cells) or not _is_value_or_typo(cells[value_index]):
        # This line may have more or fewer locations than most.
        for index in _VALUE_INDICES:
            if index < len(cells) and cells[index] in _BINARY_STATES:
                value_index = index
                break
    if value_index >= len(cells) or not cells[0] or not cells[value_index]:
        return INCOMPLETE_ENTRY, ""
    names, value, trailing = cells[:value_index], cells[value_index], cells[value_index + 1 :]
    return _build_entry(names, value, trailing), " ".join(trailing)


def _build_entry(names: Cells, raw_value: str, trailing: Cells) -> Entry:
    has_second_reading = trailing and _SECOND_READING.fullmatch(trailing[-1])
    annotation = _parse_annotation(" ".join(trailing[:-1] if has_second_reading else trailing))
    if raw_value.startswith("<do>"):
        if _CUE_COMMAND.search(raw_value):
            return annotation._replace(has_cue=True)
        return annotation._replace(diagnostic=create_skip("a command to a player that is no cue"))
    if names[0] == "system":
        return annotation._replace(diagnostic=create_skip("a message of the logging system"))
    if trailing and trailing[0] in _BINARY_STATES and not TYPO_PATTERN.fullmatch(raw_value):
        return annotation._replace(diagnostic=create_skip("the value is in the wrong column"))
    value, typo_warning = repair_value(raw_value)
    sensor, room = _parse_sensor_and_room(names)
    return Entry(
        sensor,
        value,
        annotation.marks,
        annotation.steps,
        room=room,
        raw_text=raw_value,
        diagnostic=typo_warning
        or (_EXTRA_READING if has_second_reading else annotation.diagnostic),
    )


def _parse_sensor_and_room(names: Cells) -> tuple[str, str]:
    if len(names) == 1:
        return names[0], ""
    first, *others = [name for name in dict.fromkeys(names) if name != "Ignore"] or [names[0]]
    if _SENSOR_ID.fullmatch(first):
        return first, others[0] if others else ""
    # Anonymized data sets have only locations, and it takes all of them to identify a sensor.
    return "_".join([first, *others]), first


@lru_cache(maxsize=2**12)
def _parse_annotation(text: str) -> Entry:
    marks = tuple(
        (number or name, (number_boundary or name_boundary).lower() != "end")
        for number, number_boundary, name, name_boundary in _ACTIVITY_MARK.findall(text)
    )
    text = _ACTIVITY_MARK.sub(" ", text)
    diagnostic = _UNKNOWN_ANNOTATION if _NUMERIC_STEP_TAG.sub("", text).strip(" ,.") else None
    return Entry(marks=marks, steps=tuple(_NUMERIC_STEP_TAG.findall(text)), diagnostic=diagnostic)


def _apply_label(entry: Entry, text: str) -> Entry:
    """Reinterpret `text`, which follows the value of `entry`, as a per-event label."""
    if not text or entry.diagnostic is _EXTRA_READING:
        return entry
    diagnostic = None if entry.diagnostic is _UNKNOWN_ANNOTATION else entry.diagnostic
    entry = entry._replace(marks=(), diagnostic=diagnostic)
    if _RESIDENT_TASK_PAIRS.fullmatch(text):
        numbers = text.split()
        labels = tuple(zip(numbers[::2], numbers[1::2], strict=False))
        diagnostic = _UNPAIRED_RESIDENT if len(numbers) % 2 else diagnostic
        return entry._replace(labels=labels, diagnostic=diagnostic)
    # Some data sets have the sensor's type between the value and the label.
    label = re.sub(r"^Control4-\S+ ?", "", text)
    if tag := _NAMED_STEP_TAG.fullmatch(label):
        return entry._replace(steps=((tag[1], tag[2]),))
    activity = "" if label.lower() in NO_ACTIVITY_LABELS else label
    return entry._replace(labels=(("", activity),))
