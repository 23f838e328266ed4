"""The key paths of the current engine state version are stable.

The stored keys are the field names of each rule's state, and loading rejects an unknown key. So
renaming or removing a field needs a new `VERSION` and a migration. A new field with a default
needs neither. Before a release, `python -m tests.engine.test_stored_keys` records the new paths.
"""

from pathlib import Path

from pydantic import TypeAdapter

from prompting.engine.engine import Engine
from prompting.engine.migration import VERSION
from tests.engine.resident import build_everyday_home

RECORDED_PATHS_FILE = Path(__file__).with_name(f"state-{VERSION}-keys.txt")
RULES_KEYED_BY_ID = ("hazard", "medicine", "routine", "start", "visit", "written")
HOME = build_everyday_home(
    *("lunch", "no_movement", "too_long", "night_door", "not_back", "not_up", "up_at_night"),
    sensors__hob={"kind": "burner"},
    sensors__box={"kind": "door"},
    medicine={"morning": {"sensor": "box", "window": "08:00-09:00"}},
    activities={
        "tea": {"start": {"window": "15:00-16:00"}, "steps": [{"id": "milk", "evidence": "fridge"}]}
    },
    visits__carer={"window": "08:00-08:40"},
    outings__day_centre={"window": "09:30-16:30"},
    watch__up_at_night={"wording": "It is night."},
)


def iter_key_paths(schema, definitions, path):
    """Yield the dotted path of each field in the JSON `schema`, with `*` for an index or an id."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, field_schema in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from iter_key_paths(field_schema, definitions, f"{path}.{name}")
    for variant in schema.get("anyOf", []):
        yield from iter_key_paths(variant, definitions, path)
    for index, item_schema in enumerate(schema.get("prefixItems", [])):
        yield f"{path}.{index}"
        yield from iter_key_paths(item_schema, definitions, f"{path}.{index}")
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from iter_key_paths(schema[keyword], definitions, f"{path}.*")


def collect_key_paths():
    """Return the key paths that `Engine.dump_state` can write for `HOME`."""
    engine = Engine(HOME)
    states = {"shared": engine._state}
    for rule in engine._rules.rules:
        prefix = rule.key.partition(":")[0]
        key = f"{prefix}:*" if prefix in RULES_KEYED_BY_ID else rule.key
        states[f"rules.{key}"] = rule.state
    paths = set()
    for root, state in states.items():
        schema = TypeAdapter(type(state)).json_schema(mode="serialization")
        paths.update(iter_key_paths(schema, schema.get("$defs", {}), root))
    return paths


def test_no_stored_key_is_renamed_or_removed():
    recorded_paths = set(RECORDED_PATHS_FILE.read_text().splitlines())
    assert recorded_paths
    assert sorted(recorded_paths - collect_key_paths()) == []


if __name__ == "__main__":
    RECORDED_PATHS_FILE.write_text("".join(f"{path}\n" for path in sorted(collect_key_paths())))
