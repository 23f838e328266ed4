"""The paper's figures. Each function returns a matplotlib Figure, and opens no window."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve

from racog._table import Array
from racog.diagnostics import Convergence
from racog.tree import DependenceTree

_MAX_INCHES = 100
_MAX_LABEL_LENGTH = 28
_TRACE_SWEEPS = 30


def plot_tree(tree: DependenceTree) -> Figure:
    """Plot `tree` from left to right, with arrow widths by mutual information (Fig. 4)."""
    labels = [_truncate_label(str(name)) for name in tree.names]
    x, y = _compute_layout(tree, labels)
    width, height = x.max() + 0.1 * max(map(len, labels)) + 0.6, 0.42 * (y.max() + 1) + 0.5
    figure = Figure(figsize=(min(max(width, 5.5), _MAX_INCHES), min(height, _MAX_INCHES)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-0.2, max(width, 5.5) - 0.2), ylim=(y.max() + 0.6, -1.6))
    axes.axis("off")
    axes.text(0, -1, "Dependence tree, with mutual information in nats", va="center", weight="bold")
    box = {"boxstyle": "round,pad=0.3", "facecolor": "#e8f0fa", "edgecolor": "#4878a8"}
    nodes = [
        axes.text(x[column], y[column], label, va="center", size=9, bbox=box, parse_math=False)
        for column, label in enumerate(labels)
    ]
    for column in np.flatnonzero(tree.parents >= 0):
        line_width = 0.5 + 2 * tree.information[column] / max(tree.information.max(), 1e-9)
        arrow = {"arrowstyle": "-|>", "color": "0.45", "lw": line_width, "shrinkA": 4, "shrinkB": 4}
        parent = nodes[tree.parents[column]]
        axes.annotate("", (0, 0.5), (1, 0.5), nodes[column], parent, arrowprops=arrow)
        axes.text(
            x[column], y[column] - 0.36, f"{tree.information[column]:.2f}", size=7, color="0.3"
        )
    return figure


def _truncate_label(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"


def _compute_layout(tree: DependenceTree, labels: list[str]) -> tuple[Array, Array]:
    """Return x in inches and y in lines: one line per leaf, with parents centred on children."""
    x, leaf_counts, first_lines = (np.zeros(len(labels)) for _ in range(3))
    for level in reversed(tree.levels):
        leaf_counts[level] = np.maximum(leaf_counts[level], 1)
        if level is not tree.levels[0]:
            np.add.at(leaf_counts, tree.parents[level], leaf_counts[level])
    used_lines, level_x = np.zeros(len(labels)), 0.0
    for level in tree.levels:
        x[level] = level_x
        level_x += 0.08 * max(len(labels[column]) for column in level) + 0.7
        for column in level[tree.parents[level] >= 0]:
            first_lines[column] = (
                first_lines[tree.parents[column]] + used_lines[tree.parents[column]]
            )
            used_lines[tree.parents[column]] += leaf_counts[column]
    return x, first_lines + (leaf_counts - 1) / 2


def plot_convergence(result: Convergence) -> Figure:
    """Plot each chain's i-stat (Fig. 10) and run length (Fig. 11), and the initial trace_axes."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    i_stat_axes, length_axes, trace_axes = figure.subplots(1, 3)
    starts = list(result.trace)
    for index, start in enumerate(starts):
        chains = result.chains[result.chains["start"] == start]
        x = index + np.linspace(-0.2, 0.2, len(chains))
        i_stat_axes.scatter(x, chains["i_stat"], s=14)
        length_axes.scatter(x, chains["burn_in"] + chains["sweeps"], s=14)
        trace_axes.plot(result.trace[start].iloc[: _TRACE_SWEEPS + 1], label=start)
    i_stat_axes.axhline(5, color="0.4", linestyle="--", label="above this, poor mixing")
    for axes, title in [
        (i_stat_axes, "i-stat of each chain"),
        (length_axes, "Sweeps needed, M + N"),
    ]:
        axes.set(title=title, xlabel="started at", xlim=(-0.6, len(starts) - 0.4))
        axes.set_xticks(range(len(starts)), [str(start) for start in starts])
        axes.set_ylim(0, axes.get_ylim()[1] * 1.2)
    trace_axes.set(title="Mean log-probability of the chains", xlabel="sweep")
    i_stat_axes.legend(loc="upper left")
    trace_axes.legend(title="started at")
    return figure


def plot_roc(curves: Mapping[str, Mapping[str, Sequence[tuple[Array, Array]]]]) -> Figure:
    """Plot mean ROC curves (Fig. 9). `curves[panel][method]` has each fold's labels and scores."""
    n_columns = max(1, min(len(curves), 3))
    n_rows = max(1, math.ceil(len(curves) / n_columns))
    figure = Figure(figsize=(4.8 * n_columns, 4.6 * n_rows), layout="constrained")
    methods = list(dict.fromkeys(method for panel in curves.values() for method in panel))
    false_positive_rates = np.linspace(0, 1, 501)
    for index, (title, panel) in enumerate(curves.items()):
        axes = figure.add_subplot(n_rows, n_columns, index + 1)
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=1)
        for method, folds in panel.items():
            # Scores from different folds are on different scales, so curves are averaged.
            mean = np.mean(
                [np.interp(false_positive_rates, *roc_curve(*fold)[:2]) for fold in folds], axis=0
            )
            auc = np.mean([roc_auc_score(*fold) for fold in folds])
            style_index, colour_index = divmod(methods.index(method), 10)
            axes.plot(
                np.append(0, false_positive_rates),
                np.append(0, mean),
                color=colormaps["tab10"](colour_index),
                linestyle=["-", "--", ":"][style_index % 3],
                linewidth=1.3,
                label=f"{method} {auc:.3f}",
            )
        axes.set(title=title, xlabel="false positive rate", ylabel="sensitivity")
        axes.legend(title="AUC", loc="lower right", fontsize=8 if len(panel) <= 10 else 6.5)
    return figure
