"""Properties that hold for any sequence of commands, in a home that uses every kind of rule."""

import json
import random

from hypothesis import example, given, settings
from hypothesis import strategies as st

from prompting.engine.decisions import Alert, Progress, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import ActivityMark, Log
from prompting.home import MODES
from tests.engine.driver import build_home

HOME = build_home("""
policy: {per_hour: 3, per_day: 8, quiet: 10:00-11:00}
health: {silent_after: 9h, stuck_after: 2h}
sensors:
  a: {kind: door}
  b: {kind: motion}
  c: {kind: button}
  hob: {kind: burner}
  box: {kind: door}
activities:
  cook:
    patience: 1m
    rest: 1m
    start: {window: 08:30-09:30}
    steps:
      - {id: one, evidence: a}
      - {id: two, evidence: [b, c], needs: all, lasting: 0}
      - {id: heat, evidence: hob, after: two, lasting: 5s}
      - {id: cool, evidence: hob, state: off}
      - {id: three, evidence: a, counts_after: cool}
  pills:
    order: any
    steps:
      - {id: call, evidence: c}
      - {id: look, evidence: b, optional: true}
      - {id: open, evidence: box}
medicine:
  morning: {sensor: box, window: 09:00-10:30}
hazards:
  hob: {sensor: hob, after: 5m, attended_by: b, repeat: 1h}
  door: {sensor: a, after: 1m, between: 11:00-12:00, repeat: 1h}
""")
START = 1780297200.0  # 08:00 in the home
SENSORS = [*HOME.sensors, "unlisted"]
HOME_MODES = [mode for mode in MODES if mode != "away"]  # nothing is due in an empty home
READINGS = ["on", "off"] * 6 + ["unavailable", "??"]


def generate_commands(rng, count, include_controls=True):
    time = START
    for _ in range(count):
        time += rng.choice([0, 1, 5, 15, 30, 60, 60, 300, 1800, rng.uniform(0, 9000)])
        sensor = rng.choice(SENSORS)
        rare_commands = [
            (Engine.set_sensor_state, sensor, rng.choice(READINGS), rng.random() < 0.5),
            (Engine.set_sensor_state, sensor, "online"),
            (Engine.mark_activity, rng.choice(["cook", "pills", "unlisted"]), rng.random() < 0.5),
            (Engine.start_outage,),
            (Engine.end_outage,),
        ]
        if include_controls:
            rare_commands += [
                (Engine.set_mode, rng.choice(MODES)),
                (Engine.set_snooze, 600),
                (Engine.send_prompt, "Hello"),
            ]
            rare_commands += [(Engine.set_clock,)]
        reading = (Engine.sense, sensor, rng.choice(READINGS))
        method, *arguments = rng.choice(rare_commands) if rng.random() < 0.2 else reading
        yield method, time, *arguments
    yield Engine.advance, time + 3600


def run_commands(commands, engine=None):
    engine = engine or Engine(HOME)
    return [decision for method, *arguments in commands for decision in method(engine, *arguments)]


def run_for_many_seeds(test):
    test_settings = settings(max_examples=120, derandomize=True, deadline=None, database=None)
    return test_settings(given(st.integers(0, 2**32).map(random.Random))(test))


@run_for_many_seeds
def test_extra_advance_calls_do_not_change_decisions(rng):
    commands = [command for command in generate_commands(rng, 80) if command[0] != Engine.set_clock]
    with_ticks = commands[:1]
    for command in commands[1:]:
        ticks = [rng.uniform(with_ticks[-1][1], command[1]) for _ in range(3)] + [command[1]]
        with_ticks += [*((Engine.advance, tick) for tick in sorted(ticks)), command]
    assert run_commands(with_ticks) == run_commands(commands)


@run_for_many_seeds
def test_no_decision_precedes_due_time(rng):
    engine = Engine(HOME)
    for command in generate_commands(rng, 80):
        due = engine.due
        if engine.now is not None and command[0] != Engine.set_clock:
            assert all(decision.time >= due for decision in engine.advance(command[1]))
        run_commands([command], engine)
        assert engine.due > engine.now


@run_for_many_seeds
def test_truncating_log_changes_no_earlier_decision(rng):
    events = [command[1:] for command in generate_commands(rng, 100) if command[0] == Engine.sense]
    events = [(time - rng.choice([0] * 20 + [0.5, 8820]), *rest) for time, *rest in events]
    rows = sorted(rng.sample(range(len(events)), 8))
    marks = [ActivityMark(row, events[row][0], "cook", rng.random() < 0.5) for row in rows]
    use_marks = rng.random() < 0.5

    def replay_prefix(row_count):
        columns = map(list, zip(*events[:row_count], strict=True))
        log = Log("log", *columns, marks=[mark for mark in marks if mark.row < row_count])
        return list(play(Engine(HOME), log, use_marks))

    row_count = rng.randrange(1, len(events))
    all_decisions, prefix_decisions = replay_prefix(len(events)), replay_prefix(row_count)
    assert all_decisions[: len(prefix_decisions)] == prefix_decisions
    earliest_omitted_time = min(time for time, *_ in events[row_count - 1 :])
    assert all(
        decision.time >= earliest_omitted_time
        for decision in all_decisions[len(prefix_decisions) :]
    )


