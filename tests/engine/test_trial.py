"""The trial's coin: which needs it may withhold, and that it is tossed once and reproducibly."""

import json
from datetime import UTC, datetime

import pytest

from prompting.engine.decisions import Alert, Assignment, Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import parse_home
from tests.daemon.test_replay_equivalence import compare_with_replay

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
HOME = """
name: flat
study: true
policy: {escalate: true}
trial: {withhold: SHARE, seed: SEED}
sensors:
  caddy: {kind: door}
  kettle: {kind: power}
  pan: {kind: door}
  bowl: {kind: door}
  hob: {kind: burner}
  glass: {kind: door}
  tap: {kind: door}
  box: {kind: door}
activities:
  tea:
    patience: 1m
    rest: 0s
    look_back: 0s
    steps: [{id: bag, evidence: caddy}, {id: boil, evidence: kettle}]
"""
RISKY_RULES = """
  soup:
    patience: 1m
    steps: [{id: pan, evidence: pan}, {id: bowl, evidence: bowl}, {id: heat, evidence: hob}]
  drink:
    patience: 1m
    steps:
      - {id: glass, evidence: glass}
      - {id: fill, evidence: tap}
      - {id: take, evidence: box, medicine: true}
  plants: {start: {window: 12:30-13:00}}
medicine:
  noon: {sensor: box, window: 14:00-15:00}
hazards:
  hob: {sensor: hob, after: 5m}
"""
ALMOST_ALWAYS = 0.999_999


def make_home_text(share=0.5, seed=1, extra=""):
    return HOME.replace("SHARE", str(share)).replace("SEED", str(seed)) + extra


def create_engine(**options):
    return Engine(parse_home(make_home_text(**options)))


def use_sensor(engine, time, sensor):
    return engine.sense(time, sensor, "ON") + engine.sense(time + 1, sensor, "OFF")


def restore_engine(engine):
    restored = Engine(engine.home)
    restored.restore_state(json.loads(json.dumps(engine.dump_state())))
    return restored


def simulate_stalls(engine, count, restarts=False):
    """Return the decisions of `count` stalls, each long enough for three prompts and an alert."""
    decisions = []
    for start in range(int(NOON), int(NOON) + 1000 * count, 1000):
        decisions += use_sensor(engine, start, "caddy") + engine.advance(start + 90)
        engine = restore_engine(engine) if restarts else engine
        decisions += use_sensor(engine, start + 500, "kettle")
    return decisions


def filter_by_type(decisions, decision_type):
    return [decision for decision in decisions if isinstance(decision, decision_type)]


def test_coin_is_tossed_once_for_each_need_and_never_stops_the_alert():
    decisions = simulate_stalls(create_engine(share=0.3), 300)
    assignments = filter_by_type(decisions, Assignment)
    withheld_times = [assignment.time for assignment in assignments if assignment.is_withheld]
    assert len(assignments) == 300
    assert 66 <= len(withheld_times) <= 114  # three standard deviations
    assert [(item.time, item.cause) for item in filter_by_type(decisions, Suppressed)] == [
        (time, "withheld for the trial") for time in withheld_times
    ]
    prompts = filter_by_type(decisions, Prompt)
    assert [prompt.level for prompt in prompts] == [1, 2, 3] * (300 - len(withheld_times))
    alerts = [alert for alert in filter_by_type(decisions, Alert) if not alert.repeat]
    assert len(alerts) == 300
    assert sum("withheld for the trial" in alert.text for alert in alerts) == len(withheld_times)


def test_assignments_depend_on_the_seed_and_survive_a_restart():
    def list_decisions(seed, restarts=False):
        decisions = simulate_stalls(create_engine(seed=seed), 30, restarts)
        return filter_by_type(decisions, Assignment | Prompt | Suppressed)

    assert list_decisions(1) == list_decisions(1, restarts=True)
    assert [type(item) for item in list_decisions(1)] != [type(item) for item in list_decisions(2)]


def test_risky_manual_and_unobservable_prompts_are_never_withheld():
    engine = create_engine(share=ALMOST_ALWAYS, extra=RISKY_RULES)
    decisions = engine.sense(NOON - 5 * 3600, "box", "OFF")
    decisions += engine.send_prompt(NOON - 60, activity="tea", step="boil")
    decisions += use_sensor(engine, NOON, "pan") + use_sensor(engine, NOON + 600, "glass")
    decisions += engine.sense(NOON + 4000, "hob", "ON") + engine.sense(NOON + 4400, "hob", "OFF")
    decisions += engine.advance(NOON + 4 * 3600)
    assert filter_by_type(decisions, Assignment) == []
    prompted = {prompt.activity for prompt in filter_by_type(decisions, Prompt)}
    assert prompted == {"tea", "soup", "drink", "plants", "hob", "noon"}


def test_coin_comes_after_every_other_suppression():
    engine = create_engine(share=ALMOST_ALWAYS)
    decisions = engine.set_snooze(NOON, 100) + simulate_stalls(engine, 1)
    assert [item.time - NOON for item in filter_by_type(decisions, Assignment)] == [100]
    engine = create_engine(share=ALMOST_ALWAYS)
    decisions = engine.set_mode(NOON, "shadow") + simulate_stalls(engine, 1)
    assert filter_by_type(decisions, Assignment) == []
    assert len(filter_by_type(decisions, Prompt)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_home_text().replace("study: true", "zone: UTC"), "only in a study"),
        (make_home_text(share=1), "trial.withhold"),
        (make_home_text(share=0), "trial.withhold"),
        (make_home_text().replace(", seed: 1", ""), "seed"),
    ],
    ids=["no study", "always", "never", "no seed"],
)
def test_invalid_trial_is_rejected(text, message):
    with pytest.raises(PromptingError, match=message):
        parse_home(text)


def test_daemon_journals_the_same_assignments_as_replay(broker, tmp_path):
    (home_file := tmp_path / "home.yaml").write_text(make_home_text())
    rows = [
        (NOON + 1000.25 * index + offset, sensor, value)
        for index in range(12)
        for offset, sensor in ((0, "caddy"), (150, "kettle"))
        for value in ("ON", "OFF")
    ]
    log = Log("stalls", *map(list, zip(*rows, strict=True)))
    decision_types = compare_with_replay(broker, tmp_path / "state", home_file, log)
    assert decision_types >= {Assignment, Prompt, Suppressed}
