"""The base class of RACOG and wRACOG: input validation, class labels and sampling targets."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from imblearn.base import BaseSampler
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.utils import check_sampling_strategy, check_target_type
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from racog._bins import MAX_STATES, Bins
from racog._table import Array, Table, convert_to_array, extend_index, read_table, select_rows
from racog.tree import DependenceTree

MAX_SEED = 2**31 - 1


class NoNewRowsWarning(UserWarning):
    """A sampler added no rows to a class that it should oversample. The message has the reason."""


def require_integer(minimum: int) -> Any:
    """Return scikit-learn's parameter constraint for an integer of at least `minimum`."""
    return Interval(Integral, minimum, None, closed="left")


def create_rng(random_state: Any) -> np.random.Generator:
    """Create a numpy `Generator` from an integer, a `RandomState` or None."""
    if isinstance(random_state, int | np.integer):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_random_state(random_state).randint(MAX_SEED))


def copy_with_seeds(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone `estimator`, and seed each of its `random_state` parameters that is None."""
    estimator = clone(estimator)
    unseeded_names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return estimator.set_params(**{name: int(rng.integers(MAX_SEED)) for name in unseeded_names})


def encode_groups(groups: Any, n_rows: int) -> Array:
    """Validate the labels in `groups`, and return them as integer codes from 0."""
    if np.shape(groups) != (n_rows,):
        raise ValueError(f"groups must have one label for each of the {n_rows} rows.")
    codes: Array = pd.factorize(convert_to_array(groups))[0]
    if codes.min() < 0:
        raise ValueError(f"groups has no label at position {codes.argmin()}.")
    return codes


@dataclass(frozen=True)
class Target:
    """The class labels. `codes` index the sorted `classes`, and `source` is the caller's `y`."""

    source: Any
    classes: Array
    codes: Array

    @classmethod
    def read_labels(cls, y: Any, n_rows: int) -> Self:
        """Validate `y` against a table of `n_rows`, and encode its classes."""
        if y is None:
            raise ValueError("This requires y to be passed, but the target y is None.")
        labels = convert_to_array(y)
        if labels.ndim != 1:
            labels = check_target_type(labels)
        if len(labels) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(labels)} labels.")
        codes, classes = pd.factorize(labels, sort=True)
        if codes.min() < 0:
            raise ValueError(f"y has no label at position {codes.argmin()}.")
        if classes.dtype.kind == "f":
            check_classification_targets(classes.repeat(3))
        if len(classes) < 2:
            raise ValueError(f"y needs more than 1 class, but every label is {classes[0]}.")
        return cls(y, np.asarray(classes), codes)

    def get_class_code(self, label: Any) -> int:
        """Return the code of `label`, or of the smallest class if `label` is None."""
        if label is None:
            counts = np.bincount(self.codes)
            return int(np.flatnonzero(counts == counts.min())[-1])
        classes: list[Any] = self.classes.tolist()
        if label not in classes:
            raise ValueError(f"No row has the label {label!r}. The labels include {classes[:20]}.")
        return classes.index(label)

    def find_class_rows(self, code: int) -> Array:
        """Return the indices of the rows of class `code`."""
        return np.flatnonzero(self.codes == code)

    def append_labels(self, added_counts: Mapping[int, int], X_resampled: Any) -> Any:
        """Return `source` followed by `added_counts[code]` labels of each class.

        The result has the type of `source` and, in pandas, the index of `X_resampled`.
        """
        first_rows = np.array([(self.codes == code).argmax() for code in added_counts], np.intp)
        rows = np.append(np.arange(len(self.codes)), first_rows.repeat(list(added_counts.values())))
        if not isinstance(self.source, pd.Series | pd.DataFrame):
            if hasattr(self.source, "__arrow_c_stream__") or hasattr(self.source, "to_pylist"):
                return select_rows(self.source, rows)  # polars or Arrow
            labels = np.asarray(self.source)[rows]
            labels = labels.ravel() if labels.size == len(rows) else labels
            return labels.tolist() if isinstance(self.source, list) else labels
        result = self.source.take(rows)
        if isinstance(X_resampled, pd.DataFrame):
            result.index = X_resampled.index
        else:
            result.index = extend_index(self.source.index, sum(added_counts.values()))
        return result


