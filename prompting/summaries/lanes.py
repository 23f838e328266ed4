"""The JSON data of a timeline's lanes, for web/timeline.js."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from prompting.engine.decisions import Progress, Reason
from prompting.formatting import _, join_text, pgettext
from prompting.home import Home

SHARED_ASSETS_DIRECTORY = files("prompting.summaries") / "web"
"""The directory of the scripts and styles that the report and the live page share."""
MAX_ROOMS = 16
DEFAULT_ROOM = pgettext("room", "elsewhere")

type Span = tuple[float, float, str]
"""A start time, an end time and a label."""


def get_activity_name(home: Home, activity_id: str | None) -> str:
    """Return the name of an activity, routine or dose, or its id if `home` does not define it."""
    key = activity_id or ""
    rule = home.activities.get(key) or home.medicine.get(key) or home.routines.get(key)
    return rule.name if rule else key


def get_step_name(home: Home, activity_id: str | None, step_id: str | None) -> str:
    """Return the name of a step, or its id if `home` does not define it."""
    activity = home.activities.get(activity_id or "")
    step = activity.get_step(step_id or "") if activity else None
    return step.name if step else step_id or ""


def describe_activity(home: Home, activity_id: str | None, step_id: str | None) -> str:
    """Return "activity: step", omitting whichever is None."""
    names = get_activity_name(home, activity_id), get_step_name(home, activity_id, step_id)
    return ": ".join(filter(None, names))


def format_silence(reasons: Iterable[Reason]) -> str:
    """Join the engine's `reasons` for emitting no prompt."""
    return join_text(" ", (reason.text for reason in reasons)) or _("Nothing is due or under way.")


def get_zone_name(home: Home) -> str:
    """Return the IANA name of the home's time zone."""
    return getattr(home.zone, "key", "UTC")


def encode_sensor_activations(
    home: Home, events: Iterable[tuple[float, str, str, bool]]
) -> dict[str, Any]:
    """Encode the sensor activations in `events`, for `decodeSensorActivations` in timeline.js.

    An event is a time, a sensor id, a value, and whether it was live. A repeated active state is
    not an activation, except from a momentary sensor.
    """
    room_names = list(dict.fromkeys(item.room or DEFAULT_ROOM for item in home.sensors.values()))
    if len(room_names) > MAX_ROOMS:
        room_names = list(dict.fromkeys([*room_names[: MAX_ROOMS - 1], DEFAULT_ROOM]))
    sensor_indices = {sensor_id: index for index, sensor_id in enumerate(home.sensors)}

    @cache
    def is_active(sensor_id: str, value: str) -> bool | None:
        return home.sensors[sensor_id].is_active(value) if sensor_id in sensor_indices else None

    activations = []
    was_active: dict[str, bool] = {}
    for time, sensor_id, value, is_live in events:
        if (active := is_active(sensor_id, value)) is None:
            continue
        is_change = not was_active.get(sensor_id) or home.sensors[sensor_id].is_momentary
        if active and is_live and is_change:
            activations.append((time, sensor_indices[sensor_id]))
        was_active[sensor_id] = active
    activations.sort()
    return {
        "rooms": room_names,
        "sensors": [
            (item.name, room_names.index(item.room if item.room in room_names else DEFAULT_ROOM))
            for item in home.sensors.values()
        ],
        "time_deltas": encode_time_deltas(time for time, _ in activations),
        "sensor_indices": [index for _, index in activations],
    }


def encode_time_deltas(times: Iterable[float]) -> list[int]:
    """Delta-encode `times` in tenths of a second, for `decodeTimeDeltas` in timeline.js."""
    tenths = [0, *(round(time * 10) for time in times)]
    return [later - earlier for earlier, later in pairwise(tenths)]


def build_progress_spans(
    home: Home, progress: Iterable[Progress], end: float
) -> dict[str, list[Span]]:
    """Return the spans of the activities and steps that the engine inferred, up to `end`."""
    changes = list(progress)
    activities = ((change.time, get_activity_name(home, change.activity)) for change in changes)
    steps = ((change.time, get_step_name(home, change.activity, change.step)) for change in changes)
    return {"activities": build_spans(activities, end), "steps": build_spans(steps, end)}


def build_spans(changes: Iterable[tuple[float, str]], end: float) -> list[Span]:
    """Convert (time, label) `changes` to spans that last until the next label or `end`.

    An empty label produces no span.
    """
    labelled_spans: list[Span] = []
    start, current_label = 0.0, ""
    for time, label in [*changes, (end, "")]:
        if label != current_label:
            if current_label and time > start:
                labelled_spans.append((round(start, 1), round(time, 1), current_label))
            start, current_label = time, label
    return labelled_spans
