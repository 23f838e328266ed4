"""Consistent journals in a hot backup of the Home Assistant app.

The Supervisor copies files while the daemon writes them, so a journal and its write-ahead log may
not match. The app's `backup_pre` therefore writes a snapshot beside each journal, which replaces
it after a restore. The marker file is excluded from the backup: a snapshot that still has it was
left by an interrupted backup, and is older than the journal.

    python -m prompting.integrations.home_assistant.backup {create,delete} STATE_DIRECTORY
"""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import click

from prompting.errors import PromptingError

SNAPSHOT_SUFFIX = ".snapshot"
MARKER_NAME = "backup-in-progress"

log = logging.getLogger(__name__)


def create_snapshots(state_directory: Path) -> None:
    """Snapshot each journal, without blocking its writer. Raise `PromptingError` on failure."""
    delete_snapshots(state_directory)
    (state_directory / MARKER_NAME).touch()
    for journal in state_directory.glob("*.sqlite"):
        snapshot = journal.with_name(journal.name + SNAPSHOT_SUFFIX)
        try:
            snapshot.touch(mode=0o600)
            with (
                closing(
                    sqlite3.connect(f"{journal.resolve().as_uri()}?mode=ro", uri=True)
                ) as source,
                closing(sqlite3.connect(snapshot)) as target,
            ):
                source.backup(target)  # preserves row ids, to which the stored state refers
        except (OSError, sqlite3.OperationalError) as error:
            delete_snapshots(state_directory)
            raise PromptingError(f"cannot write the snapshot {snapshot}: {error}") from error
        except sqlite3.DatabaseError as error:  # the daemon repairs a corrupt journal on restore
            snapshot.unlink()
            log.warning("%s is backed up with no snapshot: %s", journal, error)


def delete_snapshots(state_directory: Path) -> None:
    """Delete the snapshots, and then the marker."""
    for path in state_directory.glob(f"*.sqlite{SNAPSHOT_SUFFIX}*"):
        path.unlink()
    (state_directory / MARKER_NAME).unlink(missing_ok=True)


def restore_snapshots(state_directory: Path) -> None:
    """Replace journals with the snapshots of a restored backup. Call it before opening any."""
    if not (state_directory / MARKER_NAME).exists():
        for snapshot in state_directory.glob(f"*.sqlite{SNAPSHOT_SUFFIX}"):
            journal = snapshot.with_suffix("")
            for suffix in ("-wal", "-shm"):
                journal.with_name(journal.name + suffix).unlink(missing_ok=True)
            snapshot.replace(journal)
            log.info("%s was restored from a backup", journal)
    delete_snapshots(state_directory)


@click.command()
@click.argument("action", type=click.Choice(["create", "delete"]))
@click.argument("state_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(action: str, state_directory: Path) -> None:
    """Create or delete the snapshots of the journals in STATE_DIRECTORY."""
    try:
        (create_snapshots if action == "create" else delete_snapshots)(state_directory)
    except (PromptingError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
