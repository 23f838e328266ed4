"""A step during inference."""

import math
from dataclasses import dataclass
from statistics import median

from prompting.home import Step


@dataclass(eq=False)
class InferredStep:
    """A step, with its time in each attempt, or None where it was not observed."""

    step: Step
    times: list[float | None]
    is_existing: bool = False
    """Whether it was already in the home file."""
    optional_reason: str = ""

    @property
    def observed_times(self) -> list[float]:
        """Its times in the attempts that contain it."""
        return [time for time in self.times if time is not None]

    @property
    def frequency(self) -> float:
        """The fraction of attempts that contain it."""
        return len(self.observed_times) / len(self.times)

    @property
    def is_cleanup(self) -> bool:
        """Whether it only closes or turns off something harmless, which can wait until the end."""
        return self.step.state == "off" and not self.step.hazard

    @property
    def median_time(self) -> float:
        """The median of `observed_times`, or infinity if there are none."""
        return median(self.observed_times) if self.observed_times else math.inf
