"""The indices of a home's sensors, rooms, activities and steps in feature vectors."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from operator import not_
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from prompting.home import Home

SENSOR_KINDS = (
    "motion", "door", "item", "water", "burner", "power", "vibration", "light", "button", "other",
)  # fmt: skip
"""Stored models have a column for each of these, so any newer kind counts as "other"."""
NO_STEP = ""
"""Step 0 of every activity: it has started, but no step has been observed."""


@dataclass(frozen=True)
class FeatureLayout:
    """A home's sensors and learned activities, indexed by position.

    A model stores its layout, so that later edits to the home file cannot shift its inputs.
    Each alias is a key of the model file.
    """

    sensors: Annotated[list[str], Field(alias="sensors")]
    sensor_kinds: Annotated[list[str], Field(alias="kinds")]
    sensor_rooms: Annotated[list[str], Field(alias="sensor_rooms")]
    steps: Annotated[dict[str, list[str]], Field(alias="steps")]
    """The step ids of each learned activity, starting with `NO_STEP`."""
    extra_features: Annotated[dict[str, str], Field(alias="extra_features", exclude_if=not_)] = (
        field(default_factory=dict)
    )
    """The user's own features: an expression by name. Formats 1 and 2 lack it."""
    sensor_map: Annotated[dict[str, str], Field(alias="sensor_map", exclude_if=not_)] = field(
        default_factory=dict
    )
    """For a transferred model: the entry of `sensors` that each of the home's sensors drives."""

    @classmethod
    def from_home(cls, home: Home) -> FeatureLayout:
        """Index the sensors of `home`, and its activities that are not written."""
        return cls(
            sensors=list(home.sensors),
            sensor_kinds=[sensor.kind for sensor in home.sensors.values()],
            sensor_rooms=[sensor.room for sensor in home.sensors.values()],
            steps={
                activity_id: [NO_STEP, *(step.id for step in activity.steps)]
                for activity_id, activity in home.activities.items()
                if not activity.is_rule_based
            },
        )

    @cached_property
    def activities(self) -> list[str]:
        """The ids of the learned activities, in index order."""
        return list(self.steps)

    @cached_property
    def rooms(self) -> list[str]:
        """The room names, in index order."""
        return sorted(set(self.sensor_rooms) - {""})

    @cached_property
    def sensor_indices(self) -> dict[str, int]:
        """The index in `sensors` of each of the home's sensors that the model reads."""
        indices = {sensor: index for index, sensor in enumerate(self.sensors)}
        return {id: indices[model_id] for id, model_id in self.sensor_map.items()} or indices

    @cached_property
    def home_sensors(self) -> list[list[str]]:
        """For each of `sensors`, the home's sensors that drive it."""
        ids_by_index: list[list[str]] = [[] for _ in self.sensors]
        for id, index in self.sensor_indices.items():
            ids_by_index[index].append(id)
        return ids_by_index

    def get_home_sensors(self, model_sensors: Collection[str]) -> list[str]:
        """Return the home's sensors that drive any of `model_sensors`."""
        indices = self.sensor_indices
        return [id for id in indices if self.sensors[indices[id]] in model_sensors]

    def get_model_sensors(self, home_sensors: Iterable[str]) -> set[str]:
        """Return the entries of `sensors` that `home_sensors` drive."""
        return {self.sensors[self.sensor_indices[id]] for id in home_sensors}

    @cached_property
    def room_indices(self) -> list[int]:
        """The room index of each sensor; `len(rooms)` for a sensor with no room."""
        indices = {room: index for index, room in enumerate(self.rooms)}
        return [indices.get(room, len(indices)) for room in self.sensor_rooms]

    @cached_property
    def kind_indices(self) -> list[int]:
        """The index in `SENSOR_KINDS` of each sensor's kind."""
        return [
            SENSOR_KINDS.index(kind if kind in SENSOR_KINDS else "other")
            for kind in self.sensor_kinds
        ]

    @cached_property
    def is_motion_sensor(self) -> list[bool]:
        """For each sensor, whether its activation gives the person's location."""
        return [kind == "motion" for kind in self.sensor_kinds]

    @property
    def unknown_location(self) -> int:
        """The location before any motion. Every other location is a motion sensor's index."""
        return len(self.sensors)

    @cached_property
    def state_slices(self) -> dict[str, slice]:
        """Each activity's range of tracker states: one per step. State 0 is "no activity"."""
        bounds = accumulate(map(len, self.steps.values()), initial=1)
        slices = (slice(start, stop) for start, stop in pairwise(bounds))
        return dict(zip(self.steps, slices, strict=True))

    @cached_property
    def activity_by_state(self) -> NDArray[np.intp]:
        """For each tracker state, its activity's index plus 1, or 0 for "no activity"."""
        state_counts = [1, *map(len, self.steps.values())]
        return np.repeat(np.arange(len(state_counts)), state_counts)

    def get_state_index(self, activity: str | None, step: str | None) -> int:
        """Return the tracker state of `step` in `activity`; 0 if `activity` is not learned."""
        if activity not in self.steps:
            return 0
        first_state: int = self.state_slices[activity].start
        return first_state + self.steps[activity].index(step or NO_STEP)
