"""Enumerate and mutate the keys and leaves of stored JSON."""

import copy
from collections import Counter

MAX_ATTEMPTS_PER_PATTERN = 150
UNSET_TIMESTAMP = -1e15
ENGINE_ID_MAPPINGS = frozenset(
    [
        "asked_about_medicine",
        "batteries",
        "done",
        "doses",
        "episodes",
        "holding",
        "kept",
        "last_seen",
        "longest",
        "managed",
        "on_since",
        "on_until",
        "pace",
        "recent",
        "records",
        "seen",
        "sensors",
        "under_way",
    ]
)
"""The mappings in engine state 2 whose keys are ids and not field names."""


def walk_nodes(node, id_mappings, path=(), pattern=()):
    """Yield `(path, pattern, value)` for each descendant of `node`.

    `pattern` is the dotted path, with `#` for each list index and each key of `id_mappings`.
    """
    if not isinstance(node, dict | list):
        return
    has_ids = pattern and pattern[-1] in id_mappings and pattern != ("rules", "batteries")
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        child_pattern = (*pattern, "#" if has_ids or isinstance(node, list) else key)
        yield (*path, key), ".".join(child_pattern), value
        yield from walk_nodes(value, id_mappings, (*path, key), child_pattern)


def is_set(value):
    """Return whether `value` holds anything other than an empty or unset default."""
    if isinstance(value, dict):
        return any(map(is_set, value.values()))
    return bool(value) and value != UNSET_TIMESTAMP


def _copy_path(document, path):
    """Return a copy of `document`, and the copy of the container of `path`. The rest is shared."""
    root = parent = copy.copy(document)
    for key in path[:-1]:
        parent[key] = copy.copy(parent[key])
        parent = parent[key]
    return root, parent


def rename_key(document, path):
    root, parent = _copy_path(document, path)
    parent[f"{path[-1]}_renamed"] = parent.pop(path[-1])
    return root


def remove_key(document, path):
    root, parent = _copy_path(document, path)
    del parent[path[-1]]
    return root


def replace_leaf(document, path):
    """Return a copy of `document` with another value of the same type at `path`."""
    root, parent = _copy_path(document, path)
    value = parent[path[-1]]
    if isinstance(value, bool):
        parent[path[-1]] = not value
    else:
        parent[path[-1]] = f"x{value}" if isinstance(value, str) else value - 1
    return root


def find_ignored_patterns(documents, id_mappings, round_trip):
    """Return the patterns for which no mutation changes the result of `round_trip`.

    `round_trip(name, document)` loads one of `documents` and returns what is saved again, or the
    error message if loading fails. Each container that is set is renamed, and each leaf changed.
    """
    attempt_counts, consumed = Counter(), set()
    for name, document in documents.items():
        baseline = round_trip(name, document)
        assert not isinstance(baseline, str), f"{name} does not load: {baseline}"
        assert round_trip(name, document) == baseline, f"{name}: round_trip is not deterministic"
        for path, pattern, value in walk_nodes(document, id_mappings):
            is_container = isinstance(value, dict | list)
            if pattern in consumed or attempt_counts[pattern] >= MAX_ATTEMPTS_PER_PATTERN:
                continue
            if is_set(value) and not (is_container and pattern.endswith("#")):
                attempt_counts[pattern] += 1
                mutate = rename_key if is_container else replace_leaf
                if round_trip(name, mutate(document, path)) != baseline:
                    consumed.add(pattern)
    assert consumed
    return sorted(attempt_counts.keys() - consumed)
