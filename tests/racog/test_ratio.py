"""A sampling ratio has the same meaning in the API, the command line and imbalanced-learn."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from imblearn.over_sampling import RandomOverSampler

from racog import RACOG, NoNewRowsWarning
from racog.cli import main


def build_table(sizes):
    y = np.repeat(list("abc")[: len(sizes)], sizes)
    return pd.DataFrame({"x": np.arange(len(y)), "y": y})


def run_resample(frame, *options):
    arguments = ["resample", "-", "--target", "y", *map(str, options)]
    return CliRunner().invoke(main, arguments, input=frame.to_csv(index=False))


@pytest.mark.filterwarnings("ignore::racog.NoNewRowsWarning")
@pytest.mark.parametrize("sizes", [(100, 9), (12, 103), (101, 40, 7), (50, 50)])
@pytest.mark.parametrize("ratio", [0.01, 0.09, 0.29, 1 / 3, 0.5, 0.999, 1])
def test_python_and_the_command_line_agree(sizes, ratio):
    frame = build_table(sizes)
    _, y = RACOG(sampling_strategy=ratio).fit_resample(frame[["x"]], frame["y"])
    assert list(
        pd.read_csv(io.StringIO(run_resample(frame, "--ratio", ratio).stdout))["y"]
    ) == list(y)
    assert y.value_counts().min() >= ratio * max(sizes) - 1
    if len(sizes) == 2 and len(y) > len(frame):
        expected = RandomOverSampler(sampling_strategy=ratio).fit_resample(frame[["x"]], frame["y"])
        assert list(y) == list(expected[1])


def test_api_and_command_line_warn_if_ratio_is_already_met():
    frame = build_table((100, 40))
    with pytest.warns(NoNewRowsWarning, match="Raise the ratio") as caught:
        RACOG(sampling_strategy=0.3).fit_resample(frame[["x"]], frame["y"])
    assert str(caught[0].message) in run_resample(frame, "--ratio", 0.3).stderr.splitlines()


def test_command_prints_reason_if_wracog_adds_no_rows():
    result = run_resample(build_table((100, 20)), "--method", "wracog")
    assert result.exit_code == 0
    assert result.stderr.startswith("WRACOG added no rows to class b: the classifier already")
