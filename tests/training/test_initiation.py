"""Training for `start: learned`, on the simulated flat of `data/everyday`."""

import json
import sys
from dataclasses import asdict, replace
from datetime import UTC

import numpy as np
import pytest
from click.testing import CliRunner

import prompting
from prompting.classifier.model_file import _compute_checksum
from prompting.cli import main
from prompting.demo import sample
from prompting.engine.decisions import Outcome, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.training.defaults import BALANCER_NAMES
from prompting.training.folds import split_log
from prompting.training.initiation.days import create_layout, sample_logs
from prompting.training.initiation.trials import count_trial_prompts
from tests.engine.resident import build_everyday_home
from tests.sample_starts import build_start_home, read_annotated_log, train_start_model

BREAKFAST_ONLY = {"breakfast": {"start": "learned"}}


def list_intervals(log, activity):
    return [(a.start, a.end) for a in log.attempts() if a.activity == activity]


def select_first_days(log, day_count):
    return split_log(log, log.find_next_rows([log.times[0] + day_count * DAY]))[0]


def build_scripted_log(episodes):
    """Return a log from `(start, minutes, room, activity)`, with a movement every 20 s."""
    log = Log("scripted", [], [], [])
    for start, minutes, room, activity in sorted(episodes):
        times = np.arange(start, start + minutes * MINUTE, 20.0).tolist()
        if activity:
            log.marks.append(ActivityMark(len(log.times), times[0], activity, True))
            log.marks.append(
                ActivityMark(len(log.times) + len(times) - 1, times[-1], activity, False)
            )
        log.times += times
        log.sensors += [f"{room}_motion"] * len(times)
        log.values += ["ON"] * len(times)
    return log


def test_train_prints_precision_and_recall_and_why_an_activity_is_not_learned(tmp_path):
    home_path, model_path = tmp_path / "home.yaml", tmp_path / "model"
    home_path.write_text(sample.EVERYDAY_HOME_PATH.read_text().replace("dinner:", "walk:"))
    arguments = [sample.ANNOTATED_DAYS_PATH, "--home", home_path, "-o", model_path]
    result = CliRunner().invoke(main, ["train", *map(str, arguments)])
    assert "precision 1.00, recall 1.00: it prompted for 10 of 10 lapses" in result.stdout
    assert "walk: not learned, and never prompted: it is marked on 0 days" in result.stdout
    assert list(prompting.load_model(model_path).starts) == ["breakfast"]
    arguments = [sample.LAPSES_PATH, "--home", home_path, "--model", model_path]
    output = CliRunner().invoke(main, ["replay", *map(str, arguments)]).output
    assert "from sensors alone: 1 prompt," in output
    assert "never prompts" not in output


def test_model_file_restores_the_same_decisions(tmp_path):
    home, model = build_start_home(), train_start_model()
    prompting.save_model(model, tmp_path / "model")
    (log,) = prompting.read_logs(sample.LAPSES_PATH, home)
    restored = prompting.load_model(tmp_path / "model")
    assert list(play(Engine(home, restored), log)) == list(play(Engine(home, model), log))
    assert restored.is_training_log(read_annotated_log())


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda start: start["recogniser"]["weights"].pop(),
        lambda start: start["required_sensors"].append("unlisted"),
        lambda start: start.update(closes=2 * DAY),
        lambda start: start.update(unknown_key=1),
    ],
)
def test_corrupt_start_is_rejected_on_loading(tmp_path, corrupt):
    path = tmp_path / "model"
    prompting.save_model(train_start_model(), path)
    document = json.loads(path.read_text())
    corrupt(document["model"]["starts"]["breakfast"])
    path.write_text(json.dumps(document | {"checksum": _compute_checksum(document["model"])}))
    with pytest.raises(PromptingError, match="damaged"):
        prompting.load_model(path)


def test_samples_use_no_later_event():
    home, log = build_start_home(), read_annotated_log()
    layout = create_layout(home)
    (whole,), (part,) = (sample_logs([x], home, layout) for x in (log, select_first_days(log, 2.2)))
    assert len(part.samples) > 100
    np.testing.assert_array_equal(part.samples, whole.samples[: len(part.samples)])


@pytest.mark.parametrize("balancer", BALANCER_NAMES)
def test_three_days_suffice_with_every_balancer(balancer):
    home, log = build_start_home(activities=BREAKFAST_ONLY), read_annotated_log()
    model = prompting.train(select_first_days(log, 3), home, balancer=balancer).model
    assert model.starts["breakfast"].held_out_counts.true_positives == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"medicine": True}, "a dose cannot be learned"),
        ({"name": "morning pills"}, "a dose cannot be learned"),
        ({"hazard": True}, "hazardous activity"),
        ({"steps": [{"id": "light the hob", "hazard": True}]}, "hazardous activity"),
        ({"steps": [{"id": "milk", "evidence": "fridge"}]}, "give its start a window"),
        ({"start": "learnt"}, "expected learned"),
    ],
)
def test_dose_hazard_or_invalid_start_is_refused(settings, message):
    with pytest.raises(PromptingError, match=message):
        home = build_start_home(activities={"breakfast": {"start": "learned"} | settings})
        prompting.train(read_annotated_log(), home)


