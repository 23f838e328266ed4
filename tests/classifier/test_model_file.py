"""Saving and loading model files, including old, corrupt and unrelated ones."""

import gzip
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.classifier import model_file
from prompting.classifier.model_file import load_model, save_model
from prompting.classifier.trees import TreeEnsemble
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.training.boosting import create_classifier

FIXTURE_DIRECTORY = Path(__file__).parent


def replay_prompts(home, model, log, use_activity_marks=False):
    decisions = play(Engine(home, model), log, use_activity_marks)
    prompts = (decision for decision in decisions if isinstance(decision, Prompt))
    return [[prompt.time, prompt.activity, prompt.step] for prompt in prompts]


def write_with_checksum(document, path):
    document["checksum"] = model_file._compute_checksum(document["model"])
    path.write_text(json.dumps(document))


def iter_fields(value):
    """Yield each field of `value` and of the dataclasses that it contains."""
    if is_dataclass(value):
        for field in fields(value):
            yield field
            yield from iter_fields(getattr(value, field.name))
    elif isinstance(value, dict):
        for item in value.values():
            yield from iter_fields(item)


@pytest.fixture(scope="module")
def format_1_path(tmp_path_factory):
    """A small model of the simulated study in format 1. Never regenerate it."""
    path = tmp_path_factory.mktemp("model") / "format-1.model"
    path.write_bytes(gzip.decompress((FIXTURE_DIRECTORY / "format-1.model.gz").read_bytes()))
    return path


def test_round_trip_preserves_prompts_and_fingerprints(training_result, home, logs, tmp_path):
    save_model(training_result.model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    expected = replay_prompts(home, training_result.model, logs[0])
    assert replay_prompts(home, loaded, logs[0]) == expected != []
    assert [loaded.is_training_log(log) for log in logs[3:5]] == [False, True]


def test_format_1_loads_and_gives_its_original_prompts(format_1_path, home, logs):
    expected = json.loads((FIXTURE_DIRECTORY / "format-1.prompts.json").read_text())
    model = load_model(format_1_path)
    assert [replay_prompts(home, model, logs[0], marks) for marks in (True, False)] == expected
    assert not Engine(home, model).detector.get_proof_status("tea").is_proven


def test_every_stored_field_declares_its_key(training_result):
    model_fields = set(iter_fields(training_result.model))
    assert len(model_fields) > 30
    for field in model_fields:
        metadata = getattr(field.type, "__metadata__", ())
        assert any(getattr(item, "alias", None) for item in metadata), field.name


@pytest.mark.parametrize(
    "key_path",
    [
        "extra",
        "model.extra",
        "model.tracker.layout.extra",
        "model.tracker.usual.tea.extra",
        "model.when_told.now.extra",
        "model.when_told.upcoming_penalty",  # a field name is not accepted in place of its key
    ],
)
def test_unknown_key_is_rejected_and_named(format_1_path, tmp_path, key_path):
    document = container = json.loads(format_1_path.read_text())
    *parent_keys, new_key = key_path.split(".")
    for key in parent_keys:
        container = container[key]
    container[new_key] = 0.5
    write_with_checksum(document, tmp_path / "model")
    with pytest.raises(PromptingError, match=f'unknown key "{key_path}"'):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("overrides", [{}, {"max_depth": -1, "num_leaves": 200}, {"max_depth": 1}])
def test_tree_ensemble_scores_equal_lightgbm_scores(overrides):
    features = np.random.default_rng(0).normal(size=(600, 8)).astype(np.float32)
    classifier = create_classifier(n_estimators=30, min_child_samples=2, **overrides)
    booster = classifier.fit(features, features[:, 0] * features[:, 1] > 0.3).booster_
    trees = TreeEnsemble.from_lightgbm(booster.dump_model())
    scores = [trees.predict_score(vector) for vector in features]
    np.testing.assert_allclose(scores, booster.predict(features))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(fraction=st.floats(0, 1, exclude_max=True), inserted=st.binary(max_size=3))
def test_corruption_at_any_offset_is_rejected(format_1_path, fraction, inserted):
    content = format_1_path.read_bytes()
    offset = int(fraction * len(content))
    corrupt_path = format_1_path.with_name("corrupt")
    corrupt_path.write_bytes(content[:offset] + b"7" + inserted + b"#" + content[offset + 1 :])
    with pytest.raises(PromptingError, match="corrupt"):
        load_model(corrupt_path)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"[" * 100_000, b"\x80\x04pickle."])
def test_unrelated_file_is_rejected(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(PromptingError, match="not a model file"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("token", [b"[],", b"0,", b'{"a":'])
def test_file_with_too_many_values_is_rejected_before_parsing(tmp_path, monkeypatch, token):
    header = b'{"format":"prompting-model","version":1,"model":['
    (tmp_path / "model").write_bytes(header + token * (99_000_000 // len(token)))
    monkeypatch.setattr(model_file, "json", None)
    with pytest.raises(PromptingError, match="not a model file"):
        load_model(tmp_path / "model")
    (tmp_path / "model").unlink()


def test_checksum_mismatch_and_shape_mismatch_are_rejected(format_1_path, tmp_path):
    document = json.loads(format_1_path.read_text())
    hidden_bias = document["model"]["tracker"]["network"]["hidden_bias"]
    hidden_bias[0] += 1
    (tmp_path / "wrong_value").write_text(json.dumps(document))
    hidden_bias.pop()
    write_with_checksum(document, tmp_path / "wrong_shape")
    for name in ("wrong_value", "wrong_shape"):
        with pytest.raises(PromptingError, match="damaged"):
            load_model(tmp_path / name)


def test_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model").write_text('{"format": "prompting-model", "version": 4}')
    with pytest.raises(PromptingError, match=r"newer release.*upgrade"):
        load_model(tmp_path / "model")
