import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def single_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def falls_data():
    """A simulated table with three dtypes, missing values, and about 15% in class `fall`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, 400),
            "dose": np.where(rng.random(400) < 0.05, np.nan, rng.gamma(2, 5, 400).round(1)),
            "ward": rng.choice(["north", "south", "east"], 400),
        }
    )
    risk = X["age"] / 20 + (X["ward"] == "east") + rng.normal(0, 1, 400)
    return X, pd.Series(np.where(risk > 4.7, "fall", "ok"), name="outcome")
