"""Serialize a taught step: its settings, its wording, and a comment with its evidence."""

import textwrap
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from prompting.formatting import MINUTE, format_duration
from prompting.home import Home
from prompting.home.pattern import Pattern
from prompting.home.values import is_speakable
from prompting.home.yaml_editor import Commented
from prompting.onboarding.teach import actions, sensor_roles, timing
from prompting.onboarding.teach.inferred_step import InferredStep

COMMENT_PREFIX = "Taught: "
"""Marks generated comments, so that a later run replaces them and retains the user's."""
_NEGLIGIBLE_WAIT = 5.0
_KEYS = (
    "id",
    "name",
    "evidence",
    "state",
    "optional",
    "starts",
    "after",
    "patience",
    "skip_after",
    "look_back",
    "hazard",
    "medicine",
)


def format_comment(user_comments: Iterable[str], sentences: Iterable[str]) -> str:
    """Return `user_comments`, without earlier generated lines, followed by `sentences`."""
    generated_lines = [
        line for text in sentences for line in textwrap.wrap(text, 80, break_on_hyphens=False)
    ]
    user_lines = [line for line in user_comments if not line.startswith(COMMENT_PREFIX)]
    return "\n".join([*user_lines, *(COMMENT_PREFIX + line for line in generated_lines)])


def format_setting(seconds: float) -> str:
    """Return `seconds` as a duration in the home file."""
    return f"{seconds:.0f}s" if seconds % MINUTE else f"{seconds / MINUTE:.0f}m"


def build_pattern_entry(pattern: Pattern, user_comments: Iterable[str]) -> Commented:
    """Return `pattern` for the home file, without the settings that have no effect."""
    entry: dict[str, Any] = {
        "stages": [
            {name: 1 if share == 1 else share for name, share in stage.items()}
            for stage in pattern.stages
        ],
        "also": pattern.also,
    }
    sentences = ['"lasts" and "idle" tell when an attempt with no End mark is over.']
    if pattern.stages:
        entry |= {
            "within": format_setting(pattern.within),
            "match": pattern.match,
            "ends_at": pattern.ends_at,
            "stays": pattern.stays and format_setting(pattern.stays),
            "hours": pattern.hours and str(pattern.hours),
            "follows": pattern.follows,
            "follows_within": pattern.follows and format_setting(pattern.follows_within),
            "motion_alone": pattern.motion_alone,
            "only": pattern.only,
        }
        sentences.insert(0, "The sensors in order, each with the share of attempts that used it.")
    entry |= {"lasts": format_setting(pattern.lasts), "idle": format_setting(pattern.idle)}
    settings = {key: value for key, value in entry.items() if value}
    return Commented(settings, format_comment(user_comments, sentences))


def assign_step_name(inferred_step: InferredStep, raw_step: dict[str, Any], home: Home) -> bool:
    """Set the name and any wording in `raw_step`. Return False if the sensor's name is unspeakable.

    A name that an earlier run derived from a sensor's id is replaced once the sensor has a name.
    """
    step, off = inferred_step.step, inferred_step.step.state == "off"
    if not step.evidence:
        return True
    sensor = home.sensors[step.evidence[0]]
    label, id_label = sensor_roles.get_label(sensor), step.evidence[0].replace("_", " ")
    action = actions.build_action(home.language, sensor.kind, label, off)
    if raw_step.get("wording") == home.phrases.carry_on:
        del raw_step["wording"]
    is_named_by_id = step.name in (
        id_label,
        actions.build_action(home.language, sensor.kind, id_label, off).name,
    )
    if inferred_step.is_existing and (
        is_speakable(step.name) or ("name" in raw_step and not is_named_by_id)
    ):
        return True
    step.name = raw_step["name"] = action.name
    if not (step.optional or step.hazard or step.medicine):
        if not is_speakable(label):
            raw_step.setdefault("wording", home.phrases.carry_on)
        elif action.instruction:
            raw_step.setdefault("wording", {"instruction": action.instruction})
        elif off and action.name == label:  # the label alone would ask for the opposite
            raw_step.setdefault("wording", home.phrases.check_sensor.replace("{name}", label))
    return is_speakable(label)


def build_step_entry(
    inferred_step: InferredStep,
    steps: list[InferredStep],
    raw_step: dict[str, Any],
    user_comments: list[str],
) -> Commented:
    """Return the step for the home file: `raw_step` merged with the inferred settings."""
    step = inferred_step.step
    learned = {
        "id": step.id,
        "evidence": step.evidence[0] if len(step.evidence) == 1 else step.evidence,
        "state": "off" if step.state == "off" else None,
        "optional": step.optional,
        "starts": step.starts,
        "after": step.after,
        "hazard": step.hazard,
        "medicine": step.medicine,
    }
    settings = dict.fromkeys(_KEYS) | raw_step | learned
    entry = {key: value for key, value in settings.items() if value}
    return Commented(entry, format_comment(user_comments, _describe_evidence(inferred_step, steps)))


def _describe_evidence(inferred_step: InferredStep, steps: list[InferredStep]) -> Iterator[str]:
    step = inferred_step.step
    if step.evidence:
        yield f"Seen in {len(inferred_step.observed_times)} of {len(inferred_step.times)} attempts."
    if inferred_step.observed_times and not step.optional:
        waits = timing.get_waits(inferred_step, steps)
        if max(waits) < _NEGLIGIBLE_WAIT:
            yield "It came within a few seconds."
        else:
            typical, longest = format_duration(max(1, median(waits))), format_duration(max(waits))
            yield f"The wait for it was usually {typical}, and {longest} at most."
    if names := [f'"{other.step.name}"' for other in steps if other.step.id in step.after]:
        yield f"It never came before {' or '.join(names)}."
    if step.optional:
        yield f"Optional, as {inferred_step.optional_reason}."
    elif inferred_step.frequency < 1:
        is_risky = step.hazard or step.medicine
        reason = "missing it could do harm" if is_risky else "the activity depends on it"
        yield f"Required all the same, as {reason}."
