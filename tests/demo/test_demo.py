import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from prompting.cli import main


@pytest.mark.slow
def test_demo_prompts_on_held_out_log_and_writes_no_files(tmp_path):
    command = [sys.executable, "-m", "prompting", "demo", "--speed", "inf"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    study_output, morning_output = result.stdout.split("forgets breakfast")
    prompts = re.findall("PROMPT: (.*)", study_output)
    (start_prompt,) = re.findall("PROMPT: (.*)", morning_output)
    assert "How about some breakfast?" in start_prompt
    assert "simulated" in result.stdout
    assert len(prompts) >= 3
    assert f"gave {len(prompts)} prompts" in result.stdout
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_missing_extra_error_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "amqtt", None)
    result = CliRunner().invoke(main, ["demo"])
    assert result.exit_code == 1
    assert "pip install '.[demo]'" in result.stderr
