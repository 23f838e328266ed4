"""Draft a first home file from the sensors and activities in a set of logs."""

import re
from collections import Counter
from collections.abc import Sequence

from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import Sensor
from prompting.home.activities import MAX_STEPS
from prompting.logs.statistics import (
    ActivityStatistics,
    count_activities,
    count_values,
    parse_numeric_values,
)
from prompting.onboarding.guess import (
    ALARM_KINDS,
    BURNER_TOKENS,
    Settings,
    guess_kind,
    guess_room,
    guess_settings,
    guess_watts_per_unit,
    is_medicine_name,
    split_name,
)
from prompting.onboarding.home_template import UNKNOWN_UNIT_REMARK, HomeDraft, is_valid_id

_KIND_BY_VALUE = {"OPEN": "door", "ABSENT": "item", "MOVED": "vibration"}
_HAZARD_TOKENS = {*BURNER_TOKENS, "cook", "cooking", "fry", "boil", "heat", "iron"}
_ENTITY_ID = re.compile(r"[a-z_]+\.[a-z0-9_]+")


def render_home_from_logs(logs: Sequence[Log], name: str) -> str:
    """Return the text of a home file in shadow mode, in the time zone of `logs`."""
    return build_draft_from_logs(logs).render_yaml(name, getattr(logs[0].zone, "key", "UTC"))


def build_draft_from_logs(logs: Sequence[Log]) -> HomeDraft:
    """Return the sensors, activities and steps of `logs`, with guessed kinds, rooms and risks."""
    rooms = {sensor: room for log in logs for sensor, room in log.rooms.items()}
    kinds = {sensor: kind for log in logs for sensor, kind in log.kinds.items()}
    draft = HomeDraft()
    for sensor, value_counts in count_values(logs).items():
        if reason := _get_skip_reason(sensor, value_counts):
            draft.skip_device(sensor, reason)
            continue
        readings = [
            number for number, count in parse_numeric_values(value_counts) for _ in range(count)
        ]
        kind = kinds.get(sensor) or _infer_kind(sensor, value_counts, has_room=sensor in rooms)
        settings = guess_settings(sensor, kind, readings=readings)
        if sensor in rooms:
            settings["room"] = rooms[sensor]
        if settings["kind"] in ("motion", "vibration") and _is_on_only(value_counts):
            settings["sends_off"] = False
        is_meter = kind in ("power", "burner") and readings
        if is_meter and not guess_watts_per_unit(sensor, "", readings):
            draft.remarks[UNKNOWN_UNIT_REMARK].append(sensor)
        if _ENTITY_ID.fullmatch(sensor):
            settings["preset"] = "statestream"
        draft.add_sensor(sensor, settings)
    burners = {sensor for sensor, settings in draft.sensors.items() if settings["kind"] == "burner"}
    counts = count_activities(logs)
    has_prompts = any(count.cue_count for count in counts.values())
    for name in filter(is_valid_id, counts):
        draft.activities[name] = _build_activity(name, counts[name], burners, has_prompts)
    return draft


def _get_skip_reason(sensor: str, value_counts: Counter[str]) -> str:
    if not is_valid_id(sensor):
        return "names that a home file can't hold"
    if re.fullmatch(r"E\d+", sensor) or "INSTRUCT" in value_counts.most_common(1)[0][0]:
        return "the experimenter's switches, which would give the answers away"
    if split_name(sensor) & {"bat", "batp", "batv", "battery", "linkquality", "rssi"}:
        return "battery and radio reports"
    return ""


def _is_on_only(value_counts: Counter[str]) -> bool:
    """Return whether a sensor repeats ON with almost no OFF. A hub restart may add a few."""
    is_active, state_counts = Sensor(kind="motion").is_active, Counter[bool | None]()
    for value, count in value_counts.items():
        state_counts[is_active(value)] += count
    return state_counts[True] > 1 + 4 * state_counts[False] and not parse_numeric_values(
        value_counts
    )


def _infer_kind(sensor: str, value_counts: Counter[str], has_room: bool) -> str | None:
    kind_by_name = guess_kind(sensor)
    for value, kind in _KIND_BY_VALUE.items():
        # A radar that reports ABSENT is not an item sensor.
        if value in value_counts and (kind_by_name, kind) != ("motion", "item"):
            return kind
    # In a log that names locations instead of sensors, `OutsideDoor ON` is motion by the door.
    is_room = bool(room := guess_room(sensor)) and split_name(sensor) == split_name(room)
    is_location = (has_room or is_room) and "ON" in value_counts
    return "motion" if is_location and kind_by_name not in ("light", *ALARM_KINDS) else kind_by_name


def _guess_risks(name: str, uses_burner: bool = False) -> Settings:
    risks = {
        "hazard": uses_burner or bool(split_name(name) & _HAZARD_TOKENS),
        "medicine": is_medicine_name(name),
    }
    return {risk: True for risk, applies in risks.items() if applies}


def _build_activity(
    name: str, count: ActivityStatistics, burners: set[str], logs_have_prompts: bool
) -> Settings:
    settings = _guess_risks(name)
    if logs_have_prompts and not count.cue_count:
        settings["prompt"] = False
    if len(count.steps) > MAX_STEPS:
        raise PromptingError(f"{name} has over {MAX_STEPS} steps, the limit of a home file")
    if count.steps:
        settings["steps"] = [
            {"id": step} | _guess_risks(step, uses_burner=not burners.isdisjoint(sensors))
            for step, sensors in count.steps.items()
            if is_valid_id(step)
        ]
    return settings
