"""A summary of a home's effective settings, with warnings about likely errors."""

from collections.abc import Iterator
from itertools import combinations

from prompting.formatting import _, format_duration, join_with_or
from prompting.home.activities import Activity, Step
from prompting.home.medicine_terms import mentions_medicine
from prompting.home.recurrence import Recurrence
from prompting.home.schema import Home
from prompting.home.values import NEVER, WEEKDAYS

NO_CONTACTS_WARNING = _(
    "there are no contacts, so alerts reach only the page and whatever listens on MQTT"
)
_MODE_DESCRIPTIONS = {
    "live": "live mode: prompts are spoken",
    "shadow": "shadow mode: NOTHING IS SAID to the resident until mode is live; alerts are raised",
    "away": "away mode: no prompts; alerts are raised",
    "visitor": "visitor mode: only hazards are prompted; alerts are raised",
}
_MAX_COMPARED_ACTIVITIES = 100
_MEDICINE_PHRASES = ("check_medicine", "not_opened")


def format_summary(home: Home) -> str:
    """Return the text that `prompting check` prints for a valid home."""
    warnings = (f"note: {warning}" for warning in find_warnings(home))
    lines = [*_describe_settings(home), *_describe_rules(home), *warnings]
    return "\n".join(f"  {line}" for line in lines)


def find_warnings(home: Home) -> Iterator[str]:
    """Yield the settings that are valid, but unlikely to do what their author intended."""
    quiet = home.policy.quiet
    windows = [(a.name, a.start.window) for a in home.activities.values() if a.start]
    for name, window in [*windows, *((dose.name, dose.window) for dose in home.medicine.values())]:
        if quiet and quiet.has_overlap(window):
            yield _('"{name}" is due in quiet hours, when it gets alerts but no prompts', name=name)
    recognized = [a for a in home.activities.values() if a.is_rule_based and a.recognise]
    for first, second in combinations(recognized[:_MAX_COMPARED_ACTIVITIES], 2):
        shared_sensors = _get_start_sensors(first) & _get_start_sensors(second)
        if shared_sensors and _can_coincide(first, second):
            sensor = home.sensors[min(shared_sensors)].name
            yield _(
                '"{first}" and "{second}" start alike, with "{sensor}", so doing one '
                "will bring prompts for the other; give each its own first step or start window",
                first=first.name,
                second=second.name,
                sensor=sensor,
            )
    medicine_sensors = {dose.sensor for dose in home.medicine.values()}
    for activity in home.activities.values():
        medicine_sensors.update(*(step.evidence for step in activity.steps if step.medicine))
    for name in sorted(medicine_sensors):
        if home.sensors[name].kind == "motion":
            yield _(
                'the motion sensor "{sensor}" stands in for a pill box, so '
                "walking past it counts as a dose; put a contact sensor on the box",
                sensor=home.sensors[name].name,
            )
    for name in dict.fromkeys(_find_medicine_wording(home)):
        yield _(
            'the words for "{name}" mention medicine, so they will not be said as typed: at most '
            "a neutral check is, since a reminder can lead to a second dose. For medicine, add a "
            "dose (under medicine), which asks only if the box has stayed shut",
            name=name,
        )
    if not home.presence.outer_doors:
        for visit in (visit for visit in home.visits.values() if visit.alert):
            yield _(
                'with no outer door, nobody is told if the visit "{name}" is missed',
                name=visit.name,
            )
    if sos_names := [f'"{sensor.name}"' for sensor in home.sensors.values() if sensor.is_sos]:
        yield _(
            "a press of {buttons} alerts this home's contacts urgently, and "
            "nobody else: Prompting is no emergency service, so keep any monitored alarm",
            buttons=join_with_or(sos_names),
        )
    if not (home.contacts or home.study):
        yield NO_CONTACTS_WARNING


def find_new_warnings(old_home: Home, new_home: Home) -> list[str]:
    """Return the warnings about `new_home` that do not apply to `old_home`."""
    old_warnings = set(find_warnings(old_home))
    return [warning for warning in find_warnings(new_home) if warning not in old_warnings]


