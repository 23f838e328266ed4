"""The report's explanations: the engine's reasons at a time, and the basis of each verdict."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.evaluation.replay import replay
from prompting.evaluation.report.budgets import build_budget_views
from prompting.evaluation.report.verdicts import explain_cues, explain_prompt
from prompting.scoring import BaselinePrompt, GroundTruth
from tests.sample_study import DATA_DIRECTORY, REPOSITORY_ROOT, make_tea_log

HOME = """
name: lunch
zone: UTC
mode: shadow
policy: {quiet: 22:00-07:00}
sensors:
  bread_bin: {kind: door}
  fridge: {kind: door}
  box: {kind: door}
  tap: {kind: door}
  hob: {kind: burner}
  hall: {kind: motion}
activities:
  sandwich:
    name: making a sandwich
    patience: 2m
    steps:
      - {id: bread, name: get the bread, evidence: bread_bin}
      - {id: filling, name: choose a filling, evidence: fridge}
  bed: {name: going to bed, wording: Time for bed., start: {window: 22:30-23:00}}
  wash:
    name: washing
    start: {window: 09:00-09:30, early: 1h, late: 1h}
    steps: [{id: tap, name: run the tap, evidence: tap}]
medicine:
  pills: {sensor: box, window: 15:00-16:00}
hazards:
  hob: {sensor: hob, after: 20m}
"""
EVENTS = {
    "07:59": "box CLOSE",
    "08:00": "hall ON",
    "08:01": "hall OFF",
    "08:30": "tap OPEN",
    "08:31": "tap CLOSE",
    "12:10": "bread_bin OPEN",
    "12:11": "bread_bin CLOSE",
    "12:19": "fridge OPEN",
    "12:20": "fridge CLOSE",
    "13:30": "tap OPEN",
    "13:31": "tap CLOSE",
    "14:55": "hall ON",
    "14:56": "hall OFF",
    "18:00": "hob ON",
    "18:40": "hob OFF",
    "22:25": "hall ON",
    "22:26": "hall OFF",
    "23:10": "hall ON",
}


def get_reasons_text(tab, time):
    """Select `time`, in Unix seconds, and return the report's explanation of it."""
    tab.evaluate("time => timeline.selectTime(time)", time)
    return " ".join(tab.locator("#why").inner_text().split())


def test_report_shows_the_engines_reason_at_each_time(open_report, tab, tmp_path):
    (tmp_path / "home.yaml").write_text(HOME)
    lines = (f"2026-06-01 {time}:00 {event}\n" for time, event in EVENTS.items())
    (tmp_path / "day.txt").write_text("".join(lines))
    open_report(tmp_path / "day.txt", "--home", tmp_path / "home.yaml")
    for time_of_day, *expected_texts in [
        ("09:10:00", '"washing" was already'),
        ("10:00:00", "Kept silent Nothing is due or under way"),
        ("12:11:00", '"choose a filling" is not overdue'),
        ("12:12:00", "Would have said, at level 1"),
        ("12:12:30", "The next prompt is due at 12:13"),
        ("12:13:00", "Would have said, at level 2"),
        ("12:15:00", "it waits until 12:17"),
        ("12:17:00", "The carer has been alerted", "Alerted the carer"),
        ("12:18:30", 'no sign of "choose a filling" since 12:10'),
        ("12:21:00", "has just ended"),
        ("13:32:00", "too far from its time"),
        ("14:50:00", "Nothing is due"),
        ("15:30:00", '"pills" is due', "the carer is alerted at 16:00"),
        ("16:30:00", '"pills" is overdue'),
        ("18:30:00", '"hob" has been on since 18:00', "The carer has been alerted"),
        ("22:30:00", "Held back (quiet hours), at level 1 “Time for bed.”"),
        ("22:35:00", "Prompts are held back (quiet hours)"),
    ]:
        time = datetime.fromisoformat(f"2026-06-01 {time_of_day}").replace(tzinfo=UTC).timestamp()
        text = get_reasons_text(tab, time)
        assert all(expected in text for expected in expected_texts), text


