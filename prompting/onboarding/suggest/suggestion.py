"""Collect the inferred settings, forecast them on held-out days, and add them to the home file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from prompting.engine.decisions import Decision
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.formatting import DAY, _, capitalize_first, end_sentence, translate
from prompting.home import Home, parse_home
from prompting.home.everyday import PresenceSettings, Routine, Watch
from prompting.home.values import KeyPath
from prompting.home.yaml_editor import Commented, edit_home
from prompting.onboarding.suggest.background import (
    Household,
    describe_pet,
    describe_second_person,
    find_empty_periods,
    fit_background,
)
from prompting.onboarding.suggest.history import (
    MAX_HISTORY_DAYS,
    History,
    InferredSetting,
    merge_recent_logs,
)
from prompting.onboarding.suggest.next_sensor import SensorAdvice, choose_next_sensor
from prompting.onboarding.suggest.occupancy import OccupancyTrace
from prompting.onboarding.suggest.presence import (
    Sleep,
    find_bedroom,
    find_night,
    find_outer_doors,
    find_rising_times,
    find_sleeps,
)
from prompting.onboarding.suggest.routines import MEALS, RoutineFinder, disable_prompts
from prompting.onboarding.suggest.schedules import (
    ScheduleProposal,
    add_schedule,
    find_schedules,
    find_visit_intervals,
)
from prompting.onboarding.suggest.watch import WatchFinder
from prompting.summaries.forecast import RuleForecast, compute_forecast, get_rule_id, get_rule_names

MIN_HISTORY_DAYS, MIN_DAYS_FOR_ROUTINES, RECOMMENDED_DAYS = 3, 5, 7
FOLD_COUNT = 5
MAX_MEAL_PROMPT_RATE, MAX_BREAKFAST_PROMPT_RATE = 0.25, 0.35
"""A meal that would be prompted on a larger fraction of its training days is only tracked.

Time in the kitchen after rising is seldom anything but breakfast, so it needs less evidence.
"""
_PRESENCE_NAMES = {
    "outer_doors": _("outer doors"),
    "bedroom": _("bedroom"),
    "night": _("night"),
    "background": _("background"),
}


@dataclass(frozen=True)
class Finding:
    """One inferred setting, and whether it was written."""

    key_path: KeyPath
    """Its location in the home file."""
    name: str
    value: Any
    """In the form in which it is written."""
    evidence: str
    written: bool
    """False: the file already had this setting, which is retained, or it `is_offer`."""
    forecast: RuleForecast | None
    is_offer: bool = False
    """It was not written because it is uncertain, and the user may add it."""

    @property
    def setting(self) -> str:
        """The value on one line, with the home file's keys."""
        value = self.value if isinstance(self.value, dict) else {self.key_path[-1]: self.value}
        return "; ".join(f"{key}: {_format_value(v)}" for key, v in value.items() if key != "adapt")


@dataclass(frozen=True)
class Suggestion:
    """The new text of a home file, and the report for the user."""

    text: str
    days: int
    """The number of ordinary days at home in the history."""
    findings: list[Finding]
    forecast: list[RuleForecast]
    """For every rule of the new file, inferred or not."""
    notes: list[str]
    """What could not be inferred, and why."""
    household: Household
    next_sensor: SensorAdvice | None


class _PresenceFindings(NamedTuple):
    settings: list[InferredSetting]
    schedules: list[ScheduleProposal]
    household: Household
    trace: OccupancyTrace
    sleeps: dict[date, Sleep]


def suggest_settings(logs: Sequence[Log], text: str, source: str = "home file") -> Suggestion:
    """Add the settings inferred from `logs` to the home file `text`. No file is written.

    Existing settings are retained. Raise `PromptingError` if `text` is invalid, or if the history
    is too short.
    """
    original = parse_home(text, source)
    history = _build_history(logs, original)
    presence_settings, schedules, household, trace, sleeps = _find_presence(history, original)
    days = history.days
    offers = [setting for setting, is_certain in schedules if not is_certain]
    presence_settings += [setting for setting, _ in schedules]
    home = _apply_new_settings(original, presence_settings)
    routines = RoutineFinder(history, home, trace.outings)
    rules = list(routines.find_routines(days)) if len(days) >= MIN_DAYS_FOR_ROUTINES else []
    meal_home = _apply_settings(_remove_rules(home), [r for r in rules if r.value.get("meal")])
    decisions = history.replay_home(meal_home)
    rules = _disable_irregular_meals(rules, compute_forecast(meal_home, decisions, len(days)))
    rising_times = find_rising_times(history, decisions)
    watch = WatchFinder(history, home, trace, sleeps, rising_times)
    rules += watch.find_rules(days)
    new = [setting for setting in presence_settings + rules if not _has_setting(original, setting)]
    new = [setting for setting in new if setting not in offers]
    home = _apply_settings(original, new)

    rates = _compute_held_out_forecast(history, home, rules, routines, watch)
    by_rule, names = (
        {rate.rule: rate for rate in rates},
        _PRESENCE_NAMES | get_rule_names(_apply_settings(home, rules)),
    )
    findings = [
        Finding(
            setting.key_path,
            names.get(get_rule_id(setting.key_path), str(setting.key_path[-1]).replace("_", " ")),
            setting.value,
            setting.evidence,
            written=setting in new,
            forecast=by_rule.get(get_rule_id(setting.key_path)),
            is_offer=setting in offers,
        )
        for setting in presence_settings + rules
    ]
    changes = {
        setting.key_path: Commented(
            setting.value,
            translate(end_sentence(capitalize_first(setting.evidence)), home.language),
        )
        for setting in new
    }
    next_sensor = choose_next_sensor(home, trace)
    notes = [*_generate_notes(history, home, routines), *_generate_household_notes(household, home)]
    notes += [next_sensor.text] if next_sensor else []
    return Suggestion(
        edit_home(text, changes, source), len(days), findings, rates, notes, household, next_sensor
    )