def test_activity_that_a_medicine_box_shows_is_refused():
    home = build_start_home(sensors__kitchen_motion__name="pill box")
    with pytest.raises(PromptingError, match="a dose cannot be learned"):
        prompting.train(read_annotated_log(), home)


def test_activity_that_the_sensors_do_not_show_is_unproven():
    episodes = []
    for day in range(20000, 20010):
        start = day * DAY + 9 * HOUR
        episodes += [(start + i * 10 * MINUTE, 10, "living_room", "") for i in range(30) if i != 9]
        episodes.append((start + 90 * MINUTE, 10, "living_room", "breakfast"))
    home = build_start_home(activities=BREAKFAST_ONLY)
    start = prompting.train(build_scripted_log(episodes), home).model.starts["breakfast"]
    assert not start.held_out_counts.is_proven


def test_step_tracker_does_not_decide_whether_the_activity_was_done():
    home = build_start_home(activities={"dinner": {"start": "learned", "steps": ["cook"]}})
    model = prompting.train(read_annotated_log(), home).model
    assert model.tracker
    (log,) = prompting.read_logs(sample.LAPSES_PATH, home)
    results = [d.result for d in play(Engine(home, model), log) if isinstance(d, Outcome)]
    assert results == ["done", "done", "done", "missed", "done"]
    engine, start = Engine(home, model), log.times[0] // DAY * DAY
    engine.advance(start)
    (outcome,) = (
        d for d in engine.mark_activity(start + 17 * HOUR, "dinner", True) if isinstance(d, Outcome)
    )
    assert outcome.result == "done"


def test_lapse_trial_turns_off_a_sensor_that_was_on_before_the_confirmed_interval():
    log, intervals = Log("held", [], [], []), []
    for day in range(20000, 20005):
        start = day * DAY + 8 * HOUR
        intervals.append((start + MINUTE, start + 20 * MINUTE))
        rooms = [(start + i * 10 * MINUTE, "hall", 1) for i in range(-9, 24) if i not in (0, 1)]
        for time, room, minutes in sorted([*rooms, (start, "kitchen", 19)]):
            log.times += [time, time + minutes * MINUTE]
            log.sensors += [f"{room}_motion"] * 2
            log.values += ["ON", "OFF"]
    sensors = {"hall_motion": {"kind": "motion"}, "kitchen_motion": {"kind": "motion"}}
    home = build_start_home(
        sensors=sensors, presence={}, activities={"breakfast": {"start": "learned"}}
    )
    counts = prompting.learn_start(log, home, "breakfast", intervals).learned
    assert (counts.true_positives, counts.false_positives) == (5, 0)


@pytest.mark.parametrize("hour", [13, 23.5], ids=["by day", "across midnight"])
def test_start_is_learned_relative_to_another_activity(hour):
    def script_day(day, delay, has_snack=True):
        start = (20000 + day) * DAY + hour * HOUR + delay
        episodes = [(start, 15, "bathroom", "wash"), (start + 15 * MINUTE, 10, "living_room", "")]
        episodes.append((start + 25 * MINUTE, 15, "kitchen" if has_snack else "hall", "snack"))
        return [*episodes, (start + 40 * MINUTE, 120, "living_room", "")]

    delays = np.random.default_rng(0).uniform(-HOUR, HOUR, 10)
    log = build_scripted_log(e for day, delay in enumerate(delays) for e in script_day(day, delay))
    home = build_start_home(activities={"wash": {}, "snack": {"start": "learned"}}, presence={})
    home.zone, home.policy.quiet = UTC, None
    model = prompting.train(log, home).model
    assert model.starts["snack"].anchor.activity == "wash"
    prompt_times = []
    for delay in (30 * MINUTE, 50 * MINUTE):  # an anchor cannot make it due before the median
        lapse = build_scripted_log(script_day(11, 0) + script_day(12, delay, has_snack=False))
        (prompt,) = (d for d in play(Engine(home, model), lapse) if isinstance(d, Prompt))
        prompt_times.append(prompt.time)
    assert prompt_times[1] - prompt_times[0] == pytest.approx(20 * MINUTE, abs=MINUTE)


