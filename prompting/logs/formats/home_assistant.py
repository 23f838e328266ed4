"""Home Assistant's entity states, from its history export or its recorder database."""

import numpy as np
import pandas as pd

from prompting.formatting import HOUR, MINUTE
from prompting.logs.diagnostics import create_skip
from prompting.logs.rows import INCOMPLETE_ENTRY, Entry, Rows, create_skipped_entry
lazy from prompting.home.entity_states import normalize_state

# The history export has a row for each attribute change of these domains.
_ATTRIBUTE_DOMAINS = ("climate.", "humidifier.", "water_heater.")


def parse_state(entity: str | None, state: str | None, is_change: bool = True) -> Entry:
    """Parse one `state` of `entity`. `is_change` is false if only an attribute changed."""
    if not entity or not state:
        return INCOMPLETE_ENTRY
    if not is_change:
        return create_skipped_entry("only an attribute changed")
    if (value := normalize_state(entity, state)) is None:
        return Entry(raw_text=entity, diagnostic=create_skip("the state is unavailable or unknown"))
    return Entry(entity, value)


def filter_state_changes(rows: Rows, is_export: bool) -> None:
    """Sort `rows` by time, and mark as skipped each state that is not a change at its time."""
    rows.sort_by_time()
    pairs = [(entry.sensor or entry.raw_text, entry.value) for entry in rows.entries]
    cells = np.array(pairs, object).reshape(-1, 2)[rows.codes]
    states = pd.DataFrame(cells, columns=["entity", "value"]).assign(time=rows.times)
    states["was_unavailable"] = states.groupby("entity")["value"].shift() == ""
    states = states[(states["value"] != "") & states["time"].notna()]

    def skip_rows(mask: pd.Series[bool], reason: str) -> None:
        rows.codes[mask.index[mask]] = len(rows.entries)
        rows.entries.append(create_skipped_entry(reason))

    is_unchanged = states["value"] == states.groupby("entity")["value"].shift()
    may_repeat = states["was_unavailable"] | states["entity"].str.startswith(_ATTRIBUTE_DOMAINS)
    skip_rows(is_unchanged & may_repeat, "the state has not changed")
    if not is_export:
        return
    # Hourly means are not flagged, but only they are consecutive numbers exactly on the hour.
    is_mean = states["time"] % HOUR == 0
    is_mean &= pd.to_numeric(states["value"][is_mean], errors="coerce").notna()
    by_entity = is_mean.groupby(states["entity"])
    is_mean &= by_entity.shift(1, fill_value=True) | by_entity.shift(-1, fill_value=False)
    skip_rows(is_mean, "an hourly mean, which is all that is kept after ten days")
    # The range starts on a whole minute, and every entity that has a state by then has a row there.
    range_start = states["time"].min()
    first_times = states[~is_mean].drop_duplicates("entity")["time"]
    is_at_range_start = (first_times == range_start) & (range_start % MINUTE == 0)
    is_initial = first_times.duplicated(keep=False) | is_at_range_start
    skip_rows(is_initial, "the state at the start of the range")
