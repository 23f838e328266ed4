"""Move a model to another home, by mapping that home's sensors to the model's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import cycle

from prompting.classifier.learned_start import LearnedStart, TrialCounts
from prompting.classifier.model import Model, PromptClassifier
from prompting.errors import PromptingError
from prompting.features.layout import FeatureLayout
from prompting.home import Home
from prompting.home.values import suggest_spelling


def transfer_model(
    model: Model,
    home: Home,
    sensors: Mapping[str, str] | None = None,
    rooms: Mapping[str, str] | None = None,
) -> Model:
    """Return `model` for use in `home`. Its held-out precision is cleared, so it is unproven.

    `sensors` and `rooms` map ids and rooms of `home` to those of the model's training home. A
    sensor that `sensors` omits goes to the model's sensor with the same id, kind and room, or else
    to one of its kind in its room: for motion, the most used. A room that `rooms` omits goes to the
    room of the same name, in any case.
    """
    sensors, rooms, layouts = sensors or {}, rooms or {}, model.layouts
    model_sensors = {id for layout in layouts for id in layout.sensors}
    model_rooms = {room for layout in layouts for room in layout.rooms}
    _validate_map("sensors", sensors, home.sensors, model_sensors)
    _validate_map("rooms", rooms, {sensor.room for sensor in home.sensors.values()}, model_rooms)
    spellings = {room.casefold(): room for room in sorted(model_rooms)}
    home_rooms = (sensor.room for sensor in home.sensors.values() if sensor.room not in model_rooms)
    rooms = {room: spellings.get(room.casefold(), room) for room in home_rooms} | dict(rooms)

    def map_layout(layout: FeatureLayout, usage: Iterable[float]) -> FeatureLayout:
        if not (sensor_map := _build_sensor_map(layout, list(usage), home, sensors, rooms)):
            raise PromptingError(
                f'no sensor of home "{home.name}" matches one of the model; map its sensors, or '
                f"its rooms to these: {', '.join(layout.rooms) or 'none'}"
            )
        return replace(layout, sensor_map=sensor_map)

    def transfer_start(activity_id: str, start: LearnedStart) -> LearnedStart:
        required = start.layout.get_model_sensors(start.required_sensors)
        layout = map_layout(start.layout, (id in required for id in start.layout.sensors))
        if not (required_sensors := layout.get_home_sensors(required)):
            raise PromptingError(
                f'the start of "{activity_id}" needs a sensor that is mapped to one of these: '
                f"{', '.join(sorted(required))}"
            )
        return replace(
            start,
            layout=layout,
            required_sensors=required_sensors,
            held_out_counts=TrialCounts(),
            routine_key="",
        )

    if tracker := model.tracker:
        usages = (stats.sensor_usage for stats in tracker.activity_stats.values())
        layout = map_layout(tracker.layout, map(sum, zip(*usages, strict=True)))
        tracker = replace(tracker, layout=layout)
    transferred_model = replace(
        model,
        tracker=tracker,
        marked_classifier=_clear_precision(model.marked_classifier),
        recognised_classifier=_clear_precision(model.recognised_classifier),
        starts={
            id: transfer_start(id, start)
            for id, start in model.starts.items()
            if id in home.activities and home.activities[id].has_learned_start
        },
    )
    if not (
        transferred_model.starts or (tracker and tracker.layout.steps.keys() & home.activities)
    ):
        raise PromptingError(
            f'home "{home.name}" lists none of the model\'s activities; copy them from the home '
            "file that it was trained with"
        )
    transferred_model.validate_home(home)
    return transferred_model


def _validate_map(
    name: str, mapping: Mapping[str, str], keys: Iterable[str], values: Iterable[str]
) -> None:
    sides = (("the home", mapping.keys(), set(keys)), ("the model", mapping.values(), set(values)))
    for owner, ids, valid_ids in sides:
        for id in ids:
            if id not in valid_ids:
                hint = suggest_spelling(str(id), sorted(valid_ids))
                raise PromptingError(f"{name}: {owner} has no {id!r:.60}; {hint}")


def _build_sensor_map(
    layout: FeatureLayout,
    usage: list[float],
    home: Home,
    sensors: Mapping[str, str],
    rooms: Mapping[str, str],
) -> dict[str, str]:
    """Within a room and kind, take the model's unassigned sensors first, by descending `usage`."""
    groups = dict(
        zip(layout.sensors, zip(layout.sensor_rooms, layout.sensor_kinds, strict=True), strict=True)
    )
    sensor_map = {id: model_id for id, model_id in sensors.items() if model_id in groups}
    unmapped_ids = defaultdict(list)
    for id, sensor in home.sensors.items():
        group = rooms.get(sensor.room, sensor.room), sensor.kind
        if id in sensors:
            continue
        if groups.get(id) == group:
            sensor_map[id] = id
        elif sensor.room:
            unmapped_ids[group].append(id)
    assigned_ids = set(sensor_map.values())
    ranks = {id: (id in assigned_ids, -value) for id, value in zip(groups, usage, strict=True)}
    for group, ids in unmapped_ids.items():
        candidates = sorted((id for id in groups if groups[id] == group), key=ranks.__getitem__)
        if group[1] == "motion":  # to guess positions within a room would invent movement
            candidates = candidates[:1]
        sensor_map.update(zip(ids, cycle(candidates), strict=False))
    return sensor_map


def _clear_precision(classifier: PromptClassifier | None) -> PromptClassifier | None:
    return classifier and replace(classifier, precision_counts={})
