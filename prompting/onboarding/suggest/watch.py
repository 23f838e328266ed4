"""Fit the limit of each watch rule to a set of days."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from statistics import median

import numpy as np

from prompting.engine.background import BackgroundModel
from prompting.engine.rules.adaptive_limits import (
    clamp_value,
    compute_quantile,
    estimate_rising_deadline,
    estimate_stillness_limit,
)
from prompting.formatting import DAY, HOUR, MINUTE, _, format_hours_and_minutes, join_text, ngettext
from prompting.home import Home
from prompting.home.everyday import NoMovement
from prompting.home.room_kinds import is_room
from prompting.onboarding.suggest.history import (
    History,
    InferredSetting,
    format_time_of_day,
    format_window,
    format_yaml_duration,
)
from prompting.onboarding.suggest.night import NightFinder
from prompting.onboarding.suggest.occupancy import OccupancyTrace, Period
from prompting.onboarding.suggest.presence import Sleep

MIN_SAMPLE_DAYS = 4
"""With fewer days, the default limit is used, or the rule is omitted."""
MAX_STILLNESS_LIMITS = {"day": 6 * HOUR, "night": 12 * HOUR}
DOOR_MARGIN = 2 * HOUR
MIN_NIGHT_EXTENSION = 30 * MINUTE
MIN_ROOM_LIMIT = 70 * MINUTE
MIN_STAY_LIMIT = 90 * MINUTE
MAX_STAY_LIMIT = 150 * MINUTE
"""A room with longer apparent stays has an exit that no sensor covers."""


class WatchFinder:
    """Measures each day once, so that limits can be fitted to any subset of days."""

    def __init__(
        self,
        history: History,
        home: Home,
        trace: OccupancyTrace,
        sleeps: Mapping[date, Sleep],
        rising_times: Mapping[date, float],
    ) -> None:
        self.history, self.home, self.outings, self.sleeps = history, home, trace.outings, sleeps
        self._rising_times = rising_times
        times, rooms_moved = trace.movement_times, trace.movement_rooms
        is_alone = ~(trace.outings.get_mask(times) | history.visits.get_mask(times))
        is_up = is_alone & (rooms_moved != home.presence.bedroom) & (rooms_moved != "")
        self._night = NightFinder(history, times[is_up])
        self._stills = self._measure_stillness(trace.still_periods)
        rooms = sorted(set(history.rooms.tolist()) - {""})
        self._has_pet = BackgroundModel.from_home(home) is not None
        is_room_known = len(rooms) > 1 and not self._has_pet
        still_seconds = {
            room: sum(p.duration for p in trace.still_periods if p.room == room)
            for room in rooms
            if room != home.presence.bedroom and is_room_known
        }
        # A stay with no stillness is a sample too.
        periods = [*trace.still_periods, *(stay._replace(duration=0.0) for stay in trace.stays)]
        # Sooner or later they will sleep in the room where they sit most.
        self._room_stills = {
            room: self._measure_stillness(p for p in periods if p.room == room)["day"]
            for room in sorted(sorted(still_seconds, key=still_seconds.__getitem__)[:-1])
        }
        self._stays = {
            room: self._measure_stays(stay for stay in trace.stays if stay.room == room)
            for room in rooms
            if is_room(room, "bathroom") and len(rooms) > 1
        }

    def find_rules(self, days: Sequence[date]) -> Iterator[InferredSetting]:
        """Yield the watch rules that `days` support."""
        presence = self.home.presence
        sleeps = [self.sleeps[day] for day in days if day in self.sleeps]
        # A day whose night was not spent at home says nothing about getting up.
        risings = [
            self._rising_times[d] for d in days if d in self._rising_times and d in self.sleeps
        ]
        if presence.night and presence.bedroom and len(risings) >= MIN_SAMPLE_DAYS:
            by = format_time_of_day(
                clamp_value(estimate_rising_deadline(risings), 8 * HOUR, 14 * HOUR)
            )
            earliest, latest = format_time_of_day(min(risings)), format_time_of_day(max(risings))
            evidence = _(
                "up between {earliest} and {latest}, on {count} days",
                earliest=earliest,
                latest=latest,
                count=len(risings),
            )
            yield InferredSetting(("watch", "not_up"), {"by": by, "adapt": True}, evidence)
        has_motion = bool(self.history.motion.any())
        if has_motion:
            yield self._fit_no_movement(days)
        for room, by_day in self._stays.items():
            stays = [by_day[day] for day in days if day in by_day]
            if len(stays) >= MIN_SAMPLE_DAYS:
                after = max(MIN_STAY_LIMIT, 1.5 * compute_quantile(stays, 0.9) + 30 * MINUTE)
                if after <= MAX_STAY_LIMIT:
                    longest = format_hours_and_minutes(max(stays))
                    evidence = _(
                        "the longest stay was {duration}, in {count} days",
                        duration=longest,
                        count=len(stays),
                    )
                    yield InferredSetting(
                        ("watch", "too_long", room),
                        {"after": format_yaml_duration(after)},
                        evidence,
                    )
        if presence.night and presence.bedroom:
            yield from self._night.find_rules(days)
        if presence.outer_doors:
            yield self._fit_night_door(days, sleeps)
        if presence.outer_doors and has_motion:
            yield self._fit_not_back(days)

    def _measure_stillness(self, periods: Iterable[Period]) -> dict[str, dict[date, float]]:
        """Return the longest of `periods` on each day, by day and by night."""
        history, night = self.history, self.home.presence.night or self.home.policy.quiet
        max_durations: dict[str, dict[date, float]] = {"day": {}, "night": {}}
        for start, duration, _room in periods:
            window = night.get_next_occurrence(start, self.home.zone) if night else None
            at_night = window is not None and window[0] <= start
            # A night belongs to the day on which it ends.
            day = history.get_date(start + at_night * 6 * HOUR)
            by_day = max_durations["night" if at_night else "day"]
            by_day[day] = max(by_day.get(day, 0.0), duration)
        return max_durations

    def _measure_stays(self, stays: Iterable[Period]) -> dict[date, float]:
        max_durations: dict[date, float] = {}
        for start, duration, _room in stays:
            day = self.history.get_date(start)
            max_durations[day] = max(max_durations.get(day, 0.0), duration)
        return max_durations

    def _fit_room_limits(self, days: Sequence[date], day_limit: float) -> dict[str, str]:
        """Return a limit below `day_limit` for each room in which they never rested by day."""
        limits = {}
        for room, by_day in self._room_stills.items():
            maxima = [by_day[day] for day in days if day in by_day]
            if len(maxima) >= MIN_SAMPLE_DAYS:
                limit = max(MIN_ROOM_LIMIT, 1.5 * max(maxima) + 30 * MINUTE)
                if limit <= day_limit - 15 * MINUTE:
                    limits[room] = format_yaml_duration(limit)
        return limits

    def _fit_no_movement(self, days: Sequence[date]) -> InferredSetting:
        defaults = NoMovement()
        limits, observations = {"day": defaults.after, "night": defaults.at_night}, []
        for part, by_day in self._stills.items():
            if len(longest := [by_day[day] for day in days if day in by_day]) >= MIN_SAMPLE_DAYS:
                limits[part] = min(
                    estimate_stillness_limit(longest, self._has_pet), MAX_STILLNESS_LIMITS[part]
                )
                usual = format_hours_and_minutes(compute_quantile(longest, 0.8))
                observations.append(
                    _("{duration} by day", duration=usual)
                    if part == "day"
                    else _("{duration} by night", duration=usual)
                )
        # They may go to bed early, or sleep more soundly than in these few nights.
        night = max(limits["night"], limits["day"] + MIN_NIGHT_EXTENSION)
        value = {
            "after": format_yaml_duration(limits["day"]),
            "at_night": format_yaml_duration(night),
            **({"rooms": rooms} if (rooms := self._fit_room_limits(days, limits["day"])) else {}),
            "adapt": True,
        }
        evidence = _(
            "on 4 days in 5, never still at home for more than {durations}",
            durations=join_text(_(", or "), observations),
        )
        return InferredSetting(
            ("watch", "no_movement"),
            value,
            evidence if observations else _("the default limits, until there are more days"),
        )

    def _fit_night_door(self, days: Sequence[date], sleeps: Sequence[Sleep]) -> InferredSetting:
        history = self.history
        start = clamp_value(
            median(s.bedtime for s in sleeps) + HOUR / 2 if sleeps else -HOUR, -HOUR, 0.0
        )
        end = clamp_value(
            median(s.rising_time for s in sleeps) - HOUR if sleeps else 0.0, 5 * HOUR, 5.5 * HOUR
        )
        opened = np.isin(history.sensors, self.home.presence.outer_doors) & history.active
        opened &= ~history.visits.get_mask(history.times)
        uses = [
            history.get_time_of_day(timestamp, day)
            for timestamp in history.times[opened].tolist()
            if (day := history.get_date(timestamp + 6 * HOUR)) in days
        ]
        # Their own late evenings and early mornings are left out, but never the depth of the night.
        start = max(
            [start, *(timestamp + 15 * MINUTE for timestamp in uses if timestamp < 0.75 * HOUR)]
        )
        end = min(
            [end, *(timestamp - 15 * MINUTE for timestamp in uses if timestamp > 4.25 * HOUR)]
        )
        count = sum(start <= timestamp < end for timestamp in uses)
        evidence = (
            ngettext(
                "the outer door was opened once in these hours, in {nights} nights",
                "the outer door was opened {count} times in these hours, in {nights} nights",
                count,
                nights=len(days),
            )
            if count
            else _(
                "the outer door was never opened in these hours, in {nights} nights",
                nights=len(days),
            )
        )
        # Someone who uses the door near these hours will use it within them, so only a failure
        # to return is alerted.
        is_used = any(start - DOOR_MARGIN <= timestamp < end + DOOR_MARGIN for timestamp in uses)
        value = {"between": format_window(start, end), "after": "5m" if is_used else "0s"}
        return InferredSetting(("watch", "night_door"), value, evidence)

    def _fit_not_back(self, days: Sequence[date]) -> InferredSetting:
        spans = zip(self.outings.starts.tolist(), self.outings.ends.tolist(), strict=True)
        durations = [
            back - left
            for left, back in spans
            if back - left < DAY / 2 and self.history.get_date(left) in days
        ]
        longest = max(durations, default=0.0)
        after = clamp_value(1.25 * longest + HOUR, 6 * HOUR, DAY / 2)
        duration = format_hours_and_minutes(longest)
        evidence = _(
            "the longest of {count} outings, trips aside, took {duration}",
            count=len(durations),
            duration=duration,
        )
        return InferredSetting(
            ("watch", "not_back"),
            {"after": format_yaml_duration(after, 30)},
            evidence if durations else _("no outing was seen"),
        )
