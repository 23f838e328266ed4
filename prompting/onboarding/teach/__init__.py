"""Learning from demonstration: convert a few correct attempts into a rule-based activity.

The stages are attempts, step_inference, required_steps, timing, pattern_inference, recognition and
serialization.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from prompting.events import ActivityMark, Log
from prompting.formatting import _, format_duration
from prompting.home import Activity, Home, parse_home
from prompting.home.values import KeyPath
from prompting.home.yaml_document import read_document
from prompting.home.yaml_editor import Commented, edit_home, find_lost_comments, get_comments
from prompting.onboarding.teach import recognition, sensor_roles, serialization, timing
from prompting.onboarding.teach.attempts import (
    RECOMMENDED_ATTEMPTS,
    Demonstration,
    format_names,
    read_demonstrations,
)
from prompting.onboarding.teach.inferred_step import InferredStep
from prompting.onboarding.teach.pattern_inference import infer_pattern
from prompting.onboarding.teach.step_inference import drop_outliers, find_steps

__all__ = ["TeachingResult", "mark_whole_log", "teach_activity"]


@dataclass(frozen=True)
class TeachingResult:
    """The new text of the home file, and the report for the user."""

    text: str
    activity: Activity
    findings: list[str]
    """Sentences on the activity as a whole. The file has them too, as comments."""
    notes: list[str]
    """The skipped attempts, and what the user should check."""
    edits: list[dict[KeyPath, Any]]
    """The successive arguments of `edit_home` that give `text`, including its comments."""


def mark_whole_log(log: Log, activity_id: str) -> Log:
    """Return `log` marked as one attempt, from its first event to its last."""
    first = ActivityMark(0, log.times[0], activity_id, True)
    return replace(
        log, marks=[first, ActivityMark(len(log.times) - 1, log.times[-1], activity_id, False)]
    )


def teach_activity(
    logs: Sequence[Log], text: str, activity_id: str, name: str = ""
) -> TeachingResult:
    """Add the activity `activity_id` to the home file `text`, from the attempts marked in `logs`.

    `name` is its spoken name. An existing activity retains its steps, wording and comments. Raise
    `PromptingError` if the attempts are too few, or have too little in common.
    """
    home, key_path = parse_home(text), ("activities", activity_id)
    notes: list[str] = []
    attempts = drop_outliers(read_demonstrations(logs, home, activity_id, notes), home, notes)
    activity = (home.activities.get(activity_id) or Activity()).model_copy(deep=True)
    raw_activity = (read_document(text).data.get("activities") or {}).get(activity_id) or {}
    raw_steps, user_comments = _read_raw_steps(activity, raw_activity, text, key_path)
    was_written, was_learned = activity.is_rule_based, activity.steps and not activity.is_rule_based

    steps = find_steps(attempts, home, activity_id, activity.steps)
    unnamed_sensors = [
        f.step.evidence[0]
        for f in steps
        if not serialization.assign_step_name(f, raw_steps[f.step.id], home)
    ]
    is_fixed_order = timing.is_sequence(steps) or (was_written and activity.order == "fixed")
    if was_written and (activity.order == "any" or not timing.is_order_consistent(steps)):
        is_fixed_order = False
    activity.order = "fixed" if is_fixed_order else "any"
    timing.set_order(steps, is_fixed_order)
    activity_timeout = activity.patience if raw_activity.get("patience") else 0
    _set_timeouts(steps, raw_steps, activity_timeout, is_fixed_order)
    no_start_reason = recognition.choose_start_step(steps, logs, home, activity_id, activity)
    if "look_back" not in raw_activity:
        _set_look_backs(steps, raw_steps)
    activity.pattern = None
    if activity.recognise:
        pattern = infer_pattern(steps, attempts, home)
        activity.pattern = recognition.choose_pattern(
            pattern, steps, attempts, logs, home, activity_id, activity
        )

    findings = list(_describe_activity(steps, attempts, is_fixed_order))
    if no_start_reason and activity.pattern is None:
        activity.recognise = False
        findings.append(_("Only a Start mark begins it, as {reason}.", reason=no_start_reason))
    elif activity.recognise:
        findings += recognition.describe_recognition(steps, activity, home)
    else:
        findings.append(_('Only a Start mark begins it, while it has "recognise: false".'))
    findings += _describe_blind_spots(steps, home)
    findings += timing.describe_unobserved_intervals(steps, attempts, home)
    notes += _generate_advice(steps, attempts, list(dict.fromkeys(unnamed_sensors)))
    if was_learned:
        notes.append(_("It is now a written activity, so no model follows it."))
    original = home.activities.get(activity_id) or Activity()
    changes: dict[KeyPath, Any] = {(*key_path, "name"): name} if name else {}
    for key in ("order", "recognise", "sure_after"):
        if key == "order" or getattr(activity, key) != getattr(original, key):
            changes[*key_path, key] = getattr(activity, key)
    entries = [
        serialization.build_step_entry(f, steps, raw_steps[f.step.id], user_comments[f.step.id])
        for f in steps
    ]
    # The steps and the pattern are removed and re-added, so that they follow the other settings.
    steps_path, pattern_path = (*key_path, "steps"), (*key_path, "pattern")
    changes |= {steps_path: None, pattern_path: None}
    new_text = edit_home(text, changes)
    additions: dict[KeyPath, Any] = {
        steps_path: Commented(entries, serialization.format_comment([], findings))
    }
    if activity.pattern:
        comments = find_lost_comments(text, new_text, pattern_path)
        additions[pattern_path] = serialization.build_pattern_entry(activity.pattern, comments)
    new_text = edit_home(new_text, additions)
    new_activity = parse_home(new_text).activities[activity_id]
    return TeachingResult(new_text, new_activity, findings, notes, [changes, additions])


def _set_timeouts(
    steps: list[InferredStep],
    raw_steps: dict[str, dict[str, Any]],
    activity_timeout: float,
    is_fixed_order: bool,
) -> None:
    """Set the `patience` of each required step, and the `skip_after` of an early cleanup step."""
    required = [inferred_step for inferred_step in steps if not inferred_step.step.optional]
    for index, inferred_step in enumerate(required):
        step, raw_step = inferred_step.step, raw_steps[inferred_step.step.id]
        wait = timing.get_max_wait(inferred_step, steps, is_fixed_order)
        configured, timeout = step.patience or activity_timeout, timing.compute_timeout(wait)
        # A configured timeout is retained, unless the attempts themselves would exceed it.
        if configured <= wait:
            step.patience, raw_step["patience"] = timeout, serialization.format_setting(timeout)
        # A door that is shut a little later than in the attempts is no error.
        has_successor = any(not later.is_cleanup for later in required[index + 1 :])
        is_new_cleanup = inferred_step.is_cleanup and not inferred_step.is_existing
        if is_fixed_order and is_new_cleanup and has_successor:
            step.skip_after, raw_step["skip_after"] = timeout, serialization.format_setting(timeout)


def _set_look_backs(steps: list[InferredStep], raw_steps: dict[str, dict[str, Any]]) -> None:
    """Limit each step's `look_back` to what the attempts showed. Medicine retains the default."""
    required = [f for f in steps if not f.step.optional and f.step.state == "on"]
    start_step = next((f for f in steps if f.step.starts), required[0])
    for inferred_step in required:
        step = inferred_step.step
        look_back = timing.compute_look_back(inferred_step, start_step)
        if not (step.medicine or step.starts) and (step.look_back or 0) < look_back:
            step.look_back = look_back
            raw_steps[step.id]["look_back"] = serialization.format_setting(look_back)


