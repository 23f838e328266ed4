"""Probabilistic oversampling for imbalanced tables: RACOG, wRACOG and baseline methods."""

# The imports are lazy because scikit-learn takes a second to load, and neither `racog --help`
# nor `racog.decoding` needs it.
lazy from racog._base import NoNewRowsWarning
lazy from racog._encoding import TableEncoder
lazy from racog._racog import RACOG
lazy from racog._wracog import WRACOG
lazy from racog.boosting import RACOGBoost, SMOTEBoost
lazy from racog.comparison.results import Comparison
lazy from racog.comparison.run import compare
lazy from racog.diagnostics import convergence, raftery_lewis
lazy from racog.plots import plot_convergence, plot_tree
lazy from racog.recipes import bagged_tomek, borderline_tomek
lazy from racog.tree import DependenceTree

__all__ = [
    "RACOG",
    "WRACOG",
    "Comparison",
    "DependenceTree",
    "NoNewRowsWarning",
    "RACOGBoost",
    "SMOTEBoost",
    "TableEncoder",
    "bagged_tomek",
    "borderline_tomek",
    "compare",
    "convergence",
    "plot_convergence",
    "plot_tree",
    "raftery_lewis",
]
