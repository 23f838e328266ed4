"""Choose how a taught activity is recognised without a start mark, if that is safe."""

from collections.abc import Iterator, Sequence
from itertools import product

from prompting.engine.decisions import Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import Log
from prompting.formatting import DAY, HOUR, _, join_text, join_with_or, pgettext
from prompting.home import Activity, Home, Step
from prompting.home.pattern import MIN_MATCHED_LANDMARKS, Pattern
from prompting.onboarding.teach import sensor_roles
from prompting.onboarding.teach.attempts import Demonstration, format_names
from prompting.onboarding.teach.inferred_step import InferredStep
from prompting.onboarding.teach.pattern_inference import infer_hours

_MAX_START_CANDIDATES = 4
_MAX_SURE_AFTER = 3
_MATCH_THRESHOLDS = (0.8, 0.9, 1.0)
_MIN_ORDINARY_HOURS = 36
"""Motion alone is trusted only if it brought no prompt in this many hours with unmarked events."""


def choose_start_step(
    steps: list[InferredStep], logs: Sequence[Log], home: Home, activity_id: str, activity: Activity
) -> str:
    """Set `starts` on one of `steps`, and `activity.sure_after`. Return why not, or "".

    A start step in the home file is retained. Otherwise it is the earliest step that is specific to
    the activity, and that causes no prompt when `logs` are replayed without marks.
    """
    if any(inferred_step.step.starts for inferred_step in steps):
        return ""
    # A false recognition, at any hour, would ask about medicine that is not due.
    is_restricted = _has_unscheduled_medicine(steps, activity)
    candidates = [
        step
        for step in _list_required_steps(steps)
        if (step.medicine or not is_restricted)
        and _is_specific(step, home, _is_scheduled(activity))
    ]
    for sure_after, start_step in product(
        _get_sure_after_range(steps, logs, activity_id), candidates[:_MAX_START_CANDIDATES]
    ):
        trial = activity.model_copy(update={"sure_after": sure_after, "pattern": None})
        trial.steps = [f.step.model_copy(update={"starts": f.step is start_step}) for f in steps]
        if not any(_list_prompt_times(log, home, {}, activity_id, trial) for log in logs):
            start_step.starts, activity.sure_after = True, sure_after
            return ""
    if candidates:
        return _("recognising it by its sensors would have brought prompts in these logs")
    return _("no sensor tells it safely from anything else")


def choose_pattern(
    pattern: Pattern,
    steps: list[InferredStep],
    attempts: list[Demonstration],
    logs: Sequence[Log],
    home: Home,
    activity_id: str,
    activity: Activity,
) -> Pattern | None:
    """Return the most sensitive form of `pattern` that adds no prompt to a replay of `logs`."""
    pattern.only = not any(inferred_step.step.starts for inferred_step in steps)
    is_restricted = _has_unscheduled_medicine(steps, activity)
    hours = infer_hours(attempts, home.zone) if is_restricted else None
    candidates = []
    if pattern.stages and (hours or not is_restricted):
        settings = [(False, threshold) for threshold in _MATCH_THRESHOLDS]
        if _count_ordinary_hours(logs) >= _MIN_ORDINARY_HOURS and not home.pets:
            settings.insert(0, (True, _MATCH_THRESHOLDS[0]))
        candidates = [
            pattern.model_copy(update={"hours": hours, "motion_alone": alone, "match": threshold})
            for alone, threshold in settings
        ]
    if not pattern.only:
        sensors = sorted({*pattern.also, *(name for stage in pattern.stages for name in stage)})
        candidates.append(Pattern(also=sensors, lasts=pattern.lasts, idle=pattern.idle))

    def count_false_prompts(candidate: Pattern | None) -> int:
        trial = activity.model_copy(update={"pattern": candidate})
        trial.steps = [inferred_step.step for inferred_step in steps]
        others = {id: other for id, other in home.activities.items() if other.is_rule_based}
        count = 0
        for log in logs:
            # An attempt may lack a step that is required all the same.
            marked = [attempt for attempt in log.attempts() if attempt.activity == activity_id]
            count += sum(
                not any(attempt.start <= time <= attempt.end + activity.rest for attempt in marked)
                for time in _list_prompt_times(log, home, others, activity_id, trial)
            )
        return count

    for candidate in candidates:
        if not (count := count_false_prompts(candidate)) or count <= count_false_prompts(None):
            return candidate
    return None


