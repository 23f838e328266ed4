"""Scores the written activities of `configs/casas-adl.yaml` on the CASAS ADL logs."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import ActivityMark
from prompting.home import load_home
from prompting.logs import read_logs

HOME_PATH = Path(__file__).parents[2] / "configs/casas-adl.yaml"
MISSED_STEPS = {"1": "redial", "2": "water-off", "3": "burner-off", "4": "medicine", "5": "water"}
"""The scripted error of each task. No sensor detects the first two, so no step has those ids."""


class FileCounts(NamedTuple):
    """Numbers of log files, by task."""

    total: Counter[str]
    prompted: Counter[str]
    """Files with any prompt."""
    detected: Counter[str]
    """Files with a prompt for the step of the scripted error."""


def count_prompted_files(directory: Path) -> FileCounts:
    """Replay each log in `directory` as one marked attempt at its task."""
    home = load_home(HOME_PATH)
    counts = FileCounts(Counter(), Counter(), Counter())
    for log in read_logs(sorted(directory.glob("p*.t[1-5]"))).logs:
        task, last_row = log.name[-1], len(log.times) - 1
        log.marks = [
            ActivityMark(0, log.times[0], task, True),
            ActivityMark(last_row, log.times[last_row], task, False),
        ]
        decisions = play(Engine(home), log, told=True)
        steps = [decision.step for decision in decisions if isinstance(decision, Prompt)]
        counts.total[task] += 1
        counts.prompted[task] += bool(steps)
        counts.detected[task] += MISSED_STEPS[task] in steps
    return counts
