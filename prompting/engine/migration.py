"""Upgrades an engine state that an earlier release saved, one version at a time."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from prompting.engine.decisions import get_first_id
from prompting.engine.migration_keys import KEY_CHANGES_FROM_2, RULE_KEY_CHANGES_FROM_2
from prompting.engine.timestamps import UNSET_TIMESTAMP
from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home

VERSION = 3

type Saved = dict[str, Any]


def upgrade_state(saved: Any, home: Home) -> tuple[Any, Saved]:
    """Return the shared state and the rules' states by key, in the current version."""
    try:
        if (version := saved.get("version", 1)) > VERSION:
            raise PromptingError("the saved state is from a newer release; upgrade prompting")
        if version < VERSION:
            saved = deepcopy(saved)
            saved = _upgrade_from_2(_upgrade_from_1(saved, home) if version == 1 else saved, home)
        if unknown_keys := saved.keys() - {"version", "shared", "rules"}:
            raise KeyError(min(unknown_keys))
        return saved["shared"], dict(saved["rules"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise PromptingError(f"the saved state is damaged ({error!r:.100})") from error


def _upgrade_from_1(old: Saved, home: Home) -> Saved:
    """Split version 1's flat record into the shared state and one state for each rule."""
    shared = _select_keys(
        old, "file_mode mode shadow now count gap_since resumed under_way last_seen"
    )
    shared["sensors"], health_records = {}, {}
    for name, sensor in old["sensors"].items():
        is_known = sensor["active"] is not None
        shared["sensors"][name] = _select_keys(
            sensor, "active changed turned_on used fault doubted"
        ) | {
            "known_since": old["began"] if is_known else None,
            "heard": sensor["heard"] if is_known else UNSET_TIMESTAMP,
            "silent_from": sensor["heard"],
        }
        record = health_records[name] = _select_keys(sensor, "report_at reported")
        if sensor["fault"] and sensor["report_at"] is None:
            record["report_at"] = sensor["reported"] + DAY
    for episode in old["episodes"].values():
        activity = home.activities.get(episode["need"]["activity"])
        steps = [step for step in activity.steps if not step.optional] if activity else []
        episode["sensors"] = [sensor for step in steps for sensor in step.evidence]
    rules: Saved = {
        "prompts": _select_keys(old, "snoozed_until last_said said") | {"shown": old["prompt"]},
        "outages": {
            "alert": "reported" if old["gap_reported"] else "",
            "long_ended": old["gap_ended"],
            "ended": max(old["resumed"], old["gap_ended"]),
            "clock_reported": old["clock_reported"],
        },
        "health": {"records": health_records},
        "alerts": {"kept": {id: _upgrade_alert_from_1(a, old) for id, a in old["alerts"].items()}},
        "escalation": _select_keys(old, "episodes managed asked_about_medicine"),
    }
    for name in home.activities:
        rules[f"start:{name}"] = {"reminded": old["reminded"].get(name, UNSET_TIMESTAMP)}
        rules[f"written:{name}"] = {
            "attempt": old["goes"].get(name),
            "finished": old["finished"].get(name, UNSET_TIMESTAMP),
            "pace": old["pace"].get(name, {}),
        }
    for name, episode in old["left_on"].items():
        spell = _select_keys(episode, "since off_at rule prompted alerted alert")
        rules[f"hazard:{name}"] = {"spell": spell | {"began": episode["since"]}}
    for dose, state in old["doses"].items():
        state["awaited"] = state["awaited"] and [dose, *state["awaited"]]
    for name, times in old["openings"].items():
        box = old["sensors"].get(name, {"active": True})
        rules[f"medicine:{name}"] = {
            "openings": [{"earliest": t, "latest": t, "seen": True, "slots": []} for t in times],
            "doses": deepcopy(old["doses"]),
            "shut": UNSET_TIMESTAMP if box["active"] else box["used"],
            "lapse": old["now"],
        }
    return {"shared": shared, "rules": rules}


def _select_keys(record: Saved, keys: str) -> Saved:
    return {key: record[key] for key in keys.split()}


def _upgrade_alert_from_1(alert: Saved, old: Saved) -> Saved:
    urgent = alert["kind"] in ("hazard", "medicine")
    # The backoff starts where it would have got to, so that an upgrade causes no burst of repeats.
    interval = max(10 * MINUTE if urgent else 2 * HOUR, old["now"] - alert["time"])
    hazard_ids = {spell["alert"] for spell in old["left_on"].values() if spell["off_at"] is None}
    return {
        "alert": alert | {"urgent": urgent, "repeat": int(alert["id"].partition(".")[2] or 0)},
        "raised": alert["time"],
        "wait": interval,
        "repeat_at": None if get_first_id(alert["id"]) in hazard_ids else old["now"] + interval,
    }


def _upgrade_from_2(old: Saved, home: Home) -> Saved:
    """Separate conditions from their alerts, restructure presence, and rename keys."""
    rules, now = old["rules"], old["shared"]["now"]
    rules["conditions"] = {"conditions": _derive_conditions(rules, home, now)}
    if "presence" in rules:
        _restructure_presence(rules, old["shared"])
    for key in [key for key in rules if key.startswith("watch:")]:
        rules[key].pop("door", None)  # presence has the time of the outer door's last change
    for key in [key for key in rules if key.startswith("medicine:")]:
        _derive_box_coverage(key, rules, old["shared"])
    upgraded_rules = {}
    for key, state in rules.items():
        _remove_change_alert_times(key, state)
        new_key = RULE_KEY_CHANGES_FROM_2.get(key, key)
        upgraded_rules[new_key] = _rename_keys(state, key.partition(":")[0], KEY_CHANGES_FROM_2)
    shared = _rename_keys(old["shared"], "shared", KEY_CHANGES_FROM_2)
    return old | {"shared": shared, "rules": upgraded_rules}


def _remove_change_alert_times(key: str, state: Saved) -> None:
    """Version 2 raised `change` alerts from the adaptive limits, and stored when it last did."""
    if key.startswith(("routine:", "watch:")):
        histories = [state.get("done_after", {}), state.get("amounts", {})]
        for history in (*histories, *state.get("recent", {}).values()):
            history.pop("told", None)


def _derive_conditions(rules: Saved, home: Home, now: float) -> Saved:
    """In version 2, a condition was an alert that is not over and whose id a rule had stored."""
    alerts = rules.get("alerts", {}).get("kept", {})
    options: Saved = {}
    for key, state in rules.items():
        kind, _, name = key.partition(":")
        if kind == "hazard" and (spell := state.get("spell")):
            options[spell["alert"]] = _upgrade_hazard_alert(spell, name, alerts, home, now)
        elif kind == "watch":
            options[state["alert"]] = {"realert_after": 30 * MINUTE}
        elif kind == "outages":
            options[state["alert"]] = {"realert_after": 6 * HOUR}
        elif kind == "routine":
            options[state["alert"]] = {}
        elif kind == "medicine":
            overdue_doses = [dose for dose in state["doses"].values() if dose.get("overdue")]
            options |= {dose["alert"]: {"realert_after": 2 * HOUR} for dose in overdue_doses}
        elif kind in ("health", "batteries", "escalation"):
            owners = state[{"health": "records", "escalation": "episodes"}.get(kind, kind)]
            options |= {owner.get("alert", ""): {} for owner in owners.values()}
    conditions = {}
    for alert_id, record in alerts.items():
        alert = record["alert"]
        if alert.get("over"):
            record["repeat_at"] = None
        elif alert_id in options:
            record["is_pinned"] = True
            conditions[alert_id] = options[alert_id] | {
                "kind": alert["kind"],
                "rule": alert.get("rule", ""),
                "text": alert["text"],
                "urgent": alert["urgent"],
                "since": record["raised"],
                "alert_ids": [alert_id],
            }
    return conditions


def _upgrade_hazard_alert(
    spell: Saved, sensor: str, alerts: Saved, home: Home, now: float
) -> Saved:
    """Move the timing of repeats from the hazard to its alert. Return the condition's options."""
    rule, alerted_at = home.hazards.get(spell["rule"]), spell.pop("alerted")
    interval = rule.repeat if rule else 10 * MINUTE
    if record := alerts.get(spell["alert"]):
        record |= {"wait": interval, "repeat_at": (alerted_at or now) + interval}
        record["has_backoff"] = False
    return {
        "is_emergency": sensor in home.sensors and home.sensors[sensor].is_alarm,
        "repeat_interval": interval,
        "realert_after": rule.again_after if rule else 30 * MINUTE,
    }


def _restructure_presence(rules: Saved, shared: Saved) -> None:
    presence = rules["presence"]
    moved_at, door_at = presence.pop("moved"), presence.pop("door")
    is_away, is_out = presence.pop("away"), presence["belief"] == "out"
    outage_start = shared["gap_since"]
    del presence["lost"]  # it follows from `gap_since`
    presence.pop("still_for", None)  # it was valid only while one event was handled
    night_door_at = rules.get("watch:night_door", {}).get("door", UNSET_TIMESTAMP)
    presence |= {
        # Version 2 did not grade evidence, so its last movement only starts the mobility timer.
        "movement": {"moved_at": moved_at, "on_since": presence.pop("on_since")},
        "arrived_at": UNSET_TIMESTAMP if is_out else moved_at,
        "coverage": {"intervals": [] if outage_start is None else [{"start": outage_start}]},
        "door_at": night_door_at if door_at is None else door_at,
        "is_departure_pending": door_at is not None,
        "departed_at": presence["since"] if is_out else None,
        "away_since": presence["since"] if is_away else None,
    }


def _derive_box_coverage(key: str, rules: Saved, shared: Saved) -> None:
    """Version 2 stored only the end of the latest time in which the box was not observed."""
    box, reading = rules[key], shared["sensors"].get(key.partition(":")[2], {})
    processed_until = box.pop("lapse")
    lost_at = max(rules["outages"]["ended"], reading.get("doubted", UNSET_TIMESTAMP))
    is_processed = UNSET_TIMESTAMP < lost_at <= processed_until
    box["coverage"] = {
        "intervals": [{"start": None, "end": lost_at}] if is_processed else [],
        "processed_until": processed_until,
        "notified_at": box.pop("lapse_told", UNSET_TIMESTAMP),
    }


def _rename_keys(value: Any, path: str, changes: Mapping[str, Mapping[str, str]]) -> Any:
    """Rename the keys of `value`, and of its descendants, as `changes` lists for each path."""
    if not any(known == path or known.startswith(f"{path}.") for known in changes):
        return value
    if isinstance(value, list):
        return [_rename_keys(item, f"{path}.*", changes) for item in value]
    if not isinstance(value, dict):
        return value
    is_collection = any(known.startswith(f"{path}.*") for known in changes)
    new_keys = changes.get(path, {})
    return {
        new_keys.get(key, key): _rename_keys(
            item, f"{path}.{'*' if is_collection else key}", changes
        )
        for key, item in value.items()
    }