def test_report_shows_the_top_features_of_a_learned_prompt(
    open_report, tab, sample_arguments, training_result, home, logs
):
    result = replay(logs[:1], home, training_result.model, told=True)
    open_report(logs[0].origin, *sample_arguments[1:], "--told")
    text = get_reasons_text(tab, result.runs[0].prompts[0].time)
    assert f"What raised the score {result.prompts['top_features'][0]}" in text


def test_everyday_logs_show_a_day_chart_with_a_log_menu(open_report, tab):
    logs = [DATA_DIRECTORY / "everyday" / name for name in ("history.txt", "lapses.txt")]
    open_report(*logs, "--home", REPOSITORY_ROOT / "configs" / "everyday.yaml")
    menu, days = tab.locator("#day-by-day select"), tab.locator("#days .day")
    expect(menu).to_be_in_viewport()
    initial_count = days.count()
    menu.select_option("lapses.txt")
    expect(tab.locator("#one-person .person")).to_have_value("lapses.txt")
    assert 0 < days.count() != initial_count


@pytest.mark.parametrize("study", [True, False])
@pytest.mark.parametrize("use_activity_marks", [True, False])
def test_budget_view_equals_a_replay_at_that_budget(
    training_result, home, logs, use_activity_marks, study
):
    test_home, test_logs = home.model_copy(deep=True, update={"study": study}), logs[1:3]
    test_home.policy.escalate = not study
    test_home.policy.per_hour = None if study else 2
    result = replay(test_logs, test_home, training_result.model, use_activity_marks, trace=True)
    views, _ = build_budget_views({"": result}, result.study)
    decisions_by_view = []
    for view in views[::4]:
        model = replace(training_result.model, budget=view.budget)
        expected = [
            list(play(Engine(test_home, model), log, use_activity_marks)) for log in test_logs
        ]
        assert [run.decisions for run in view.replays[""].runs] == expected
        decisions_by_view.append(expected)
    assert decisions_by_view[0] != decisions_by_view[-1]


@pytest.mark.parametrize(
    ("cues", "prompts", "expected_prompt_text", "expected_cue_text"),
    [
        ([200], [(190, "tea")], "In time: 10 s before", "Met: we prompted 10 s before"),
        ([200], [(210, "tea")], "Too late", "Missed. Our prompt 10 s after it is too late"),
        ([200], [(160, "tea")], "at most 30 s early", "Missed. Our prompt 40 s before"),
        ([200], [(240, "tea")], "only 30 s after", "Missed."),
        ([200], [(195, "soup")], 'that was for "making tea"', "Missed."),
        ([200], [(180, "tea"), (199, "tea")], "already prompted", "Met"),
        ([200, 230], [(199, "tea")], "In time", "A repeat of the prompt 30 s before it"),
        ([200], [(350, "tea")], "did not prompt within a minute", "Missed."),
        (
            [93.5],
            [(93.1, "tea")],
            "the caregiver prompted 0.4 s after us, but that was outside the marks",
            'it came 6.5 s before the marked start of "making tea"',
        ),
    ],
)
def test_explanations_state_the_basis_of_each_verdict(
    home, cues, prompts, expected_prompt_text, expected_cue_text
):
    log = make_tea_log(cues=cues, start=100, end=400)
    ground_truth = GroundTruth.from_log(log, home.activities)
    scored_log = ground_truth.score_prompts(BaselinePrompt(*prompt) for prompt in prompts)
    assert expected_prompt_text in explain_prompt(home, log, scored_log, scored_log.prompts[-1])
    assert expected_cue_text in explain_cues(home, log, scored_log)[-1].text


def test_sample_model_has_precision_above_half_outside_a_study(training_result, home, logs):
    result = replay(logs[:4], home.model_copy(update={"study": False}), training_result.model)
    assert result.metrics.totals.true_positives > result.metrics.totals.false_positives
