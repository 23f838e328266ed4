"""Each record of a released journal decodes, with all of its keys."""

import json
import sqlite3
from contextlib import closing

import pytest

from prompting.journal.records import decode_record
from tests.released.stored_keys import find_ignored_patterns
from tests.released.support import copy_fixture


@pytest.fixture
def rows(tmp_path):
    rows = []
    for name in ("flat.sqlite", "sample.sqlite"):
        with closing(sqlite3.connect(copy_fixture(name, tmp_path))) as database:
            rows += database.execute("SELECT time, kind, data FROM records")
    return rows


def test_every_record_decodes_and_every_stored_key_is_consumed(rows):
    def decode_document(index, document):
        time, kind, _ = rows[index]
        return decode_record(time, kind, document.get(kind, {})) or "not decoded"

    documents = {index: {kind: json.loads(data)} for index, (_, kind, data) in enumerate(rows)}
    ignored = find_ignored_patterns(documents, set(), decode_document)
    assert set(ignored) <= {"prompt.by_hand"}  # it duplicates `kind`, which is "by hand"
