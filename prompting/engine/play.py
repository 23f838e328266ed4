"""Replays a log through an engine, at full speed."""

from collections import defaultdict
from collections.abc import Iterator

from prompting.engine.decisions import Decision
from prompting.engine.engine import Engine
from prompting.events import ActivityMark, Log


def play(engine: Engine, log: Log, told: bool = False) -> Iterator[Decision]:
    """Yield the decisions of `engine` up to the last line of `log`.

    With `told`, the engine receives the start and end marks; otherwise it receives no annotation.
    """
    if told:
        engine.enable_activity_marks()
    # A start comes before its row and an end after it, so each falls between two rows.
    marks: defaultdict[int, list[ActivityMark]] = defaultdict(list)
    for mark in log.marks if told else ():
        marks[mark.row + (not mark.is_start)].append(mark)
    sense, first = engine.sense, 0
    for stop in sorted({*marks, len(log.times)}):
        rows = slice(first, stop)
        for decisions in filter(
            None, map(sense, log.times[rows], log.sensors[rows], log.values[rows], strict=False)
        ):
            yield from decisions
        for mark in sorted(marks[stop], key=lambda mark: mark.row):
            yield from engine.mark_activity(mark.time, mark.activity, mark.is_start)
        first = stop