def describe_recognition(
    steps: list[InferredStep], activity: Activity, home: Home
) -> Iterator[str]:
    """Yield sentences on how `activity` is recognised, and on the omissions that go unnoticed."""
    pattern, methods = activity.pattern, []
    start_steps = [inferred_step.step for inferred_step in steps if inferred_step.step.starts]
    if start_steps:
        names, count = join_with_or(f'"{step.name}"' for step in start_steps), activity.sure_after
        methods.append(
            _("by {steps}, once {count} steps are seen", steps=names, count=count)
            if count > 1
            else _("by {steps}", steps=names)
        )
    landmarks = {name for stage in pattern.stages for name in stage} if pattern else set()
    if pattern and landmarks:
        count, hours = len(landmarks), pattern.hours
        methods.append(
            _("by its pattern of {count} sensors during {hours}", count=count, hours=str(hours))
            if hours
            else _("by its pattern of {count} sensors", count=count)
        )
    text = join_text(pgettext("between two methods", ", or "), methods)
    yield _("With no Start mark, it is recognised {methods}.", methods=text)

    def is_omission_noticed(step: Step) -> bool:
        others = landmarks.difference(step.evidence)
        if pattern and len(others) >= MIN_MATCHED_LANDMARKS:
            has_object = any(home.sensors[name].kind != "motion" for name in others)
            if has_object or (not home.pets and (pattern.motion_alone or pattern.follows)):
                return True
        return any(other is not step for other in start_steps)

    unnoticed = [f'"{s.name}"' for s in _list_required_steps(steps) if not is_omission_noticed(s)]
    if unnoticed:
        yield _(
            "Forgetting {steps} is noticed only after a Start mark.", steps=format_names(unnoticed)
        )


def _list_required_steps(steps: list[InferredStep]) -> list[Step]:
    return [f.step for f in steps if not f.step.optional and f.step.state == "on"]


def _is_scheduled(activity: Activity) -> bool:
    return activity.start is not None and not activity.start.anytime


def _has_unscheduled_medicine(steps: list[InferredStep], activity: Activity) -> bool:
    has_medicine = activity.medicine or any(step.medicine for step in _list_required_steps(steps))
    return has_medicine and not _is_scheduled(activity)


def _count_ordinary_hours(logs: Sequence[Log]) -> int:
    """Return the number of clock hours that have events, and no marked attempt."""
    count = 0
    for log in logs:
        hours = {int(time // HOUR) for time in log.times}
        for attempt in log.attempts():
            hours -= set(range(int(attempt.start // HOUR), int(attempt.end // HOUR) + 1))
        count += len(hours)
    return count


def _get_sure_after_range(
    steps: list[InferredStep], logs: Sequence[Log], activity_id: str
) -> range:
    """Return the `sure_after` values to try. 1 is included only if the logs have ordinary days."""
    universal_step_count = sum(
        inferred_step.step.state == "on" and inferred_step.frequency == 1 for inferred_step in steps
    )
    safe_count = max(1, min(_MAX_SURE_AFTER, (universal_step_count + 1) // 2))
    attempt_event_count = sum(
        attempt.last_row - attempt.first_row
        for log in logs
        for attempt in log.attempts()
        if attempt.activity == activity_id
    )
    spans_a_day = sum(log.times[-1] - log.times[0] for log in logs if log.times) >= DAY
    has_background = spans_a_day and sum(len(log.times) for log in logs) >= 10 * attempt_event_count
    return range(
        1 if has_background else safe_count,
        max(safe_count + 1, min(safe_count + 2, universal_step_count)),
    )


def _is_specific(step: Step, home: Home, is_scheduled: bool) -> bool:
    """Return whether the step's sensors are specific. A tap or fridge is, only near a set time."""
    return not any(
        home.sensors[name].kind in ("motion", "light")
        or (
            not is_scheduled
            and (home.sensors[name].kind == "water" or sensor_roles.is_fridge(home, name))
        )
        for name in step.evidence
    )


def _list_prompt_times(
    log: Log, home: Home, others: dict[str, Activity], activity_id: str, activity: Activity
) -> list[float]:
    """Replay `log` without marks, and return when `activity`, beside `others`, prompts a step."""
    settings = {"name": home.name, "study": True, "zone": home.zone, "pets": home.pets}
    trial_home = Home.model_validate(settings)
    trial = activity.model_copy(update={"recognise": True, "prompt": True})
    trial_home.sensors, trial_home.activities = home.sensors, others | {activity_id: trial}
    return [
        decision.time
        for decision in play(Engine(trial_home), log)
        if isinstance(decision, Prompt | Suppressed)
        and decision.activity == activity_id
        and decision.kind != "start"
    ]
