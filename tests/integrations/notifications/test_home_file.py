"""Contacts in the home file: their syntax, and that no error contains a secret."""

import pytest

from prompting.errors import PromptingError
from prompting.home import load_home, parse_home

HEADER = "name: flat\nzone: UTC\n"
URL = "ntfy://127.0.0.1/SECRET"


def test_url_is_read_inline_from_a_file_or_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SON", URL)
    (tmp_path / "url.txt").write_text(URL + "\n")
    (tmp_path / "flat.yaml").write_text(
        f"{HEADER}contacts:\n  z: {URL}\n  b: {{url: '{URL}'}}\n"
        "  c: {url: {file: url.txt}}\n  a: {url: {env: SON}}\n"
        "alerts: {heartbeat: {file: url.txt}}"
    )
    home = load_home(tmp_path / "flat.yaml")
    assert list(home.contacts) == ["z", "b", "c", "a"]
    assert [secret.read_value() for secret in home.list_secrets()] == [URL] * 5
    assert "SECRET" not in f"{home!r} {home} {home.contacts['z'].model_dump_json()}"


@pytest.mark.parametrize(
    "text",
    [
        f"contacts: {URL}",
        f"contacts: [{URL}]",
        f"contacts:\n  {URL}: son",
        f"contact: {URL}",
        f"contacts: {{son: {{'{URL}'}}}}",
        f"contacts: {{son: {{ulr: '{URL}'}}}}",
        f"contacts: {{son: {{url: ['{URL}']}}}}",
        f"contacts: {{son: {{url: {{env: '{URL}'}}}}}}",
        f"contacts: {{son: {{url: {{file: '{URL}'}}}}}}",
        f"contacts: {{son: {{phone: '{URL}'}}}}",
        f"contacts: {{son: {{urgent_only: '{URL}'}}}}",
        f"contacts: {{son: {{url: '{URL}}}}}",
        f"contacts:\n  son:\n\turl: {URL}",
        f"contacts:\n  son:\n    url:{URL}",
        "contacts: {son: SECRET}",
        "contacts: {son: {url: $SECRET}}",
        "contacts: {son: }",
        "contacts: {son: {phone: mobile_app_pixel}}",
        f"alerts: {URL}",
        f"alerts: {{heartbeat: {{every: '{URL}'}}}}",
        f"alerts: {{summary: '{URL}'}}",
        "home_assistant: {url: 'http://me:SECRET@127.0.0.1', token: x}",
        "home_assistant: {url: SECRET, token: [SECRET]}",
        "home_assistant:\n  url: http://127.0.0.1\n  token:SECRET",
        "home_assistant:\n  url: http://127.0.0.1\n   token: SECRET",
    ],
)
def test_invalid_setting_is_rejected_without_quoting_the_secret(text):
    with pytest.raises(PromptingError, match="line") as error:
        parse_home(HEADER + text)
    assert "secret" not in str(error.value).replace("the secret", "").lower()


@pytest.mark.parametrize(
    "content", [b"", URL.encode("utf-16"), f"{URL}\n{URL}".encode(), b"\xff" + URL.encode()]
)
def test_invalid_secret_file_is_named_but_not_quoted(content, tmp_path):
    (tmp_path / "url").write_bytes(content)
    (tmp_path / "flat.yaml").write_text(HEADER + "contacts: {son: {url: {file: url}}}")
    with pytest.raises(PromptingError, match=r"the file .*url") as error:
        load_home(tmp_path / "flat.yaml").list_secrets()[0].read_value()
    assert "SECRET" not in str(error.value).replace(str(tmp_path), "")
