"""Conversions between timestamps and dates in a home's time zone."""

from datetime import date, datetime, time, timedelta

from prompting.home import Home


def get_local_date(home: Home, timestamp: float) -> date:
    """Return the date of `timestamp` in the home's time zone."""
    return datetime.fromtimestamp(timestamp, home.zone).date()


def get_day_start(home: Home, day: date, offset_days: int = 0) -> float:
    """Return the timestamp of the local midnight that starts `day` plus `offset_days`."""
    return datetime.combine(day + timedelta(days=offset_days), time(), home.zone).timestamp()
