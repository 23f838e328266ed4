"""Units of power, and the conversion of readings to the unit of a sensor's threshold."""

import math
import re

WATTS_PER_UNIT = {"W": 1.0, "w": 1.0, "kW": 1e3, "KW": 1e3, "kw": 1e3, "mW": 1e-3}
STANDBY_WATTS = 5.0
MAX_KILOWATT_READING = 20
"""No appliance draws this many kilowatts, and none that is in use draws this few watts."""
MIN_WATT_READING = 0.1
"""Meters that report watts have this resolution, so a smaller positive reading is in kilowatts."""

_KILOWATT_NAME = re.compile(r"(?i)(?<![a-z])kw(?![a-z])|kilowatt")


def is_kilowatt_name(name: str) -> bool:
    """Return whether a sensor's `name` states that it reports kilowatts."""
    return bool(_KILOWATT_NAME.search(name))


def infer_threshold_unit(threshold: float, unit: str, is_burner: bool) -> str:
    """Return the unit in which `threshold` is meant, for a meter that reports in `unit`.

    It is `unit` unless that gives an implausible power, as after a replacement of the meter:
    no hob is in use only above 10 kW.
    """
    min_watts, max_watts = (0.5, 3000.0) if is_burner else (0.1, 5000.0)
    if not is_burner and WATTS_PER_UNIT[unit] == 1:
        max_watts = math.inf
    plausible_units = (
        candidate
        for candidate in (unit, "W", "kW", "mW")
        if min_watts <= threshold * WATTS_PER_UNIT[candidate] < max_watts
    )
    return next(plausible_units, unit)


def convert_power(value: float, source_unit: str, target_unit: str) -> float:
    """Convert `value` between two keys of `WATTS_PER_UNIT`, to 6 significant digits."""
    return float(f"{value * WATTS_PER_UNIT[source_unit] / WATTS_PER_UNIT[target_unit]:.6g}")
