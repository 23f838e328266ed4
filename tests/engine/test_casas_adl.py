"""Written activities on the CASAS ADL logs, which have scripted errors."""

from pathlib import Path

import pytest

from tests.engine.casas_adl import count_prompted_files

DATA = Path(__file__).parents[3] / "shared/data"


@pytest.mark.skipif(not (DATA / "casas-adlerror").is_dir(), reason="the CASAS sets are absent")
def test_scripted_errors_are_prompted_and_normal_attempts_rarely_are():
    errors = count_prompted_files(DATA / "casas-adlerror")
    normal = count_prompted_files(DATA / "casas-adlnormal")
    assert [sum(counts.total[task] for task in "345") for counts in (errors, normal)] == [60, 72]
    assert sum(errors.detected[task] for task in "345") >= 54
    assert sum(normal.prompted[task] for task in "345") <= 6
