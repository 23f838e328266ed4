"""Format what `prompting train` learned for the activities with `start: learned`."""

import math
from collections.abc import Iterator, Mapping

from prompting.classifier.learned_start import LearnedStart
from prompting.engine.rules.learned_start import describe_anchor
from prompting.formatting import format_count, format_duration
from prompting.home import Home


def format_starts(
    home: Home, starts: Mapping[str, LearnedStart], failures: Mapping[str, str]
) -> Iterator[str]:
    """Yield lines on each of `starts`, and on why each of `failures` was not learned."""
    if starts:
        yield (
            "Learned starts. Each day was held out, and replayed as logged and with the activity "
            "removed.\nSo half of these days are lapses; with fewer lapses, precision is lower."
        )
    for activity_id, start in starts.items():
        yield from _describe_start(home, activity_id, start)
    for activity_id, cause in failures.items():
        yield f"\n{home.activities[activity_id].name}: not learned, and never prompted: {cause}."
    if starts and not (home.presence.outer_doors and home.presence.night):
        yield (
            "\nThe home file lacks presence.outer_doors or presence.night, so a prompt may be said "
            "while the resident is out or asleep. `prompting suggest` finds both."
        )


def _describe_start(home: Home, activity_id: str, start: LearnedStart) -> Iterator[str]:
    activity, counts, window = home.activities[activity_id], start.held_out_counts, start.window
    due_text = f"at {window.end:%H:%M}"
    if anchor := start.anchor:
        event = describe_anchor(home, anchor.activity, anchor.is_end)
        due_text = f"{format_duration(anchor.delay_seconds)} after {event}, or else {due_text}"
    yield f"\n{activity.name}: counts from {window.start:%H:%M}, and is overdue {due_text}."
    precision = "undefined" if math.isnan(counts.precision) else f"{counts.precision:.2f}"
    yield (
        f"  precision {precision}, recall {counts.recall:.2f}: it prompted for "
        f"{counts.true_positives} of {format_count(counts.omission_count, 'lapse')}, and on "
        f"{counts.false_positives} of {format_count(counts.ordinary_count, 'ordinary day')}."
    )
    if counts.true_reports or counts.false_reports:
        yield (
            f"  With nobody there to prompt, it reported {counts.true_reports} more of the lapses "
            f"as missed, and {counts.false_reports} of the ordinary days."
        )
    if not activity.prompt or activity.speak == "never":
        yield "  The home file holds its prompts back."
    elif counts.is_proven:
        yield "  Proven: it will speak."
    else:
        cause = "its precision is not reliably above 0.5; add more days"
        if not counts.is_daily:
            cause = f"it was done on only {counts.ordinary_count} of {counts.omission_count} days"
        is_overridden = activity.speak == "always" or home.study
        effect = "The home file lets it speak" if is_overridden else "Its prompts are held back"
        yield f"  Unproven: {cause}. {effect}."
