"""The parameters that estimate the current activity and step from sensor traces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from prompting.classifier.arrays import Float32Array
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import ActivityStats

type Probabilities = NDArray[np.float32]

# These are arrays because converting a Python number takes numpy as long as the comparison.
_ZERO, _MIN_LOGIT, _MAX_LOGIT = (np.array(limit, np.float32) for limit in (0, -35, 35))


@dataclass(frozen=True)
class RecognitionNetwork:
    """A perceptron with one hidden ReLU layer and a softmax output."""

    hidden_weights: Annotated[Float32Array, Field(alias="hidden_weights")]
    hidden_bias: Annotated[Float32Array, Field(alias="hidden_bias")]
    output_weights: Annotated[Float32Array, Field(alias="output_weights")]
    output_bias: Annotated[Float32Array, Field(alias="output_bias")]

    def predict_probabilities(self, traces: FeatureVector) -> Probabilities:
        """Return the probability of each of the layout's states, given the sensor `traces`."""
        hidden = traces.dot(self.hidden_weights)
        hidden += self.hidden_bias
        logits = np.maximum(hidden, _ZERO, out=hidden).dot(self.output_weights)
        logits += self.output_bias
        # The minimum leaves every step possible, and the maximum prevents overflow.
        np.maximum(logits, _MIN_LOGIT, out=logits)  # these two are faster than `clip`
        np.minimum(logits, _MAX_LOGIT, out=logits)
        probabilities: Probabilities = np.exp(logits, out=logits)
        probabilities /= probabilities.sum()
        return probabilities


@dataclass(frozen=True)
class StepTransitions:
    """A Markov chain over one activity's steps, tick by tick. No transition is impossible."""

    initial: Annotated[Float32Array, Field(alias="first")]
    transition_matrix: Annotated[Float32Array, Field(alias="moves")]
    marginal: Annotated[Float32Array, Field(alias="share")]
    """The fraction of time spent on each step."""

    def update_posterior(
        self, posterior: Probabilities | None, step_probabilities: Probabilities
    ) -> Probabilities:
        """Run one tick of a hidden Markov filter. `posterior` is None at the activity's start."""
        prior = self.initial if posterior is None else posterior.dot(self.transition_matrix)
        # Successive ticks are strongly correlated, so the likelihood is raised to the power 0.5.
        updated: Probabilities = prior * np.sqrt(step_probabilities / self.marginal)
        updated /= updated.sum()
        return updated


@dataclass(frozen=True)
class TrackerModel:
    """The parameters for tracking a person's activity and step. They do not depend on cues."""

    layout: Annotated[FeatureLayout, Field(alias="layout")]
    uses_time_of_day: Annotated[bool, Field(alias="daily")]
    """True if it was trained on round-the-clock logs."""
    network: Annotated[RecognitionNetwork, Field(alias="network")]
    step_transitions: Annotated[dict[str, StepTransitions], Field(alias="orders")]
    activity_stats: Annotated[dict[str, ActivityStats], Field(alias="usual")]

    @cached_property
    def _first_states(self) -> NDArray[np.intp]:
        return np.array([0, *(states.start for states in self.layout.state_slices.values())])

    def compute_activity_probabilities(self, state_probabilities: Probabilities) -> list[float]:
        """Return the probability of no activity, then that of each of `layout.activities`."""
        sums: list[float] = np.add.reduceat(state_probabilities, self._first_states).tolist()
        return sums
