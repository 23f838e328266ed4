"""`train(extra_features=...)`: expressions that a model file holds as text."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import prompting
from prompting.classifier.model_file import _compute_checksum
from prompting.errors import PromptingError
from prompting.features.expressions import compile_expressions
from tests.sample_study import DATA_DIRECTORY

NAMES, VALUES = ["a", "b", "count:tap 1"], [4.0, 0.0, -2.0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * 2 - -`count:tap 1` + 0.5", 6.5),
        ("a / b", 0),
        ("a+" * 50 + "a", 204),
        ("(a > 3) + (b != 0) + (not b)", 2),
        ("a and b or 0", 0),
        ("max(a, b, 9) + min(a, b) + abs(`count:tap 1`) + sqrt(a) + log1p(-a)", 13),
    ],
)
def test_expression_value(text, expected):
    (evaluate,) = compile_expressions({"x": text}, NAMES)
    assert evaluate(VALUES) == expected


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        ({"x": "count:tap"}, "is not an expression.*backticks"),
        ({"x": "`count:tap`"}, "no feature 'count:tap'.*count:tap 1"),
        ({"x": "x + 1"}, "no feature 'x'"),
        ({"x": "print(a)"}, r"'print\(a\)' is not supported"),
        ({"x": "a.real"}, "is not supported"),
        ({"x": "a ** a"}, "is not supported"),
        ({"x": "a+" * 300 + "a"}, "at most 500 characters"),
        ({"x": "-" * 51 + "a"}, "at most 50 levels"),
        ({"x": "-" * 499 + "a"}, "at most 50 levels"),
        ({"x": "a+" * 51 + "a"}, "at most 50 levels"),
        *(({name: "b"}, "must be a new identifier") for name in ("a", "person", "fold", "not")),
        ({"x" * 61: "b"}, "of at most 60 characters"),
        ({"x": len}, "cannot hold a function"),
    ],
)
def test_invalid_expression_is_named(expressions, message):
    with pytest.raises(PromptingError, match=message):
        compile_expressions(expressions, NAMES)


def test_step_table_has_the_extra_features(run_cli, tmp_path, logs, home):
    expressions = {"rest": "time_in_activity - time_in_step", "capped": "rest * 1e308 * 1e308"}
    table = prompting.step_table(logs[:1], home, expressions)
    assert np.allclose(table["rest"], table.eval(expressions["rest"]), atol=1e-3)
    assert set(table["capped"]) == {0, 9999}
    arguments = [DATA_DIRECTORY / "logs/p01.txt", "--home", DATA_DIRECTORY / "home.yaml"]
    run_cli("features", *arguments, "-o", tmp_path / "csv", "--add-feature", "late=step_pace >= 2")
    assert (tmp_path / "csv").read_text().partition("\n")[0].endswith(",late")
    options = ["-o", tmp_path / "csv", "--add-feature", "late=1", "--add-feature", "late =2"]
    assert "'late' is given twice" in run_cli("features", *arguments, *options, expect_failure=True)


def test_model_of_one_extra_feature_prompts_after_loading(logs, home, tmp_path):
    result = prompting.train(
        logs[4:10],
        home,
        budget=20,
        balancer="none",
        classifier=LogisticRegression(),
        features=["stall"],
        extra_features={"stall": "log1p(time_since_activation)"},
    )
    assert result.feature_importances["stall"] == pytest.approx(1)
    prompting.save_model(result.model, path := tmp_path / "model")
    prompts = prompting.replay(logs[:1], home, prompting.load_model(path), told=True).prompts
    assert len(prompts)
    assert prompts["top_features"].str.startswith("stall").all()

    document = json.loads(path.read_text())
    assert document["version"] == 3
    document["model"]["tracker"]["layout"]["extra_features"]["stall"] = "print(1)"
    path.write_text(json.dumps(document | {"checksum": _compute_checksum(document["model"])}))
    with pytest.raises(PromptingError, match="damaged"):
        prompting.load_model(path)
