"""The result of a comparison: tables, t-tests and plots."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
lazy from matplotlib.figure import Figure

from racog._table import Array
lazy from racog.plots import plot_roc

METRICS = ["sensitivity", "specificity", "g_mean", "auc", "average_precision"]
_MEASUREMENTS = [*METRICS, "rows_added", "seconds"]
_GROUP_KEYS = ["classifier", "method"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `racog.compare`. Printing it gives the report.

    Attributes
    ----------
    folds : a row per classifier, method and fold. A fit that failed has an `error` instead.
    y : 1 for the positive class, else 0.
    scores : by (classifier, method), each row's score from the fold that did not train on it.
    test_rows : the indices of each fold's test rows.
    notes : sentences that describe the data and the folds.
    """

    folds: pd.DataFrame
    y: Array
    scores: dict[tuple[str, str], Array]
    test_rows: list[Array]
    notes: list[str]

    def _get_complete_folds(self) -> pd.DataFrame:
        """Return `folds` without any (classifier, method) that failed on a fold."""
        folds = self.folds.reindex(columns=[*_GROUP_KEYS, "fold", *_MEASUREMENTS])
        is_complete = folds.groupby(_GROUP_KEYS)["g_mean"].transform("count") == len(self.test_rows)
        return folds[is_complete]

    def summary(self) -> pd.DataFrame:
        """Return means over the folds by classifier and method, and deviations as `…_sd`."""
        groups = self._get_complete_folds().groupby(_GROUP_KEYS, sort=False)
        return groups[_MEASUREMENTS].mean().join(groups[METRICS].std().add_suffix("_sd"))

    def t_tests(self, reference: str | None = None) -> pd.DataFrame:
        """Return paired two-sided t-tests of each method against `reference`, or the first.

        `p` is Student's, as in the paper. Folds share training rows, which makes it too small;
        `p_corrected` allows for that (Nadeau and Bengio, 2003).
        """
        reference = self._resolve_reference(reference)
        groups = dict(iter(self._get_complete_folds().groupby(_GROUP_KEYS, sort=False)))
        n_folds, rows = len(self.test_rows), []
        correction = (1 + n_folds / (n_folds - 1)) ** 0.5
        for (classifier, method), group in groups.items():
            if method == reference or (classifier, reference) not in groups:
                continue
            baseline = groups[classifier, reference]
            differences = group[METRICS].to_numpy() - baseline[METRICS].to_numpy()
            mean_difference = differences.mean(axis=0)
            standard_error = differences.std(axis=0, ddof=1) / np.sqrt(n_folds)
            t = mean_difference / np.maximum(standard_error, 1e-12)
            p = 2 * stats.t.sf(abs(t), n_folds - 1)
            p_corrected = 2 * stats.t.sf(abs(t) / correction, n_folds - 1)
            statistics = zip(METRICS, mean_difference, t, p, p_corrected, strict=True)
            rows += [(classifier, method, reference, *row) for row in statistics]
        columns = [*_GROUP_KEYS, "reference", "metric", "difference", "t", "p", "p_corrected"]
        return pd.DataFrame(rows, columns=columns)

    def _resolve_reference(self, reference: str | None) -> str:
        methods = list(self.folds["method"].unique())
        if reference not in (None, *methods):
            raise ValueError(f"The reference {reference!r} is not among the methods compared.")
        return reference or str(methods[0])

    def report(self, reference: str | None = None) -> str:
        """Format a table per classifier, with t-tests against `reference`."""
        summary, reference = self.summary(), self._resolve_reference(reference)
        tests = self.t_tests(reference).query("metric == 'g_mean'").set_index(_GROUP_KEYS)
        table = summary[METRICS].map("{:.3f}".format)
        table["g_mean"] += summary["g_mean_sd"].map(" +-{:.3f}".format).astype(str)
        table.columns = pd.Index(["sens.", "spec.", "G-mean", "AUC", "avg prec."])
        table["rows added"] = summary["rows_added"].map("{:,.0f}".format)
        table["CPU s"] = summary["seconds"].map("{:.2f}".format)
        for column, title in [("p", "p"), ("p_corrected", "p corr.")]:
            table[title] = tests[column].map("{:.3f}".format).reindex(table.index, fill_value="")
        parts = [" ".join(self.notes)]
        for classifier in table.index.unique("classifier"):
            rows = pd.DataFrame(table.xs(classifier)).rename_axis(None)
            parts.append(rows.rename_axis(columns=classifier).to_string())
        if len(tests):
            parts.append(
                f"Means over folds. p: paired t-test of G-mean against {reference}.\n"
                "p corr. allows for folds sharing training rows, and is the one to trust."
            )
        if "error" in self.folds:
            failed = self.folds.dropna(subset="error").drop_duplicates(_GROUP_KEYS)
            parts += [
                f"{row.method} with {row.classifier} failed: {row.error}"
                for row in failed.itertuples()
            ]
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.report()

    def plot_roc(self) -> Figure:
        """Plot each method's ROC curve, averaged over the folds, in a panel per classifier."""
        curves: dict[str, dict[str, list[tuple[Array, Array]]]] = {}
        for classifier, method in self.summary().index:
            scores = self.scores[classifier, method]
            folds = [(self.y[rows], scores[rows]) for rows in self.test_rows]
            curves.setdefault(classifier, {})[method] = folds
        return plot_roc(curves)

    def save(self, directory: str | Path, reference: str | None = None) -> list[Path]:
        """Write summary.csv, folds.csv, t-tests.csv and roc.png, and return their paths."""
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        self.summary().to_csv(summary_path := directory / "summary.csv")
        self.folds.to_csv(folds_path := directory / "folds.csv", index=False)
        self.t_tests(reference).to_csv(tests_path := directory / "t-tests.csv", index=False)
        self.plot_roc().savefig(plot_path := directory / "roc.png", dpi=130)
        return [summary_path, folds_path, tests_path, plot_path]
