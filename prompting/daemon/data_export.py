"""Writes all of one home's data as a ZIP archive, with no secret. The home may be running."""

import csv
import io
import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from prompting.daemon.registry import HomeRegistry
from prompting.formatting import _, escape_formula, translate
from prompting.home import Home
from prompting.home.yaml_document import read_document
from prompting.journal.database import get_journal_path, open_database, wrap_errors
from prompting.mqtt.topics import format_iso_time

REDACTED_TEXT = "https://redacted.invalid"
_EXCLUDED_SUFFIXES = ("secret", "signed-out", "identity", "undo", "sqlite")
"""Credentials, digests of them, edits that may quote them, and the journal's live files."""
_DESCRIPTION_BY_ENTRY = frozendict(
    {
        "events.csv": _("Every sensor reading. In the last column, 1 means activity."),
        "records.jsonl": _("Prompts, alerts, conclusions, ratings and labels."),
        "home.yaml": _("The settings, without passwords or the contacts' addresses."),
        "state/": _(
            "The journal (SQLite), and any recordings, photos, learned times and record of "
            "agreement."
        ),
    }
)


def write_archive(home: Home, home_path: Path, state_directory: Path, output: IO[bytes]) -> None:
    """Write the archive to `output`, in constant memory. Raise `PromptingError` or `OSError`."""
    journal_path = get_journal_path(state_directory, home.name)
    with (
        ZipFile(output, "w", ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive,
        # Erasure finds a directory with this prefix, if a crash leaves it behind.
        tempfile.TemporaryDirectory(prefix=f"{journal_path.name}.", dir=state_directory) as scratch,
    ):
        archive.writestr("README.txt", _format_readme(home))
        archive.writestr("home.yaml", _redact_home_file(home, home_path))
        snapshot_path = Path(scratch, journal_path.name)
        with (
            wrap_errors(journal_path),
            closing(open_database(journal_path, "ro")) as journal,
            closing(sqlite3.connect(snapshot_path)) as snapshot,
        ):
            journal.backup(snapshot)
            snapshot.text_factory = journal.text_factory
            with _open_text_entry(archive, "events.csv") as file:
                csv.writer(file).writerows(_iter_event_rows(snapshot, home))
            with _open_text_entry(archive, "records.jsonl") as file:
                file.writelines(_iter_record_lines(snapshot, home))
        archive.write(snapshot_path, f"state/{journal_path.name}")
        for path in _iter_other_files(home, home_path, state_directory):
            with suppress(FileNotFoundError):  # deleted meanwhile
                archive.write(path, f"state/{path.relative_to(state_directory)}")


def _format_readme(home: Home) -> str:
    return "".join(
        f"{name:16}{translate(description, home.language)}\n"
        for name, description in _DESCRIPTION_BY_ENTRY.items()
    )


def _open_text_entry(archive: ZipFile, name: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(archive.open(name, "w", force_zip64=True), "utf-8", newline="")


def _iter_event_rows(journal: sqlite3.Connection, home: Home) -> Iterator[tuple[object, ...]]:
    yield "time", "sensor", "value", "live"
    for time, sensor, value, live in journal.execute("SELECT * FROM events ORDER BY time, rowid"):
        yield format_iso_time(time, home.zone), *map(escape_formula, (sensor, value)), live or 0


def _iter_record_lines(journal: sqlite3.Connection, home: Home) -> Iterator[str]:
    query = "SELECT * FROM records WHERE json_valid(data) ORDER BY time, rowid"
    for time, kind, data in journal.execute(query):
        record = {"time": format_iso_time(time, home.zone), "kind": kind, "data": json.loads(data)}
        yield json.dumps(record, ensure_ascii=False) + "\n"


def _iter_other_files(home: Home, home_path: Path, state_directory: Path) -> Iterator[Path]:
    for path in HomeRegistry(state_directory, home_path).list_data_files(home.name):
        suffix = path.name.removeprefix(f"{home.name}.")
        if suffix.startswith("sqlite.damaged") or not suffix.startswith(_EXCLUDED_SUFFIXES):
            files = sorted(path.rglob("*")) if path.is_dir() else [path]
            yield from (file for file in files if file.is_file() and not file.is_symlink())


def _redact_home_file(home: Home, home_path: Path) -> str:
    """Redact by key, because the file may have been edited since `home` was loaded."""

    def redact_values(value: Any, is_secret: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: item
                if key == "media"
                else redact_values(item, key in ("url", "token", "heartbeat", "value"))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [redact_values(item) for item in value]
        return REDACTED_TEXT if value and (is_secret or "://" in value) else value

    data = redact_values(read_document(home_path.read_bytes()).data)
    return yaml.safe_dump(data, allow_unicode=True, sort_keys=False)
