"""Scores all five CASAS ADL tasks, taught by the same five people and replayed with no marks."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import Log
from prompting.home import Home, parse_home
from prompting.onboarding.teach import teach_activity
from tests.onboarding.teach_scoring import (
    DEMONSTRATION_COUNT,
    MISSED,
    TAIL_SECONDS,
    Attempts,
)

SCORED_TASKS = "345"
SPLITS = {"all": slice(None), "development": slice(0, None, 2), "test": slice(1, None, 2)}
NEXT_ACTIVITY_DELAY = 30.0

type Rates = dict[str, list[bool]]


def join_logs(logs: Sequence[Log], offsets: Sequence[float] = ()) -> Log:
    """Return the events of `logs` as one unmarked log, each shifted by its entry in `offsets`."""
    shifted = zip(logs, offsets or [0.0] * len(logs), strict=True)
    return Log(
        logs[0].name,
        [time + offset for log, offset in shifted for time in log.times],
        [sensor for log in logs for sensor in log.sensors],
        [value for log in logs for value in log.values],
    )


def teach_all_tasks(normal: Attempts, people: list[int], text: str, extra: Sequence[Log]) -> Home:
    """Teach each task in turn, from the marked logs of `people` and the unmarked logs `extra`."""
    logs = [*(normal[task][person] for person in people for task in MISSED), *extra]
    for task in MISSED:
        text = teach_activity(logs, text, task).text
    return parse_home(text)


def list_prompts(home: Home, log: Log) -> list[Prompt]:
    """Replay `log` with no marks, followed by `TAIL_SECONDS` of stillness."""
    engine = Engine(home)
    decisions = [*play(engine, log), *engine.advance(log.times[-1] + TAIL_SECONDS)]
    return [decision for decision in decisions if isinstance(decision, Prompt)]


def _is_caught(home: Home, task: str, prompts: list[Prompt], attempt: Log) -> bool:
    sensors, state = MISSED[task]
    steps = (
        home.activities[task].get_step(prompt.step)
        for prompt in prompts
        if prompt.activity == task and prompt.time >= attempt.times[0]
    )
    return any(step and step.state == state and set(step.evidence) <= sensors for step in steps)


def _score_person(home: Home, logs: dict[str, Log], is_error: bool, rates: Rates) -> None:
    """Append the results for one person's attempts to `rates`, by condition, metric and task."""
    session_prompts = list_prompts(home, join_logs(list(logs.values())))
    for task in SCORED_TASKS if is_error else MISSED:
        log, call = logs[task], logs["1"]
        offset = log.times[-1] + NEXT_ACTIVITY_DELAY - call.times[0]
        prompts_by_condition = {
            "stillness": list_prompts(home, log),
            "session": [prompt for prompt in session_prompts if prompt.activity == task],
        }
        if task in SCORED_TASKS:
            prompts = list_prompts(home, join_logs([log, call], [0, offset]))
            prompts_by_condition["call"] = [prompt for prompt in prompts if prompt.activity != "1"]
        for condition, prompts in prompts_by_condition.items():
            if is_error:
                rates[f"{condition} caught {task}"].append(_is_caught(home, task, prompts, log))
            else:
                rates[f"{condition} false {task}"].append(bool(prompts))


def measure_unmarked(
    normal: Attempts, errors: Attempts, text: str, draws: int, seed: int = 0, split: str = "all"
) -> dict[str, float]:
    """Return the mean of each "CONDITION METRIC TASK", on people other than the teachers.

    The conditions are an attempt followed by `stillness`, one followed by the person's phone
    `call`, and the person's whole `session` as recorded. The metrics are `caught` and `false`.
    """
    rates: Rates = defaultdict(list)
    people = range(len(normal["1"]))[SPLITS[split]]
    for draw in range(draws):
        teachers = random.Random(f"{seed} {draw}").sample(people, DEMONSTRATION_COUNT)
        home = teach_all_tasks(normal, teachers, text, [])
        for person in (person for person in people if person not in teachers):
            _score_person(home, {task: normal[task][person] for task in MISSED}, False, rates)
        for person in range(len(errors["1"]))[SPLITS[split]]:
            _score_person(home, {task: errors[task][person] for task in MISSED}, True, rates)
    return {key: mean(values) for key, values in rates.items()}


def compute_task_mean(rates: dict[str, float], condition: str, metric: str) -> float:
    """Return the mean of `metric` over `SCORED_TASKS`."""
    return mean(rates[f"{condition} {metric} {task}"] for task in SCORED_TASKS)
