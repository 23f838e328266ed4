"""The schema of an activity's `pattern`: the sensor sequence that `teach` saw in its attempts."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from prompting.formatting import MINUTE
from prompting.home.values import (
    Duration,
    Id,
    PositiveDuration,
    Section,
    SensorId,
    SensorIds,
    WindowSetting,
    raise_errors,
)

MAX_LANDMARKS = 40
MIN_MATCHED_LANDMARKS = 4
"""Fewer sensors than this fire together too often by chance to identify an activity."""

Fraction = Annotated[float, Field(gt=0, le=1)]


class Pattern(Section):
    """Recognises an attempt that has no start mark, and infers its end."""

    stages: list[dict[SensorId, Fraction]] = Field(default_factory=list, max_length=MAX_LANDMARKS)
    """In order. Each maps its landmark sensors to the fraction of attempts that used them."""
    also: SensorIds = Field(default_factory=list)
    """The other sensors that attempts used. Motion anywhere else interrupts a match."""
    within: PositiveDuration = 5 * MINUTE
    """The maximum time from the first landmark of a match to its last."""
    match: Annotated[float, Field(ge=0.5, le=1)] = 0.8
    """The minimum fraction of the landmarks' weight, not counting one missed step."""
    ends_at: SensorIds = Field(default_factory=list)
    stays: Duration = 0.0
    """A match is confirmed after this long with no motion outside `ends_at`."""
    hours: WindowSetting | None = None
    follows: Id | None = None
    follows_within: PositiveDuration = 10 * MINUTE
    """Motion alone is a match this soon after the activity `follows` was observed."""
    motion_alone: bool = False
    """Whether motion alone is a match at any time."""
    only: bool = False
    """True: no `starts` step begins the activity."""
    lasts: PositiveDuration = 10 * MINUTE
    """No end is inferred earlier than this after the start."""
    idle: PositiveDuration = 5 * MINUTE
    """An end is inferred after this long with none of the activity's sensors."""

    def build_removal_edits(self, sensor_ids: Collection[str]) -> dict[str, Any]:
        """Return the new value of each key that names one of `sensor_ids`. None removes the key."""
        stages = ({n: share for n, share in s.items() if n not in sensor_ids} for s in self.stages)
        values = {
            "stages": [stage for stage in stages if stage],
            "also": [name for name in self.also if name not in sensor_ids],
            "ends_at": [name for name in self.ends_at if name not in sensor_ids],
        }
        return {key: value or None for key, value in values.items() if value != getattr(self, key)}

    @model_validator(mode="after")
    def _validate_stages(self) -> Self:
        landmarks = [sensor for stage in self.stages for sensor in stage]
        errors = []
        if len(landmarks) > MAX_LANDMARKS:
            errors.append(f"{len(landmarks)} sensors are listed; keep at most {MAX_LANDMARKS}")
        elif len(set(landmarks)) < len(landmarks):
            duplicate = max(landmarks, key=landmarks.count)
            errors.append(f'"{duplicate}" is in two stages; keep it in the first')
        raise_errors((("stages",), message) for message in errors)
        return self
