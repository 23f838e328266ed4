"""A routine's start, learned from 3 to 10 days that a simulated carer confirms with one tap each.

python -m benchmarks.confirmed_days DATA

The present rule is the one that `suggest` writes from the same ten days, or a generic one.
The carer taps the middle of the labelled meal, which selects the nearest bout, as on the page.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.everyday_lapses import LabelledHome
from benchmarks.initiation import MEALS, count_prompts
from benchmarks.table import BenchmarkResult, print_results
from prompting.classifier.learned_start import get_routine_key
from prompting.classifier.model import create_start_model
from prompting.engine.timestamps import Span
from prompting.formatting import DAY
from prompting.home import Home, parse_home
from prompting.home.everyday import Routine, Watch
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings
from prompting.training.initiation.confirmed import learn_start
from prompting.web.views.routine_labels import find_bouts

DAY_COUNTS = (3, 5, 7, 10)
GENERIC_WINDOWS = frozendict(breakfast="07:00-10:00", dinner="17:00-19:00")


def simulate_labels(source: LabelledHome, home: Home, meal: str) -> list[Span]:
    """Return the bout that is nearest to the median event of `meal`, on each day of the history."""
    times_by_day = defaultdict(list)
    for line in source.lines:
        if line.time < source.split and line.label.lower().endswith(meal):
            times_by_day[line.time // DAY].append(line.time)
    log = source.history
    events = zip(log.times, log.sensors, log.values, [True] * len(log.times), strict=True)
    bouts = find_bouts(home, home.routines[meal], events)
    taps = [times[len(times) // 2] for times in times_by_day.values()]
    return [min(bouts, key=lambda bout: max(bout[0] - tap, tap - bout[1])) for tap in taps]


def iter_routines(data: Path) -> Iterator[tuple[LabelledHome, Home, str]]:
    """Yield each habitual meal for which `suggest` writes a routine, in a home with no other."""
    for path in sorted((data / "casas-homes").glob("*.txt")):
        source = LabelledHome(path)
        text = render_home_from_logs([source.history], "home")
        home = parse_home(suggest_settings([source.history], text).text)
        for meal in filter(source.is_regular_meal, map(str.lower, MEALS)):
            if routine := home.routines.get(meal):
                routines = {meal: routine.model_copy(update={"prompt": True})}
                settings = {"routines": routines, "watch": Watch(), "mode": "live"}
                yield source, home.model_copy(update=settings), meal


def use_generic_routine(home: Home, meal: str) -> Home:
    """Return `home` with a round window for `meal`, and the default settings, in the same rooms."""
    settings = {"rooms": home.routines[meal].rooms, "window": GENERIC_WINDOWS[meal]}
    routine = Routine.model_validate(settings | {"name": meal, "meal": True})
    return home.model_copy(update={"routines": {meal: routine}})


def measure_routine(source: LabelledHome, home: Home, meal: str) -> dict[str, Counter[str]]:
    """Return the counts on the later days: with the present rule, and for each of `DAY_COUNTS`."""
    present_counts = count_prompts(source, home, None, [meal])
    counts, labels = {"present": present_counts}, simulate_labels(source, home, meal)
    for day_count in DAY_COUNTS:
        result = learn_start(source.history, home, meal, labels[:day_count])
        routine_key = get_routine_key(home.routines[meal])  # applies it even if it is unproven
        model = create_start_model(
            {meal: replace(result.model.starts[meal], routine_key=routine_key)}
        )
        learned_counts = counts[f"learned {day_count}"] = count_prompts(source, home, model, [meal])
        counts[f"offered {day_count}"] = (
            learned_counts + Counter(offers=1) if result.is_better else present_counts
        )
    return counts


def format_counts(counts: Counter[str]) -> str:
    """Describe the missed meals that were prompted, and the unwanted prompts."""
    return f"{counts['prompted']} of {counts['lapses']}, with {counts['unwanted']} unwanted"


def run(data: Path) -> Iterator[BenchmarkResult]:
    """Measure the later days under each present rule, and with each offered model accepted."""
    routines = list(iter_routines(data))
    generic_routines = [
        (source, use_generic_routine(home, meal), meal) for source, home, meal in routines
    ]
    for name, cases in (("suggested", routines), ("generic", generic_routines)):
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for case in cases:
            for key, counts in measure_routine(*case).items():
                totals[key] += counts
        present = totals["present"]
        for day_count in DAY_COUNTS:
            counts = totals[f"offered {day_count}"]
            yield BenchmarkResult(
                f"missed meals prompted: {name} routines, up to {day_count} confirmed days",
                f"{format_counts(counts)}; offered for {counts['offers']} of {len(cases)}. "
                f"If always used: {format_counts(totals[f'learned {day_count}'])}",
                f"{format_counts(present)} in {present['days']} routine-days",
                "no fewer prompted, and no more unwanted",
                counts["prompted"] >= present["prompted"]
                and counts["unwanted"] <= present["unwanted"],
            )


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1])))
