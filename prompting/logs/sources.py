"""Expand files, directories, archives and `-` into one byte stream per file."""

import io
import os
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from prompting.errors import PromptingError
from prompting.logs import limits
from prompting.logs.diagnostics import ParseDiagnostics

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
# The exceptions of the archive modules for corrupt, encrypted or unsupported data.
_ARCHIVE_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    BadZipFile,
    tarfile.TarError,
)


@dataclass(frozen=True)
class Source:
    """One file's bytes. `is_explicit` is false if it was found in a directory or an archive."""

    origin: str
    stream: IO[bytes]
    is_explicit: bool
    path: Path | None = None

    def read_head(self) -> bytes:
        """Return the first bytes, which identify the file type, and rewind the stream."""
        head = self.stream.read(1000)
        self.stream.seek(0)
        return head

    @contextmanager
    def open_as_path(self) -> Iterator[Path]:
        """Yield the file's path, or that of a temporary copy if it is not on disk."""
        with tempfile.TemporaryDirectory() as directory:
            if not self.path:
                Path(directory, "copy").write_bytes(self.stream.read())
            yield self.path or Path(directory, "copy")


def iter_sources(
    paths: Iterable[str | os.PathLike[str]], diagnostics: ParseDiagnostics
) -> Iterator[Source]:
    """Yield every file under `paths`, unpacked. Each stream is valid until the next is yielded."""
    visited_paths = set()
    for input_path in map(Path, paths):
        is_stdin = input_path == Path("-")
        if is_stdin or input_path.is_fifo():
            origin = "stdin" if is_stdin else str(input_path)
            with nullcontext(sys.stdin.buffer) if is_stdin else input_path.open("rb") as pipe:
                data = read_stream(origin, pipe)
            source = Source(origin, io.BytesIO(data), is_explicit=True)
            yield from _Unpacker(len(data), diagnostics).unpack_source(source)
            continue
        if not (input_path.is_file() or input_path.is_dir()):
            raise PromptingError(f"{input_path}: no such file or directory")
        for path in (
            _walk_directory(input_path, diagnostics) if input_path.is_dir() else [input_path]
        ):
            if (resolved_path := path.resolve()) in visited_paths:
                diagnostics.ignore_file(str(path), "given twice")
                continue
            visited_paths.add(resolved_path)
            with path.open("rb") as stream:
                source = Source(str(path), stream, is_explicit=path == input_path, path=path)
                yield from _Unpacker(path.stat().st_size, diagnostics).unpack_source(source)


def read_stream(origin: str, stream: IO[bytes]) -> bytes:
    """Return the rest of `stream`. Raise `PromptingError` once it exceeds `limits.MAX_BYTES`."""
    data = io.BytesIO()
    while block := stream.read(2**20):
        _append_block(origin, data, block)
    return data.getvalue()


def _append_block(origin: str, data: io.BytesIO, block: bytes) -> None:
    data.write(block)
    if data.tell() > limits.MAX_BYTES:
        raise PromptingError(f"{origin}: over {limits.MAX_BYTES:,} bytes; split the file")


def _decompress_gzip(origin: str, stream: IO[bytes]) -> bytes:
    """Decompress every gzip member of `stream`, checking the ratio against the bytes consumed.

    `gzip.GzipFile` does not report that count, and reads far enough ahead to defeat the limit.
    """
    data, pending, decompressor = io.BytesIO(), b"", None
    while pending := pending or stream.read(2**16):
        if decompressor is None or decompressor.eof:
            if not (pending := pending.lstrip(b"\0")):  # a member may be padded with zeros
                continue
            decompressor = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        _append_block(origin, data, decompressor.decompress(pending, 2**20))
        pending = decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
        if data.tell() > limits.compute_max_unpacked_bytes(stream.tell() - len(pending)):
            raise _create_ratio_error(origin)
    if decompressor is None or not decompressor.eof:
        raise EOFError("the gzip stream is truncated")
    return data.getvalue()


def _is_archive(head: bytes) -> bool:
    return head.startswith((_GZIP_SIGNATURE, _ZIP_SIGNATURE)) or head[257:262] == b"ustar"


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk_directory(
    directory: Path, diagnostics: ParseDiagnostics, ancestors: tuple[Path, ...] = ()
) -> Iterator[Path]:
    ancestors = (*ancestors, directory.resolve())
    for path in sorted(directory.iterdir()):
        if _is_hidden(path.name):
            diagnostics.ignore_file(str(path), "hidden")
        elif path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in ancestors:
            yield from _walk_directory(path, diagnostics, ancestors)
        else:
            diagnostics.ignore_file(str(path), "not a regular file")


def _create_ratio_error(origin: str) -> PromptingError:
    return PromptingError(
        f"{origin}: unpacks to over {limits.MAX_COMPRESSION_RATIO} times its size; "
        "if it really is a log, unpack it first"
    )


class _Unpacker:
    """Unpacks one file recursively. All nested archives share one byte limit and member limit."""

    def __init__(self, compressed_bytes: int, diagnostics: ParseDiagnostics) -> None:
        self._remaining_bytes = limits.compute_max_unpacked_bytes(compressed_bytes)
        self._remaining_members = limits.MAX_ARCHIVE_MEMBERS
        self._diagnostics = diagnostics

    def unpack_source(self, source: Source, depth: int = 0) -> Iterator[Source]:
        head = source.read_head()
        if not _is_archive(head):
            yield source
        elif depth == limits.MAX_ARCHIVE_DEPTH:
            raise PromptingError(f"{source.origin}: archives nested over {depth} deep")
        else:
            for member in self._iter_members(source, head):
                yield from self.unpack_source(member, depth + 1)

    def _iter_members(self, source: Source, head: bytes) -> Iterator[Source]:
        origin, stream = source.origin, source.stream
        try:
            if head.startswith(_GZIP_SIGNATURE):
                data = _decompress_gzip(origin, stream)
                self._check_limits(origin, len(data), member_count=0)
                yield replace(source, stream=io.BytesIO(data), path=None)
            elif head.startswith(_ZIP_SIGNATURE):
                archive = ZipFile(stream)
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    self._diagnostics.ignore_file(
                        origin, "a workbook or document; save a log as CSV"
                    )
                    return
                for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                    if not entry.filename.endswith("/"):
                        yield from self._read_member(
                            origin, entry.filename, entry.file_size, archive.open(entry)
                        )
            else:
                with tarfile.open(fileobj=stream, mode="r|") as tar:
                    for member in tar:
                        if member.isfile() and (file := tar.extractfile(member)):
                            yield from self._read_member(origin, member.name, member.size, file)
        except _ARCHIVE_ERRORS as error:
            raise PromptingError(f"{origin}: the archive can't be unpacked ({error})") from error

    def _read_member(self, archive: str, name: str, size: int, file: IO[bytes]) -> Iterator[Source]:
        self._check_limits(archive, size, member_count=1)
        origin = f"{archive}/{name}"
        if any(map(_is_hidden, PurePosixPath(name).parts)):
            self._diagnostics.ignore_file(origin, "hidden")
        else:
            yield Source(origin, io.BytesIO(read_stream(origin, file)), is_explicit=False)

    def _check_limits(self, origin: str, size: int, member_count: int) -> None:
        self._remaining_bytes -= size
        self._remaining_members -= member_count
        if self._remaining_bytes < 0:
            raise _create_ratio_error(origin)
        if self._remaining_members < 0:
            raise PromptingError(f"{origin}: over {limits.MAX_ARCHIVE_MEMBERS:,} files inside")
