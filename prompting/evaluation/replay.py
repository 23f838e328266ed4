"""Run the engine over logs, at full speed and in parallel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from joblib import Parallel, delayed
lazy import pandas as pd

from prompting.classifier.explanation import compute_contributions, format_top_features
from prompting.classifier.model_file import Model, load_model
from prompting.engine.decisions import Alert, Decision, Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.engine.learned.detector import NeedInput, ScoreSample
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.evaluation.budgets import replay_all_budgets
from prompting.evaluation.metrics import Study, SystemMetrics
from prompting.evaluation.tables import Cell, Table, build_summary_frame
from prompting.events import Log
from prompting.features.step_features import get_feature_names
from prompting.formatting import format_count, translate
from prompting.home import Home
from prompting.training.dataset import LogInput, resolve_logs

EVENTS_PER_BATCH = 30_000
"""A job replays about this many events, which amortises the cost of sending it the model."""
PROMPT_COLUMNS = (
    "log", "time", "activity", "step", "level", "text", "reason", "verdict", "top_features",
)  # fmt: skip

type _Batch = list[tuple[Log, Model | None]]


@dataclass(frozen=True)
class LogRun:
    """The engine's output on one log."""

    decisions: list[Decision]
    thresholds: dict[float, float] = field(default_factory=dict)
    """The model's threshold for each of its budgets."""
    is_training_log: bool = False
    score_samples: list[ScoreSample] = field(default_factory=list)
    """Empty unless the replay was traced."""
    decisions_by_budget: dict[float, list[Decision]] = field(default_factory=dict)
    """Empty unless the replay was traced."""
    need_inputs: list[NeedInput] = field(default_factory=list)

    def find_need_input(self, prompt: Prompt) -> NeedInput | None:
        """Return the classifier's input for the need of `prompt`; None if a rule raised it."""
        matches = (
            item
            for item in self.need_inputs
            if item.need.since <= prompt.time
            and (item.need.activity, item.need.reason) == (prompt.activity, prompt.reason)
        )
        return max(matches, key=lambda item: item.need.since, default=None)

    @property
    def prompts(self) -> list[Prompt]:
        """The prompts, including those of shadow mode."""
        return [decision for decision in self.decisions if isinstance(decision, Prompt)]

    @property
    def alerts(self) -> list[Alert]:
        """The alerts, without their repeats."""
        return [
            decision
            for decision in self.decisions
            if isinstance(decision, Alert) and not decision.repeat
        ]


@dataclass(repr=False)
class Replay:
    """The result of `replay`: `runs[i]` is the engine's output on `logs[i]`."""

    home: Home
    logs: Sequence[Log]
    runs: list[LogRun]
    use_activity_marks: bool
    budget: float | None
    """The model's budget of false prompts per hour; None if there is no model."""
    fold_count: int = 0
    """The number of models if the replay was cross-validated, and otherwise 0."""
    source: str = ""
    """The names of the home and model files, which distinguish compared replays."""
    models: Sequence[Model | None] = ()
    """The model of each log."""
    top_features_cache: dict[tuple[int, float], str] = field(default_factory=dict)
    """By log index and the need's time. The views of a report share it."""

    @cached_property
    def study(self) -> Study:
        """The ground truth of `logs`."""
        return Study(self.logs, self.home)

    @cached_property
    def metrics(self) -> SystemMetrics:
        """The verdicts on the prompts."""
        return self.study.score_prompts([run.prompts for run in self.runs])

    @property
    def prompts(self) -> pd.DataFrame:
        """A row for each prompt, as `--prompts` writes them."""
        return self.build_prompts_table(self.study).to_frame()

    @property
    def alerts(self) -> pd.DataFrame:
        """A row for each alert, as `--alerts` writes them."""
        return self.build_alerts_table().to_frame()

    @property
    def summary(self) -> pd.DataFrame:
        """The metrics of this system and of the baselines. Empty if the logs have no cues."""
        if not self.study.ground_truths:
            return build_summary_frame({})
        return build_summary_frame({"this system": self.metrics} | self.study.baselines)

    def get_top_features(self, log_index: int, prompt: Prompt) -> str:
        """Name the features that raised the score of `prompt` most; empty for a rule's prompt."""
        if (need_input := self.runs[log_index].find_need_input(prompt)) is None:
            return ""
        model, key = self.models[log_index], (log_index, need_input.need.since)
        classifier = model.get_classifier(need_input.is_marked) if model else None
        if key not in self.top_features_cache and classifier and model and model.tracker:
            self.top_features_cache[key] = format_top_features(
                compute_contributions(classifier, need_input.vector),
                get_feature_names(model.tracker.layout),
            )
        return self.top_features_cache[key]

    def build_prompts_table(self, study: Study) -> Table:
        """Return a row for each prompt, with its verdict if `study` can score its log."""
        rows: list[list[Cell]] = []
        for log_index, (log, run) in enumerate(zip(self.logs, self.runs, strict=True)):
            verdicts = {}
            if ground_truth := study.ground_truths.get(log_index):
                scored_prompts = ground_truth.score_prompts(run.prompts).prompts
                verdicts = {scored.prompt: scored.verdict.value for scored in scored_prompts}
            for prompt in run.prompts:
                reason = translate(prompt.reason, self.home.language)
                content = (prompt.activity, prompt.step, prompt.level, prompt.text, reason)
                analysis = (verdicts.get(prompt, ""), self.get_top_features(log_index, prompt))
                rows.append([log.name, log.clock(prompt.time), *content, *analysis])
        return Table(list(PROMPT_COLUMNS), rows)

    def build_alerts_table(self) -> Table:
        """Return a row for each alert, at the time that it was first raised."""
        language = self.home.language
        rows: list[list[Cell]] = [
            [log.name, log.clock(alert.time), str(alert.kind), translate(alert.text, language)]
            for log, run in zip(self.logs, self.runs, strict=True)
            for alert in run.alerts
        ]
        return Table(["log", "time", "kind", "text"], rows)

    def describe_run(self) -> str:
        """Return a sentence with the replay's mode, and its counts of prompts and alerts."""
        mode = "from sensors alone"
        if self.use_activity_marks:
            mode = "told when each activity starts and ends"
        if self.fold_count:
            mode += f", cross-validated by person in {self.fold_count} folds"
        prompt_count = sum(len(run.prompts) for run in self.runs)
        alert_count = sum(len(run.alerts) for run in self.runs)
        suppressed_count = sum(
            isinstance(decision, Suppressed) for run in self.runs for decision in run.decisions
        )
        return (
            f"Replayed {format_count(len(self.logs), 'log')}, {mode}: "
            f"{format_count(prompt_count, 'prompt')}, {suppressed_count:,} held back, "
            f"{format_count(alert_count, 'alert')}."
        )

    def __repr__(self) -> str:
        return f"<{self.describe_run().rstrip('.')}>"


