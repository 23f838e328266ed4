"""Learn a start from a carer's confirmed intervals, and compare it with the home's present rule."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from prompting.classifier.learned_start import TrialCounts
from prompting.classifier.model import Model, create_start_model
from prompting.engine.timestamps import Span
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home import Home
from prompting.training.balancing import Balancer, validate_balancer
from prompting.training.dataset import LogInput, resolve_logs
from prompting.training.defaults import DEFAULT_BALANCER
from prompting.training.initiation.days import create_layout, sample_logs, split_into_days
from prompting.training.initiation.fit import fit_start, validate_start
from prompting.training.initiation.recogniser import InsufficientDataError
from prompting.training.initiation.schedule import fit_clock_window
from prompting.training.initiation.trials import count_trial_prompts


@dataclass(frozen=True)
class StartComparison:
    """A learned start, and its prompts beside those of the present rule on the same days."""

    model: Model
    """With it, the engine uses the learned start in place of the present rule, if it is proven."""
    learned: TrialCounts
    present: TrialCounts

    @property
    def is_better(self) -> bool:
        """Whether the learned start is proven, and its errors cost less than the present rule's."""
        return self.learned.is_proven and self.learned.utility > self.present.utility


def learn_start(
    logs: LogInput,
    home: Home,
    rule_id: str,
    intervals: Iterable[Span],
    model: Model | None = None,
    *,
    balancer: Balancer = DEFAULT_BALANCER,
) -> StartComparison:
    """Learn the start of the routine or activity `rule_id` from its confirmed `intervals`.

    Each interval is a pair of Unix times. Only the days that have one are used, so an unconfirmed
    day is not an omission. `model` is the home's present model; the result retains the rest
    of it.
    """
    validate_balancer(balancer)
    logs, intervals = resolve_logs(logs, home), sorted(intervals)
    if invalid := [(start, end) for start, end in intervals if not start < end]:
        raise PromptingError(f"an interval must end after its start, unlike {invalid[0]}")
    activity = home.activities.get(rule_id)
    if not (rule_id in home.routines or (activity and activity.has_learned_start)):
        raise PromptingError(
            f'home "{home.name}" has no routine "{rule_id}", and no such activity with '
            "`start: learned`"
        )
    validate_start(home, rule_id)
    layout, sampled_logs = create_layout(home), []
    for sampled in sample_logs(logs, home, layout):
        first_time, last_time = sampled.log.times[0], sampled.log.times[-1]
        logged = [(start, end) for start, end in intervals if first_time <= start <= last_time]
        sampled_logs.append(replace(sampled, intervals={**sampled.intervals, rule_id: logged}))
    days = [day for day in split_into_days(sampled_logs, rule_id, home.zone) if day.intervals]
    try:
        start = fit_start(home, rule_id, layout, days, balancer)
    except InsufficientDataError as error:
        raise PromptingError(
            _('the start of "{name}" cannot be learned: {reason}', name=rule_id, reason=error)
        ) from error
    present_start = model.starts.get(rule_id) if model else None
    present_model = create_start_model({rule_id: present_start}) if present_start else None
    trials = [(day, present_model) for day in days]
    present_counts = count_trial_prompts(home, rule_id, trials, fit_clock_window(days))
    base_model = model or create_start_model({})
    new_model = replace(base_model, starts=base_model.starts | {rule_id: start})
    return StartComparison(new_model, start.held_out_counts, present_counts)
