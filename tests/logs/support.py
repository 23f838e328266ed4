"""Helpers that several of the parser's test modules use."""

import io
import zipfile

IRREGULAR_LOG = """\
2009-05-11 14:59:54 D010 CLOSE cook-3 no-prompt
2009-05-11 14:59:58 M001 ON none prompt
2009-05-11 14:59:58 Stove_1 ON cook-10 no-prompt
bad line
2009-05-11 17:00:00.25 =cmd() -2.5 pills-1 no-prompt
2009-05-11 17:00:01 E002 START_INSTRUCT pills-2 no-prompt
2009-05-11 17:00:02 BATP001 85 none no-prompt
"""
"""Table 1 with an invalid line, a formula, an experimenter's switch and a battery report."""


def create_zip(members):
    """Return a zip archive of `members`, which maps names to contents. It is deterministic."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
