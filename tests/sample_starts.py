"""The simulated flat of `data/everyday`, and the starts that `train` learns from it."""

from functools import cache

from prompting.demo import sample
from prompting.home import parse_home
from prompting.home.yaml_editor import edit_home
from prompting.logs import read_logs
from prompting.training.train import train


def build_start_home(**changes):
    """Return the flat's home. The keyword `a__b` in `changes` sets the key path `a.b`."""
    edits = {tuple(name.split("__")): value for name, value in changes.items()}
    return parse_home(edit_home(sample.EVERYDAY_HOME_PATH.read_text(), edits))


def read_annotated_log():
    return read_logs([sample.ANNOTATED_DAYS_PATH], build_start_home()).logs[0]


@cache
def train_start_model():
    return train(read_annotated_log(), build_start_home()).model