def _build_history(logs: Sequence[Log], home: Home) -> History:
    if home.study:
        raise PromptingError(
            "this home file is a study's; remove `study: true` to use it in a home"
        )
    history = History(merge_recent_logs(logs, home), home)
    if not history.days and not history.motion.any():
        raise PromptingError(
            _("the history has no activity from a motion, door or appliance sensor")
        )
    if (count := len(history.days)) < MIN_HISTORY_DAYS:
        raise PromptingError(
            _(
                "the history is too short: its last {total} days hold {count} with "
                "someone at home. Routines need at least {minimum}, and 10 are better",
                total=MAX_HISTORY_DAYS,
                count=count,
                minimum=MIN_DAYS_FOR_ROUTINES,
            )
        )
    return history


def _find_presence(history: History, home: Home) -> _PresenceFindings:
    settings = list(filter(None, [find_outer_doors(history), find_bedroom(history)]))
    home = _apply_new_settings(home, settings)
    empty_periods = find_empty_periods(history, home.presence.outer_doors)
    pet = describe_pet(empty_periods)
    has_pet = home.pets if "pets" in home.model_fields_set else bool(pet)
    if has_pet and (background := fit_background(empty_periods, home)):
        settings.append(background)
        home = _apply_new_settings(home, [background])
    trace = OccupancyTrace.from_history(history, _remove_rules(home))
    if (
        has_pet
        and len(days := history.select_active_days(trace.movement_times)) >= MIN_HISTORY_DAYS
    ):
        history.days = days  # a pet alone makes a day away look like an ordinary one
    schedules = find_schedules(history, home, trace.outings)
    home_with_visits = _apply_settings(_remove_rules(home), (setting for setting, _ in schedules))
    if home_with_visits.visits:
        history.visits = find_visit_intervals(history, home_with_visits)
        trace = OccupancyTrace.from_history(history, home_with_visits)
    household = Household(pet, "" if has_pet or pet else describe_second_person(history))
    sleeps = find_sleeps(history, home.presence.bedroom, trace) if history.motion.any() else {}
    settings += filter(None, [find_night(list(sleeps.values()))])
    return _PresenceFindings(settings, schedules, household, trace, sleeps)


def _apply_new_settings(home: Home, settings: Iterable[InferredSetting]) -> Home:
    return _apply_settings(
        home, (setting for setting in settings if not _has_setting(home, setting))
    )


def _disable_irregular_meals(
    routines: list[InferredSetting], meal_rates: list[RuleForecast]
) -> list[InferredSetting]:
    """Disable the prompts of meals that are too irregular, but retain their tracking."""
    irregular_ids = {
        rate.rule
        for rate in meal_rates
        if rate.prompts
        > (MAX_BREAKFAST_PROMPT_RATE if rate.rule == "breakfast" else MAX_MEAL_PROMPT_RATE)
    }
    return [
        disable_prompts(routine) if get_rule_id(routine.key_path) in irregular_ids else routine
        for routine in routines
    ]


def _compute_held_out_forecast(
    history: History,
    home: Home,
    rules: list[InferredSetting],
    routines: RoutineFinder,
    watch: WatchFinder,
) -> list[RuleForecast]:
    """Cross-validate: replay each fold of days with the rules refitted to the other days."""
    # This includes a rule that an earlier run drew from these same days, but not an edited one.
    fitted = {rule.key_path: rule.value for rule in rules if _apply_settings(home, [rule]) == home}
    days = history.days
    decisions: list[Decision] = []
    for fold in _split_folds(days):
        training_days = [day for day in days if day not in fold]
        refitted = [
            routines.fit_routine(candidate, training_days, is_known=True)
            for candidate in routines.candidates
        ]
        fold_rules = [
            rule._replace(value=_merge_refitted(fitted[rule.key_path], rule.value))
            for rule in (*refitted, *watch.find_rules(training_days))
            if rule and rule.key_path in fitted
        ]
        start, end = history.get_timestamp(fold[0], 0), history.get_timestamp(fold[-1], DAY)
        decisions += history.replay_home(_apply_settings(home, fold_rules), start, end)
    return compute_forecast(
        home, (d for d in decisions if history.get_date(d.time) in days), len(days)
    )


