"""Explain in a sentence the verdict on each prompt, and on each of the caregiver's cues."""

from enum import StrEnum
from typing import NamedTuple

from prompting.events import Log
from prompting.home import Home
from prompting.scoring import (
    CUE_MERGE_SECONDS,
    MAX_LEAD_SECONDS,
    RESPONSE_SECONDS,
    CuedNeed,
    ScoredLog,
    ScoredPrompt,
    Verdict,
)
from prompting.summaries.lanes import get_activity_name

NEARBY_SECONDS = CUE_MERGE_SECONDS
"""An explanation mentions a cue, prompt or activity boundary that is at most this far away."""
_VERDICT_PHRASES = frozendict(
    {
        Verdict.TRUE_POSITIVE: "meets another need",
        Verdict.LATE: "is too late",
        Verdict.FALSE_POSITIVE: "counts as unwanted",
        Verdict.UNSCORED: "is not scored",
    }
)


class CueMarker(StrEnum):
    """A cue's symbol on the timeline. The values are keys of `LEGEND` in report.js."""

    MATCHED = "need"
    MISSED = "missed"
    UNSCORED = "cue"


class ExplainedCue(NamedTuple):
    """A caregiver's cue, with its timeline symbol and its explanation."""

    time: float
    marker: CueMarker
    text: str


def explain_prompt(home: Home, log: Log, scored_log: ScoredLog, scored: ScoredPrompt) -> str:
    """Explain the verdict on `scored`, one of the prompts of `scored_log`."""
    time, activity = scored.prompt.time, scored.prompt.activity
    if scored.need:
        timing = "In time" if scored.verdict == Verdict.TRUE_POSITIVE else "Too late"
        return f"{timing}: {_format_offset(time, scored.need.first_cue)} the caregiver."
    if scored.verdict == Verdict.UNSCORED:
        return "Not scored: it is outside the activities that are scored."
    if activity != scored.activity:
        return f'Unwanted: "{get_activity_name(home, scored.activity)}" was under way.'
    cue = min(log.cues, key=lambda cue: abs(cue - time), default=None)
    if cue is None or abs(cue - time) > NEARBY_SECONDS:
        return "Unwanted: the caregiver did not prompt within a minute of it."
    need = _find_need(scored_log, cue)
    if need is None:
        reason = "that was outside the marks of any scored activity"
    elif need.activity != activity:
        reason = f'that was for "{get_activity_name(home, need.activity)}"'
    elif time < need.first_cue - MAX_LEAD_SECONDS:
        reason = f"ours may be at most {MAX_LEAD_SECONDS:.0f} s early"
    elif time > need.last_cue + RESPONSE_SECONDS:
        reason = f"ours is excused for only {RESPONSE_SECONDS:.0f} s after"
    else:
        reason = "we had already prompted for that need"
    offset = _format_offset(cue, time)
    return f"Counted as unwanted: the caregiver prompted {offset} us, but {reason}."


def explain_cues(home: Home, log: Log, scored_log: ScoredLog | None) -> list[ExplainedCue]:
    """Explain each cue of `log`, in order. `scored_log` is None if `log` cannot be scored."""
    if scored_log is None:
        text = "Not scored: no marked activity that the home prompts for holds it."
        return [ExplainedCue(cue, CueMarker.UNSCORED, text) for cue in sorted(log.cues)]
    return [_explain_cue(home, scored_log, cue) for cue in sorted(log.cues)]


def _explain_cue(home: Home, scored_log: ScoredLog, cue: float) -> ExplainedCue:
    need = _find_need(scored_log, cue)
    if need is None:
        reason = _describe_nearest_boundary(home, scored_log, cue)
        text = f"Not scored: {reason}.{_describe_nearest_prompt(scored_log, cue)}"
        return ExplainedCue(cue, CueMarker.UNSCORED, text)
    is_missed = need in scored_log.missed_needs
    if cue != need.first_cue:
        offset, outcome = _format_offset(need.first_cue, cue), "missed" if is_missed else "met"
        text = f"A repeat of the prompt {offset} it, which we {outcome}."
        return ExplainedCue(cue, CueMarker.UNSCORED, text)
    if is_missed:
        text = f"Missed.{_describe_nearest_prompt(scored_log, cue)}"
        return ExplainedCue(cue, CueMarker.MISSED, text)
    true_positives = scored_log.get_prompts(Verdict.TRUE_POSITIVE)
    prompt = next(scored.prompt for scored in true_positives if scored.need == need)
    text = f"Met: we prompted {_format_offset(prompt.time, cue)} it."
    return ExplainedCue(cue, CueMarker.MATCHED, text)


def _find_need(scored_log: ScoredLog, cue: float) -> CuedNeed | None:
    needs = [
        need for need in scored_log.ground_truth.needs if need.first_cue <= cue <= need.last_cue
    ]
    return max(needs, key=lambda need: need.first_cue, default=None)


def _describe_nearest_boundary(home: Home, scored_log: ScoredLog, cue: float) -> str:
    attempts = scored_log.ground_truth.attempts
    boundaries = [(attempt.start, "start", attempt.activity) for attempt in attempts]
    boundaries += [(attempt.end, "end", attempt.activity) for attempt in attempts]
    nearest = min(boundaries, key=lambda boundary: abs(boundary[0] - cue), default=None)
    if nearest is None or abs(nearest[0] - cue) > NEARBY_SECONDS:
        return "it is outside the marks of any scored activity"
    time, side, activity = nearest
    name = get_activity_name(home, activity)
    return f'it came {_format_offset(cue, time)} the marked {side} of "{name}"'


def _describe_nearest_prompt(scored_log: ScoredLog, cue: float) -> str:
    """Return a sentence, with a leading space, on the prompt nearest to `cue`; empty if none is."""
    nearest = min(
        scored_log.prompts, key=lambda scored: abs(scored.prompt.time - cue), default=None
    )
    if nearest is None or abs(nearest.prompt.time - cue) > NEARBY_SECONDS:
        return ""
    offset = _format_offset(nearest.prompt.time, cue)
    return f" Our prompt {offset} it {_VERDICT_PHRASES[nearest.verdict]}."


def _format_offset(time: float, reference: float) -> str:
    """Describe `time` relative to `reference`, as in "6.5 s before"."""
    seconds = abs(time - reference)
    if seconds < 0.05:
        return "at the same moment as"
    decimals = 1 if seconds < 10 else 0
    return f"{seconds:.{decimals}f} s {'before' if time <= reference else 'after'}"
