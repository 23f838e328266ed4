"""Which files and variables a home file may name as secrets, and the pruning of secret files."""

import os

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.errors import PromptingError
from prompting.home import load_home
from prompting.home.secret_store import ORPHAN_RETENTION, claim_secrets, prune_secret_files

URL, TOKEN = "ntfy://127.0.0.1/topic", "a-token"
GENERATED = "secrets/0123456789abcdef"


@pytest.fixture
def homes(tmp_path):
    (tmp_path / "homes/secrets").mkdir(parents=True)
    (tmp_path / "state").mkdir()
    return tmp_path / "homes"


def write_home(directory, name="flat", *, url=None, token=None, address="http://127.0.0.1:1"):
    text = f"name: {name}\nzone: UTC\n"
    text += f"contacts: {{ann: {{url: {url}}}}}\n" if url else ""
    text += f"home_assistant: {{url: '{address}', token: {token}}}\n" if token else ""
    (path := directory / f"{name}.yaml").write_text(text)
    return path


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_secret(path, state_directory=None):
    home = load_home(path)
    claim_secrets(home, path, state_directory or path.parent.parent / "state")
    return home.list_secrets()[0].read_value()


@pytest.mark.parametrize(
    ("key", "source"),
    [
        ("url", "secrets/daughter"),
        ("url", "url.txt"),
        ("url", "secrets/flat/daughter"),
        ("token", "secrets/home-assistant"),
        ("token", "token.txt"),
        ("token", GENERATED),
    ],
)
def test_documented_file_is_read(homes, key, source):
    write_home(homes, "home")
    write_file(homes / source, value := URL if key == "url" else TOKEN)
    assert read_secret(write_home(homes, **{key: f"{{file: {source}}}"})) == value


@pytest.mark.parametrize("key", ["url", "token"])
@pytest.mark.parametrize(
    "source",
    [
        "../state/all.homes.secret",
        "secrets/../../outside",
        "{root}/outside",
        "secrets/link",
        ".env",
        "documents/letter",
        "secrets/other/daughter",
        "secrets/other-token",
    ],
)
def test_foreign_file_is_denied_and_check_fails(homes, key, source):
    source = source.format(root=homes.parent)
    write_home(homes, "other")
    (homes / "secrets/link").symlink_to(homes.parent / "outside")
    write_file(homes / source, URL if key == "url" else TOKEN)
    path = write_home(homes, **{key: f"{{file: {source}}}"})
    with pytest.raises(PromptingError, match="may not be used"):
        read_secret(path)
    result = CliRunner().invoke(main, ["check", str(path)])
    assert result.exit_code == 1
    assert "may not be used" in result.stderr


@pytest.mark.parametrize("source", ["ha.secret", "notes.txt", "secrets/mqtt-password"])
def test_daemon_secret_beside_home_file_is_not_sent_as_token(homes, source):
    write_file(homes / source, TOKEN)
    with pytest.raises(PromptingError, match="may not be used"):
        read_secret(write_home(homes, token=f"{{file: {source}}}"), state_directory=homes)


@pytest.mark.parametrize(
    ("key", "name", "value", "is_allowed"),
    [
        ("url", "NEIGHBOUR_URL", URL, True),
        ("token", "HA_TOKEN", TOKEN, True),
        ("token", "FLAT_TOKEN", TOKEN, True),
        ("url", "PROMPTING_BROKER", URL, False),
        ("url", "STORAGE_KEY", TOKEN, False),
        ("url", "OTHER_DAUGHTER", URL, False),
        ("token", "PROMPTING_PASSWORD", TOKEN, False),
        ("token", "STORAGE_TOKEN", TOKEN, False),
        ("token", "SUPERVISOR_TOKEN", TOKEN, False),
        ("token", "OTHER_HA_TOKEN", TOKEN, False),
        ("token", "HA_TOKEN", URL, False),
    ],
)
def test_only_intended_variables_are_read(homes, monkeypatch, key, name, value, is_allowed):
    monkeypatch.setenv(name, value)
    write_home(homes, "other")
    path = write_home(homes, **{key: f"{{env: {name}}}"})
    if is_allowed:
        assert read_secret(path) == value
    else:
        with pytest.raises(PromptingError, match=name) as error:
            read_secret(path)
        assert value not in str(error.value)


def test_supervisor_token_is_sent_only_to_supervisor(homes, monkeypatch):
    monkeypatch.setenv("SUPERVISOR_TOKEN", TOKEN)
    monkeypatch.setenv("PROMPTING_SUPERVISOR", "http://127.0.0.1:2")
    address = "ws://127.0.0.1:2/core/websocket"
    for name in ("one", "two"):
        path = write_home(homes, name, token="{env: SUPERVISOR_TOKEN}", address=address)
        assert read_secret(path) == TOKEN


@pytest.mark.parametrize("source", ["{file: secrets/daughter}", "{env: DAUGHTER_URL}"])
def test_secret_belongs_to_first_home_until_it_is_unreferenced(homes, monkeypatch, source):
    monkeypatch.setenv("DAUGHTER_URL", URL)
    write_file(homes / "secrets/daughter", URL)
    first_path, second_path = (write_home(homes, name, url=source) for name in ("z", "a"))
    assert read_secret(first_path) == URL
    with pytest.raises(PromptingError, match="another home uses it"):
        read_secret(second_path)
    assert read_secret(first_path) == URL
    assert "a.yaml also uses the" in CliRunner().invoke(main, ["check", str(homes)]).stderr
    write_home(homes, "z")
    assert read_secret(second_path) == URL


def test_shared_secret_is_read_by_every_home(homes):
    write_file(homes / "secrets/shared-on-call", URL)
    for name in ("a", "b"):
        assert read_secret(write_home(homes, name, url="{file: secrets/shared-on-call}")) == URL
    assert CliRunner().invoke(main, ["check", str(homes)]).exit_code == 0


def test_generated_file_is_pruned_when_its_contact_is_removed_manually(homes):
    for name in (GENERATED, "secrets/daughter"):
        write_file(homes / name, URL)
    read_secret(write_home(homes, url=f"{{file: {GENERATED}}}"))
    prune_secret_files(homes, homes.parent / "state")
    assert (homes / GENERATED).exists()
    write_home(homes)
    prune_secret_files(homes, homes.parent / "state")
    assert [path.name for path in (homes / "secrets").iterdir()] == ["daughter"]


def test_generated_file_of_missing_home_is_pruned_after_retention(homes):
    state = homes.parent / "state"
    write_file(homes / GENERATED, URL)
    read_secret(path := write_home(homes, url=f"{{file: {GENERATED}}}"))
    path.unlink()
    prune_secret_files(homes, state)
    assert (homes / GENERATED).exists()
    (marker,) = state.rglob("*.unused")
    os.utime(marker, (0, marker.stat().st_mtime - ORPHAN_RETENTION - 1))
    prune_secret_files(homes, state)
    assert not (homes / GENERATED).exists()
