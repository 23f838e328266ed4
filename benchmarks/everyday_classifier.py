"""The prompt classifier applied to meals: as-of-now features, balanced with wRACOG.

It is trained on the home's own history, with each day's meal removed to form the minority class. It
has the same meals, rooms and outings as the rule, and decides only whether and when to prompt.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from prompting.engine.rules.routine import MEAL_OUT_SECONDS, PROMPT_DELAY
from prompting.events import Log
from prompting.formatting import HOUR, MINUTE
from prompting.home import Home
from prompting.home.everyday import Routine, Watch
from prompting.onboarding.suggest.history import History
from prompting.onboarding.suggest.occupancy import OccupancyTrace
from prompting.onboarding.suggest.routines import BOUT_MINUTES, RoutineFinder
from racog import WRACOG

Minutes = NDArray[np.float64]


class MealClassifiers:
    """One classifier for each meal that the home prompts for."""

    def __init__(self, home: Home, history: Log) -> None:
        self.home = home.model_copy(update={"routines": {}, "watch": Watch()})
        days = list(self._iter_days(history))
        self.meals = {
            id: routine for id, routine in home.routines.items() if routine.meal and routine.prompt
        }
        self.models = {id: self._fit_classifier(meal, days) for id, meal in self.meals.items()}

    def iter_scores(self, log: Log) -> Iterator[tuple[str, Minutes, Minutes]]:
        """Yield each meal's candidate prompt times on each day, with their scores."""
        for midnight, spent, out in self._iter_days(log):
            for id, meal in self.meals.items():
                minutes, rows = _build_features(meal, spent, out)
                settled = (
                    _compute_rolling_sum(spent + out, int(PROMPT_DELAY / MINUTE))[minutes] == 0
                )
                is_eligible = (
                    settled & (rows[:, -1] < MEAL_OUT_SECONDS / HOUR) & (minutes >= 7 * 60)
                )
                yield (
                    id,
                    midnight + minutes[is_eligible] * MINUTE,
                    self.models[id].predict_proba(rows)[is_eligible, 1],
                )

    def _iter_days(self, log: Log) -> Iterator[tuple[float, Minutes, Minutes]]:
        history = History(log, self.home)
        dates: set[date] = set(map(history.get_date, history.times[::20].tolist()))
        history.days = sorted(dates | {history.get_date(history.end)})
        outings = OccupancyTrace.from_history(history, self.home).outings
        finder = RoutineFinder(history, self.home, outings)
        for day, spent in finder.spent.get(finder.kitchens, {}).items():
            midnight = history.get_timestamp(day, 0)
            yield midnight, spent, outings.get_mask(midnight + np.arange(1440) * MINUTE) * 1.0

    def _fit_classifier(
        self, meal: Routine, days: list[tuple[float, Minutes, Minutes]]
    ) -> LogisticRegression:
        ordinary, missed = [], []
        for _, spent, out in days:
            minutes, rows = _build_features(meal, spent, out)
            ordinary.append(rows[::3])
            end = minutes[_compute_rolling_sum(spent, BOUT_MINUTES)[minutes].argmax()]
            if _compute_rolling_sum(spent, BOUT_MINUTES)[end] >= 0.6 * meal.takes:
                cut = spent.copy()
                cut[end + 1 - BOUT_MINUTES : end + 1] = 0
                missed.append(
                    _build_features(meal, cut, out)[1][(minutes > end) & (minutes < end + 120)][::3]
                )
        rows = np.vstack([*ordinary, *missed])
        labels = np.arange(len(rows)) >= sum(map(len, ordinary))
        sampler = WRACOG(estimator=LogisticRegression(), random_state=0)
        return LogisticRegression().fit(*sampler.fit_resample(rows, labels.astype(int)))


def _compute_rolling_sum(values: Minutes, minutes: int) -> Minutes:
    return np.convolve(values, np.ones(minutes))[: len(values)]


def _build_features(
    meal: Routine, spent: Minutes, out: Minutes
) -> tuple[NDArray[np.int_], Minutes]:
    """Return features for every five minutes: hour, activity so far, busiest hour, time out."""
    opens, closes = (at.hour * 60 + at.minute for at in meal.window)
    minutes = np.arange(opens + 5, min(closes + int(meal.wait / MINUTE), 22 * 60), 5)
    since = np.arange(1440) >= opens
    columns = (
        (np.arange(1440) - closes) / 60,
        np.cumsum(spent * since) / meal.takes,
        np.maximum.accumulate(_compute_rolling_sum(spent * since, 60)) / meal.takes,
        np.cumsum(out * since) / 60,
    )
    return minutes, np.column_stack(columns)[minutes]
