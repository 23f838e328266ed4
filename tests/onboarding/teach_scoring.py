"""Scores one activity, taught from five normal CASAS ADL attempts, on the other attempts."""

import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import Home, Step, parse_home
from prompting.home.yaml_editor import edit_home
from prompting.logs import read_logs
from prompting.onboarding.teach import mark_whole_log, teach_activity

SHIPPED = Path(__file__).parents[2] / "configs/casas-adl.yaml"
DEMONSTRATION_COUNT = 5
TAIL_SECONDS = 20 * 60
"""With no End mark, only time shows that a step was missed, so the clock runs on for this long."""
WATER = {"AD1-B", "AD1-C"}
MISSED = {
    "1": (set(), "on"),  # a wrong number, which no sensor shows
    "2": (WATER, "off"),
    "3": ({"AD1-A"}, "off"),
    "4": ({"I06"}, "on"),
    "5": (WATER, "on"),
}
"""The sensors and state of the step that each task's scripted error leaves out."""

Attempts = dict[str, list[Log]]
Teacher = Callable[[list[Log], str, str], Home]
RatesByTask = dict[str, dict[str, float]]


def read_attempts(directory: Path) -> Attempts:
    """Return each task's files, each marked as one attempt."""
    logs = read_logs(sorted(directory.glob("p*.t[1-5]"))).logs
    return {t: [mark_whole_log(log, t) for log in logs if log.name[-1] == t] for t in MISSED}


def read_sensors_only_home() -> str:
    """Return the shipped home without its activities, which were written knowing the errors."""
    return edit_home(SHIPPED.read_text(), {("activities",): None})


def build_taught_home(logs: list[Log], text: str, task: str) -> Home:
    """Return the home that `prompting teach` writes."""
    return parse_home(teach_activity(logs, text, task).text)


def build_baseline_home(logs: list[Log], text: str, task: str) -> Home:
    """The baseline: require each sensor that all five turned on, and off if all left it so."""
    home, steps = parse_home(text), []
    for name, sensor in home.sensors.items():
        states = [
            [sensor.is_active(v) for s, v in zip(log.sensors, log.values, strict=True) if s == name]
            for log in logs
        ]
        if sensor.kind != "motion" and all(any(attempt_states) for attempt_states in states):
            steps.append({"id": name, "evidence": name})
            if all(attempt_states[-1] is False for attempt_states in states):
                steps.append({"id": f"{name} off", "evidence": name, "state": "off"})
    activity = {"order": "any", "patience": "15m", "steps": steps}
    return parse_home(edit_home(text, {("activities", task): activity}))


def _get_prompted_steps(home: Home, task: str, log: Log, use_marks: bool) -> list[Step]:
    if task not in home.activities:
        return []
    engine = Engine(home)
    decisions = list(play(engine, log, use_marks))
    if not use_marks:
        decisions += engine.advance(log.times[-1] + TAIL_SECONDS)
    prompts = [d for d in decisions if isinstance(d, Prompt) and d.activity == task]
    return [step for prompt in prompts if (step := home.activities[task].get_step(prompt.step))]


def measure_teaching(
    normal: Attempts,
    errors: Attempts,
    text: str,
    teacher: Teacher = build_taught_home,
    use_marks: bool = True,
    draws: int = 20,
    seed: int = 0,
    tasks: str = "12345",
) -> RatesByTask:
    """Return each task's mean fraction of attempts with a prompt. Failed teaching gives none."""
    results: RatesByTask = {}
    for task in tasks:
        sensors, state = MISSED[task]
        rates = defaultdict(list)
        for draw in range(draws):
            training_logs = random.Random(f"{seed} {task} {draw}").sample(
                normal[task], DEMONSTRATION_COUNT
            )
            try:
                home = teacher(training_logs, text, task)
            except PromptingError:
                home = parse_home(text)
            held_out_logs = [log for log in normal[task] if log not in training_logs]
            rates["false"] += [
                bool(_get_prompted_steps(home, task, log, use_marks)) for log in held_out_logs
            ]
            for log in errors[task]:
                steps = _get_prompted_steps(home, task, log, use_marks)
                hit = any(s.state == state and set(s.evidence) <= sensors for s in steps)
                rates["hit"].append(hit)
            if not use_marks:
                rest = [log for other in normal if other != task for log in normal[other]]
                rates["elsewhere"] += [
                    bool(_get_prompted_steps(home, task, log, use_marks)) for log in rest
                ]
        results[task] = {metric: mean(values) for metric, values in rates.items()}
    return results


def compute_mean_rate(rates: RatesByTask, tasks: str, metric: str) -> float:
    """Return the mean of `metric` over `tasks`."""
    return mean(rates[task][metric] for task in tasks)