@pytest.mark.parametrize(
    ("takes", "room", "is_better"),
    [("10m", "kitchen", False), ("50m", "kitchen", True), ("5s", "living room", True)],
    ids=["accurate routine", "routine that always prompts", "routine that never prompts"],
)
def test_learn_start_compares_with_the_present_routine(takes, room, is_better):
    annotated = read_annotated_log()
    home = build_everyday_home("lunch", routines__lunch__takes=takes, routines__lunch__rooms=[room])
    intervals = list_intervals(annotated, "lunch")[2:8]
    result = prompting.learn_start(replace(annotated, marks=[]), home, "lunch", intervals)
    assert result.learned.omission_count == result.present.omission_count == 6
    assert result.is_better == is_better
    assert result.model.starts["lunch"].is_applicable(home, "lunch")
    assert list(result.model.starts) == ["lunch"]


@pytest.mark.parametrize(
    ("rule_id", "interval_count", "message"),
    [("tea", 5, 'no routine "tea"'), ("lunch", 2, "marked on 2 days")],
)
def test_learn_start_names_what_is_missing(rule_id, interval_count, message):
    log = read_annotated_log()
    intervals = list_intervals(log, "lunch")[:interval_count]
    with pytest.raises(PromptingError, match=message):
        prompting.learn_start(log, build_everyday_home("lunch"), rule_id, intervals)


def serialise_start(start):
    return json.dumps(asdict(start), default=np.ndarray.tolist)


def learn_breakfast_before_outing(first_delay_minutes, first_room="kitchen"):
    """Learn from six days. The first has its own breakfast time and room; each has an outing."""
    episodes, door_times = [], []
    for day in range(6):
        morning = (20000 + day) * DAY + 7 * HOUR
        breakfast = morning + (first_delay_minutes if day == 0 else 30) * MINUTE
        episodes += [
            (morning, (breakfast - morning) / MINUTE, "living_room", ""),
            (breakfast, 15, first_room if day == 0 else "kitchen", "breakfast"),
            (breakfast + 15 * MINUTE, 59, "living_room", ""),
            (breakfast + 74 * MINUTE, 1, "hall", ""),
            (morning + 8 * HOUR + 10, 60, "living_room", ""),
        ]
        door_times += [breakfast + 75 * MINUTE, morning + 8 * HOUR]
    log = build_scripted_log(episodes)
    intervals = list_intervals(log, "breakfast")
    door_events = [
        (t + i, "front_door", v) for t in door_times for i, v in enumerate(["OPEN", "CLOSE"])
    ]
    events = sorted([*zip(log.times, log.sensors, log.values, strict=True), *door_events])
    home = build_start_home(activities=BREAKFAST_ONLY, presence={"outer_doors": ["front_door"]})
    home.zone = UTC
    log = Log("scripted", *map(list, zip(*events, strict=True)))
    return prompting.learn_start(log, home, "breakfast", intervals).model.starts["breakfast"]


def test_due_time_is_advanced_if_the_resident_has_usually_gone_out_by_then():
    start = learn_breakfast_before_outing(150)  # one late day sets the quantile
    assert f"{start.window.end:%H:%M}" < "08:45"
    assert start.held_out_counts.true_positives == 6


@pytest.mark.parametrize("changed_day", [(150, "kitchen"), (30, "bathroom")], ids=["time", "room"])
def test_held_out_day_does_not_affect_the_parameters_of_its_fold(monkeypatch, changed_day):
    serialised_starts = []

    def record_trials(home, rule_id, trials, window):
        starts = {day.date: model.starts[rule_id] for day, model in trials}
        serialised_starts.append([serialise_start(starts[date]) for date in sorted(starts)])
        return count_trial_prompts(home, rule_id, trials, window)

    monkeypatch.setattr("prompting.training.initiation.fit.count_trial_prompts", record_trials)
    learn_breakfast_before_outing(30)
    learn_breakfast_before_outing(*changed_day)
    baseline, changed = serialised_starts  # one measurement for each fit: none is selected
    is_unchanged = [before == after for before, after in zip(baseline, changed, strict=True)]
    assert is_unchanged == [True, False, False, False, False, True]  # days 0 and 5 share a fold


def test_tracking_of_a_long_log_without_cues_is_estimated_on_a_sample(monkeypatch):
    monkeypatch.setattr(sys.modules[prompting.train.__module__], "MAX_ESTIMATE_DAYS", 1)
    home = build_start_home(activities={"breakfast": {}, "lunch": {}, "dinner": {}})
    log = select_first_days(read_annotated_log(), 4)
    result = prompting.train(log, home)
    assert list(result.held_out_progress) == [False]
    assert 0 < sum(len(part.times) for part in result.held_out_logs) < 0.6 * len(log.times)
    parts = zip(result.held_out_logs, result.held_out_progress[False], strict=True)
    assert all(part.times[0] <= p.time <= part.times[-1] for part, ps in parts for p in ps[1:])
