import threading

import pytest
from joblib import cpu_count, parallel_config

from prompting.training.parallel import map_in_threads


@pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("config", [{"n_jobs": 2}, {"backend": "loky", "n_jobs": -1}])
def test_items_run_concurrently_with_several_jobs(config):
    barrier = threading.Barrier(2, timeout=20)
    with parallel_config(**config):
        assert sorted(map_in_threads(lambda _: barrier.wait(), "ab")) == [0, 1]


def test_one_job_runs_on_the_calling_thread():
    with parallel_config(n_jobs=1):
        assert map_in_threads(lambda _: threading.get_ident(), "ab") == [threading.get_ident()] * 2
