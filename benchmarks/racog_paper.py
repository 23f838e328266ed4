"""The paper's Tables 4 to 7, reproduced and printed beside the published figures.

    python benchmarks/racog_paper.py UCI_DIRECTORY RESULTS_CSV [--best] [--cache DIRECTORY]

RESULTS_CSV has the columns dataset, classifier, metric, method, mean, sd.
"""

import functools
from pathlib import Path

import click
import pandas as pd
from imblearn.over_sampling import SMOTEN
from joblib import Memory
from racog_tables import UCI_MINORITY, load_uci_table

from racog import compare
from racog.comparison.classifiers import MarginSVC
from racog.comparison.methods import METHODS, fit_after_resampling

# The paper cuts numbers into bins of equal width, but does not say how many.
BIN_COUNTS = {"abalone": 5, "letter": 8}
PAPER_METHODS = {name: METHODS[name] for name in ("none", "smoteboost", "rusboost", "racog")} | {
    # Weka's SMOTE, which the paper used, treats discrete columns as SMOTEN does.
    "smote": lambda fold: fit_after_resampling(SMOTEN(random_state=fold.seed), fold),
    "wracog": METHODS["wracog_paper"],
}
# Each of these takes minutes: tens of slow fits on up to 30,000 rows.
SLOW_CELLS = {
    ("letter", "svm", "smoteboost"),
    ("letter", "svm", "wracog"),
    ("letter", "knn", "smoteboost"),
    ("nursery", "svm", "smoteboost"),
    ("connect-4", "svm", "smoteboost"),
}
BEST_METHODS = [
    ("boosted", "wracog"),
    ("boosted", "threshold"),
    ("boosted", "bagged_tomek"),
    ("logistic", "wracog"),
]


def cross_validate_cell(directory, name, classifier, method, use_paper_setup):
    X, y = load_uci_table(directory, name)
    if use_paper_setup:
        for column in X.select_dtypes("number"):
            X[column] = pd.cut(X[column], BIN_COUNTS[name], labels=False)
        X = X.astype("category")
    methods = {method: (PAPER_METHODS if use_paper_setup else METHODS)[method]}
    return compare(X, y, methods=methods, classifiers=[classifier], progress=False).folds


def compute_mean(folds, metric):
    return folds[metric].mean(skipna=False) if metric in folds else float("nan")


def print_reproduction(run_cell, published, everything):
    measured = []
    for row in published.itertuples():
        cell = (row.dataset, row.classifier, row.method)
        skipped = cell in SLOW_CELLS and not everything
        measured.append(
            float("nan") if skipped else compute_mean(run_cell(*cell, True), row.metric)
        )
    combined = published.assign(measured=measured)
    combined["text"] = [
        f"{value:.3f} ({expected:.3f})".replace("nan", "-")
        for value, expected in zip(measured, combined["mean"], strict=True)
    ]
    for (classifier, metric), rows in combined.groupby(["classifier", "metric"], sort=False):
        table = rows.pivot_table("text", "dataset", "method", aggfunc="first", sort=False)
        click.echo(f"{classifier}, {metric}: measured (published)\n{table.to_string()}\n")
    combined = combined.dropna().assign(
        is_close=lambda frame: (frame["measured"] - frame["mean"]).abs() <= 0.03
    )
    click.echo("Cells within 0.03 of the paper")
    click.echo(combined.groupby("method", sort=False)["is_close"].agg(["sum", "count"]).to_string())


def print_best_methods(run_cell, directory, published):
    best = published[published["metric"] == "g_mean"].groupby("dataset", sort=False)["mean"].max()
    table = {"the paper's best": best}
    for classifier, method in BEST_METHODS:
        folds = {name: run_cell(name, classifier, method, False) for name in best.index}
        table[f"{method}, {classifier}"] = {
            name: compute_mean(f, "g_mean") for name, f in folds.items()
        }
    # Chosen for connect-4, on 5,000 other rows of it.
    options = {"methods": ["threshold"], "classifiers": {"svm": MarginSVC(gamma=0.1, C=3)}}
    table["threshold, svm (gamma 0.1, C 3)"] = {
        name: compute_mean(
            compare(*load_uci_table(directory, name), **options, progress=False).folds, "g_mean"
        )
        for name in best.index
    }
    click.echo(pd.DataFrame(table).T.round(4).to_string())


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, path_type=Path))
@click.argument("results", type=click.Path(exists=True))
@click.option("--best", is_flag=True, help="Compare unbinned results with the paper's best.")
@click.option("--everything", is_flag=True, help="Run the slowest cells too.")
@click.option(
    "--cache", type=click.Path(), help="A directory that caches results, to resume a run."
)
def main(directory, results, best, everything, cache):
    published = pd.read_csv(results)
    published = published[published["dataset"].isin(UCI_MINORITY)]
    run_cell = functools.cache(
        functools.partial(Memory(cache, verbose=0).cache(cross_validate_cell), directory)
    )
    if best:
        print_best_methods(run_cell, directory, published)
    else:
        print_reproduction(run_cell, published, everything)


if __name__ == "__main__":
    main()
