"""Sample from many categorical distributions at once, with about one table lookup per sample."""

from collections.abc import Sequence

import numpy as np

from racog._table import Array

_SLOT_COUNT = 256
_AMBIGUOUS = 255  # marks a slot that spans several outcomes; no column has this many states


class CategoricalSampler:
    """One distribution per row of each weight table. Table i's rows start at `offsets[i]`.

    This is the guide table method. A random byte selects one of 256 equal slots of a cumulative
    distribution. Most slots lie within one outcome. The others are resolved by a second random
    number and a binary search, so the samples are exact.
    """

    def __init__(self, tables: Sequence[Array]) -> None:
        bounds = np.cumsum([0, *map(len, tables)])
        self.offsets = bounds[:-1]
        weights = np.zeros((bounds[-1], max(table.shape[1] for table in tables)))
        for offset, table in zip(self.offsets, tables, strict=True):
            weights[offset : offset + len(table), : table.shape[1]] = table
        cumulative = weights.cumsum(axis=1)
        cumulative /= cumulative[:, -1:]
        n_distributions, self._n_outcomes = cumulative.shape
        self._edges = (cumulative + np.arange(n_distributions)[:, None]).ravel() * _SLOT_COUNT
        slots = self._edges.astype(np.intp)
        outcomes = np.tile(np.arange(self._n_outcomes, dtype=np.uint8), n_distributions)
        self._guide_table = outcomes.repeat(np.diff(slots, prepend=0))
        self._guide_table[slots[slots != self._edges]] = _AMBIGUOUS

    def sample_outcomes(self, distributions: Array, rng: np.random.Generator) -> Array:
        """Sample one outcome for each distribution index in `distributions`."""
        slots = distributions.astype(np.intp, copy=False).ravel() * _SLOT_COUNT
        slots += rng.bit_generator.random_raw(len(slots) // 8 + 1).view(np.uint8)[: len(slots)]
        outcomes: Array = self._guide_table.take(slots)
        (ambiguous,) = (outcomes == _AMBIGUOUS).nonzero()
        points = slots[ambiguous] + rng.random(len(ambiguous), np.float32)
        outcomes[ambiguous] = self._edges.searchsorted(points, side="right") % self._n_outcomes
        return outcomes.reshape(distributions.shape)
