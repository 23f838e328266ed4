"""Paths of the simulated logs: package data when installed, or `data/` in a checkout."""

from pathlib import Path

_PACKAGE_DATA = Path(__file__).parent / "data"
DATA_DIRECTORY = _PACKAGE_DATA if _PACKAGE_DATA.is_dir() else Path(__file__).parents[2] / "data"
HOME_PATH = DATA_DIRECTORY / "home.yaml"
LOG_DIRECTORY = DATA_DIRECTORY / "logs"
EVERYDAY_HOME_PATH = DATA_DIRECTORY / "everyday/home.yaml"
ANNOTATED_DAYS_PATH = DATA_DIRECTORY / "everyday/annotated.txt"
LAPSES_PATH = DATA_DIRECTORY / "everyday/lapses.txt"
MORNING_WITHOUT_BREAKFAST = ("2026-05-15 04:00", "2026-05-15 09:30")
"""A span of `LAPSES_PATH`, in local time."""
