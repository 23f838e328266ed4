"""`prompting replay`, as a user runs it."""

import csv
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.evaluation import replay as replay_module
from prompting.evaluation.cross_validation import train_fold_models
from prompting.evaluation.metrics import Study
from prompting.evaluation.replay import replay
from prompting.evaluation.tables import Table
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.scoring import BaselinePrompt
from tests.sample_study import STALL_LOG


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def select_columns(lines, start, stop):
    return "".join(" ".join(line.split()[start:stop]) + "\n" for line in lines)


def test_written_activity_lists_shadow_prompts_without_a_model(run_cli, stall_arguments, tmp_path):
    output = run_cli("replay", *stall_arguments, "--prompts", tmp_path / "prompts.csv")
    header, row = read_csv_rows(tmp_path / "prompts.csv")
    assert header[:6] == ["log", "time", "activity", "step", "level", "text"]
    assert [row[0], row[1][:15]] == ["<i>.txt", "2026-03-03 12:0"]
    assert row[2:6] == ["tea", "boil", "1", "'=1+1"]
    assert (header[7:], row[7:]) == (["verdict", "top_features"], ["met", ""])
    assert "in 2 minutes of activity. We prompted in time for 1 of those" in output


def test_repeated_alert_is_written_once(run_cli, tmp_path):
    home_path, log_path = tmp_path / "home.yaml", tmp_path / "day.txt"
    home_path.write_text("name: flat\nzone: UTC\nsensors: {hob: {kind: burner}}")
    log_path.write_text("2026-03-03 12:00:00 hob ON\n2026-03-03 15:00:00 hob OFF\n")
    run_cli("replay", log_path, "--home", home_path, "--alerts", tmp_path / "alerts.csv")
    header, alert = read_csv_rows(tmp_path / "alerts.csv")
    assert header == ["log", "time", "kind", "text"]
    assert [alert[0], alert[1][:13], alert[2]] == ["day.txt", "2026-03-03 12", "hazard"]


def test_matched_need_is_not_also_counted_as_late(stall_arguments):
    log_path, _, home_path = stall_arguments
    [log] = read_logs([log_path]).logs
    study = Study([log], load_home(home_path))
    early, late = (BaselinePrompt(log.cues[0] + offset, "tea") for offset in (-10, 8))
    assert study.score_prompts([[early, late]]).late_count == 0
    assert study.score_prompts([[late]]).late_count == 1


def test_log_without_annotations_or_dates_is_not_scored(run_cli, stall_arguments, tmp_path):
    stall_arguments[0].write_text(select_columns(STALL_LOG.splitlines(), 1, 4))
    output = run_cli("replay", *stall_arguments, "--told", "--prompts", tmp_path / "marked.csv")
    assert "these logs mark no activity" in output
    output = run_cli("replay", *stall_arguments, "--prompts", tmp_path / "prompts.csv")
    assert "Nothing is scored" in output
    assert "F1" not in output
    [_, row] = read_csv_rows(tmp_path / "prompts.csv")
    assert (row[1][:5], row[7]) == ("12:01", "")


def test_annotations_do_not_reach_the_engine_by_default(run_cli, sample_arguments, tmp_path):
    log_directory, *options = sample_arguments
    log_paths = sorted(log_directory.iterdir())[:3]
    stripped_directory = tmp_path / "stripped"
    stripped_directory.mkdir()
    for path in log_paths:
        lines = path.read_text().splitlines()[1:]
        (stripped_directory / path.name).write_text(select_columns(lines, 0, 4))
    run_cli("replay", stripped_directory, *options, "--prompts", tmp_path / "stripped.csv")
    output = run_cli("replay", *log_paths, *options, "--prompts", tmp_path / "annotated.csv")
    expected = [row[:6] for row in read_csv_rows(tmp_path / "annotated.csv")]
    assert [row[:6] for row in read_csv_rows(tmp_path / "stripped.csv")] == expected
    assert len(expected) > 1
    assert "flatters" not in output


def test_replay_of_training_logs_prints_a_warning(run_cli, sample_arguments):
    output = run_cli("replay", *sample_arguments)
    assert "trained on 20 of these 24 logs, which flatters it" in output


