"""The study workflow from end to end: shadow mode, marking, training, comparison and live mode.

A simulated person's events go through the broker, and the test marks them as an experimenter would.
"""

from pathlib import Path

from click.testing import CliRunner
from playwright.sync_api import expect

from prompting.classifier.model_file import load_model
from prompting.cli import main
from prompting.daemon.commands import MarkActivity, MarkHelpNeeded, MarkStep
from prompting.home import load_home
from prompting.logs import read_logs
from tests.brokers import wait_until
from tests.web.daemon_support import find_button, run_daemon

DATA = Path(__file__).parents[2] / "data"
HOME = DATA / "home.yaml"


def run_cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def submit_control(tab, control):
    with tab.expect_response("**/command/*") as response:
        control.press("Enter")
    assert response.value.ok


class BrowserMarker:
    """Marks through the Study view, with the same interface as the faster `HomeHandle`."""

    def __init__(self, tab):
        self.tab, self.first_help_label = tab, iter(["Say it now"])

    def execute_command(self, command):
        tab = self.tab
        match command:
            case MarkActivity(activity=activity, starts=starts):
                if starts:
                    tab.get_by_role("combobox", name="Activity").select_option(activity)
                submit_control(tab, find_button(tab, "Start" if starts else "End"))
                expect(find_button(tab, "End" if starts else "Start")).to_be_enabled()
            case MarkStep(step=step):
                submit_control(tab, tab.locator(f"[id='step-{step}']"))
            case MarkHelpNeeded():
                label = next(self.first_help_label, "Help was needed just now")
                submit_control(tab, find_button(tab, label))


def replay_and_mark(live, marker, log):
    steps = {tag.row: tag.step for tag in log.steps}
    attempts = {attempt.first_row: attempt for attempt in log.attempts()}
    attempt = step = None
    for row, event in enumerate(zip(log.times, log.sensors, log.values, strict=True)):
        live.publish_event(*event)
        commands = []
        if row in attempts:
            attempt, step = attempts[row], None
            commands.append(MarkActivity(attempt.activity, starts=True))
        if steps.get(row, step) != step:
            step = steps[row]
            commands.append(MarkStep(attempt.activity, step))
        if row in log.find_cue_rows():
            commands.append(MarkHelpNeeded())
        if attempt and row == attempt.last_row:
            commands.append(MarkActivity(attempt.activity, starts=False))
        if commands:
            live.advance_clock(event[0])
        for command in commands:
            marker.execute_command(command)


def test_marks_are_exported_and_train_a_model_that_prompts(broker, tab, tmp_path):
    *training_logs, test_log = read_logs([DATA / "logs" / f"p0{n}.txt" for n in range(1, 6)]).logs
    home, marked, model = load_home(HOME), tmp_path / "marked.txt", tmp_path / "new.model"
    with run_daemon(broker, tmp_path, home) as live:
        live.advance_clock(training_logs[0].times[0])
        live.open_view(tab, "study")
        submit_control(tab, tab.get_by_role("button", name="Shadow"))
        browser_log = next(log for log in training_logs if log.cues)
        for log in training_logs:
            replay_and_mark(live, BrowserMarker(tab) if log is browser_log else live.handle, log)
        assert len(live.get_published_texts()) == 1

        run_cli("export", "--home", HOME, "--state", tmp_path, "-o", marked)
        [exported] = read_logs([marked]).logs
        assert exported.cues == [cue for log in training_logs for cue in log.cues]
        assert [a[:3] for a in exported.attempts()] == [
            a[:3] for log in training_logs for a in log.attempts()
        ]
        run_cli("train", marked, "--home", HOME, "-o", model, "--jobs", 1)

        prompts_csv = tmp_path / "said.csv"
        output = run_cli(
            *("replay", test_log.origin, "--home", HOME, "--model", model, "--prompts", prompts_csv)
        )
        assert "flatters" not in output
        output = run_cli("replay", test_log.origin, "--home", HOME, "--compare-model", model)
        assert [" 0 prompts," in line for line in output.splitlines() if "Replayed" in line] == [
            True,
            False,
        ]
        assert ",met" in prompts_csv.read_text()

        live.daemon.add_home(home, load_model(model))
        submit_control(tab, tab.get_by_role("button", name="Live"))
        for event in zip(test_log.times, test_log.sensors, test_log.values, strict=True):
            live.publish_event(*event)
        live.advance_clock(test_log.times[-1])
        text = wait_until(lambda: live.get_published_texts()[1:])[0]
        assert text in prompts_csv.read_text()
        expect(tab.locator("#entries")).to_contain_text(text)
