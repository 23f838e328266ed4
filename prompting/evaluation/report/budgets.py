"""The replays at each prompt budget that the report offers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from prompting.evaluation.metrics import Study, SystemMetrics
from prompting.evaluation.replay import Replay


@dataclass(frozen=True)
class BudgetView:
    """The replays, by system name, from which the report shows one budget."""

    budget: float | None
    """None if each system is at its own model's budget."""
    replays: dict[str, Replay]
    study: Study

    @property
    def key(self) -> str:
        """The value of `budget` in the report's URL fragment."""
        return "own" if self.budget is None else f"{self.budget:g}"

    @cached_property
    def metrics(self) -> dict[str, SystemMetrics]:
        """The metrics by system name. Empty if nothing can be scored."""
        if not self.study.ground_truths:
            return {}
        return {
            name: self.study.score_prompts([run.prompts for run in replay.runs])
            for name, replay in self.replays.items()
        }


def build_budget_views(
    replays: Mapping[str, Replay], study: Study
) -> tuple[list[BudgetView], BudgetView]:
    """Return a view for each traced budget, and the view that shows `replays` as they ran."""
    model_budgets = {replay.budget for replay in replays.values()} - {None}
    default_budget = model_budgets.pop() if len(model_budgets) == 1 else None
    traced_budgets = {
        budget for replay in replays.values() for budget in replay.runs[0].decisions_by_budget
    }
    budgets: list[float | None] = [*sorted(traced_budgets)]
    if default_budget not in budgets:
        budgets.insert(0, default_budget)
    views = {
        budget: BudgetView(
            budget,
            {name: _select_budget(replay, budget) for name, replay in replays.items()},
            study,
        )
        for budget in budgets
    }
    return list(views.values()), views[default_budget]


def _select_budget(replay: Replay, budget: float | None) -> Replay:
    """Return `replay` with its decisions at `budget`; unchanged if it has no threshold for that."""
    if budget is None or any(budget not in run.decisions_by_budget for run in replay.runs):
        return replay
    runs = [replace(run, decisions=run.decisions_by_budget[budget]) for run in replay.runs]
    return replace(replay, runs=runs, budget=budget)
