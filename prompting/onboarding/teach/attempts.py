"""The marked attempts at an activity, and the sensor activations in each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from prompting.errors import PromptingError
from prompting.events import Attempt, Log
from prompting.formatting import (
    HOUR,
    Message,
    _,
    format_duration,
    format_list,
    join_text,
    ngettext,
)
from prompting.home import Home
from prompting.home.values import suggest_spelling

MIN_ATTEMPTS, RECOMMENDED_ATTEMPTS = 3, 5
MAX_ATTEMPT_DURATION = 3 * HOUR
"""A longer attempt is assumed to lack its End mark."""
_MAX_PREDECESSOR_GAP = HOUR / 4
_ALWAYS_ON_FRACTION, _MIN_INTERVALS_PER_ATTEMPT = 0.9, 10


@dataclass
class Demonstration:
    """One attempt. Its times are in seconds from its start."""

    label: str
    duration: float
    uses: dict[str, list[float]] = field(default_factory=dict)
    """The times at which each sensor turned on."""
    off_times: dict[str, float] = field(default_factory=dict)
    """The last off time of each sensor that was used and ended off."""
    moves: dict[str, list[float]] = field(default_factory=dict)
    """When each item was taken or put back."""
    tags: dict[str, set[str]] = field(default_factory=dict)
    """The sensors of each step that the log annotates."""
    started_at: float = 0.0
    """Unix seconds."""
    predecessor: str = ""
    """The other activity that was marked just before it, if any."""
    predecessor_delay: float = 0.0
    """The time from the start of `predecessor` to its own."""

    def get_first_use(self, names: list[str], after: float = -1) -> float | None:
        """Return the first time after `after` at which any of the sensors `names` turned on."""
        times = (time for name in names for time in self.uses.get(name, ()) if time > after)
        return min(times, default=None)


def read_demonstrations(
    logs: Sequence[Log], home: Home, activity: str, notes: list[str]
) -> list[Demonstration]:
    """Return the usable attempts at `activity`. Append a line to `notes` for each one skipped."""
    marked_attempts = [(log, a) for log in logs for a in log.attempts() if a.activity == activity]
    start_count = sum(
        mark.is_start and mark.activity == activity for log in logs for mark in log.marks
    )
    if not start_count:
        raise PromptingError(_format_no_marks_error(logs, activity))
    if start_count > len(marked_attempts):
        notes.append(
            ngettext(
                "Left out {count} Start with no End.",
                "Left out {count} Starts with no End.",
                start_count - len(marked_attempts),
            )
        )
    ignored = _find_always_on_meters(logs, [attempt for _log, attempt in marked_attempts], home)
    other_attempts = [(log, a) for log in logs for a in log.attempts() if a.activity != activity]
    unique: dict[tuple[float, ...], Demonstration] = {}
    for log, attempt in marked_attempts:
        demonstration = _build_demonstration(log, attempt, home, ignored)
        if previous := _find_predecessor(log, attempt, other_attempts):
            demonstration.predecessor = previous.activity
            demonstration.predecessor_delay = attempt.start - previous.start
        label, times = demonstration.label, tuple(log.times[_get_rows(attempt)])
        if demonstration.duration > MAX_ATTEMPT_DURATION:
            duration = format_duration(demonstration.duration)
            notes.append(
                _("Left out {attempt}: it lasts {duration}.", attempt=label, duration=duration)
            )
        elif not demonstration.uses:
            notes.append(_("Left out {attempt}: no sensor of the home came on.", attempt=label))
        elif unique.setdefault(times, demonstration) is not demonstration:
            notes.append(_("Left out {attempt}: it was given twice.", attempt=label))
    if len(unique) < MIN_ATTEMPTS:
        text = ngettext(
            'found {count} usable attempt at "{activity}", and teaching needs at least {minimum}; '
            "show it about {recommended} times, marking each Start and End",
            'found {count} usable attempts at "{activity}", and teaching needs at least {minimum}; '
            "show it about {recommended} times, marking each Start and End",
            len(unique),
            activity=activity,
            minimum=MIN_ATTEMPTS,
            recommended=RECOMMENDED_ATTEMPTS,
        )
        raise PromptingError(join_text("\n  ", [text, *notes]))
    return list(unique.values())


def format_names(names: Sequence[str], max_count: int = 8) -> str:
    """Join `names` for a sentence, truncating long plain names and long lists."""
    return format_list(
        (name if isinstance(name, Message) else name[:60] for name in names), max_count
    )


def _format_no_marks_error(logs: Sequence[Log], activity: str) -> str:
    if others := sorted({mark.activity for log in logs for mark in log.marks} - {activity}):
        return _(
            'the logs mark no start of "{activity}"; {hint}',
            activity=activity,
            hint=suggest_spelling(activity, others),
        )
    return _(
        'the logs mark no attempt at "{activity}"; put "{activity} begin" and "{activity} end" '
        "after the first and last event of each, or add --each-log if each log is one attempt",
        activity=activity,
    )


def _find_predecessor(
    log: Log, attempt: Attempt, other_attempts: list[tuple[Log, Attempt]]
) -> Attempt | None:
    """Return the attempt that ended last before `attempt`. Undated logs share no clock."""
    candidates = (
        other
        for other_log, other in other_attempts
        if (other_log is log or (log.has_dates and other_log.has_dates))
        and 0 <= attempt.start - other.end <= _MAX_PREDECESSOR_GAP
    )
    return max(candidates, key=lambda other: other.end, default=None)


def _get_rows(attempt: Attempt) -> slice:
    return slice(attempt.first_row, attempt.last_row + 1)


def _iter_events(log: Log, rows: slice) -> Iterator[tuple[float, str, str]]:
    return zip(log.times[rows], log.sensors[rows], log.values[rows], strict=True)


def _build_demonstration(
    log: Log, attempt: Attempt, home: Home, ignored: set[str]
) -> Demonstration:
    label = _(
        "the attempt at {time} in {log}",
        time=log.clock(attempt.start).partition(".")[0],
        log=log.name,
    )
    demonstration = Demonstration(label, attempt.end - attempt.start, started_at=attempt.start)
    now = 0.0
    for time, name, value in _iter_events(log, _get_rows(attempt)):
        now = min(
            max(now, time - attempt.start), demonstration.duration
        )  # real logs are not monotonic
        sensor = home.sensors.get(name)
        if sensor is None or name in ignored or (active := sensor.is_active(value)) is None:
            continue
        if sensor.kind == "item":
            demonstration.moves.setdefault(name, []).append(now)
        was_on = name in demonstration.uses and name not in demonstration.off_times
        if active and (
            not was_on or not sensor.sends_off or sensor.kind == "motion" or sensor.is_button
        ):
            demonstration.uses.setdefault(name, []).append(now)
            demonstration.off_times.pop(name, None)
        elif was_on and not active:
            demonstration.off_times[name] = now
    for tag in log.get_step_tags(attempt):
        demonstration.tags.setdefault(tag.step, set()).add(log.sensors[tag.row])
    return demonstration


def _find_always_on_meters(logs: Sequence[Log], attempts: list[Attempt], home: Home) -> set[str]:
    """Return the meters that indicate no step, such as a thermometer or the mains.

    They never read off, or they read on in almost every interval of an attempt's duration.
    """
    duration = median(
        [attempt.end - attempt.start for attempt in attempts] or [MAX_ATTEMPT_DURATION]
    )
    meters = {n: s for n, s in home.sensors.items() if s.kind in ("power", "other", "light")}
    intervals: dict[tuple[int, float], set[str]] = defaultdict(set)
    readings: dict[str, dict[str, bool | None]] = defaultdict(dict)
    for log_index, log in enumerate(logs if meters else ()):
        for time, name, value in _iter_events(log, slice(None)):
            active_meters = intervals[log_index, time // duration]
            if name in meters:
                if value not in readings[name]:
                    readings[name][value] = meters[name].is_active(value)
                if readings[name][value]:
                    active_meters.add(name)
    counts = Counter(name for active_meters in intervals.values() for name in active_meters)
    long_enough = len(intervals) >= _MIN_INTERVALS_PER_ATTEMPT * len(attempts)
    return {
        name
        for name, states in readings.items()
        if (long_enough and counts[name] >= _ALWAYS_ON_FRACTION * len(intervals))
        or (
            sum(map(bool, states.values())) > 1
            and meters[name].above is None
            and False not in states.values()
        )
    }