def _find_medicine_wording(home: Home) -> Iterator[str]:
    """Yield the name of each rule, step or phrase whose spoken text mentions medicine."""
    texts: list[tuple[str, str]] = []
    for activity in home.activities.values():
        subjects: list[Activity | Step] = [activity, *activity.steps]
        for subject in subjects:
            texts += [(subject.name, subject.wording.hint)]
            texts += [(subject.name, subject.wording.instruction)]
        if activity.is_reminder:
            texts.append((activity.name, activity.name))
    for routine in home.routines.values():
        texts += [(routine.name, routine.wording), (routine.name, routine.name)]
    watch_rules = [
        *home.watch,
        *((f"too long in the {r}", v) for r, v in home.watch.too_long.items()),
    ]
    texts += [(name.replace("_", " "), getattr(rule, "wording", "")) for name, rule in watch_rules]
    texts += [
        (f"phrases.{key}", text) for key, text in home.phrases if key not in _MEDICINE_PHRASES
    ]
    return (name for name, text in texts if text and mentions_medicine(text))


def _describe_settings(home: Home) -> Iterator[str]:
    policy, activities = home.policy, home.activities.values()
    written_count = sum(activity.is_rule_based for activity in activities)
    reminder_count = sum(activity.is_reminder for activity in activities)
    learned_count = len(activities) - written_count - reminder_count
    yield f'home "{home.name}", in {_MODE_DESCRIPTIONS[home.mode]}'
    yield (
        f"sensors: {len(home.sensors)}; written activities: {written_count}; "
        f"reminders: {reminder_count}; activities that need a model: {learned_count}"
    )
    yield (
        f"prompts: at least {format_duration(policy.pause)} apart; "
        f"per hour: {policy.per_hour or 'no cap'}; per day: {policy.per_day or 'no cap'}"
    )
    yield f"quiet hours: {policy.quiet or 'none'}; time zone: {home.zone}"
    if home.contacts:
        yield f"contacts, in order: {', '.join(home.contacts)}"


def _describe_rules(home: Home) -> Iterator[str]:
    for dose in home.medicine.values():
        box = home.sensors[dose.sensor].name
        yield f'medicine: "{dose.name}" at {_format_times(dose)}, from "{box}"'
    for hazard in home.hazards.values():
        if hazard.after < NEVER:
            sensor = home.sensors[hazard.sensor]
            delay = f"for {format_duration(hazard.after)}" if hazard.after else "at once"
            period = f", during {hazard.between}" if hazard.between else ""
            threshold = f" (on above {sensor.above:g})" if sensor.above else ""
            yield f'hazard: "{sensor.name}" {delay}{period}{threshold}'
    for routine in home.routines.values():
        yield f'routine: "{routine.name}" at {_format_times(routine)}'
    for kind, schedules in (("visit", home.visits), ("outing", home.outings)):
        for schedule in schedules.values():
            days = ", ".join(day[:3] for day in WEEKDAYS if day in schedule.days)
            days = "every day" if set(schedule.days) == set(WEEKDAYS) else days
            yield f'{kind}: "{schedule.name}" at {schedule.window}, {days}'
    if home.pets:
        yield "pets: an animal sets off the motion sensors"
    if watch_rules := [name.replace("_", " ") for name, rule in home.watch if rule]:
        yield f"watch rules: {', '.join(watch_rules)}"


def _format_times(recurrence: Recurrence) -> str:
    return ", ".join(filter(None, (str(recurrence.window), recurrence.describe_interval())))


def _get_start_sensors(activity: Activity) -> set[str]:
    return {sensor for step in activity.steps if step.starts for sensor in step.evidence}


def _can_coincide(first: Activity, second: Activity) -> bool:
    if not (first.start and second.start) or first.start.anytime or second.start.anytime:
        return True
    windows = [s.window.expand_bounds(s.early, s.late) for s in (first.start, second.start)]
    return windows[0] is None or windows[1] is None or windows[0].has_overlap(windows[1])
