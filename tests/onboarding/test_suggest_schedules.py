"""`suggest` on visits, outings and nights: simulated ones, and their absence in real homes."""

import random
from dataclasses import replace
from datetime import time
from pathlib import Path

import pytest

from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings

ROOT = Path(__file__).parents[2]
REAL_HOME = ROOT.parent / "shared/data/casas-homes/hh103.txt"
BARE = (ROOT / "configs/everyday.yaml").read_text().partition("presence:")[0]
(LOG,) = read_logs([ROOT / "data/everyday/history.txt"], parse_home(BARE)).logs
MIDNIGHT = LOG.times[0]
"""The history begins at midnight on a Monday."""


def overlay_intervals(day_indices, hour, duration, sensor=None):
    """Replace an interval of each day by two door passages, with firings of `sensor` between."""
    rows, generator = list(zip(LOG.times, LOG.sensors, LOG.values, strict=True)), random.Random(0)
    for index in day_indices:
        nominal = MIDNIGHT + index * DAY + hour * HOUR
        start = nominal + generator.uniform(-10, 10) * MINUTE
        end = start + duration + generator.uniform(-10, 10) * MINUTE
        if sensor:  # the resident makes no meal of their own
            rows = [
                (at, "living_room_motion", "ON")
                if name in (sensor, "fridge") and abs(at - nominal) < 3 * HOUR
                else (at, name, value)
                for at, name, value in rows
            ]
            rows += [(at, sensor, "ON") for at in range(int(start) + 20, int(end), 25)]
        else:
            rows = [row for row in rows if not start - HOUR / 2 <= row[0] <= end + HOUR / 2]
            rows += [(at, "hall_motion", "ON") for at in (start - 10, end + 10)]
        rows += [(at, "front_door", "OPEN") for at in (start, end)]
        rows += [(at + 5, "front_door", "CLOSE") for at in (start, end)]
    times, sensors, values = map(list, zip(*sorted(rows), strict=True))
    return replace(LOG, times=times, sensors=sensors, values=values)


def list_schedule_findings(suggestion):
    return [f for f in suggestion.findings if f.key_path[0] in ("visits", "outings")]


@pytest.mark.parametrize("configured", ["", "visits:\n  carer: {window: 08:00-08:45}\n"])
def test_home_carer_is_a_visit_and_no_breakfast(configured):
    log = overlay_intervals(range(10), 8, 45 * MINUTE, "kitchen_motion")
    home = parse_home(suggest_settings([log], BARE + configured).text)
    (visit,) = home.visits.values()
    assert time(7, 50) <= visit.window.start <= time(8, 10) and len(visit.days) == 7
    assert [id for id, routine in home.routines.items() if routine.meal] == ["lunch", "dinner"]


def test_visit_on_working_days_is_not_expected_at_weekends():
    log = overlay_intervals([0, 1, 2, 3, 4, 7, 8, 9], 8, 45 * MINUTE, "kitchen_motion")
    (finding,) = list_schedule_findings(suggest_settings([log], BARE))
    assert (finding.written, finding.value["days"]) == (True, ["mon", "tue", "wed", "thu", "fri"])


def test_uncertain_outing_is_offered_and_not_written():
    suggestion = suggest_settings([overlay_intervals([0, 2, 4, 7, 9], 9.5, 6 * HOUR)], BARE)
    (finding,) = list_schedule_findings(suggestion)
    assert (finding.key_path[0], finding.value["days"]) == ("outings", ["mon", "wed", "fri"])
    assert finding.is_offer and not finding.written and not parse_home(suggestion.text).outings


def test_night_rule_covers_the_depth_of_the_night():
    suggestion = suggest_settings([LOG], BARE)
    rule = parse_home(suggestion.text).watch.up_at_night
    assert rule.between.contains_time(time(1, 30)) and rule.between.contains_time(time(3, 55))
    assert rule.after <= HOUR and not list_schedule_findings(suggestion)


@pytest.mark.skipif(not REAL_HOME.exists(), reason="the CASAS homes are absent")
def test_no_schedule_is_invented_in_a_real_home(tmp_path):
    rows = [line.split() for line in REAL_HOME.read_text().splitlines()]
    (path := tmp_path / "history.txt").write_text(
        "".join(f"{row[0]} {row[1]} {row[2]}_{row[3]} {row[4]}\n" for row in rows[:15_000])
    )
    (history,) = read_logs([path]).logs
    suggestion = suggest_settings([history], render_home_from_logs([history], "home"))
    assert suggestion.days >= 7 and parse_home(suggestion.text).presence.outer_doors
    assert not list_schedule_findings(suggestion)
