"""Memory-efficient helpers for training's parallel jobs."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Apply `function` to each of `items`, on as many threads as joblib's configured `n_jobs`.

    Threads share large arrays, which processes would copy.
    """
    # With require="sharedmem", joblib ignores its configured n_jobs unless it is passed again.
    thread_count = min(effective_n_jobs(None), cpu_count())
    # A sum that BLAS splits over threads would round differently on each machine. And the changes
    # that scikit-learn makes to the warning filters are not thread-safe, so they could persist.
    with threadpool_limits(1), warnings.catch_warnings():
        parallel = Parallel(thread_count, require="sharedmem")
        results: list[Result] = parallel(delayed(function)(item) for item in items)
    return results


def concatenate_streamed[Metadata](
    parts: Iterable[tuple[NDArray[Any], Metadata]],
) -> tuple[NDArray[Any], list[Metadata]]:
    """Concatenate the matrices of one or more `parts`, and list their metadata.

    Unlike `np.concatenate`, it releases each matrix before it receives the next.
    """
    buffer = bytearray()
    all_metadata = []
    for matrix, metadata in parts:
        buffer += matrix.tobytes()
        all_metadata.append(metadata)
    return np.frombuffer(buffer, matrix.dtype).reshape(-1, matrix.shape[1]), all_metadata
