"""A renamed fixture or module would otherwise join the quick subset unnoticed."""

import re
from pathlib import Path

from tests.markers import MARKER_FIXTURES, SLOW_MODULES

SOURCE_PATHS = list(Path(__file__).parent.rglob("*.py"))


def test_every_slow_module_exists():
    assert SLOW_MODULES - {path.stem for path in SOURCE_PATHS} == set()


def test_every_marker_fixture_exists():
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCE_PATHS)
    defined = set(re.findall(r"@pytest\.fixture.*\ndef (\w+)", source))
    assert set().union(*MARKER_FIXTURES.values()) - defined == set()
