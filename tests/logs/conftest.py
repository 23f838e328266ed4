from pathlib import Path

import pytest

from prompting.logs import read_logs

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="session")
def shared_directory():
    if not (SHARED_DIRECTORY / "data").is_dir():
        pytest.skip("the real logs are not available")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def parse_content(tmp_path_factory):
    """A function that parses text or bytes as a file called log.txt."""
    path = tmp_path_factory.mktemp("read") / "log.txt"

    def parse_content(content, zone=None, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_logs(path, zone, **options)

    return parse_content
