"""Fixtures on the simulated study, for the tests of training, models, evaluation and the report."""

from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner

from prompting.classifier.model_file import save_model
from prompting.cli import main
from prompting.events import ActivityMark, Log
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.training.train import train

REPOSITORY_ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = REPOSITORY_ROOT / "data"

WRITTEN_HOME = """
name: written
zone: UTC
sensors:
  caddy: {kind: door, room: "</svg><b>kitchen", name: "<script>alert(1)</script>"}
  kettle: {kind: power, name: "=1+1"}
activities:
  tea:
    name: "=2+2</script>"
    patience: 1m
    steps:
      - {id: bag, evidence: caddy}
      - {id: boil, name: "@boil <img src=x>", evidence: kettle, wording: "=1+1"}
"""
STALL_LOG = """\
2026-03-03 12:00:00 caddy OPEN tea-bag no-prompt
2026-03-03 12:00:04 caddy CLOSE tea-bag no-prompt
2026-03-03 12:01:20 caddy CLOSE tea-bag prompt
2026-03-03 12:01:30 kettle ON tea-boil no-prompt
"""


def make_tea_log(name="log", cues=(), start=0, end=3600):
    """Return a log of one marked attempt at tea, with an event at `start` and one at `end`."""
    marks = [ActivityMark(0, start, "tea", True), ActivityMark(1, end, "tea", False)]
    return Log(name, [start, end], ["M001", "M001"], ["ON", "OFF"], marks, cues=list(cues))


@pytest.fixture(scope="session")
def run_cli():
    """A function that runs `prompting`, asserts its exit status, and returns its output."""

    def invoke_command(*arguments, expect_failure=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == expect_failure, result.output
        return result.output

    return invoke_command


@pytest.fixture
def stall_arguments(tmp_path):
    """`LOG --home HOME` for one stall in a written activity, with names that look like code."""
    (tmp_path / "home.yaml").write_text(WRITTEN_HOME)
    (tmp_path / "<i>.txt").write_text(STALL_LOG)
    return [tmp_path / "<i>.txt", "--home", tmp_path / "home.yaml"]


@pytest.fixture(scope="session")
def home():
    return load_home(DATA_DIRECTORY / "home.yaml")


@pytest.fixture(scope="session")
def logs(home):
    return read_logs(DATA_DIRECTORY / "logs", home).logs


@cache  # each directory's conftest has a separate instance of a session fixture
def _train_sample_model():
    home = load_home(DATA_DIRECTORY / "home.yaml")
    return train(read_logs(DATA_DIRECTORY / "logs", home).logs[4:], home)


@pytest.fixture(scope="session")
def training_result():
    """The `TrainingResult` on the simulated study, with its first four people held out."""
    return _train_sample_model()


@pytest.fixture(scope="session")
def sample_arguments(training_result, tmp_path_factory):
    """`LOGS --home HOME --model MODEL` for the simulated study."""
    model_path = tmp_path_factory.mktemp("sample") / "sample.model"
    save_model(training_result.model, model_path)
    return [DATA_DIRECTORY / "logs", "--home", DATA_DIRECTORY / "home.yaml", "--model", model_path]


@pytest.fixture(scope="session")
def shared_directory():
    directory = REPOSITORY_ROOT.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the CASAS data is not available")
    return directory


@pytest.fixture(scope="session")
def casas_home():
    return load_home(REPOSITORY_ROOT / "configs" / "casas-assessment.yaml")


@pytest.fixture(scope="session")
def casas_files(shared_directory):
    return sorted((shared_directory / "data" / "casas-assessment" / "data").glob("*.txt"))
