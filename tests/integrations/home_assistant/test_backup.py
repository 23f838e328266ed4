"""A hot backup of the app, with the commands and exclusions of its config.yaml."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from prompting.integrations.home_assistant.backup import create_snapshots, restore_snapshots
from prompting.journal.database import Journal, JournalReader
from prompting.journal.records import ModeRecord

APP = yaml.safe_load((Path(__file__).parents[3] / "config.yaml").read_text())


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "data").mkdir()
    journal = Journal(tmp_path / "data" / "flat.sqlite")
    yield journal
    journal.close()


def run_hook(name, state_directory):
    _, *arguments, directory = shlex.split(APP[name])
    assert directory == "/data"
    subprocess.run([sys.executable, *arguments, state_directory], check=True)


def commit_mode(journal, mode):
    journal.append_record(ModeRecord(1_800_000_000, mode))
    journal.commit({})


def read_modes(path):
    return [record.mode for record in JournalReader(path).read_records(ModeRecord)]


def test_restore_uses_the_snapshot_if_the_live_files_were_copied_inconsistently(journal, tmp_path):
    state_directory, restored_directory = journal.path.parent, tmp_path / "restored"
    commit_mode(journal, "away")
    assert APP["backup"] == "hot"
    run_hook("backup_pre", state_directory)
    commit_mode(journal, "live")
    exclusions = shutil.ignore_patterns(*APP["backup_exclude"])
    shutil.copytree(state_directory, restored_directory, ignore=exclusions)
    (restored_directory / "flat.sqlite").write_bytes(b"a torn copy")
    run_hook("backup_post", state_directory)
    assert not [path for path in state_directory.iterdir() if "snapshot" in path.name]

    restore_snapshots(restored_directory)
    assert [path.name for path in restored_directory.iterdir()] == ["flat.sqlite"]
    assert (restored_directory / "flat.sqlite").stat().st_mode & 0o077 == 0
    assert read_modes(restored_directory / "flat.sqlite") == ["away"]


def test_snapshot_of_an_interrupted_backup_does_not_replace_the_journal(journal):
    commit_mode(journal, "away")
    create_snapshots(journal.path.parent)
    commit_mode(journal, "live")
    journal.close()
    restore_snapshots(journal.path.parent)
    assert sorted(read_modes(journal.path)) == ["away", "live"]
    assert not list(journal.path.parent.glob("*snapshot*"))


def test_corrupt_journal_does_not_fail_the_backup(tmp_path):
    (tmp_path / "flat.sqlite").write_bytes(b"not a database" * 100)
    create_snapshots(tmp_path)
    assert not list(tmp_path.glob("*snapshot*"))
