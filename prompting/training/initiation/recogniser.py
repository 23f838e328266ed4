"""Fit a `Recogniser`: a logistic regression on balanced trace samples, and its threshold."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from prompting.classifier.learned_start import Recogniser
from prompting.features.trace_samples import SAMPLE_INTERVAL
from prompting.formatting import HOUR, _
from prompting.training.balancing import (
    BalancedRows,
    Balancer,
    LabelledRows,
    apply_wracog,
    balance_rows,
)
from prompting.training.initiation.days import Samples

INVERSE_PENALTY = 0.02
"""A strong penalty: ten days hold thousands of samples, but only ten independent examples."""
MIN_FEATURE_SCALE = 0.1
"""It is added to each standard deviation, so that a rarely used sensor is not amplified."""
DEFAULT_FRACTION, OPTIMUM_WEIGHT = 0.45, 0.5
"""The threshold, as a fraction of the median evidence, and the weight of the activity's optimum."""
KERNEL_WIDTH = 0.12
_FRACTIONS = np.linspace(0.15, 0.75, 25)
MIN_CLASS_SIZE = 6


class InsufficientDataError(Exception):
    """The logs cannot support a learned start. The message completes "not learned: …"."""


def fit_recogniser(samples_by_day: Sequence[Samples], balancer: Balancer) -> Recogniser:
    """Return a recogniser of the labelled samples, which `set_threshold` must then complete."""
    vectors = np.concatenate([samples.vectors for samples in samples_by_day])
    labels = np.concatenate([samples.labels for samples in samples_by_day])
    if min(labels.sum(), (~labels).sum()) < MIN_CLASS_SIZE:
        raise InsufficientDataError(_("too few sensor events fall inside it, or outside it"))
    sample_counts = [len(samples.times) for samples in samples_by_day]
    day_indices = np.repeat(np.arange(len(sample_counts)), sample_counts)
    mean, scale = vectors.mean(axis=0), vectors.std(axis=0) + MIN_FEATURE_SCALE
    rows = LabelledRows((vectors - mean) / scale, labels, day_indices)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        features, labels, weights = _balance_samples(rows, balancer)
        regression = _create_regression().fit(features, labels, sample_weight=weights)
    coefficients = (regression.coef_[0] / scale).astype(np.float32)
    return Recogniser(coefficients, float(regression.intercept_[0] - coefficients @ mean), HOUR)


def average_recognisers(recognisers: Sequence[Recogniser]) -> Recogniser:
    """Return the recogniser whose logit is the mean of those of `recognisers`."""
    weights = np.mean([recogniser.weights for recogniser in recognisers], axis=0)
    bias = np.mean([recogniser.bias for recogniser in recognisers])
    return Recogniser(weights.round(6), round(float(bias), 6), HOUR)


def set_threshold(
    recogniser: Recogniser, done_peaks: Sequence[float], omission_peaks: Sequence[float] = ()
) -> Recogniser:
    """Return `recogniser` with a threshold from the peak evidence on held-out days.

    `done_peaks` are of days with the activity, and `omission_peaks` of the others. So few values
    would give an erratic optimum, so each is smoothed, and the result is shrunk to the default.
    """
    median_peak, fraction = max(float(np.median(done_peaks)), SAMPLE_INTERVAL), DEFAULT_FRACTION
    if omission_peaks:

        def estimate_prompt_rates(peaks: Sequence[float]) -> NDArray[np.float64]:
            distances = np.sqrt(_FRACTIONS)[:, None] - np.sqrt(np.array(peaks) / median_peak)
            rates: NDArray[np.float64] = ndtr(distances / KERNEL_WIDTH).mean(axis=1)
            return rates

        gains = estimate_prompt_rates(omission_peaks) - estimate_prompt_rates(done_peaks)
        fraction += OPTIMUM_WEIGHT * (float(_FRACTIONS[gains.argmax()]) - fraction)
    return replace(recogniser, required_seconds=float(round(fraction * median_peak)))


def get_peak(evidence: NDArray[np.float64]) -> float:
    """Return the maximum of `evidence`, or 0 if it is empty."""
    return float(evidence.max(initial=0.0))


def compute_evidence(recogniser: Recogniser, samples: Samples) -> NDArray[np.float64]:
    """Return the seconds of evidence in the hour up to each of `samples`."""
    scores = expit(samples.vectors @ recogniser.weights + recogniser.bias)
    totals = np.concatenate([[0.0], np.cumsum(scores * SAMPLE_INTERVAL, dtype=np.float64)])
    first_rows = samples.times.searchsorted(samples.times - HOUR, "right")
    evidence: NDArray[np.float64] = totals[1:] - totals[first_rows]
    return evidence


def _create_regression() -> LogisticRegression:
    return LogisticRegression(C=INVERSE_PENALTY, max_iter=60)


def _balance_samples(rows: LabelledRows, balancer: Balancer) -> BalancedRows:
    if rows.labels.mean() >= 0.5:  # the activity is not the rare class
        return balance_rows(rows, "none")
    if isinstance(balancer, str) and balancer.lower() == "wracog":
        day_counts = (len(np.unique(rows.groups[mask])) for mask in (rows.labels, ~rows.labels))
        if min(day_counts) < 2:  # wRACOG holds out a day of each class for validation
            return balance_rows(rows, "none")
        return apply_wracog(rows, _create_regression(), categorical_count=0)
    return balance_rows(rows, balancer)