def _merge_refitted(fitted: dict[str, Any], refitted: dict[str, Any]) -> dict[str, Any]:
    """Retain whether a routine is prompted, but no room limit from the held-out days."""
    return {key: value for key, value in fitted.items() if key != "rooms"} | refitted


def _split_folds(days: Sequence[date]) -> list[Sequence[date]]:
    count = min(FOLD_COUNT, len(days))
    return [days[len(days) * n // count : len(days) * (n + 1) // count] for n in range(count)]


def _has_setting(home: Home, setting: InferredSetting) -> bool:
    """Return whether `home` already has `setting`, under any name."""
    section, key, *room = map(str, setting.key_path)
    if section == "presence":
        return key in home.presence.model_fields_set
    if section in ("visits", "outings"):
        return key in getattr(home, section)
    if section == "watch":
        return room[0] in home.watch.too_long if room else key in home.watch.model_fields_set
    routine = Routine.model_validate(setting.value)
    evidence_sensors = set(routine.list_evidence_sensors(home.sensors))
    existing_ids = {id.casefold() for id in (*home.routines, *home.activities, *home.medicine)}
    return key.casefold() in existing_ids or any(
        existing.window.contains_time(routine.window.end)
        or routine.window.contains_time(existing.window.end)
        for name, existing in home.routines.items()
        if name not in MEALS
        and evidence_sensors.intersection(existing.list_evidence_sensors(home.sensors))
    )


def _apply_settings(home: Home, settings: Iterable[InferredSetting]) -> Home:
    """Return a copy of `home` with `settings`, without the cost of editing and parsing YAML."""
    presence, routines, watch = home.presence, dict(home.routines), home.watch
    for setting in settings:
        (section, key, *room), value = map(str, setting.key_path), setting.value
        if section in ("visits", "outings"):
            home = add_schedule(home, setting)
        elif section == "presence":
            presence = presence.model_copy(
                update={key: getattr(PresenceSettings.model_validate({key: value}), key)}
            )
        elif section == "routines":
            routines[key] = Routine.model_validate({"name": key.replace("_", " ")} | value)
        else:
            rule = getattr(Watch.model_validate({key: {room[0]: value} if room else value}), key)
            watch = watch.model_copy(update={key: watch.too_long | rule if room else rule})
    return home.model_copy(update={"presence": presence, "routines": routines, "watch": watch})


def _remove_rules(home: Home) -> Home:
    return home.model_copy(update={"routines": {}, "watch": Watch(), "activities": {}})


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _generate_notes(history: History, home: Home, routines: RoutineFinder) -> Iterable[str]:
    count = len(history.days)
    if count < MIN_DAYS_FOR_ROUTINES:
        yield _(
            "The history is too short for routines, at {count} days. Try again in a week.",
            count=count,
        )
    elif count < RECOMMENDED_DAYS:
        yield _(
            "The history is short, at {count} days at home, so these times are rough.", count=count
        )
    elif not routines.kitchen:
        yield _("No meals were looked for, since no sensor is in a room called kitchen.")
    elif not any(routine.meal for routine in home.routines.values()):
        yield _("No meal was regular enough, or long enough in the kitchen, to be followed.")
    if not home.presence.outer_doors:
        yield _(
            "No outer door was found, so being out will look like being still, and leaving at "
            "night is not watched. Give that door a sensor, and name it as an outer door."
        )
    if not home.presence.bedroom:
        yield _("No bedroom was found, so getting up is not watched.")


def _generate_household_notes(household: Household, home: Home) -> Iterable[str]:
    if household.pet and not home.pets:
        advice = (
            _(
                "That movement is now allowed for. If there is a pet, write pets: true. "
                "If not, write "
                "pets: false, remove background under presence, and find what sets off the sensors."
            )
            if home.presence.background
            else _("Until the file says pets: true, such movement is taken for the resident's.")
        )
        yield (
            _("This looks like a home with a pet: {evidence}.", evidence=household.pet)
            + " "
            + advice
        )
    if home.pets and not home.presence.background:
        yield _(
            "Too little of the pet was seen in the empty home to learn its pattern, so it is taken "
            "to be a lively one. Quiet movement of the resident's will often not count."
        )
    if household.second_person:
        yield _(
            "This looks like a home with a second person: {evidence}. Their "
            "movement is taken for the resident's, so it can hide a fall or a missed meal.",
            evidence=household.second_person,
        )
