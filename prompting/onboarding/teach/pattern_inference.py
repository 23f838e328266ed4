"""Infer an activity's `pattern` from every sensor that its attempts used, motion included."""

import math
from collections import Counter
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from statistics import median

from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home
from prompting.home.pattern import MAX_LANDMARKS, MIN_MATCHED_LANDMARKS, Pattern
from prompting.home.values import DailyWindow
from prompting.onboarding.teach.attempts import RECOMMENDED_ATTEMPTS, Demonstration
from prompting.onboarding.teach.inferred_step import InferredStep

MIN_LANDMARK_FREQUENCY = 0.6
MAX_INVERSION_FREQUENCY = 0.2
"""Two landmarks are ordered if at most this fraction of the attempts reversed them."""
MAX_STAY = 2 * MINUTE
HOURS_MARGIN = 3 * HOUR
"""An activity with medicine is matched up to this long before or after the demonstrated times."""

type FirstUses = dict[str, list[float | None]]
"""By landmark, the time of its first use in each attempt."""


def infer_pattern(steps: list[InferredStep], attempts: list[Demonstration], home: Home) -> Pattern:
    """Return the pattern of `attempts`. It has no `stages` if they show too little."""
    used = sorted({name for attempt in attempts for name in attempt.uses})
    pattern = Pattern(
        also=used,
        lasts=_round_up_to_minutes(max(attempt.duration for attempt in attempts)),
        idle=_round_up_to_minutes(2 * max(map(_get_longest_silence, attempts)) + MINUTE),
    )
    first_uses = _find_landmarks(steps, attempts, home)
    if len(first_uses) < MIN_MATCHED_LANDMARKS or len(attempts) < RECOMMENDED_ATTEMPTS:
        return pattern
    pattern.stages = [
        {name: round(_get_frequency(first_uses[name]), 2) for name in stage}
        for stage in _split_into_stages(first_uses)
    ]
    pattern.also = [name for name in used if name not in first_uses]
    times_by_attempt = [
        [time for time in times if time is not None]
        for times in zip(*first_uses.values(), strict=True)
    ]
    spans = [max(times) - min(times) for times in times_by_attempt if times]
    pattern.within = _round_up_to_minutes(2 * max(spans) + 1)
    pattern.ends_at, pattern.stays = _find_final_location(first_uses, attempts, home)
    predecessor, count = Counter(attempt.predecessor for attempt in attempts).most_common(1)[0]
    if predecessor and count == len(attempts):
        delay = max(attempt.predecessor_delay for attempt in attempts)
        pattern.follows, pattern.follows_within = predecessor, _round_up_to_minutes(2 * delay)
    return pattern


def infer_hours(attempts: list[Demonstration], zone: tzinfo) -> DailyWindow | None:
    """Return the window around the times of day of `attempts`, or None if it is the whole day."""
    starts = (datetime.fromtimestamp(attempt.started_at, zone) for attempt in attempts)
    offsets = sorted(start.hour * HOUR + start.minute * MINUTE for start in starts)
    # The window is the complement of the largest gap, which may span midnight.
    last, first = max(pairwise([*offsets, offsets[0] + DAY]), key=lambda gap: gap[1] - gap[0])
    if first - last <= 2 * HOURS_MARGIN:
        return None
    bounds = (first - HOURS_MARGIN, last + HOURS_MARGIN)
    return DailyWindow(*(datetime.fromtimestamp(bound % DAY, UTC).time() for bound in bounds))


def _round_up_to_minutes(seconds: float) -> float:
    """Return `seconds`, rounded up to at least one whole minute."""
    return MINUTE * max(1, math.ceil(seconds / MINUTE))


def _get_longest_silence(attempt: Demonstration) -> float:
    times = sorted(time for times in attempt.uses.values() for time in times)
    return max(later - earlier for earlier, later in pairwise([0, *times, attempt.duration]))


def _get_frequency(times: list[float | None]) -> float:
    return 1 - times.count(None) / len(times)


def _find_landmarks(
    steps: list[InferredStep], attempts: list[Demonstration], home: Home
) -> FirstUses:
    """Return the frequent motion sensors and steps, by median time. A step has one landmark."""
    used = sorted({name for attempt in attempts for name in attempt.uses})
    groups = [[name] for name in used if home.sensors[name].kind == "motion"]
    for step in (inferred_step.step for inferred_step in steps):
        names = [n for n in step.evidence if home.sensors[n].kind not in ("motion", "light")]
        for group in [names] if step.needs == "any" else [[name] for name in names]:
            is_new = not any(name in other for name in group for other in groups)
            if group and step.state == "on" and is_new:
                groups.append(group)
    first_uses = {group[0]: [a.get_first_use(group) for a in attempts] for group in groups}
    frequencies = {name: _get_frequency(times) for name, times in first_uses.items()}
    frequent = [name for name in first_uses if frequencies[name] >= MIN_LANDMARK_FREQUENCY - 1e-9]
    landmarks = sorted(frequent, key=lambda name: -frequencies[name])[:MAX_LANDMARKS]
    landmarks.sort(key=lambda name: median(t for t in first_uses[name] if t is not None))
    return {name: first_uses[name] for name in landmarks}


def _split_into_stages(first_uses: FirstUses) -> list[list[str]]:
    """Cut the landmarks wherever each one before the cut precedes each one after it."""

    def is_ordered(first: str, second: str) -> bool:
        pairs = list(zip(first_uses[first], first_uses[second], strict=True))
        inversion_count = sum(a is not None and b is not None and a > b for a, b in pairs)
        return inversion_count <= MAX_INVERSION_FREQUENCY * len(pairs)

    names, stages = list(first_uses), list[list[str]]()
    for index, name in enumerate(names):
        if all(is_ordered(first, second) for first in names[:index] for second in names[index:]):
            stages.append([])
        stages[-1].append(name)
    return stages


def _find_final_location(
    first_uses: FirstUses, attempts: list[Demonstration], home: Home
) -> tuple[list[str], float]:
    """Return the motion sensors of the attempts' last quarter, and how long to wait there."""
    sensors = {
        name
        for attempt in attempts
        for name, times in attempt.uses.items()
        if home.sensors[name].kind == "motion" and times[-1] >= 0.75 * attempt.duration
    }
    # Attempts that end in stillness have no motion in their last quarter.
    for attempt in attempts:
        motion = [name for name in attempt.uses if home.sensors[name].kind == "motion"]
        sensors.update(sorted(motion, key=lambda name: attempt.uses[name][-1])[-1:])
    universal = [times for times in first_uses.values() if None not in times]
    shortest_stay = min(
        attempt.duration - max((times[index] or 0 for times in universal), default=0)
        for index, attempt in enumerate(attempts)
    )
    return sorted(sensors), round(min(MAX_STAY, shortest_stay / 2))
