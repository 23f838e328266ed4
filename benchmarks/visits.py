"""Simulated visits, made from other homes' real kitchen activity, on real homes' days.

python -m benchmarks.visits DATA

Each home has three daily visits. An arrival is normally distributed about the window's start, and
a stay is from half to one and a half times the window. The resident's own door use stays in the
log. Each home is scored with the `MAX_DEVIATION_FRACTION` that gives the other homes the fewest
false alerts, of those that report `MIN_RECALL` of their missed visits.
"""

import random
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.everyday_lapses import LabelledHome, Line, build_sparse_log, build_unlabelled_log
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine.decisions import Alert, Decision, Outcome, VisitOutcome
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.engine.rules import visits as visit_rules
from prompting.events import Log
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home, parse_home
from prompting.home.everyday import Watch
from prompting.home.schedules import Visit
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings

WINDOWS = {"breakfast": "08:00-08:45", "lunch": "12:15-12:45", "dinner": "17:30-18:30"}
ARRIVAL_DEVIATION = 15 * MINUTE
DEVIATION_FRACTIONS = (0.0, 0.5, 0.75, 1.0)
MIN_RECALL = 0.95
DOOR_OPEN_SECONDS, WALK_SECONDS = 6.0, 20.0

type LogBuilder = Callable[[Iterable[Line]], Log]


class Donor(NamedTuple):
    """A home's kitchen motion events, and the start times of its labelled cooking."""

    lines: list[Line]
    cooking_starts: list[float]


class Stay(NamedTuple):
    """One simulated visit, and the start of its window."""

    opens: float
    arrival: float
    departure: float


def _is_kitchen_motion(line: Line) -> bool:
    return line.sensor.startswith("Kitchen_M")


def _create_donor(dataset: LabelledHome) -> Donor:
    cooking = [line.time for line in dataset.lines if line.label.startswith("Cook")]
    starts = [later for earlier, later in pairwise(cooking) if later - earlier > HOUR]
    return Donor(list(filter(_is_kitchen_motion, dataset.lines)), starts)


def _iter_stays(dataset: LabelledHome, home: Home, generator: random.Random) -> Iterator[Stay]:
    """Yield a stay for every visit of `home` in the days after the history."""
    for visit in home.visits.values():
        opens, closes = visit.window.get_next_occurrence(dataset.split, home.zone)
        for offset in range(0, int(dataset.end - opens), int(DAY)):
            arrival = generator.gauss(opens + offset, ARRIVAL_DEVIATION)
            duration = generator.uniform(0.5, 1.5) * (closes - opens)
            yield Stay(opens + offset, arrival, arrival + duration)


def _list_absences(dataset: LabelledHome) -> list[tuple[float, float]]:
    """Return the intervals from a labelled departure to the next return, or the log's end."""
    lines = [line for line in dataset.lines if line.label in ("Leave_Home", "Enter_Home")]
    lines.append(Line(dataset.end + DAY, "", "", "Enter_Home"))
    return [
        (earlier.time, later.time)
        for earlier, later in pairwise(lines)
        if (earlier.label, later.label) == ("Leave_Home", "Enter_Home")
    ]


def _iter_visit_lines(
    dataset: LabelledHome,
    home: Home,
    stays: Iterable[Stay],
    donors: Sequence[Donor],
    generator: random.Random,
) -> Iterator[Line]:
    """Yield the door and motion events of `stays`."""
    door = home.presence.outer_doors[0]
    entry_sensor = Counter(
        later.sensor
        for earlier, later in pairwise(dataset.lines)
        if earlier.sensor == door and "_M" in later.sensor
    ).most_common(1)[0][0]
    kitchen_sensors = sorted({line.sensor for line in dataset.lines if _is_kitchen_motion(line)})
    for _, arrival, departure in stays:
        for door_time, walk_time in ((arrival, arrival + 3), (departure, departure - 5)):
            yield Line(door_time, door, "OPEN", "")
            yield Line(door_time + DOOR_OPEN_SECONDS, door, "CLOSE", "")
            yield Line(walk_time, entry_sensor, "ON", "")
            yield Line(walk_time + 4, entry_sensor, "OFF", "")
        donor = generator.choice(donors)
        start = generator.choice(donor.cooking_starts)
        first, stop = (
            bisect_left(donor.lines, time, key=lambda line: line.time)
            for time in (start, start + departure - arrival - 2 * WALK_SECONDS)
        )
        host_sensors: dict[str, str] = {}
        for line in donor.lines[first:stop]:
            default = kitchen_sensors[len(host_sensors) % len(kitchen_sensors)]
            sensor = host_sensors.setdefault(line.sensor, default)
            yield Line(line.time - start + arrival + WALK_SECONDS, sensor, line.value, "")
        for sensor in set(host_sensors.values()):
            yield Line(departure - WALK_SECONDS + 1, sensor, "OFF", "")


