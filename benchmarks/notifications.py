"""How many messages reach a contact on real homes' days, with simulated doses and outages.

python -m benchmarks.notifications DATA

Each home of DATA/casas-homes is configured by `init --from` and `suggest` on its first ten days.
Its later days get two punctual doses a day, five Wi-Fi drops a week and a nightly restart. Every
message counts, including repeats and follow-ups, but not the daily summary. In separate runs,
doses are missed or doubled, and a message or the summary must identify each.

On a day when the real resident was never up for a dose, that dose is missed, and alerts are right.
Each rate is therefore given both without and with those days.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.everyday_lapses import DOOR_LABELS, LabelledHome
from benchmarks.table import BenchmarkResult, print_results
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home, parse_home
from prompting.home.yaml_editor import edit_home
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings
from tests.integrations.notifications.simulation import (
    BOX,
    ERROR_KINDS,
    Delivery,
    DurationSampler,
    Event,
    Simulation,
    inject_errors,
    measure_report_delay,
    plan_doses,
    plan_outages,
    sample_log_uniform_duration,
    sample_uniform_duration,
)

SEEDS = range(3)
MAX_WEEKLY_COUNT, MAX_WEEKLY_URGENT_COUNT = 2, 0.5
SESSIONS = frozendict({"QoS 0": False, "lossless session": True})
WINDOW_HOURS = 2
CANDIDATE_START_HOURS = frozendict(morning=range(6, 11), evening=range(17, 21))


@dataclass(frozen=True)
class RealHome:
    home: Home
    events: list[Event]
    awake_times: list[float]
    start: float
    end: float


def load_real_home(path: Path) -> RealHome:
    """Add a contact, a box, and the two windows in which the resident is most often up."""
    labelled = LabelledHome(path)
    awake_times = _list_awake_times(labelled)
    changes: dict[tuple[str, ...], object] = {
        ("mode",): "live",
        ("contacts", "carer"): {"url": "json://localhost"},
        ("sensors", BOX): {"kind": "door"},
    }
    for dose_id, hours in CANDIDATE_START_HOURS.items():
        hour = max(hours, key=lambda hour: _count_awake_days(awake_times, hour))
        window = f"{hour:02}:00-{hour + WINDOW_HOURS:02}:00"
        changes["medicine", dose_id] = {"sensor": BOX, "window": window}
    text = suggest_settings(
        [labelled.history], render_home_from_logs([labelled.history], "home")
    ).text
    home, log = parse_home(edit_home(text, changes)), labelled.ordinary
    if home.zone.utcoffset(None):
        raise ValueError(f"the home's zone must be UTC, as the log's is, but it is {home.zone}")
    rows = zip(log.times, log.sensors, log.values, strict=True)
    events = [(time, sensor, value) for time, sensor, value in rows if sensor in home.sensors]
    return RealHome(home, events, awake_times, labelled.split, labelled.end // DAY * DAY)


def _list_awake_times(labelled: LabelledHome) -> list[float]:
    """Return the firings that are the third of three sensors in a row, outside sleep and exits."""
    firings = [line for line in labelled.lines if "_M" in line.sensor and line.value == "ON"]
    return [
        third.time
        for first, second, third in zip(firings, firings[1:], firings[2:], strict=False)
        if len({first.sensor, second.sensor, third.sensor}) == 3
        and third.time - first.time < MINUTE
        and "Sleep" not in third.label
        and third.label not in DOOR_LABELS
    ]


def _count_awake_days(awake_times: list[float], hour: int) -> int:
    return len({t // DAY for t in awake_times if hour <= t % DAY / HOUR < hour + WINDOW_HOURS})


def measure_load(
    label: str, homes: list[RealHome], is_lossless: bool, sample_duration: DurationSampler | None
) -> BenchmarkResult:
    """With no `sample_duration`, there is no outage."""
    all_deliveries: list[Delivery] = []
    punctual_deliveries: list[Delivery] = []
    summaries: list[str] = []
    day_count = punctual_day_count = 0
    for real, seed in product(homes, SEEDS):
        rng = random.Random(f"{seed} {real.start}")
        doses = plan_doses(rng, real.home, real.awake_times, real.start - DAY, real.end)
        outages = (
            plan_outages(rng, real.start, real.end, sample_duration) if sample_duration else []
        )
        deliveries = Simulation(real.home, is_lossless).run_events(real.events, doses, outages)
        days = set(range(int(real.start // DAY), int(real.end // DAY)))
        summaries += [d.text for d in deliveries if d.kind == "summary" and d.time // DAY in days]
        deliveries = [delivery for delivery in deliveries if delivery.kind != "summary"]
        punctual_days = days - {d.window_start // DAY for d in doses if not d.opening_times}
        all_deliveries += [d for d in deliveries if d.time // DAY in days]
        punctual_deliveries += [d for d in deliveries if d.time // DAY in punctual_days]
        day_count += len(days)
        punctual_day_count += len(punctual_days)
    rate, urgent_rate = _compute_weekly_rates(punctual_deliveries, punctual_day_count)
    all_rate, all_urgent_rate = _compute_weekly_rates(all_deliveries, day_count)
    counts = Counter(delivery.kind for delivery in punctual_deliveries).most_common()
    by_kind = ", ".join(f"{kind} {7 * count / punctual_day_count:.2f}" for kind, count in counts)
    return BenchmarkResult(
        f"messages a week on {punctual_day_count} days with both doses: {label}",
        f"{rate:.2f}, {urgent_rate:.2f} urgent ({by_kind}); on all {day_count} days: "
        f"{all_rate:.2f}, {all_urgent_rate:.2f} urgent; "
        f"summaries with a doubt: {sum('second opening' in text for text in summaries)}",
        "the row with no outages",
        f"{MAX_WEEKLY_COUNT}, {MAX_WEEKLY_URGENT_COUNT} urgent",
        max(rate, all_rate) <= MAX_WEEKLY_COUNT
        and max(urgent_rate, all_urgent_rate) <= MAX_WEEKLY_URGENT_COUNT,
    )


def _compute_weekly_rates(deliveries: list[Delivery], day_count: int) -> tuple[float, float]:
    urgent_count = sum(delivery.urgent for delivery in deliveries)
    return 7 * len(deliveries) / day_count, 7 * urgent_count / day_count


def measure_errors(
    label: str, homes: list[RealHome], is_lossless: bool
) -> Iterator[BenchmarkResult]:
    delays: dict[str, list[float]] = {kind: [] for kind in ERROR_KINDS}
    for real in homes:
        for seed in SEEDS:
            rng, sampler = random.Random(f"{seed} {real.start}"), sample_log_uniform_duration
            doses = plan_doses(rng, real.home, real.awake_times, real.start, real.end)
            doses, outages = inject_errors(rng, doses, real.awake_times, sampler)
            outages += plan_outages(rng, real.start, real.end, sampler)
            deliveries = Simulation(real.home, is_lossless).run_events(real.events, doses, outages)
            for dose in doses:
                if dose.error_kind:
                    delay = measure_report_delay(dose, outages, deliveries, real.home)
                    delays[dose.error_kind].append(delay)
    for kind, values in delays.items():
        hours = [delay / HOUR for delay in values if delay < math.inf]
        unreported_count = len(values) - len(hours)
        yield BenchmarkResult(
            f"unreported doses, {kind} ({len(values)}): {label}",
            f"{unreported_count}; hours to report: median {median(hours):.1f}, "
            f"maximum {max(hours):.1f}",
            "none",
            "0",
            unreported_count == 0,
        )


def iter_rows(data_directory: Path) -> Iterator[BenchmarkResult]:
    homes = [load_real_home(p) for p in sorted((data_directory / "casas-homes").glob("*.txt"))]
    yield measure_load("no outages", homes, False, None)
    for label, is_lossless in SESSIONS.items():
        yield measure_load(label, homes, is_lossless, sample_log_uniform_duration)
        yield from measure_errors(label, homes, is_lossless)
    for label, is_lossless in SESSIONS.items():
        uniform_label = f"{label}, drops of uniform length (mean 10 minutes, not 3.6)"
        yield measure_load(uniform_label, homes, is_lossless, sample_uniform_duration)


if __name__ == "__main__":
    print_results(iter_rows(Path(sys.argv[1])))
