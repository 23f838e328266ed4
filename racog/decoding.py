"""Detect the encoding of a table, log or configuration file, and decode it."""

import math
import re

from charset_normalizer import from_bytes

# In order of preference. Unrestricted, the library detects a short German file as Czech.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
# Any bytes are valid Windows-1252, but these sequences indicate UTF-8 or a non-Latin alphabet.
_NON_WESTERN_BYTES = re.compile(rb"\xc3[\x80-\xbf]|[\xc0-\xfe][\xc0-\xff]{4}")


class EncodingError(ValueError):
    """The encoding is mixed or unsupported. `line_number` is that of the first invalid UTF-8."""

    def __init__(self, line_number: int) -> None:
        super().__init__("not UTF-8, nor is the file Windows-1252; fix the line, or save as UTF-8")
        self.line_number = line_number


def decode_bytes(data: bytes) -> str:
    """Decode `data` as UTF-8, UTF-16 or Windows-1252, and remove any byte order mark."""
    matches = from_bytes(
        data,
        steps=1,
        chunk_size=64,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    if not match.encoding.startswith("utf") and _NON_WESTERN_BYTES.search(data):
        valid_prefix = data.decode(errors="replace").partition("\N{REPLACEMENT CHARACTER}")[0]
        raise EncodingError(valid_prefix.count("\n") + 1)
    return str(match)