def _list_done_meals(decisions: Iterable[Decision]) -> set[tuple[str, float]]:
    outcomes = (decision for decision in decisions if isinstance(decision, Outcome))
    return {(item.activity, item.started // DAY) for item in outcomes if item.result == "done"}


def _count_visits(decisions: Sequence[Decision]) -> tuple[int, int, int]:
    """Return the numbers of scheduled visits, of their alerts, and of the result `missed`."""
    results = [decision.result for decision in decisions if isinstance(decision, VisitOutcome)]
    alerts = [d for d in decisions if isinstance(d, Alert) and d.kind == "visit" and not d.repeat]
    return len(results), len(alerts), results.count("missed")


def _measure_home(
    dataset: LabelledHome, donors: Sequence[Donor], build_log: LogBuilder, seed: str
) -> dict[float, Counter[str]]:
    """Return the counts for each of `DEVIATION_FRACTIONS`."""
    history = build_log(line for line in dataset.lines if line.time < dataset.split)
    suggested = parse_home(suggest_settings([history], render_home_from_logs([history], "a")).text)
    meals = {
        id: routine.model_copy(update={"adapt": False})
        for id, routine in suggested.routines.items()
        if routine.meal
    }
    unscheduled = suggested.model_copy(update={"routines": meals, "watch": Watch()})
    visits = {id: Visit.model_validate({"name": id, "window": w}) for id, w in WINDOWS.items()}
    home = unscheduled.model_copy(update={"visits": visits})
    own_lines = [line for line in dataset.lines if line.time >= dataset.split - HOUR]
    fasting_lines = [line for line in own_lines if not line.sensor.startswith("Kitchen_")]
    generator, absences = random.Random(seed), _list_absences(dataset)
    stays = list(_iter_stays(dataset, home, generator))
    overlay = list(_iter_visit_lines(dataset, home, stays, donors, generator))
    attended_windows = {
        stay.opens
        for stay in stays
        if not any(start < stay.departure and stay.arrival < end for start, end in absences)
    }
    absent, visited, fasting = (
        build_log(sorted(lines))
        for lines in (own_lines, own_lines + overlay, fasting_lines + overlay)
    )

    def replay_log(settings: Home, log: Log) -> list[Decision]:
        return list(play(Engine(settings), log))

    own_meals = _list_done_meals(replay_log(unscheduled, absent))
    baseline_count = len(_list_done_meals(replay_log(unscheduled, fasting)))
    counts = {}
    for fraction in DEVIATION_FRACTIONS:
        total = counts[fraction] = Counter(own=len(own_meals), baseline=baseline_count)
        with patch.object(visit_rules, "MAX_DEVIATION_FRACTION", fraction):
            total["absent"], total["reported"], _ = _count_visits(replay_log(home, absent))
            decisions = replay_log(home, visited)
            total["visits"], total["alerts"], total["missed"] = _count_visits(decisions)
            attended = [
                decision.result
                for decision in decisions
                if isinstance(decision, VisitOutcome) and decision.opens in attended_windows
            ]
            total["attended"] = len(attended)
            total["false"] = attended.count("missed") + attended.count("unconfirmed")
            total["own kept"] = len(own_meals & _list_done_meals(decisions))
            # All kitchen activity in this log is the visitors'.
            total["credited"] = len(_list_done_meals(replay_log(home, fasting)))
    return counts


def _select_fraction(homes: Sequence[dict[float, Counter[str]]]) -> float:
    """Return the fraction with the fewest alerts in `homes`, subject to `MIN_RECALL`."""

    def rank_fraction(fraction: float) -> tuple[float, int]:
        total = sum((home[fraction] for home in homes), Counter[str]())
        return max(0.0, MIN_RECALL - total["reported"] / total["absent"]), total["alerts"]

    return min(DEVIATION_FRACTIONS, key=rank_fraction)


def _generate_rows(data: Path) -> Iterator[BenchmarkResult]:
    paths = sorted((data / "casas-homes").glob("*.txt"))
    datasets = {path.stem: LabelledHome(path) for path in paths}
    donors = {name: _create_donor(dataset) for name, dataset in datasets.items()}
    for label, build_log in (
        ("all sensors", build_unlabelled_log),
        ("one motion sensor a room", build_sparse_log),
    ):
        homes = [
            _measure_home(dataset, [donors[key] for key in donors if key != name], build_log, name)
            for name, dataset in datasets.items()
        ]
        fractions = [_select_fraction(homes[:n] + homes[n + 1 :]) for n in range(len(homes))]
        total = sum((h[f] for h, f in zip(homes, fractions, strict=True)), Counter[str]())
        recall = total["reported"] / total["absent"]
        yield BenchmarkResult(
            f"{label}: missed visits reported ({total['absent']}), "
            f"with the deviation fractions {sorted(set(fractions))}",
            f"{recall:.3f}",
            "none",
            "0.95",
            recall >= 0.95,
        )
        yield BenchmarkResult(
            f"{label}: visits counted as the resident's meal, of {total['visits']}",
            str(total["credited"]),
            f"with no schedule: {total['baseline']}",
            "0",
            total["credited"] == 0,
        )
        yield BenchmarkResult(
            f"{label}: false alerts for a visit with the resident at home ({total['attended']})",
            f"{total['false'] / total['attended']:.3f}",
            f"of all visits, some to an empty home: {total['alerts'] / total['visits']:.3f}, "
            f"and {total['missed'] / total['visits']:.3f} say that nobody came",
            "report",
            True,
        )
        yield BenchmarkResult(
            f"{label}: the resident's own meals still counted, with a visit at each mealtime",
            str(total["own kept"]),
            f"with no visits: {total['own']}",
            "report",
            True,
        )


if __name__ == "__main__":
    print_results(_generate_rows(Path(sys.argv[1])))
