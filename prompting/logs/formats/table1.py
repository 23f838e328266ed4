"""The payload of the paper's Table 1: sensor, value, annotation (`cook-3`) and prompt flag.

Names may be percent-encoded, so that any name can be represented.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from prompting.logs.diagnostics import create_warning
from prompting.logs.rows import (
    INCOMPLETE_ENTRY,
    NO_ACTIVITY_LABELS,
    Cells,
    Entry,
    create_skipped_entry,
    repair_value,
)

NO_EVENT = "-"  # the sensor and value of a row that has only a cue, a mark or a step mark
IS_START_BY_KEYWORD = frozendict(start=True, begin=True, end=False)
_PROMPT_FLAGS = {
    **dict.fromkeys(["prompt", "1", "yes", "y", "true"], True),
    **dict.fromkeys(["noprompt", "0", "no", "n", "false", "none", ""], False),
}
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_STEP_TAG = re.compile(r"(.+)-(\d+)|(\d+)\.(\d+)|([^-]+)-(.+)")
_NAMED_STEP_TAG = re.compile(r'(?!Control4-)[^\W\d][^="-]*+-[^="]++')
_NUMBERED_STEP_TAG = re.compile(r"[^\W\d]\S*-\d+")
_CASE_WARNING = create_warning("a name in another letter case, read as its commonest spelling")


def _normalize_flag(cell: str) -> str:
    return re.sub(r"[ _-]", "", cell.lower())


def is_prompt_flag(cell: str) -> bool:
    """Return whether `cell` is a non-empty value of the prompt column, true or false."""
    return bool(cell) and _normalize_flag(cell) in _PROMPT_FLAGS


def has_prompt_suffix(text: str) -> bool:
    """Return whether `text` ends in `prompt` or `no-prompt`."""
    return text.lower().endswith("prompt")


def is_table_1_layout(records: Sequence[Cells], counts: Sequence[int]) -> bool:
    """Return whether `records` with no `Prompt` header are in this layout, and not in CASAS's."""
    annotated = [pair for pair in zip(records, counts, strict=True) if len(pair[0]) > 2]
    if not any(_is_unambiguous(cells) for cells, _ in annotated):
        return False
    return sum(count if _has_annotation(cells) else -count for cells, count in annotated) >= 0


def _is_unambiguous(cells: Cells) -> bool:
    """Require a prompt cell or a step number, since `none` or `Wash-Up` may be a CASAS label."""
    if has_prompt_suffix(cells[-1]):
        return True
    return bool(len(cells) > 3 or _NUMBERED_STEP_TAG.fullmatch(cells[2])) and _has_annotation(cells)


def _has_annotation(cells: Cells) -> bool:
    """Return whether a step tag or `none` follows the value, and then a prompt flag or nothing."""
    is_tag = cells[2].lower() in NO_ACTIVITY_LABELS or _NAMED_STEP_TAG.fullmatch(cells[2])
    if is_tag and (len(cells) == 3 or is_prompt_flag(cells[3])):
        return True
    return has_prompt_suffix(cells[-1])


def assign_cells(tokens: Cells) -> Cells:
    """Return the four cells of a line whose empty cells may be missing from `tokens`."""
    sensor, value, *trailing = (*tokens, "", "")
    trailing = [token for token in trailing if token]
    if [token.lower() for token in trailing[-2:]] == ["no", "prompt"]:
        trailing[-2:] = ["no-prompt"]
    has_flag = len(trailing) > 1 or (trailing and has_prompt_suffix(trailing[0]))
    flag = trailing.pop() if has_flag else ""
    return sensor, value, " ".join(trailing), flag


def is_aligned(cells: Cells) -> bool:
    """Return whether the four cells are in their columns, so that names may contain spaces."""
    return len(cells) > 3 and len(cells[1].split()) == 1 and is_prompt_flag(cells[3])


def split_tag(tag: str) -> tuple[str, str]:
    """Split `make-tea-3` or `cook-burner-off` into activity and step, which may be empty."""
    activity, _, keyword = tag.rpartition("-")
    if activity and keyword.lower() in IS_START_BY_KEYWORD:
        return activity, keyword
    if match := _STEP_TAG.fullmatch(tag):
        activity, step = filter(None, match.groups())
        return activity.strip(), step.strip()
    return tag, ""


def parse_records(records: Sequence[Cells], counts: Sequence[int]) -> list[Entry]:
    """Parse the distinct four-cell `records`, whose frequencies are `counts`."""
    tag_lists = [_split_annotation(annotation) for _, _, annotation, _ in records]
    sensor_names = _find_canonical_names(
        zip((sensor for sensor, *_ in records), counts, strict=True)
    )
    activity_names = _find_canonical_names(
        (activity, count)
        for tags, count in zip(tag_lists, counts, strict=True)
        for activity, _ in tags
    )
    entries = []
    for (raw_sensor, value, _, flag), raw_tags in zip(records, tag_lists, strict=True):
        sensor = sensor_names[raw_sensor.lower()]
        tags = [(activity_names[activity.lower()], step) for activity, step in raw_tags]
        entry = _build_entry(sensor, value, tags, flag)
        if entry.sensor and (sensor, tags) != (raw_sensor, raw_tags):
            entry = entry._replace(diagnostic=_CASE_WARNING)
        entries.append(entry)
    return entries


def _split_annotation(annotation: str) -> list[tuple[str, str]]:
    if annotation.lower() in NO_ACTIVITY_LABELS:
        return []
    return [split_tag(tag.strip()) for tag in re.split("[,;]", annotation) if tag.strip()]


def _find_canonical_names(name_counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Map each lower-cased name to its most frequent spelling."""
    totals: Counter[str] = Counter()
    for name, count in name_counts:
        totals[name] += count
    return {name.lower(): name for name, _ in reversed(totals.most_common())}


def _build_entry(sensor: str, raw_value: str, tags: list[tuple[str, str]], flag: str) -> Entry:
    has_cue = _PROMPT_FLAGS.get(_normalize_flag(flag))
    if not (sensor or raw_value) and any(step for _, step in tags):
        sensor = raw_value = NO_EVENT
    if not sensor or not raw_value:
        return INCOMPLETE_ENTRY
    if has_cue is None:
        return create_skipped_entry("the prompt column says neither prompt nor no-prompt")
    value, diagnostic = repair_value(raw_value)
    if _DECIMAL_COMMA.fullmatch(value):
        value = value.replace(",", ".")
    marks, steps, labels = [], [], []
    for activity, step in tags:
        if step.lower() in IS_START_BY_KEYWORD:
            marks.append((unquote(activity), IS_START_BY_KEYWORD[step.lower()]))
        elif step:
            steps.append((unquote(activity), unquote(step)))
        else:
            labels.append(("", unquote(activity)))
    if sensor == NO_EVENT:
        return Entry(marks=tuple(marks), step_marks=tuple(steps), has_cue=has_cue)
    return Entry(
        unquote(sensor),
        unquote(value),
        marks=tuple(marks),
        steps=tuple(steps),
        labels=tuple(labels),
        has_cue=has_cue,
        raw_text=raw_value,
        diagnostic=diagnostic,
    )
