"""`evaluate`: cross-validate the whole pipeline by person."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from prompting.classifier.model import Model
from prompting.engine.decisions import Prompt
from prompting.evaluation.annotated_steps import AnnotatedSteps
from prompting.evaluation.cross_validation import train_fold_models
from prompting.evaluation.metrics import SystemMetrics
from prompting.evaluation.replay import Replay, replay
from prompting.evaluation.tables import build_summary_frame
from prompting.evaluation.tracking import compute_tracking_accuracy, count_correct_next_steps
from prompting.home import Home
from prompting.training.dataset import Dataset, LogInput, resolve_logs
from prompting.training.folds import assign_people, split_into_segments
from prompting.training.support import LEVEL_NAMES, infer_support_levels

MODE_NAMES = frozendict({True: "told of starts and ends", False: "sensors alone"})
"""The system name for each value of `use_activity_marks`."""
SUPPORT_LEVELS_SYSTEM = "told, with each person's level"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`. Each table is computed on first access."""

    replays: dict[str, Replay]
    """The cross-validated replays, by the values of `MODE_NAMES`."""
    dataset: Dataset
    by_person: bool
    """False if the folds are time spans of one person."""
    models: list[Model]
    """For each log, the model that was trained without it."""

    @cached_property
    def systems(self) -> dict[str, SystemMetrics]:
        """The metrics of the model in each mode, and of the baselines. Empty with no cues."""
        study = self.replays[MODE_NAMES[True]].study
        if not study.ground_truths:
            return {}
        systems = {}
        if self.dataset.cued_activities:
            systems[SUPPORT_LEVELS_SYSTEM] = study.score_prompts(self._replay_with_support_levels())
        systems |= {name: result.metrics for name, result in self.replays.items()}
        return systems | study.baselines

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each system, with its counts, measures and their 95% intervals."""
        return build_summary_frame(self.systems)

    @cached_property
    def by_activity(self) -> pd.DataFrame:
        """`summary` for each cued activity, with a fixed-delay baseline optimised for it."""
        study = self.replays[MODE_NAMES[True]].study
        frames = {}
        for activity in self.dataset.cued_activities:
            systems = {
                name: self.systems[name].select_activities([activity])
                for name in [*self.replays, SUPPORT_LEVELS_SYSTEM]
            }
            systems["fixed time"] = study.score_fixed_delays([activity])
            frames[activity] = build_summary_frame(systems)
        return pd.concat(frames, names=["activity"]) if frames else pd.DataFrame()

    @cached_property
    def tracking(self) -> pd.DataFrame:
        """Activity and step accuracy, and how often a prompt named the next step, by mode."""
        columns = {}
        for name, result in self.replays.items():
            decisions = (run.decisions for run in result.runs)
            accuracy = compute_tracking_accuracy(result.logs, decisions, self.dataset.layout)
            columns[name] = accuracy | count_correct_next_steps(result.metrics)
        return pd.DataFrame(columns)

    @cached_property
    def steps(self) -> AnnotatedSteps:
        """The paper's experiment on these logs."""
        return AnnotatedSteps(self.dataset)

    def _replay_with_support_levels(self) -> list[list[Prompt]]:
        """Return each log's prompts with activity marks, at each activity's inferred `support`."""
        base = self.replays[MODE_NAMES[True]]
        levels, people = infer_support_levels(self.dataset), assign_people(base.logs)
        prompts_by_log: list[list[Prompt]] = [[] for _ in base.logs]
        for level in LEVEL_NAMES:
            level_people = {person for (person, _), value in levels.items() if value == level}
            log_indices = [index for index, person in enumerate(people) if person in level_people]
            runs = [base.runs[index] for index in log_indices]
            if log_indices and level != base.home.support:
                home = base.home.model_copy(update={"support": level})
                logs = [base.logs[index] for index in log_indices]
                models = [self.models[index] for index in log_indices]
                runs = replay(logs, home, models, told=True).runs
            for index, run in zip(log_indices, runs, strict=True):
                prompts_by_log[index] += [
                    prompt
                    for prompt in run.prompts
                    if levels.get((people[index], prompt.activity)) == level
                ]
        return prompts_by_log

    def __repr__(self) -> str:
        parts = [f"Evaluation {describe_folds(self.by_person).lower()}"]
        if self.dataset.cued_activities:
            for name, result in self.replays.items():
                parts.append(f"F1 {result.metrics.totals.f1:.2f} {name}")
        return f"<{'; '.join(parts)}>"


def evaluate(
    logs: LogInput,
    home: Home,
    on_progress: Callable[[int], object] = lambda _: None,
    **options: Any,
) -> Evaluation:
    """Train once per fold of people, and replay each log with the model that excludes its fold.

    `options` are those of `train`. The logs of a single person are split into time spans instead.
    The values passed to `on_progress` add up to three times the number of logs.
    """
    logs = resolve_logs(logs, home)
    home = home.model_copy(update={"trial": None})  # a withheld prompt would count as a miss
    by_person = len(set(assign_people(logs))) > 1
    if not by_person:
        spans = split_into_segments(logs, by_person=False)
        logs = [replace(log, name=f"{span_index:06}") for span_index, log in spans]
    dataset = Dataset.from_logs(logs, home, by_person=True)
    models = train_fold_models(logs, home, on_progress, **options)
    replays = {
        name: replay(logs, home, models, use_activity_marks, on_progress=on_progress)
        for use_activity_marks, name in MODE_NAMES.items()
    }
    return Evaluation(replays, dataset, by_person, models)


def describe_folds(by_person: bool) -> str:
    """Return the heading that states what the held-out folds consist of."""
    if by_person:
        return "On people it has not seen (folds by person)"
    return "On spans of time it has not seen (of the same few people, which flatters it)"
