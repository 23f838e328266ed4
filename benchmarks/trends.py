"""`change` alerts on months that are assembled from real days, with and without a made change.

python -m benchmarks.trends DATA [SEED_COUNT]

Days are drawn with replacement, so the assembled months have no trend, and no correlation between
days. The homes' own consecutive days are replayed too, as the check on that assumption.
"""

import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from statistics import correlation, median
from tempfile import TemporaryDirectory

from benchmarks.page_journal import write_home
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine.decisions import Alert, DailyMeasures, Decision
from prompting.engine.engine import Engine
from prompting.engine.trends.history import MeasureHistory
from prompting.engine.trends.measures import MEASURES
from prompting.engine.trends.shifts import TEST_INTERVAL_DAYS
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home, load_home

type Event = tuple[float, str, str]
type Day = list[Event]
"""Times are seconds after the midnight before the day's start."""
type Change = Callable[[Day, Home, random.Random], Day]

ORIGIN = 20_000 * DAY
DAY_START = 4 * HOUR
SETUP_DAYS, BASELINE_DAYS, CHANGED_DAYS = 10, 70, 28
RESAMPLED_YEARS = 5


def split_days(events: Sequence[Event]) -> list[Day]:
    """Return the whole days of `events`, apart from those with little activity."""
    days = [
        [(time - index * DAY, sensor, value) for time, sensor, value in group]
        for index, group in groupby(events, lambda event: (event[0] - DAY_START) // DAY)
    ][1:-1]
    return [day for day in days if len(day) >= median(map(len, days)) / 2]


def join_days(days: Iterable[Day], first_index: int = 0) -> list[Event]:
    return sorted(
        (ORIGIN + index * DAY + time, sensor, value)
        for index, day in enumerate(days, first_index)
        for time, sensor, value in day
    )


def list_motion_sensors(home: Home, room: str) -> list[str]:
    return [
        n for n, sensor in home.sensors.items() if (sensor.kind, sensor.room) == ("motion", room)
    ]


def add_night_trips(trip_count: int) -> Change:
    def change_day(day: Day, home: Home, rng: random.Random) -> Day:
        day = day.copy()
        for _ in range(trip_count):
            start = DAY + rng.uniform(-HOUR / 2, DAY_START - 10 * MINUTE)
            for step, room in enumerate(["bedroom", "bathroom", "bathroom", "bathroom", "bedroom"]):
                sensor, time = rng.choice(list_motion_sensors(home, room)), start + 40 * step
                day.append((time, sensor, "ON"))
                if not home.sensors[sensor].is_momentary:
                    day.append((time + 3, sensor, "OFF"))
        return day

    return change_day


def start_an_hour_earlier(day: Day, home: Home, rng: random.Random) -> Day:
    return [(time - HOUR, sensor, value) for time, sensor, value in day]


def remove_outer_doors(day: Day, home: Home, rng: random.Random) -> Day:
    return [event for event in day if event[1] not in home.presence.outer_doors]


def remove_kitchen(start_hour: float, end_hour: float, probability: float) -> Change:
    def change_day(day: Day, home: Home, rng: random.Random) -> Day:
        if rng.random() >= probability:
            return day
        kitchen = {name for name, sensor in home.sensors.items() if sensor.room == "kitchen"}
        return [e for e in day if e[1] not in kitchen or not start_hour <= e[0] / HOUR < end_hour]

    return change_day


CHANGES: dict[str, Change] = {
    "4 more bathroom trips a night": add_night_trips(4),
    "2 more bathroom trips a night": add_night_trips(2),
    "everything an hour earlier": start_an_hour_earlier,
    "no outings": remove_outer_doors,
    "no kitchen use before 12:00": remove_kitchen(0, 12, 1),
    "no kitchen use after 15:00, on half of the days": remove_kitchen(15, 28, 0.5),
}


def derive_home(events: Iterable[Event]) -> Home:
    """Return the home that `init` and `suggest` write for `events`."""
    with TemporaryDirectory() as directory:
        log_path, home_path = Path(directory, "log.txt"), Path(directory, "home.yaml")
        log_path.write_text(
            "".join(
                f"{datetime.fromtimestamp(time, UTC):%F %T.%f} {sensor} {value}\n"
                for time, sensor, value in events
            )
        )
        write_home(log_path, home_path, {})
        return load_home(home_path)


def read_events(path: Path) -> list[Event]:
    """Return the motion and door events of a CASAS home, with the room in each sensor's id."""
    rows = (line.split() for line in path.read_text().splitlines())
    return [
        (datetime.fromisoformat(f"{row[0]} {row[1]}Z").timestamp(), f"{row[2]}_{row[3]}", row[4])
        for row in rows
        if len(row) >= 5 and row[3][0] in "MD"
    ]


def play_events(engine: Engine, events: Iterable[Event]) -> list[Decision]:
    return [decision for event in events for decision in engine.sense(*event)]


def list_alert_times(decisions: Iterable[Decision]) -> list[float]:
    alerts = (decision for decision in decisions if isinstance(decision, Alert))
    return [alert.time for alert in alerts if alert.kind == "change" and not alert.repeat]


def list_measures(decisions: Iterable[Decision]) -> list[dict[str, int]]:
    return [decision.values for decision in decisions if isinstance(decision, DailyMeasures)]


def count_resampled_alerts(measures: Sequence[dict[str, int]], rng: random.Random) -> int:
    """Return the alerts in `RESAMPLED_YEARS` of days that are drawn from `measures`."""
    history, alert_count = MeasureHistory(), 0
    for index, values in enumerate(rng.choices(measures, k=365 * RESAMPLED_YEARS)):
        history.append_day(values)
        alert_count += index % TEST_INTERVAL_DAYS == 0 and bool(history.pop_shifts())
    return alert_count


def list_autocorrelations(measures: Sequence[dict[str, int]]) -> list[float]:
    """Return the rank correlation between consecutive days of each measure that varies."""
    correlations = []
    for key in MEASURES:
        pairs = [(a[key], b[key]) for a, b in pairwise(measures) if key in a and key in b]
        first, second = [a for a, _ in pairs], [b for _, b in pairs]
        if len(pairs) >= 20 and len(set(first)) > 1 and len(set(second)) > 1:
            correlations.append(correlation(first, second, method="ranked"))
    return correlations


def run_benchmark(data: Path, seed_count: int = 1) -> list[BenchmarkResult]:
    counts, autocorrelations = Counter[str](), []
    delays: dict[str, list[float]] = {name: [] for name in CHANGES}
    onset = ORIGIN + BASELINE_DAYS * DAY + DAY_START
    for path in sorted((data / "casas-homes").glob("*.txt")):
        events = read_events(path)
        home = derive_home(e for e in events if e[0] < events[0][0] + SETUP_DAYS * DAY)
        decisions = play_events(Engine(home), events)
        counts.update(real_days=len(list_measures(decisions)))
        counts.update(real_alerts=len(list_alert_times(decisions)))
        autocorrelations += list_autocorrelations(list_measures(decisions))
        for seed in range(seed_count):
            rng, engine = random.Random(f"{path.stem} {seed}"), Engine(home)
            days = rng.choices(split_days(events), k=BASELINE_DAYS + CHANGED_DAYS)
            decisions = play_events(engine, join_days(days[:BASELINE_DAYS]))
            counts.update(
                trials=1, false_alerts=count_resampled_alerts(list_measures(decisions), rng)
            )
            baseline_state = engine.dump_state()
            for name, change in CHANGES.items():
                engine.restore_state(baseline_state)
                changed_days = (change(day, home, rng) for day in days[BASELINE_DAYS:])
                times = list_alert_times(
                    play_events(engine, join_days(changed_days, BASELINE_DAYS))
                )
                delays[name] += [(time - onset) / DAY for time in times[:1]]
                counts.update(second_alerts=len(times[1:]))
    false_rate = counts["false_alerts"] / (counts["trials"] * RESAMPLED_YEARS)
    detected_count = sum(map(len, delays.values()))
    reports = {
        **{
            f"{name}: reported in {CHANGED_DAYS} days": (
                f"{len(values)} of {counts['trials']}, after a median of "
                f"{median(values) if values else float('nan'):.0f} days"
            )
            for name, values in delays.items()
        },
        "further alerts for the same change": f"{counts['second_alerts']} in {detected_count}",
        "alerts on consecutive real days": f"{counts['real_alerts']} in {counts['real_days']} days",
        "median correlation between consecutive real days": f"{median(autocorrelations):.2f}",
    }
    return [
        BenchmarkResult("false alerts a year", f"{false_rate:.2f}", "", "1", false_rate <= 1),
        *(BenchmarkResult(name, text, "", "report", True) for name, text in reports.items()),
    ]


if __name__ == "__main__":
    print_results(run_benchmark(Path(sys.argv[1]), *map(int, sys.argv[2:])))
