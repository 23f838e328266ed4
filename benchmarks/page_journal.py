"""A journal of 90 days, made by running a real home's log through the engine."""

import subprocess
import sys
import time
from itertools import count, takewhile
from pathlib import Path

from prompting.engine.decisions import Alert
from prompting.engine.engine import Engine
from prompting.formatting import DAY
from prompting.home import load_home
from prompting.home.yaml_editor import edit_home
from prompting.journal.database import Journal, get_journal_path
from prompting.logs import read_logs

DAY_COUNT = 90
HOME_NAME = "flat"


def write_home(log: Path, path: Path, changes: dict) -> None:
    """Write the output of `init` and `suggest` for `log`, in live mode, edited by `changes`."""
    for arguments in (
        ["init", "--from", log, "--name", HOME_NAME, "--zone", "UTC", "-o", path],
        ["suggest", log, "--home", path, "-o", path],
    ):
        subprocess.run(
            [sys.executable, "-m", "prompting", *arguments], check=True, capture_output=True
        )
    path.write_text(edit_home(path.read_text(), {("mode",): "live"} | changes))


def repeat_log_days(log: Path) -> list[tuple[float, str, str]]:
    """Repeat the whole days of `log`, at their times of day, over the `DAY_COUNT` days to now."""
    (parsed,) = read_logs(log)
    first, stop = (parsed.times[0] // DAY + 1) * DAY, parsed.times[-1] // DAY * DAY
    events = sorted(zip(parsed.times, parsed.sensors, parsed.values, strict=True))
    now = time.time()
    shift = (now // DAY - DAY_COUNT + 1) * DAY - first
    repeated_events = (
        (timestamp + shift + repetition * (stop - first), sensor, value)
        for repetition in count()
        for timestamp, sensor, value in events
        if first <= timestamp < stop
    )
    return list(takewhile(lambda event: event[0] < now, repeated_events))


def fill_journal(home: Path, state: Path, events: list[tuple[float, str, str]]) -> None:
    """Write the events and the engine's decisions, as a daemon would have recorded them."""
    engine, journal = Engine(load_home(home)), Journal(get_journal_path(state, HOME_NAME))
    for index, event in enumerate(events):
        journal.pending_events.append((*event, True))
        for decision in engine.sense(*event):
            journal.append_record(decision)
            if isinstance(decision, Alert):  # an unacknowledged alert would repeat for weeks
                engine.acknowledge_message(event[0], decision.id)
        if index % 5000 == 0:
            journal.commit({})
    journal.commit({"engine": engine.dump_state(), "heard": time.time()})
    journal.close()
