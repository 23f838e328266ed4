"""The safety page's guarantees, with all rules together, against a simulated ground truth."""

import random
from collections import Counter
from functools import cache

import pytest

from prompting.formatting import DAY, HOUR, MINUTE
from tests.engine.whole_home import END, HOME, INCIDENT_KINDS, WholeHome

PET_SEEDS = range(120, 168)
SEEDS = range(PET_SEEDS.stop)
DAY_TIMEOUT, NIGHT_TIMEOUT = HOME.watch.no_movement.after, HOME.watch.no_movement.at_night
SENSOR_HOLD = 10 * MINUTE
NIGHT_START, NIGHT_END = 22 * HOUR, 8 * HOUR
MAX_NOISY_ABSENCE_DELAY = DAY
ALERT_KINDS = {"smoke": "hazard", "hob": "hazard", "sos": "sos"}


@cache
def simulate_home(seed):
    return WholeHome(
        random.Random(seed), INCIDENT_KINDS[seed % len(INCIDENT_KINDS)], seed in PET_SEEDS
    ).run()


def is_start_lost(home):
    """Return whether an outage with no queue swallowed the reading that began the incident."""
    start, sensors = home.incident.start, ("door", "smoke", "pendant")
    return any(name in sensors and abs(at - start) < 10 for at, name, _ in home.lost_readings)


def get_alert_deadline(home):
    """Return the bound that docs/safety.md states for the incident's urgent alert."""
    incident = home.incident
    start = max(
        [incident.start, *(o.end for o in home.outages if o.start <= incident.start < o.end)]
    )
    if incident.kind in ("smoke", "sos"):
        return start
    if incident.kind == "hob":
        return start + 32 * MINUTE
    if incident.kind == "night exit" and not is_start_lost(home):
        return max(start, incident.start + 5 * MINUTE)
    timeout = max(get_stillness_timeout(start), get_stillness_timeout(start + SENSOR_HOLD))
    if home.has_strays or home.chatter_interval or home.has_pet:
        deadline = start + SENSOR_HOLD + timeout + DAY_TIMEOUT
        if is_night(deadline) or is_night(deadline - SENSOR_HOLD):
            deadline += (NIGHT_END - deadline) % DAY + DAY_TIMEOUT
        elif is_night(deadline - DAY_TIMEOUT):
            deadline += NIGHT_END + DAY_TIMEOUT - deadline % DAY
        return deadline if incident.kind == "fall" else start + MAX_NOISY_ABSENCE_DELAY
    if incident.kind != "fall":
        timeout = max(timeout, HOME.watch.not_back.after)
    elif incident.room == "bathroom" and not home.lost_readings:
        timeout = HOME.watch.too_long["bathroom"].after
    return start + timeout + SENSOR_HOLD


def is_night(time):
    return not NIGHT_END <= time % DAY < NIGHT_START


def get_stillness_timeout(time):
    return NIGHT_TIMEOUT if is_night(time) else DAY_TIMEOUT


def is_detectable(home):
    """A press, or an alarm that is over, cannot be known of if its only message was lost."""
    incident = home.incident
    is_brief = incident.kind == "sos" or (incident.kind == "smoke" and incident.end < END)
    if is_brief and is_start_lost(home):
        return False
    return incident.kind in ("smoke", "sos") or get_alert_deadline(home) < min(incident.end, END)


def list_incident_alerts(home):
    kind, incident = ALERT_KINDS.get(home.incident.kind, "watch"), home.incident
    return [a for a in home.alerts if a.kind == kind and a.time >= incident.start - 10]


def check_alert_delay(home):
    alert_ids = {alert.id for alert in list_incident_alerts(home)}
    times = [
        at for at, _, message in home.deliveries if message.urgent and message.alert_id in alert_ids
    ]
    assert times and times[0] <= get_alert_deadline(home) + 1


def check_verdicts(home):
    first_alert = min(a.time for a in list_incident_alerts(home) if a.urgent)
    since = min(first_alert, get_alert_deadline(home))
    assert not [at for at, v in home.verdicts if since <= at < home.incident.end and v.is_well]


def check_all_clears(home):
    all_clears = [alert for alert in list_incident_alerts(home) if alert.over]
    if home.incident.kind in ("night exit", "missing"):  # whoever has gone out did get up
        all_clears = [alert for alert in all_clears if alert.rule != "not_up"]
    assert [alert for alert in all_clears if alert.time < home.incident.end] == []


def check_silence(home):
    since, until = get_alert_deadline(home), home.incident.end
    assert [prompt for prompt in home.prompts if since <= prompt.time < until] == []


def check_escalation(home):
    """Unacknowledged, it reaches the second contact. Acknowledged, it alerts again."""
    alerts = [alert for alert in list_incident_alerts(home) if alert.urgent and not alert.repeat]
    if not home.acknowledges and (
        home.incident.kind == "smoke" or home.incident.end > alerts[0].time + HOUR
    ):
        alert_ids = {alert.id for alert in alerts}
        assert any(
            contact == "second" and message.urgent and message.alert_id in alert_ids
            for _, contact, message in home.deliveries
        )
    elif home.acknowledges and min(home.incident.end, END) > alerts[0].time + 2 * HOUR:
        assert any(alert.text.startswith("Not over") for alert in alerts)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incident_alerts_in_time_and_is_never_called_over_or_well(seed):
    home = simulate_home(seed)
    check_all_clears(home)
    if is_detectable(home):
        check_alert_delay(home)
        check_verdicts(home)
        check_escalation(home)
        if home.incident.kind in ("smoke", "sos"):
            check_silence(home)


def test_the_seeds_reach_every_case():
    homes = [home for home in map(simulate_home, SEEDS) if is_detectable(home)]
    counts = Counter()
    for home in homes:
        incident = home.incident
        outages = [o for o in home.outages if o.start < get_alert_deadline(home)]
        counts[incident.kind] += 1
        counts["strays"] += home.has_strays
        counts["chatter"] += bool(home.chatter_interval)
        counts["fall with noise"] += incident.kind == "fall" and bool(
            home.has_strays or home.chatter_interval
        )
        counts["fall with a pet"] += incident.kind == "fall" and home.has_pet
        counts["night exit with a pet"] += incident.kind == "night exit" and home.has_pet
        counts["away left on"] += home.is_away_left_on
        counts["acknowledged"] += any(at < incident.end for at in home.acknowledgements)
        counts["lossy outage"] += any(not outage.is_lossless for outage in outages)
        counts["lossless outage"] += any(outage.is_lossless for outage in outages)
        counts["well before"] += any(v.is_well for at, v in home.verdicts if at < incident.start)
        counts["well after"] += any(v.is_well for at, v in home.verdicts if at > incident.end)
        counts["cleared"] += any(alert.over for alert in list_incident_alerts(home))
        counts["prompted"] += bool(home.prompts)
    assert len(counts) == len(INCIDENT_KINDS) + 13
    assert min(counts.values()) >= 3, counts