def _read_raw_steps(
    activity: Activity, raw_activity: dict[str, Any], text: str, key_path: KeyPath
) -> tuple[dict[str, dict[str, Any]], dict[str, list[str]]]:
    """Return each step's raw settings and comments, by id, and clear its implied flags."""
    raw_steps: dict[str, dict[str, Any]] = defaultdict(dict)
    comments: dict[str, list[str]] = defaultdict(list)
    has_start_steps = activity.recognise and not (activity.pattern and activity.pattern.only)
    for index, step in enumerate(activity.steps):
        entry = raw_activity["steps"][index]
        raw_step = raw_steps[step.id] = dict(entry) if isinstance(entry, dict) else {}
        comments[step.id] = get_comments(text, (*key_path, "steps", index))
        step.hazard &= "hazard" in raw_step
        step.medicine &= "medicine" in raw_step
        step.starts &= has_start_steps or "starts" in raw_step
    return raw_steps, comments


def _describe_activity(
    steps: list[InferredStep], attempts: list[Demonstration], is_fixed_order: bool
) -> Iterator[str]:
    durations = [attempt.duration for attempt in attempts]
    shortest, typical, longest = (
        format_duration(statistic(durations)) for statistic in (min, median, max)
    )
    if shortest == longest:
        yield _(
            "From {count} attempts, which took about {typical} each.",
            count=len(attempts),
            typical=typical,
        )
    else:
        yield _(
            "From {count} attempts, which took {shortest} to {longest} (usually {typical}).",
            count=len(attempts),
            shortest=shortest,
            longest=longest,
            typical=typical,
        )
    if is_fixed_order:
        yield _("Every attempt kept to the order below.")
    elif any(inferred_step.step.after for inferred_step in steps):
        yield _('Order matters only where a step has "after".')
    elif sum(not inferred_step.step.optional for inferred_step in steps) > 1:
        yield _("No order was clear enough to insist on.")


