"""The home file: the schema of sensors, activities, wording and policy, and its YAML loader."""

from prompting.home.activities import Activity, Step, Wording
from prompting.home.loader import HomeError, load_home, parse_home
from prompting.home.safety import Dose, Hazard
from prompting.home.schema import MODES, Health, Home, Mode, Policy
from prompting.home.sensors import Prefixes, Sensor

__all__ = [
    "MODES",
    "Activity",
    "Dose",
    "Hazard",
    "Health",
    "Home",
    "HomeError",
    "Mode",
    "Policy",
    "Prefixes",
    "Sensor",
    "Step",
    "Wording",
    "load_home",
    "parse_home",
]
