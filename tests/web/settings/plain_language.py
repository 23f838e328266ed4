"""The check that the page objects apply to every settings page that any test renders."""

import re

TECHNICAL_TERMS = re.compile(
    r"\blevel \d|apprise|\bURL\b|broker|mqtt|heartbeat|\bping\b"
    r"|\byaml\b(?!\.erased)"  # after an erasure, the operator needs the name of the retained file
    r"|\b\d+[hms](\d+[ms])?\b"  # a duration in the home file's syntax
    r"|\bunder presence\b|\b(outer_doors|no_movement|not_up|night_door|too_long|alert_after)\b"
    r"|\b(kind|prompt|pets|recognise): (motion|true|false)\b",
    re.IGNORECASE,
)


def assert_plain_language(text):
    matches = (text[max(m.start() - 40, 0) : m.end() + 20] for m in TECHNICAL_TERMS.finditer(text))
    assert not (excerpts := list(matches)), excerpts
