"""Convert logs to one DataFrame, and back."""

import io
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import cycle
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log, StepMark, StepTag
from prompting.logs.csv_export import get_event_annotations
from prompting.logs.sources import Source
from prompting.logs.timestamps import PLACEHOLDER_DATE

_TEXT_COLUMNS = ["sensor", "value", "activity", "step", "prompt", "marks", "cues"]
_IS_START = frozendict(start=True, end=False)
_STEP_PREFIX = "step:"


def convert_to_frame(logs: Sequence[Log]) -> pd.DataFrame:
    """Return a row per event. The numbers in `marks` and `cues` are seconds after the event."""
    return pd.concat(map(_convert_log, logs), ignore_index=True)


def _convert_log(log: Log) -> pd.DataFrame:
    marks, cues = [""] * len(log.times), [""] * len(log.times)
    for row, time, activity, is_start in log.marks:
        boundary = "start" if is_start else "end"
        marks[row] += f";{activity} {boundary} {round(time - log.times[row], 6)}"
    next_rows = log.find_next_rows([mark.time for mark in log.step_marks])
    for next_row, (time, activity, step) in zip(next_rows, log.step_marks, strict=True):
        row = max(next_row - 1, 0)
        marks[row] += f";{activity} {_STEP_PREFIX}{quote(step)} {round(time - log.times[row], 6)}"
    for time, row in zip(log.cues, log.find_cue_rows(), strict=True):
        cues[row] += f";{round(time - log.times[row], 6)}"
    times = pd.DatetimeIndex(np.rint(np.multiply(log.times, 1e6)).astype("M8[us]"), tz="UTC")
    activities, steps, prompts = zip(*get_event_annotations(log), strict=True)
    return pd.DataFrame(
        {
            "log": log.name,
            "time": times.tz_convert(log.zone),
            "sensor": log.sensors,
            "value": log.values,
            "activity": activities,
            "step": steps,
            "prompt": prompts,
            "marks": [text.removeprefix(";") for text in marks],
            "cues": [text.removeprefix(";") for text in cues],
        }
    )


def split_frame(frame: pd.DataFrame, zone: tzinfo | None) -> Iterator[Log | Source]:
    """Yield each log in `frame`: a `Log` if `convert_to_frame` made it, or else CSV to parse."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame))
    has_all_columns = {"log", "time", *_TEXT_COLUMNS} <= set(frame)
    is_native = has_all_columns and isinstance(frame["time"].dtype, pd.DatetimeTZDtype)
    parts = frame.groupby("log", sort=False, dropna=False) if "log" in frame else [("frame", frame)]
    for name, part in parts:
        if is_native and part[["time", "sensor", "value"]].notna().all(axis=None):
            yield _restore_log(str(name), part, zone)
        else:
            table = part.drop(columns="log", errors="ignore").convert_dtypes()
            stream = io.BytesIO(table.to_csv(index=False).encode())
            yield Source(str(name), stream, is_explicit=True)


def _restore_log(name: str, frame: pd.DataFrame, zone: tzinfo | None) -> Log:
    times = (frame["time"].dt.as_unit("us").astype("int64") / 1e6).tolist()
    sensors, values, *annotation_columns = (
        frame[column].fillna("").astype(str).tolist() for column in _TEXT_COLUMNS
    )
    log = Log(name, times, sensors, values, origin=name)
    log.zone = zone or frame["time"].dt.tz or log.zone
    log.has_dates = frame["time"].iloc[0].date() != PLACEHOLDER_DATE
    if not log.has_dates:  # a time of day is not converted between zones
        log.zone = frame["time"].dt.tz or log.zone
    cues = []
    rows = zip(times, *annotation_columns, strict=True)
    for row, (time, activities, steps, prompt, marks, cue_offsets) in enumerate(rows):
        try:
            if steps:
                pairs = zip(cycle(activities.split(";")), steps.split(";"))
                log.steps += [StepTag(row, activity, step) for activity, step in pairs]
            if marks:
                _restore_marks(log, row, marks)
            if prompt not in ("0", "0.0", "False", ""):
                offsets = cue_offsets.split(";")
                cues += [(round(time + float(offset or 0), 6), row) for offset in offsets]
        except ValueError, KeyError:
            raise PromptingError(
                f"{name}, row {frame.index[row]}: write marks as 'tea start 0' and cues as '2.5'"
            ) from None

    def get_sort_key(mark: ActivityMark) -> tuple[float, float]:
        # An attempt with no event starts before one event, and ends after the previous event.
        side = np.sign(round(mark.time - times[mark.row], 5))
        return mark.row + side / 2, mark.time

    log.marks.sort(key=get_sort_key)
    cues.sort()
    log.cues, log.cue_rows = [time for time, _ in cues], [row for _, row in cues]
    return log


def _restore_marks(log: Log, row: int, cell: str) -> None:
    for mark in cell.split(";"):
        activity, boundary, offset = mark.rsplit(" ", 2)
        time = round(log.times[row] + float(offset), 6)
        if boundary.startswith(_STEP_PREFIX):
            step = unquote(boundary.removeprefix(_STEP_PREFIX))
            log.step_marks.append(StepMark(time, activity, step))
        else:
            log.marks.append(ActivityMark(row, time, activity, _IS_START[boundary]))