def replay(
    logs: LogInput,
    home: Home,
    model: Model | Sequence[Model] | None = None,
    told: bool = False,
    trace: bool = False,
    on_progress: Callable[[int], object] = lambda _: None,
) -> Replay:
    """Run a new engine over each of `logs`, by default with the model that `home` names.

    `model` may also be a list with one model per log. With `told`, the engine receives the activity
    boundaries. `trace` retains every score sample, and the decisions at each of the model's
    budgets. `on_progress` receives the log count of each finished batch.
    """
    logs = resolve_logs(logs, home)
    if isinstance(path := model or home.model, str | Path):
        model = load_model(path)
    models: Sequence[Model | None] = model if isinstance(model, Sequence) else [model] * len(logs)
    if len(models) != len(logs) or not all(isinstance(item, Model | None) for item in models):
        raise PromptingError(
            "model must be a Model, such as train(...).model, or a list with one for each log"
        )
    batches = list(_split_into_batches(list(zip(logs, models, strict=True))))
    parallel = Parallel(n_jobs=None if len(batches) > 1 else 1, return_as="generator")
    runs: list[LogRun] = []
    for batch_runs in parallel(
        delayed(_replay_batch)(batch, home, told, trace) for batch in batches
    ):
        runs += batch_runs
        on_progress(len(batch_runs))
    fold_count = len(set(map(id, models))) if isinstance(model, Sequence) else 0
    budget = models[0].budget if models[0] else None
    return Replay(home, logs, runs, told, budget, fold_count, models=models)


def _split_into_batches(pairs: _Batch) -> Iterator[_Batch]:
    start = event_count = 0
    for stop, (log, _) in enumerate(pairs, 1):
        event_count += len(log.times)
        if event_count >= EVENTS_PER_BATCH or stop == len(pairs):
            yield pairs[start:stop]
            start, event_count = stop, 0


def _replay_batch(batch: _Batch, home: Home, use_activity_marks: bool, trace: bool) -> list[LogRun]:
    return [_replay_log(log, home, model, use_activity_marks, trace) for log, model in batch]


def _replay_log(
    log: Log, home: Home, model: Model | None, use_activity_marks: bool, trace: bool
) -> LogRun:
    need_inputs: list[NeedInput] = []

    def run_engine() -> list[Decision]:
        engine = Engine(home, model, use_activity_marks)
        if engine.detector:
            engine.detector.need_inputs = need_inputs
        return list(play(engine, log, use_activity_marks))

    if model is None:
        return LogRun(run_engine())
    thresholds = {
        budget: model.get_threshold(budget, use_activity_marks) for budget in model.budgets
    }
    is_training_log = model.is_training_log(log)
    if not trace or model.tracker is None:
        return LogRun(run_engine(), thresholds, is_training_log, need_inputs=need_inputs)
    by_budget, score_samples, need_inputs = replay_all_budgets(log, home, model, use_activity_marks)
    return LogRun(
        by_budget[model.budget], thresholds, is_training_log, score_samples, by_budget, need_inputs
    )