class TreeSampler(BaseSampler):  # type: ignore[misc]
    """An oversampler that samples each class's new rows from that class's dependence tree."""

    _sampling_type = "over-sampling"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseOverSampler._parameter_constraints,
        "n_bins": [Interval(Integral, 2, MAX_STATES, closed="both")],
        "binning": [StrOptions({"uniform", "quantile"})],
        "categorical_features": ["array-like", None],
    }
    sampling_strategy: Any
    random_state: Any
    n_bins: int
    binning: str
    categorical_features: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Validate the input and compute `sampling_strategy_`. Use `fit_resample` to resample."""
        self._read_input(X, y)
        return self

    def _fit_resample(self, X: Any, y: Any) -> Any:
        # imbalanced-learn's `fit_resample` would convert a mixed-type table to one array, so the
        # subclasses override it. This abstract method of its base class only has to exist.
        return self.fit_resample(X, y)

    def _read_input(self, X: Any, y: Any) -> tuple[Table, Target, dict[int, int]]:
        """Return the table, the labels, and the positive counts of rows to add, by class code."""
        self._validate_params()
        table = read_table(X, self.categorical_features)
        target = Target.read_labels(y, table.n_rows)
        header: Any = np.empty((0, len(table.names)))
        has_string_names = all(isinstance(name, str) for name in table.names)
        if has_string_names and len(set(table.names)) == len(table.names):
            header = pd.DataFrame(header, columns=table.names)
        validate_data(self, header, skip_check_array=True)
        requested_counts, classes = self._count_requested_rows(target), target.classes.tolist()
        self.sampling_strategy_ = {classes[code]: n for code, n in requested_counts.items()}
        self.trees_: dict[Any, DependenceTree] = {}
        return table, target, {code: n for code, n in requested_counts.items() if n > 0}

    def _count_requested_rows(self, target: Target) -> dict[int, int]:
        """Return the number of new rows that `sampling_strategy` requests, by class code."""
        strategy, classes = self.sampling_strategy, target.classes.tolist()
        if isinstance(strategy, Real):
            # imbalanced-learn's formula. Its own code rejects multiclass targets and a met ratio.
            counts = np.bincount(target.codes)
            deficits = np.maximum((counts.max() * float(strategy) - counts).astype(int), 0)
            if not deficits.any() and strategy != 1:
                warnings.warn(
                    f"No rows were added: each class already has {float(strategy):g} times "
                    "the rows of the largest. Raise the ratio.",
                    NoNewRowsWarning,
                    stacklevel=4,
                )
            return {code: int(n) for code, n in enumerate(deficits) if code != counts.argmax()}
        if isinstance(strategy, str):
            # A string names no class, so codes can be counted, which is much faster than labels.
            by_code = check_sampling_strategy(strategy, target.codes, self._sampling_type)
            return {int(code): int(n) for code, n in by_code.items()}
        labels = target.classes[target.codes]
        by_label = check_sampling_strategy(strategy, labels, self._sampling_type)
        return {classes.index(label): int(n) for label, n in by_label.items()}

    def _fit_tree(self, table: Table, target: Target, rows: Array) -> tuple[Bins, DependenceTree]:
        """Discretize `rows`, which belong to one class, and fit their dependence tree."""
        bins = Bins(table, rows, self.n_bins, self.binning)
        tree = DependenceTree.fit(bins.states, bins.variable_names)
        self.trees_[target.classes.tolist()[target.codes[rows[0]]]] = tree
        return bins, tree

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
