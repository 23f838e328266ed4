import gzip
import io
import tarfile
import tracemalloc

import pytest

from prompting.errors import PromptingError
from prompting.logs import limits, read_logs
from tests.logs.support import create_zip

LOG = b"10:00:00 M1 ON\n10:00:01 M1 OFF\n"


def create_tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


DATA_SET_FILES = {
    "a/001.txt": LOG,
    "b/001.txt": LOG,
    "b/002.txt.gz": gzip.compress(LOG),
    "b/003.txt": b"NO SENSOR DATA\n",
    "b/.001.txt.swp": LOG,
    "more.zip": create_zip({"004.txt": LOG}),
    "README": b"The lines\nlook like this:\n10:00:00 M1 ON\n",
    "plan.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "scores.xlsx": create_zip({"[Content_Types].xml": "<Types/>"}),
}


@pytest.mark.parametrize("create_archive", [None, create_zip, create_tar])
def test_directory_or_archive_yields_logs_and_reports_ignored_files(tmp_path, create_archive):
    for name, content in (
        {"set": create_archive(DATA_SET_FILES)} if create_archive else DATA_SET_FILES
    ).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    logs = read_logs([tmp_path])
    assert [log.name for log in logs.logs] == ["a/001.txt", "b/001.txt", "002.txt.gz", "004.txt"]
    assert all(log.values == ["ON", "OFF"] for log in logs.logs)
    for name in ["003.txt", ".swp", "README", "plan.png", "scores.xlsx"]:
        assert name in logs.summary()


def test_duplicate_paths_and_symlink_loops_are_read_once(tmp_path):
    (tmp_path / "p1").write_bytes(LOG)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(read_logs([tmp_path, tmp_path / "p1"]).logs) == 1


def test_truncated_gzip_raises(parse_content):
    archive = gzip.compress(b"".join(b"10:00:00.%d M1 ON\n" % n for n in range(9999)))
    with pytest.raises(PromptingError, match="can't be unpacked"):
        parse_content(archive[: len(archive) // 2])


def test_concatenated_and_padded_gzip_members_are_all_read(tmp_path):
    lines = b"".join(b"10:00:00.%06d M1 ON\n" % n for n in range(60_000))  # over one block
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(lines) + bytes(70_000) + gzip.compress(b"10:00:01 M1 OFF\n"))
    assert read_logs([path]).logs[0].values == ["ON"] * 60_000 + ["OFF"]


@pytest.mark.parametrize(
    ("create_content", "cause"),
    [
        (lambda: LOG + b"x" * 5_000_000, "line 3 is over 10,000 characters"),
        (lambda: LOG + b"x" * 10_001 + b"\n" + LOG, "line 3 is over 10,000 characters"),
        (
            lambda: gzip.compress(gzip.compress(create_zip({"a": gzip.compress(LOG)}))),
            "over 3 deep",
        ),
        (lambda: gzip.compress(LOG + (b" " * 999 + b"\n") * 1000) * 5000, "over 200 times"),
        (lambda: create_zip({"a": LOG * 1_000_000}), "over 200 times"),
        (lambda: b"".join(b"10:00:00 M%d ON\n" % n for n in range(10_001)), "10,000 different"),
    ],
)
def test_exceeding_limit_raises_with_bounded_memory(parse_content, create_content, cause):
    content = create_content()
    tracemalloc.start()
    try:
        with pytest.raises(PromptingError, match=cause):
            parse_content(content)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_LINES", "over 1 lines"), ("MAX_ARCHIVE_MEMBERS", "over 1 files")]
)
def test_line_and_member_counts_are_limited(parse_content, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(PromptingError, match=cause):
        parse_content(create_zip({"a": LOG, "b": LOG}))