@run_for_many_seeds
@example(random.Random(41930404))  # has a brief outage in the quiet hours
def test_mode_snooze_rate_limit_and_quiet_hours_suppress_no_alert(rng):
    commands = list(generate_commands(rng, 80, include_controls=False))
    suppressed_commands = [(Engine.advance, START)]
    for command in commands:
        suppressed_commands += [
            command,
            (Engine.set_mode, command[1], rng.choice(HOME_MODES)),
            (Engine.set_snooze, command[1], 900),
        ]
    unlimited_home = HOME.model_copy(deep=True)
    policy = unlimited_home.policy
    policy.per_hour = policy.per_day = policy.quiet = None
    # Without `presence.night`, the quiet hours also define the night, in which a brief outage is
    # minor. Both engines need the same night, and setting that key would enable sleep detection.
    unlimited_engine = Engine(unlimited_home)
    unlimited_engine.presence.is_night = Engine(HOME).presence.is_night

    def list_alerts(decisions, is_hazard):
        alerts = (
            decision
            for decision in decisions
            if isinstance(decision, Alert) and not decision.repeat
        )
        return [
            (alert.time, alert.kind)
            for alert in alerts
            if ("until acknowledged" in alert.text) == is_hazard
        ]

    baseline = run_commands([(Engine.advance, START), *commands], unlimited_engine)
    suppressed = run_commands(suppressed_commands)
    assert sorted(list_alerts(suppressed, is_hazard=False)) == sorted(
        list_alerts(baseline, is_hazard=False)
    )
    # A hazard alerts sooner if its prompt is suppressed.
    if hazards := list_alerts(baseline, is_hazard=True):
        assert list_alerts(suppressed, is_hazard=True)[0] <= hazards[0]


@run_for_many_seeds
def test_dump_and_restore_do_not_change_decisions(rng):
    commands, engine, decisions = list(generate_commands(rng, 60)), Engine(HOME), []
    for command in commands:
        decisions += run_commands([command], engine)
        if rng.random() < 0.3:
            saved, engine = json.dumps(engine.dump_state(), allow_nan=False), Engine(HOME)
            engine.restore_state(json.loads(saved))
    assert decisions == run_commands(commands)


@run_for_many_seeds
def test_prompts_obey_pause_and_rate_limits_and_ids_are_unique(rng):
    decisions = run_commands(
        command for command in generate_commands(rng, 150) if command[0] != Engine.set_clock
    )
    assert [decision.time for decision in decisions] == sorted(
        decision.time for decision in decisions
    )
    ids = [decision.id for decision in decisions if isinstance(decision, Prompt | Alert)]
    assert len(ids) == len(set(ids))
    limited_activities = {*HOME.activities, *HOME.medicine}
    prompt_times = [
        decision.time
        for decision in decisions
        if isinstance(decision, Prompt) and decision.activity in limited_activities
    ]
    for max_count, span in ((1, 30), (3, 3600), (8, 86400)):
        assert all(
            later >= earlier + span
            for earlier, later in zip(prompt_times, prompt_times[max_count:], strict=False)
        )


def test_state_size_is_bounded_over_simulated_year():
    engine, sizes = Engine(HOME), []
    for count, command in enumerate(generate_commands(random.Random(0), 48_000)):
        run_commands([command], engine)
        if count % 8000 == 7999:
            sizes.append(len(json.dumps(engine.dump_state())))
    assert engine.now - START > 365 * 86400
    assert max(sizes) < 1.1 * sizes[0]


def test_activity_marks_are_ignored_unless_enabled():
    log = Log("log", [START, START + 99], ["b", "b"], ["off", "off"])
    log.marks = [ActivityMark(0, START, "cook", True)]
    assert list(play(Engine(HOME), log, told=False)) == []
    assert [
        decision.step
        for decision in play(Engine(HOME), log, told=True)
        if isinstance(decision, Prompt)
    ] == ["one"]


def test_activity_recognition_is_disabled_when_marks_are_enabled():
    log = Log("log", [START, START + 99], ["a", "a"], ["on", "off"])
    for use_marks in (True, False):
        assert (
            any(isinstance(decision, Progress) for decision in play(Engine(HOME), log, use_marks))
            != use_marks
        )
