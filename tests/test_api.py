"""The Python API, as a notebook uses it."""

import subprocess
import sys

import pandas as pd
import pytest

import prompting
from tests.sample_study import *  # noqa: F403
from tests.sample_study import DATA_DIRECTORY


@pytest.mark.parametrize(
    ("statement", "excluded_modules"),
    [
        ("import prompting", {"numpy", "pandas", "pydantic"}),
        ("from prompting import load_model", {"pandas", "sklearn", "lightgbm"}),
        ("from prompting import replay", {"pandas", "sklearn", "lightgbm"}),
        ("from prompting.cli import evaluate, features, replay, train", {"numpy", "joblib"}),
    ],
)
def test_import_does_not_load_unused_libraries(statement, excluded_modules):
    code = f"import sys; {statement}; assert not (x := {excluded_modules} & set(sys.modules)), x"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_api_and_cli_return_the_same_prompts(run_cli, sample_arguments, home, tmp_path):
    """The log's sensor ids differ from the home's in letter case, for every type of source."""
    log_path = tmp_path / "p01.txt"
    log_path.write_text((DATA_DIRECTORY / "logs/p01.txt").read_text().replace(" M0", " m0"))
    run_cli("replay", log_path, *sample_arguments[1:], "--prompts", tmp_path / "prompts.csv")
    expected = pd.read_csv(tmp_path / "prompts.csv", dtype={"step": str})
    assert len(expected)
    prompting.save_model(prompting.load_model(sample_arguments[-1]), str(tmp_path / "copy"))
    model = prompting.load_model(str(tmp_path / "copy"))
    parsed_logs = prompting.read_logs(str(log_path))
    for source in (str(log_path), [log_path], parsed_logs, parsed_logs[0], parsed_logs.to_frame()):
        pd.testing.assert_frame_equal(prompting.replay(source, home, model).prompts, expected)


def test_results_are_data_frames_and_have_short_reprs(training_result, logs, home):
    result = prompting.replay(logs[:4], home, training_result.model, told=True)
    assert result.summary.loc["this system", "met"] == (result.prompts["verdict"] == "met").sum()
    assert list(result.alerts) == ["log", "time", "kind", "text"]
    assert list(prompting.step_table(logs[:1], home))[:4] == ["log", "time", "prompt", "activity"]
    assert all(len(repr(value)) < 130 for value in (training_result, training_result.model, result))


def test_invalid_arguments_raise_errors_that_name_the_cause(training_result, logs, home, tmp_path):
    for call, message in [
        (lambda: prompting.train(logs, "home.yaml"), "what load_home returns"),
        (lambda: prompting.train(logs, home, balancer=None), "choose from wracog"),
        (lambda: prompting.replay(logs, home, training_result), r"train\(...\).model"),
        (lambda: prompting.save_model(training_result, tmp_path / "m"), r"train\(...\).model"),
        (
            lambda: prompting.save_model(training_result.model, tmp_path / "no" / "m"),
            "no directory",
        ),
    ]:
        with pytest.raises(prompting.PromptingError, match=message):
            call()
