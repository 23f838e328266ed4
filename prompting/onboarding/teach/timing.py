"""Infer order constraints and step timeouts, and describe the intervals that no sensor observed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from statistics import mean, median, stdev

from prompting.formatting import MINUTE, _, format_duration, pgettext
from prompting.home import Home
from prompting.onboarding.teach.attempts import RECOMMENDED_ATTEMPTS, Demonstration
from prompting.onboarding.teach.inferred_step import InferredStep

MIN_LEAD_DEVIATIONS = 4.0
"""One step must come before another if its lead is this many standard deviations. After five
attempts, a sixth then falls the other way about once in a hundred, if leads vary normally."""
MIN_LEAD_SECONDS = 10.0
TIMEOUT_FACTOR, TIMEOUT_MARGIN = 2.0, 2 * MINUTE
"""A timeout is the longest observed wait times the factor, plus the margin."""
LOOK_BACK_MARGIN = MINUTE
MIN_UNOBSERVED_DURATION = 30.0


def compute_leads(first: InferredStep, second: InferredStep) -> list[float]:
    """Return the time from `first` to `second`, in each attempt that contains both."""
    pairs = zip(first.times, second.times, strict=True)
    return [b - a for a, b in pairs if a is not None and b is not None]


def is_always_before(first: InferredStep, second: InferredStep) -> bool:
    """Return whether `second` precedes `first` in no attempt."""
    return all(lead >= 0 for lead in compute_leads(first, second))


def is_order_consistent(steps: list[InferredStep]) -> bool:
    """Return whether every attempt did the required steps in the order of `steps`."""
    required = _filter_required(steps)
    while required[-1].step.state == "off":  # these must only hold at the end
        required.pop()
    return all(is_always_before(*pair) for pair in combinations(required, 2))


def is_sequence(steps: list[InferredStep]) -> bool:
    """Return whether the order is fixed. Five attempts order three steps alike with p < 0.001."""
    turned_on = [
        inferred_step
        for inferred_step in _filter_required(steps)
        if inferred_step.step.state == "on"
    ]
    return (
        len(turned_on) >= 3
        and len(steps[0].times) >= RECOMMENDED_ATTEMPTS
        and is_order_consistent(steps)
    )


def has_significant_lead(
    first: InferredStep, second: InferredStep, steps: list[InferredStep]
) -> bool:
    """Return whether `first` leads `second` significantly. Mere agreement has p = 1/16.

    More pairs give more false positives. The tail of Student's t for five attempts falls with the
    fourth power, so scaling by the fourth root of the pair count preserves the family-wise rate.
    """
    gaps, pair_count = compute_leads(first, second), math.comb(len(_filter_required(steps)), 2)
    is_significant = len(gaps) >= RECOMMENDED_ATTEMPTS and mean(
        gaps
    ) >= MIN_LEAD_DEVIATIONS * pair_count**0.25 * stdev(gaps)
    return is_significant and min(gaps) >= MIN_LEAD_SECONDS


def _filter_required(steps: list[InferredStep]) -> list[InferredStep]:
    return [inferred_step for inferred_step in steps if not inferred_step.step.optional]


def set_order(steps: list[InferredStep], is_fixed_order: bool) -> None:
    """Set each step's `after`. A configured one is retained unless an attempt violates it."""
    required = _filter_required(steps)
    implied: dict[str, set[str]] = {}
    for index, inferred_step in enumerate(steps):
        step = inferred_step.step
        earlier = [other for other in steps[:index] if other in required]
        configured = [
            o for o in earlier if o.step.id in step.after and is_always_before(o, inferred_step)
        ]
        is_constrained = not is_fixed_order and inferred_step in required and step.state == "on"
        inferred = [
            o
            for o in earlier
            if is_constrained and not o.is_cleanup and has_significant_lead(o, inferred_step, steps)
        ]
        transitive = {name for other in configured + inferred for name in implied[other.step.id]}
        step.after = [
            o.step.id
            for o in earlier
            if o in configured or (o in inferred and o.step.id not in transitive)
        ]
        implied[step.id] = transitive | set(step.after)


def get_waits(inferred_step: InferredStep, steps: list[InferredStep]) -> list[float]:
    """Return the time since the previous required step, or the start, in each attempt with it."""
    result = []
    for index, time in enumerate(inferred_step.times):
        if time is not None:
            others = (other.times[index] for other in steps if not other.step.optional)
            result.append(time - max((t for t in others if t is not None and t < time), default=0))
    return result


def get_max_wait(
    inferred_step: InferredStep, steps: list[InferredStep], is_fixed_order: bool
) -> float:
    """Return the longest wait at any point where the step could still be pending.

    A step without an order constraint may be left until after a slow later step, so its timeout
    must cover that step's wait too.
    """
    required = _filter_required(steps)
    following = [inferred_step]
    free: list[InferredStep] = []
    for other in (
        []
        if is_fixed_order or inferred_step not in required
        else required[required.index(inferred_step) + 1 :]
    ):
        step = other.step
        undoes = step.state == "off" and any(f.step.evidence == step.evidence for f in following)
        waits_for = any(f.step.id in step.after for f in following)
        (following if undoes or waits_for else free).append(other)
    return max(
        (wait for other in [inferred_step, *free] for wait in get_waits(other, steps)), default=0
    )


def compute_timeout(wait: float) -> float:
    """Return the step timeout for the longest observed `wait`, rounded to whole minutes."""
    return MINUTE * round((TIMEOUT_FACTOR * wait + TIMEOUT_MARGIN) / MINUTE)


def compute_look_back(inferred_step: InferredStep, start_step: InferredStep) -> float:
    """Return how long before `start_step` a use may count as `inferred_step`, in whole minutes."""
    lead = max([0, *compute_leads(inferred_step, start_step)])
    return MINUTE * math.ceil((TIMEOUT_FACTOR * lead + LOOK_BACK_MARGIN) / MINUTE)


def describe_unobserved_intervals(
    steps: list[InferredStep], attempts: list[Demonstration], home: Home
) -> Iterator[str]:
    """Yield a sentence for each long interval between steps, with the room of most movement."""
    frequent_steps = sorted(
        (inferred_step for inferred_step in steps if inferred_step.frequency > 0.5),
        key=lambda inferred_step: inferred_step.median_time,
    )
    points: list[tuple[str, Sequence[float | None]]] = [
        (pgettext("between … and …", "the start"), [0.0] * len(attempts)),
        *(
            (f'"{inferred_step.step.name}"', inferred_step.times)
            for inferred_step in frequent_steps
        ),
        (pgettext("between … and …", "the end"), [attempt.duration for attempt in attempts]),
    ]
    for (first, starts), (second, ends) in pairwise(points):
        spans = [
            (attempt, start, end)
            for attempt, start, end in zip(attempts, starts, ends, strict=True)
            if start is not None and end is not None
        ]
        if (
            spans
            and (duration := median(end - start for _attempt, start, end in spans))
            >= MIN_UNOBSERVED_DURATION
        ):
            rooms = Counter(
                home.sensors[name].room
                for attempt, start, end in spans
                for name, times in attempt.uses.items()
                if home.sensors[name].kind == "motion" and home.sensors[name].room
                for time in times
                if start < time < end
            )
            details = _("about {duration}", duration=format_duration(duration))
            if rooms:
                details = _(
                    "{duration}, with movement mostly in the {room}",
                    duration=details,
                    room=rooms.most_common(1)[0][0],
                )
            yield _(
                "No sensor saw what was done between {first} and {second} ({details}).",
                first=first,
                second=second,
                details=details,
            )
