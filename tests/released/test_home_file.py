"""A home file that uses every released key loads, and each key takes effect."""

import pytest
import yaml

from prompting.errors import PromptingError
from prompting.home import load_home, parse_home
from tests.released.stored_keys import remove_key, walk_nodes
from tests.released.support import DATA_DIRECTORY, load_json_fixture, read_fixture

ID_MAPPINGS = {"sensors", "activities", "medicine", "hazards", "routines", "too_long", "contacts"}
DOCUMENT = yaml.load(read_fixture("every-key.yaml"), yaml.BaseLoader)
KEY_PATHS = {}
for path, pattern, _ in walk_nodes(DOCUMENT, ID_MAPPINGS):
    KEY_PATHS.setdefault(pattern, []).append(path)


def parse_document(document):
    try:
        return parse_home(yaml.safe_dump(document, sort_keys=False))
    except PromptingError as error:
        return str(error)


def test_the_file_has_every_key_of_the_released_schema():
    # A secret takes one of three forms, so those are covered across the file's secrets.
    secret_forms = (".value", ".file", ".env")
    schema_keys = load_json_fixture("home-keys.json")
    assert [k for k in schema_keys if k not in KEY_PATHS and not k.endswith(secret_forms)] == []
    assert all(any(key.endswith(form) for key in KEY_PATHS) for form in secret_forms)


def test_the_file_loads():
    home = load_home(DATA_DIRECTORY / "every-key.yaml")
    assert list(home.sensors) == list(DOCUMENT["sensors"])


@pytest.mark.slow
def test_removing_any_key_changes_the_home():
    baseline = parse_document(DOCUMENT)
    assert baseline == parse_document(DOCUMENT)
    assert not isinstance(baseline, str), baseline
    ignored = [
        key
        for key in load_json_fixture("home-keys.json")
        if key in KEY_PATHS
        and all(parse_document(remove_key(DOCUMENT, path)) == baseline for path in KEY_PATHS[key])
    ]
    assert ignored == ["version"]  # 1 is both the default and the only released value
