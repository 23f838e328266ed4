"""Fit the tracker, whose network recognises activities and steps from sensor traces."""

import math

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.neural_network import MLPClassifier

from prompting.classifier.tracker import RecognitionNetwork, TrackerModel
from prompting.training.activity_stats import (
    estimate_activity_stats,
    estimate_step_transitions,
    measure_attempts,
)
from prompting.training.dataset import Dataset
from prompting.training.parallel import concatenate_streamed, map_in_threads
from prompting.training.tracker_examples import (
    QUANTIZATION_SCALE,
    TrackerExamples,
    build_examples,
    compute_sampling_rates,
    is_round_the_clock,
)

HIDDEN_UNITS = 128
FINAL_EPOCHS, HELD_OUT_EPOCHS = 3, 2
BATCH_SIZE, BATCHES_PER_CHUNK = 384, 24
MIN_BATCHES = 240
"""A small dataset gets more epochs, until it has this many batches."""
AVERAGING_START = 0.6
"""The weights are averaged after this fraction of training, which reduces their variance."""


def fit_trackers(dataset: Dataset) -> tuple[TrackerModel, list[TrackerModel]]:
    """Return the tracker of all people, and for each log one fitted on the other half of them.

    The list is empty if there is no other half. Two halves cost as much as one more fit, where five
    folds would cost four.
    """
    histories, layout = dataset.histories, dataset.layout
    uses_time_of_day = is_round_the_clock(histories)
    zone = dataset.home.zone if uses_time_of_day else None
    sampling_rates = compute_sampling_rates(histories, layout, uses_time_of_day)
    traces, states_by_log = concatenate_streamed(
        Parallel(return_as="generator")(
            delayed(build_examples)(history, layout, zone, sampling_rates, seed)
            for seed, history in enumerate(histories)
        )
    )
    examples = TrackerExamples(traces, np.concatenate(states_by_log))
    example_halves = np.repeat(dataset.people, [len(states) for states in states_by_log]) % 2
    attempts = [attempt for history in histories for attempt in measure_attempts(history, layout)]

    def fit_tracker(held_out_half: int | None) -> TrackerModel:
        example_indices = np.flatnonzero(example_halves != held_out_half)
        epoch_count = FINAL_EPOCHS if held_out_half is None else HELD_OUT_EPOCHS
        training_attempts = [attempt for attempt in attempts if attempt.person % 2 != held_out_half]
        return TrackerModel(
            layout,
            uses_time_of_day,
            fit_network(examples, example_indices, sampling_rates, epoch_count),
            estimate_step_transitions(training_attempts, layout),
            estimate_activity_stats(training_attempts, layout),
        )

    if not 0 < example_halves.sum() < len(example_halves):
        return map_in_threads(fit_tracker, [None])[0], []
    final_tracker, *half_trackers = map_in_threads(fit_tracker, [None, 0, 1])
    return final_tracker, [half_trackers[person % 2] for person in dataset.people]


def fit_network(
    examples: TrackerExamples,
    example_indices: NDArray[np.intp],
    sampling_rates: NDArray[np.float64],
    epoch_count: int,
) -> RecognitionNetwork:
    """Fit a network on the `example_indices` of `examples`, drawn at `sampling_rates` by state."""
    state_count = len(sampling_rates)
    classes = np.arange(max(state_count, 3))  # with two classes, scikit-learn has one output only
    rng = np.random.default_rng(0)
    epoch_count = max(epoch_count, math.ceil(MIN_BATCHES * BATCH_SIZE / len(example_indices)))
    order = np.concatenate([rng.permutation(example_indices) for _ in range(epoch_count)])
    chunks = np.array_split(order, len(order) // (BATCH_SIZE * BATCHES_PER_CHUNK))
    perceptron = MLPClassifier(
        (HIDDEN_UNITS,),
        alpha=0.05,
        batch_size=BATCH_SIZE,
        learning_rate_init=0.003,
        shuffle=False,
        random_state=0,
    )
    buffer = np.empty((len(chunks[0]), examples.traces.shape[1]), np.float32)
    first_averaged_chunk = math.ceil(len(chunks) * AVERAGING_START)
    parameter_sums = [np.zeros(1, np.float32)] * 4
    for chunk_index, chunk in enumerate(chunks):
        scale = np.float32(QUANTIZATION_SCALE)
        traces = np.divide(examples.traces[chunk], scale, out=buffer[: len(chunk)])
        with config_context(assume_finite=True):
            perceptron.partial_fit(traces, examples.states[chunk], classes=classes)
        if chunk_index >= first_averaged_chunk:
            parameters = [*perceptron.coefs_, *perceptron.intercepts_]
            parameter_sums = [
                total + values for total, values in zip(parameter_sums, parameters, strict=True)
            ]
    hidden_weights, output_weights, hidden_bias, output_bias = (
        total / np.float32(len(chunks) - first_averaged_chunk) for total in parameter_sums
    )
    output_bias = output_bias[:state_count]
    output_bias -= np.log(sampling_rates / sampling_rates.max())  # corrects for uneven sampling
    return RecognitionNetwork(
        hidden_weights=hidden_weights.round(5),
        hidden_bias=hidden_bias.round(5),
        output_weights=output_weights[:, :state_count].round(5),
        output_bias=output_bias.round(5),
    )
