"""Automated prompting for smart homes. docs/api.md describes these functions.

The imports are lazy, so that the daemon and `--help` never load pandas or LightGBM.
"""

lazy from prompting.classifier.model_file import load_model, save_model
lazy from prompting.classifier.transfer import transfer_model
lazy from prompting.errors import PromptingError
lazy from prompting.evaluation.evaluate import evaluate
lazy from prompting.evaluation.helped import estimate_effects, helped
lazy from prompting.evaluation.replay import replay
lazy from prompting.home import load_home
lazy from prompting.logs import read_logs
lazy from prompting.training.initiation.confirmed import learn_start
lazy from prompting.training.step_table import step_table
lazy from prompting.training.train import train

__all__ = [
    "PromptingError",
    "estimate_effects",
    "evaluate",
    "helped",
    "learn_start",
    "load_home",
    "load_model",
    "read_logs",
    "replay",
    "save_model",
    "step_table",
    "train",
    "transfer_model",
]
