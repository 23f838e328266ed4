"""The model file: JSON with a format version and a checksum. Loading it runs no code."""

import hashlib
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from prompting.classifier.learned_start import LearnedStart
from prompting.classifier.model import Model
from prompting.classifier.trees import TreeEnsemble
from prompting.errors import PromptingError
from prompting.features.sensor_traces import get_trace_width
from prompting.features.step_features import StepFeatures, compile_extra_features
from prompting.features.trace_samples import TraceSampler
from prompting.home.atomic_write import write_atomically

__all__ = ["Model", "load_model", "save_model"]

FORMAT_NAME, FORMAT_VERSION = "prompting-model", 3
_VERSION_WITHOUT_STARTS = 2
"""A model that needs nothing of format 3 is written in format 2, which older releases read."""
MAX_BYTES = 100 * 2**20
MAX_VALUES, MAX_CONTAINERS = 6_000_000, 200_000
"""Above what a real model of `MAX_BYTES` holds. Parsing JSON with more could take gigabytes."""

_TOP_LEVEL_KEYS = frozenset({"format", "version", "checksum", "model"})
_MODEL_ADAPTER = TypeAdapter(Model)


def save_model(model: Model, path: str | Path, *, mode: int | None = None) -> None:
    """Write `model` to `path`, atomically replacing any existing file. `mode` sets permissions."""
    if not isinstance(model, Model):
        raise PromptingError(f"model must be a Model, such as train(...).model, not {model!r:.60}")
    path = Path(path)
    if not path.parent.is_dir():
        raise PromptingError(f"cannot write {path}: there is no directory {path.parent}")
    body = _MODEL_ADAPTER.dump_python(model, mode="json", by_alias=True)
    version = FORMAT_VERSION
    classifiers = filter(None, (model.marked_classifier, model.recognised_classifier))
    is_boosted = all(type(item.imminent_scorer) is TreeEnsemble for item in classifiers)
    is_extended = any(layout.extra_features or layout.sensor_map for layout in model.layouts)
    if model.tracker and is_boosted and not (model.starts or is_extended):
        version = _VERSION_WITHOUT_STARTS
        del body["starts"]
    document = {
        "format": FORMAT_NAME,
        "version": version,
        "checksum": _compute_checksum(body),
        "model": body,
    }
    content = json.dumps(document, separators=(",", ":")).encode()
    if len(content) > MAX_BYTES or not _is_safe_to_parse(content):
        raise PromptingError(
            f"cannot write {path}: the model is too large to load again (at most "
            f"{MAX_BYTES >> 20} MB and {MAX_VALUES:,} values); use a smaller classifier, or "
            "fewer features"
        )
    write_atomically(path, content, mode)


def load_model(path: str | Path) -> Model:
    """Read the model file at `path`, of any format up to `FORMAT_VERSION`.

    Raise `PromptingError` if it is corrupt, is of a newer format, or has an unknown key.
    """
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise PromptingError(f"{path}: a model file may be at most {MAX_BYTES >> 20} MB")
    if not _is_safe_to_parse(content):
        raise _make_corrupt_file_error(path)
    try:
        document = json.loads(content)
        if document["version"] > FORMAT_VERSION:
            raise PromptingError(
                f"{path}: a newer release wrote this model (format {document['version']}; this "
                f"release reads up to {FORMAT_VERSION}); upgrade prompting"
            )
        if unknown_keys := sorted(document.keys() - _TOP_LEVEL_KEYS):
            raise _make_corrupt_file_error(path, f'unknown key "{unknown_keys[0]}"')
        if document["checksum"] != _compute_checksum(document["model"]):
            raise _make_corrupt_file_error(path, "the checksum does not match")
        model = _MODEL_ADAPTER.validate_python(document["model"])
        _check_shapes(model)
    except ValidationError as error:
        raise _make_corrupt_file_error(path, _describe_validation_error(error)) from error
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise _make_corrupt_file_error(path) from error
    return model


def _make_corrupt_file_error(path: str | Path, cause: str = "") -> PromptingError:
    detail = f" ({cause})" if cause else ""
    return PromptingError(
        f"{path}: not a model file, or a damaged one{detail}; "
        "copy it again, or run `prompting train`"
    )


def _describe_validation_error(error: ValidationError) -> str:
    """Name the first unknown key or, if there is none, the first invalid one."""
    problems = error.errors(include_input=False)
    unknown = [problem for problem in problems if problem["type"] == "unexpected_keyword_argument"]
    problem = (unknown or problems)[0]
    keys = ("model", *problem["loc"])
    # After "now", pydantic inserts the scorer's kind, which is no key.
    key_path = ".".join(str(key) for previous, key in pairwise(("", *keys)) if previous != "now")
    return f'unknown key "{key_path}"' if unknown else f"{key_path}: {problem['msg']}"


def _is_safe_to_parse(content: bytes) -> bool:
    return (
        f'"{FORMAT_NAME}"'.encode() in content[:100]
        and content.count(b",") <= MAX_VALUES
        and content.count(b"[") + content.count(b"{") <= MAX_CONTAINERS
    )


def _compute_checksum(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, separators=(",", ":")).encode()).hexdigest()


def _check_start(start: LearnedStart) -> None:
    sampler = TraceSampler(start.layout)
    for sensor in (*start.layout.sensor_indices, *start.required_sensors):
        sampler.handle_change(0.0, sensor, True)
    sample = sampler.take_sample()
    start.recogniser.predict_seconds(sample)
    if start.anchor and start.anchor.recogniser:
        start.anchor.recogniser.predict_seconds(sample)


def _check_shapes(model: Model) -> None:
    """Run each component once, so that mismatched shapes raise on loading and not in a home."""
    for start in model.starts.values():
        _check_start(start)
    if (tracker := model.tracker) is None:
        if model.next_steps or model.marked_classifier or model.recognised_classifier:
            raise ValueError("a prompt classifier requires a tracker")
        return
    layout = tracker.layout
    layout.get_model_sensors(layout.sensor_map)
    try:
        compile_extra_features(layout, layout.extra_features)
    except PromptingError as error:
        raise ValueError(error) from error
    traces = np.zeros(get_trace_width(layout, tracker.uses_time_of_day), np.float32)
    probabilities = tracker.network.predict_probabilities(traces)
    tracker.compute_activity_probabilities(probabilities)
    sensor_states = np.zeros(len(layout.sensors), np.float32)
    for activity, states in layout.state_slices.items():
        transitions = tracker.step_transitions[activity]
        first_posterior = transitions.update_posterior(None, probabilities[states])
        transitions.update_posterior(first_posterior, probabilities[states])
        baseline = tracker.activity_stats[activity]
        vector = StepFeatures(layout, activity, baseline, 0, sensor_states, 0).get_vector(0)
        for use_activity_marks in (True, False):
            if classifier := model.get_classifier(use_activity_marks):
                classifier.predict_score(vector)
                model.get_threshold(model.budget, use_activity_marks)
