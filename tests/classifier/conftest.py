from tests.sample_study import *  # noqa: F403