def test_cross_validation_replays_each_log_with_a_held_out_model(logs, home):
    result = replay(logs[:2], home, train_fold_models(logs[:2], home), told=True)
    assert [run.is_training_log for run in result.runs] == [False, False]
    for log, run in zip(logs[:2], result.runs, strict=True):
        assert log.times[0] <= run.decisions[0].time <= log.times[-1]


def test_processes_and_dask_give_identical_prompts(
    run_cli, sample_arguments, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(replay_module, "EVENTS_PER_BATCH", 2000)

    def replay_with_options(*options):
        run_cli("replay", *sample_arguments, *options, "--prompts", tmp_path / "prompts.csv")
        return read_csv_rows(tmp_path / "prompts.csv")

    expected = replay_with_options("--jobs", 1)
    assert replay_with_options("--jobs", 2) == expected
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert replay_with_options("--dask", cluster.scheduler_address) == expected
        assert cluster.scheduler.n_tasks > 0


def test_dask_option_without_dask_names_the_extra(stall_arguments):
    code = "import sys; sys.modules['distributed'] = None; from prompting.cli import main; main()"
    arguments = ["replay", *stall_arguments, "--dask", "nonsense://"]
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: --dask needs an extra")


def test_rehearsal_publishes_only_under_a_generated_name(
    run_cli, stall_arguments, broker, listener
):
    output = run_cli("rehearse", *stall_arguments, "--broker", broker.url, "--speed", 1000)
    assert "PROMPT: =1+1" in output
    home_names = {message.topic.split("/")[1] for _, message in listener.messages}
    assert [name.partition("-")[0] for name in home_names] == ["rehearsal"]


def test_invalid_options_are_rejected_and_inputs_are_unchanged(run_cli, stall_arguments, tmp_path):
    log_path, _, home_path = stall_arguments
    for options, message in [
        (["--prompts", log_path], "one of the inputs"),
        (["--report", home_path], "one of the inputs"),
        (["--report", tmp_path / "no" / "such.html"], "there is no directory"),
        (["--cross-validate", "--model", home_path], "leave out --model"),
        (["--cross-validate"], "several people"),
        (["--model", home_path], "home.yaml"),
        (["--budget", 2], "--budget is for"),
        (["--dask", "nonsense://"], "Dask"),
        (["--speed", 10], "No such option"),
    ]:
        assert message in run_cli("replay", *stall_arguments, *options, expect_failure=True)
    arguments = [tmp_path, "--home", home_path, "--prompts", log_path]
    assert "one of the inputs" in run_cli("replay", *arguments, expect_failure=True)
    assert log_path.read_text() == STALL_LOG


@settings(derandomize=True, max_examples=100)
@given(st.text(st.sampled_from("=+-@\t\r\n \"',;1a"), max_size=6))
def test_csv_escapes_formulas_and_preserves_text(text):
    lines = Table(["a", "b"], [[text, -1]]).format_csv().splitlines(keepends=True)
    [_, [cell, number]] = csv.reader(lines)
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert number == "-1"


def test_metrics_match_the_reference_scorer(run_cli, shared_directory, casas_files, tmp_path):
    log_directory, home_path = tmp_path / "logs", tmp_path / "home.yaml"
    log_directory.mkdir()
    for path in casas_files[:20]:
        path.copy_into(log_directory)
    home_path.write_text(
        "name: casas\nstudy: true\nsensors: {M009: {kind: motion}, never: {kind: door}}\n"
        "activities:\n"
        + "".join(
            f"  {task}: {{patience: 50s, steps: [{{id: a, evidence: M009}}, "
            "{id: b, evidence: never}]}\n"
            for task in range(9, 17)
        )
    )
    prompts_path = tmp_path / "prompts.csv"
    run_cli("replay", log_directory, "--home", home_path, "--told", "--prompts", prompts_path)
    command = [
        sys.executable,
        shared_directory / "referee.py",
        "score",
        prompts_path,
        log_directory,
    ]
    expected = json.loads(subprocess.check_output(command))["all"]
    totals = replay(read_logs([log_directory]).logs, load_home(home_path), told=True).metrics.totals
    assert totals[:3] == (expected["needs"], expected["met"], expected["false"])
    assert totals.true_positives > 0