def _describe_blind_spots(steps: list[InferredStep], home: Home) -> Iterator[str]:
    """Describe the steps that no sensor indicates, and the hazards not observed to turn off."""
    if unobserved := [
        f'"{inferred_step.step.name}"'
        for inferred_step in steps
        if not inferred_step.observed_times
    ]:
        yield _("No sensor saw {steps}.", steps=format_names(unobserved, 20))
    required = {
        name
        for inferred_step in steps
        if not inferred_step.step.optional
        for name in inferred_step.step.evidence
    }
    if all(home.sensors[name].kind == "motion" for name in required):
        yield _("Only movement shows it, so being in the right place counts as doing it.")
    off_sensors = {
        name
        for inferred_step in steps
        if inferred_step.step.state == "off"
        for name in inferred_step.step.evidence
    }
    for inferred_step in steps:
        names = inferred_step.step.evidence
        if (
            inferred_step.observed_times
            and off_sensors.isdisjoint(names)
            and sensor_roles.is_hazardous(home, names[0], off=True)
        ):
            yield _(
                "The {sensor} was not always seen to "
                "go off, so leaving it on brings no prompt here.",
                sensor=sensor_roles.get_label(home.sensors[names[0]]),
            )


def _generate_advice(
    steps: list[InferredStep], attempts: list[Demonstration], unnamed_sensors: list[str]
) -> Iterator[str]:
    if len(attempts) < RECOMMENDED_ATTEMPTS:
        yield _(
            "With under {count} attempts no order is learned, and a step may be "
            "required that was only chance. Show it a few more times.",
            count=RECOMMENDED_ATTEMPTS,
        )
    if unnamed_sensors:
        yield _(
            "Give these sensors a name and a kind, and teach again: {sensors}. Until then "
            "their steps cannot be named aloud, nor known as a hazard or medicine.",
            sensors=format_names(unnamed_sensors),
        )
    for inferred_step in steps:
        if (
            not inferred_step.step.optional
            and inferred_step.step.state == "on"
            and inferred_step.frequency < 1
        ):
            missing_labels = [
                a.label
                for a, time in zip(attempts, inferred_step.times, strict=True)
                if time is None
            ]
            labels = format_names(missing_labels, 2)
            yield _(
                '"{step}" is required, though not seen in {attempts}.',
                step=inferred_step.step.name,
                attempts=labels,
            )
