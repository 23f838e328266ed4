"""Model file 2 loads whole, and prompts as it did."""

import hashlib
import json

import pytest

import prompting
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from tests.released.stored_keys import find_ignored_patterns
from tests.released.support import (
    DATA_DIRECTORY,
    copy_fixture,
    load_home_fixture,
    load_json_fixture,
)

ID_MAPPINGS = {"steps", "orders", "usual", "thresholds", "record", "support", "own", "next_steps"}


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("name", "use_marks"), [("marked", True), ("recognised", False)])
def test_the_model_gives_the_recorded_prompts(tmp_path, name, use_marks, saved_again):
    home, path = load_home_fixture("sample"), copy_fixture("sample.model", tmp_path)
    if saved_again:
        prompting.save_model(prompting.load_model(path), path)
    (log,) = prompting.read_logs(DATA_DIRECTORY / "p01.txt", home).logs
    decisions = play(Engine(home, prompting.load_model(path)), log, use_marks)
    prompts = [[d.time, d.activity, d.step, d.text] for d in decisions if isinstance(d, Prompt)]
    assert prompts == load_json_fixture("sample-prompts.json")[name]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a changed leaf can be a negative share
def test_every_stored_key_is_consumed(tmp_path):
    stored, path = load_json_fixture("sample.model"), tmp_path / "model"

    def load_and_save(_, body):
        compact = {"separators": (",", ":")}
        checksum = hashlib.sha256(json.dumps(body, **compact).encode()).hexdigest()
        path.write_text(json.dumps(stored | {"checksum": checksum, "model": body}, **compact))
        try:
            prompting.save_model(prompting.load_model(path), path)
        except prompting.PromptingError as error:
            return str(error)
        return path.read_bytes()

    assert find_ignored_patterns({"model": stored["model"]}, ID_MAPPINGS, load_and_save) == []
