"""The entries of a home file that have a form, and the templates of new entries."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from zoneinfo import available_timezones

from prompting.formatting import (
    DAY,
    HOUR,
    LANGUAGES,
    _,
    format_weekday,
    join_text,
    ngettext,
    translate,
)
from prompting.home import Activity, Dose, Hazard, Home, Sensor, Step
from prompting.home.everyday import HAND_OPERATED_KINDS, Routine, TooLong, Watch
from prompting.home.recurrence import Recurrence, describe_repeat
from prompting.home.room_kinds import is_room
from prompting.home.schedules import Outing, Visit, WeeklySchedule
from prompting.home.values import NEVER, WEEKDAYS, DailyWindow, KeyPath
from prompting.onboarding.guess import is_medicine_name, split_name
from prompting.summaries.forecast import TOO_LONG_NAME, WATCH_NAMES, get_hazard_name
from prompting.web.settings.change import generate_id
from prompting.web.settings.fields import (
    Field,
    FieldKind,
    FormData,
    format_timeout,
    serialize_interval,
)
from prompting.web.settings.invalid_change import PRESENCE_TITLE

_SUPPORT_LABELS = {"low": _("A little"), "usual": _("Some"), "high": _("A lot")}

_NAME = Field("name", _("Name"), required=True)
_DAYS = Field(
    "days",
    _("Days"),
    FieldKind.MULTISELECT,
    choices={day: format_weekday(index, is_short=True) for index, day in enumerate(WEEKDAYS)},
    required=True,
)
_DAY_INTERVALS = [count * DAY for count in (2, 3, 4, 5, 6, 7, 14, 28)]
_HOUR_INTERVALS = [count * HOUR for count in (1, 2, 3, 4)]
_WORDING = Field("wording", _("What to say"), help=_("Leave it empty for the usual words."))
_ASK = Field("ask", _("Ask them first, before alerting you"), FieldKind.CHECKBOX)
_ADAPT = Field(
    "adapt",
    _("Follow their habits as these change"),
    FieldKind.CHECKBOX,
    _("Untick it to keep to your own times."),
)
_WATCH_FIELDS = {
    "not_up": [
        Field("by", _("Alert if they are not up by"), FieldKind.TIME, required=True),
        _ADAPT,
    ],
    "no_movement": [
        Field("after", _("By day, after"), FieldKind.HOURS, required=True),
        Field("at_night", _("At night, after"), FieldKind.HOURS, required=True),
        *(_ADAPT, _ASK, _WORDING),
    ],
    "night_door": [
        Field("between", _("Night is"), FieldKind.WINDOW, required=True),
        _ASK,
        _WORDING,
    ],
    "up_at_night": [
        Field("between", _("Night is"), FieldKind.WINDOW, required=True),
        Field(
            "after", _("Speak to them once they have been up for"), FieldKind.MINUTES, required=True
        ),
        Field("alert_after", _("If they stay up, alert you after a further"), FieldKind.MINUTES),
        _ASK,
        replace(
            _WORDING, help=_("Such as \u201cIt is still night, Mum\u201d. Empty: the usual words.")
        ),
    ],
    "not_back": [Field("after", _("Alert after"), FieldKind.HOURS, required=True)],
    "too_long": [Field("after", _("After"), FieldKind.MINUTES, required=True), _ASK, _WORDING],
}
_DOSE_TEMPLATES = {
    _("morning medicine"): "08:00-10:00",
    _("midday medicine"): "12:00-14:00",
    _("evening medicine"): "18:00-20:00",
    _("bedtime medicine"): "20:30-21:45",
}
# Burners and taps have implied rules. Each template has the eligible sensor kinds, the name tokens
# of the preferred sensor, and the timeout.
_HAZARD_TEMPLATES = {
    _("cooker left on"): (("power",), {"hob", "cooker", "stove", "oven"}, "30m"),
    _("iron or heater left on"): (("power",), {"iron", "heater"}, "45m"),
    _("door left open"): (("door",), {"front", "back"}, "15m"),
    _("fridge left open"): (("door",), {"fridge", "freezer"}, "5m"),
}


@dataclass(frozen=True)
class Entry:
    """A part of the home file that one form edits."""

    key_path: KeyPath
    title: str
    summary: str
    fields: list[Field]
    section: object
    """The validated section from which the form's initial values are read."""
    template: dict[str, Any] | None = None
    """The initial settings of an entry that the file does not have yet."""
    note: str = ""
    empty_fields: tuple[str, ...] = ()
    """The keys of a template's fields that start empty."""

    @property
    def key(self) -> str:
        """Its identifier in URLs. It has no list index, which another edit could reassign."""
        step_id = self.section.id if isinstance(self.section, Step) else ""
        keys = [step_id if isinstance(key, int) else key for key in self.key_path]
        return "/".join(["new", *keys] if self.template else keys) or "home"

    @property
    def initial_values(self) -> FormData:
        """The initial value of each field."""
        return {
            f.key: [] if f.key in self.empty_fields else f.get_initial_value(self.section)
            for f in self.fields
        }


def iter_entries(home: Home) -> Iterator[Entry]:
    """Yield every entry of `home` except the steps of its activities."""
    for id, dose in home.medicine.items():
        yield _build_dose_entry(home, id, dose)
    for id, hazard in home.hazards.items():
        yield _build_hazard_entry(home, id, hazard)
    for id, routine in home.routines.items():
        yield _build_routine_entry(home, id, routine)
    for id in WATCH_NAMES:
        if rule := getattr(home.watch, id):
            yield _build_watch_entry(("watch", id), rule)
    for room, rule in home.watch.too_long.items():
        yield _build_watch_entry(("watch", "too_long", room), rule)
    for id, schedule in (*home.visits.items(), *home.outings.items()):
        yield _build_schedule_entry(id, schedule)
    for id, activity in home.activities.items():
        yield _build_activity_entry(home, id, activity)
    yield _build_presence_entry(home)
    yield _build_general_entry(home)


def iter_steps(home: Home, activity_id: str) -> Iterator[Entry]:
    """Yield an activity's steps, followed by the template of a new step."""
    activity = home.activities[activity_id]
    is_learned = bool(activity.steps) and not activity.is_rule_based
    for index, step in enumerate(activity.steps):
        yield _build_step_entry(home, ("activities", activity_id, "steps", index), step, is_learned)
    if not is_learned:
        key_path = ("activities", activity_id, "steps", len(activity.steps))
        template = _build_step_entry(home, key_path, Step(id="step"), is_learned=False)
        yield replace(
            template, title=_("a new step"), template={"id": "step"}, empty_fields=("name",)
        )


def iter_templates(home: Home) -> Iterator[Entry]:
    """Yield the templates that the sensors of `home` allow."""
    used_ids = {*home.medicine, *home.routines, *home.activities}
    boxes = _get_sensor_choices(home, "door", "item", "button", "vibration", "other")
    box = next((id for id, name in boxes.items() if is_medicine_name(f"{id} {name}")), "")
    for title, window in _DOSE_TEMPLATES.items() if boxes else ():
        name = translate(title, home.language)
        settings: dict[str, Any] = {"name": name, "sensor": box, "window": window}
        # The last template is always offered, so that a fifth dose can be added.
        if generate_id(name, ()) not in used_ids or title == [*_DOSE_TEMPLATES][-1]:
            entry = _build_dose_entry(home, generate_id(title, ()), Dose(**settings))
            yield replace(entry, title=title, template=settings)
    watched = {hazard.sensor for hazard in home.hazards.values() if not hazard.between}
    for name, (kinds, name_tokens, after) in _HAZARD_TEMPLATES.items():
        if eligible := {
            id: label
            for id, label in _get_sensor_choices(home, *kinds).items()
            if id not in watched
        }:
            preferred = (
                id for id, label in eligible.items() if name_tokens & split_name(f"{id} {label}")
            )
            settings = {"sensor": next(preferred, ""), "after": after}
            entry = _build_hazard_entry(home, generate_id(name, ()), Hazard(**settings), kinds)
            yield replace(entry, title=name, template=settings)
    if rooms := _get_room_choices(home):
        settings = {"rooms": [*rooms][:1], "window": "12:00-14:00"}
        entry = _build_routine_entry(home, "routine", Routine(**settings))
        yield replace(entry, title=_("a routine"), template=settings, empty_fields=("rooms",))
    yield from _iter_watch_templates(home)
    for title, schedule_type, window in (
        (_("a visit"), Visit, "08:00-08:45"),
        (_("an outing"), Outing, "09:30-15:30"),
    ):
        settings = {"window": window}
        entry = _build_schedule_entry("new", schedule_type(**settings))
        yield replace(entry, title=title, template=settings, empty_fields=("days",))


def _iter_watch_templates(home: Home) -> Iterator[Entry]:
    presence, rooms = home.presence, _get_room_choices(home)
    candidates: dict[str, tuple[object, dict[str, Any]]] = {
        "no_movement": (_get_sensor_choices(home, "motion"), {"after": "3h"}),
        "not_up": (presence.night and presence.bedroom, {"by": "10:00"}),
        "night_door": (presence.outer_doors, {"between": "23:00-05:00"}),
        "up_at_night": (presence.night and presence.bedroom, {"after": "30m"}),
        "not_back": (presence.outer_doors, {"after": "8h"}),
    }
    for id, (is_supported, settings) in candidates.items():
        if is_supported and not getattr(home.watch, id):
            rule = getattr(Watch.model_validate({id: settings}), id)
            yield replace(_build_watch_entry(("watch", id), rule), template=settings)
    for room in rooms if len(rooms) > 1 else ():
        if room not in home.watch.too_long and is_room(room, "bathroom"):
            settings = {"after": "60m"}
            yield replace(
                _build_watch_entry(("watch", "too_long", room), TooLong(**settings)),
                template=settings,
            )


def _get_sensor_choices(home: Home, *kinds: str, extra_id: str = "") -> dict[str, str]:
    """Return a distinct label for each sensor of one of `kinds`, by id."""
    name_counts = Counter(sensor.name.casefold() for sensor in home.sensors.values())
    return {
        id: sensor.name
        if name_counts[sensor.name.casefold()] == 1
        else format_sensor_label(id, sensor)
        for id, sensor in home.sensors.items()
        if not kinds or sensor.kind in kinds or id == extra_id
    }


def format_sensor_label(sensor_id: str, sensor: Sensor) -> str:
    """Return the name of `sensor` with its room and source, which distinguish equal names."""
    source = sensor.entity or sensor.device or sensor.topic or sensor_id
    return f"{sensor.name} ({', '.join(filter(None, (sensor.room, source)))})"


def _get_room_choices(home: Home) -> dict[str, str]:
    return {s.room: s.room for s in home.sensors.values() if s.kind == "motion" and s.room}


def _get_sensor_name(home: Home, sensor: str) -> str:
    return home.sensors[sensor].name if sensor in home.sensors else ""


def format_window(window: DailyWindow | None) -> str:
    """Return "08:00 to 09:00", or "not set"."""
    if window is None:
        return _("not set")
    return _("{start} to {end}", start=f"{window.start:%H:%M}", end=f"{window.end:%H:%M}")


def _build_dose_entry(home: Home, id: str, dose: Dose) -> Entry:
    boxes = _get_sensor_choices(
        home, "door", "item", "button", "vibration", "other", extra_id=dose.sensor
    )
    window_help = _("At the first time they are asked to check. At the second you are alerted.")
    fields = [
        _NAME,
        Field("sensor", _("The sensor on the box"), FieldKind.SELECT, choices=boxes, required=True),
        Field("window", _("When it is due"), FieldKind.WINDOW, window_help, required=True),
        _DAYS,
        *_list_interval_fields(dose, _DAY_INTERVALS),
    ]
    note = _(
        "A sensor shows that the box was opened, never that a dose was taken. So they are only "
        "ever asked to check, and are never told to take anything."
    )
    summary = _(
        "{window}, from the {sensor}",
        window=_format_recurrence(dose),
        sensor=_get_sensor_name(home, dose.sensor),
    )
    return Entry(("medicine", id), dose.name, summary, fields, dose, note=note)


def _build_hazard_entry(home: Home, id: str, hazard: Hazard, kinds: tuple[str, ...] = ()) -> Entry:
    name = _get_sensor_name(home, hazard.sensor)
    if not hazard.after:
        return Entry(("hazards", id), name, _("Alerts at once"), [], hazard)
    nearby_help = _("Movement here shows that someone is with it, and starts the wait again.")
    fields = [
        Field(
            "sensor",
            _("Sensor"),
            FieldKind.SELECT,
            choices=_get_sensor_choices(home, *kinds),
            required=True,
        ),
        Field("after", _("Ask them to check it after"), FieldKind.MINUTES, required=True),
        Field("alert_after", _("If it is still on, alert you after a further"), FieldKind.MINUTES),
        Field(
            "attended_by",
            _("Nearby"),
            FieldKind.MULTISELECT,
            nearby_help,
            _get_sensor_choices(home, "motion"),
        ),
    ]
    summary = _("Not watched")
    if hazard.after < NEVER:
        is_door = hazard.sensor in home.sensors and home.sensors[hazard.sensor].kind == "door"
        text = _("The {name} open for {duration}") if is_door else _("The {name} on for {duration}")
        summary = text.format(name=name, duration=format_timeout(hazard.after))
        summary += ", " + format_window(hazard.between) if hazard.between else ""
    return Entry(("hazards", id), get_hazard_name(home, id), summary, fields, hazard)


def _build_routine_entry(home: Home, id: str, routine: Routine) -> Entry:
    window_help = _("If it has not been seen by the second time, they are prompted.")
    fields = [
        _NAME,
        Field(
            "rooms",
            _("Where"),
            FieldKind.MULTISELECT,
            choices=_get_room_choices(home),
            required=not routine.sensors,
        ),
        Field("window", _("When"), FieldKind.WINDOW, window_help, required=True),
        _ADAPT,
        Field("takes", _("It counts as done after this much activity"), FieldKind.MINUTES),
        _DAYS,
        *_list_interval_fields(routine, _DAY_INTERVALS),
        Field("meal", _("It is a meal"), FieldKind.CHECKBOX),
        Field("prompt", _("Prompt if it is missed"), FieldKind.CHECKBOX),
        _WORDING,
    ]
    locations = [
        *routine.rooms,
        *(_get_sensor_name(home, sensor_id) for sensor_id in routine.sensors),
    ]
    summary = join_text(", ", [format_window(routine.window), *locations])
    summary += "" if routine.prompt else "; " + _("followed, but never prompted")
    return Entry(("routines", id), routine.name, summary, fields, routine)


def _build_watch_entry(key_path: KeyPath, rule: Any) -> Entry:
    kind = str(key_path[1])
    if kind == "not_up":
        summary = _("By {time}", time=f"{rule.by:%H:%M}")
    elif kind == "night_door":
        summary = format_window(rule.between)
    elif kind == "up_at_night":
        summary = _(
            "For {duration}, from {window}",
            duration=format_timeout(rule.after),
            window=format_window(rule.between),
        )
    else:
        summary = _("After {duration}", duration=format_timeout(rule.after))
    fields = [*_WATCH_FIELDS[kind], Field("alert", _("This rule is on"), FieldKind.CHECKBOX)]
    title = WATCH_NAMES.get(kind) or TOO_LONG_NAME.format(room=key_path[-1])
    return Entry(key_path, title, summary if rule.alert else _("Switched off"), fields, rule)


def _build_schedule_entry(id: str, schedule: WeeklySchedule) -> Entry:
    if isinstance(schedule, Visit):
        section, example, window_label = (
            "visits",
            _("Such as “home carer”."),
            _("When they usually come and go"),
        )
        early_label, late_label = _("They may come early by"), _("After the second time, wait")
        alert_label = _("Alert you if nobody comes")
    else:
        section, example, window_label = (
            "outings",
            _("Such as “day centre”."),
            _("When they are usually out"),
        )
        early_label, late_label = _("They may leave early by"), _("They may be back late by")
        alert_label = _("Alert you if they are not back by then")
    fields = [
        replace(_NAME, help=example),
        Field("window", window_label, FieldKind.WINDOW, required=True),
        _DAYS,
        Field("early", early_label, FieldKind.MINUTES),
        Field("late", late_label, FieldKind.MINUTES),
        Field("alert", alert_label, FieldKind.CHECKBOX),
    ]
    days = _DAYS.get_initial_value(schedule)
    days_text = _("every day") if len(days) == len(WEEKDAYS) else _DAYS.format_value(days)
    summary = join_text(", ", (format_window(schedule.window), days_text))
    summary += "" if schedule.alert else "; " + _("no alert")
    return Entry((section, id), schedule.name, summary, fields, schedule)


def _list_interval_fields(
    recurrence: Recurrence | None, intervals: list[float], prefix: str = ""
) -> list[Field]:
    """Return the fields for `every` and `from`. The current interval is always a choice."""
    current = [recurrence.every] if recurrence and recurrence.every else []
    choices = {
        serialize_interval(seconds): describe_repeat(seconds)
        for seconds in sorted({*intervals, *current})
    }
    date_help = _("For every few days: one date on which it is due. Leave all the days ticked.")
    return [
        Field(f"{prefix}every", _("Repeat"), FieldKind.SELECT, choices=choices),
        Field(f"{prefix}from", _("Starting on"), FieldKind.DATE, date_help),
    ]


def _format_recurrence(recurrence: Recurrence) -> str:
    parts = (format_window(recurrence.window), recurrence.describe_interval())
    return join_text(", ", filter(None, parts))


def _build_activity_entry(home: Home, id: str, activity: Activity) -> Entry:
    window_help = _("Leave both empty if it has no set time.")
    recognition_help = _(
        "Its first sensor then begins it, which can be wrong. With a set time, that is rarer."
    )
    fields = [
        replace(_NAME, help=_("As it would be said aloud, such as \u201cmaking tea\u201d.")),
        Field("start.window", _("Remind them to begin between"), FieldKind.WINDOW, window_help),
        replace(_WORDING, key="wording.hint", label=_("The words of that reminder")),
        replace(_DAYS, key="start.days", required=False),
        *_list_interval_fields(activity.start, _HOUR_INTERVALS + _DAY_INTERVALS, "start."),
        Field(
            "start.unless",
            _("Skip the reminder after one of these is used"),
            FieldKind.MULTISELECT,
            choices=_get_sensor_choices(home, *HAND_OPERATED_KINDS, "power", "water")
            | {
                name: home.sensors[name].name
                for name in (activity.start.unless if activity.start else ())
            },
        ),
        Field(
            "patience",
            _("Before prompting a step, wait"),
            FieldKind.MINUTES,
            _("A step may have its own."),
        ),
        Field(
            "recognise",
            _("Notice by itself when it has begun"),
            FieldKind.CHECKBOX,
            recognition_help,
        ),
        Field("prompt", _("Prompt when a step needs help"), FieldKind.CHECKBOX),
        Field("alert", _("Alert you if prompts do not help"), FieldKind.CHECKBOX),
    ]
    count = len(activity.steps)
    summary = ngettext("{count} step", "{count} steps", count) if count else _("No steps yet")
    summary += ", " + _format_recurrence(activity.start) if activity.start else ""
    summary += "" if activity.recognise else "; " + _("followed only after Start is pressed")
    return Entry(("activities", id), activity.name, summary, fields, activity)


def _build_step_entry(home: Home, key_path: KeyPath, step: Step, is_learned: bool) -> Entry:
    needs_evidence = bool(step.evidence) or not step.optional
    evidence = Field(
        "evidence",
        _("What shows it"),
        FieldKind.MULTISELECT,
        choices=_get_sensor_choices(home),
        required=needs_evidence,
    )
    fields = [
        replace(_NAME, help=_("As it would be said aloud, such as \u201cfill the kettle\u201d.")),
        *([] if is_learned else [evidence]),
        replace(_WORDING, key="wording.hint", label=_("A gentle hint")),
        replace(_WORDING, key="wording.instruction", label=_("If that does not help")),
        Field(
            "patience",
            _("Before prompting, wait"),
            FieldKind.MINUTES,
            _("Empty: as for the activity."),
        ),
        Field("optional", _("It may be left out"), FieldKind.CHECKBOX),
        Field("hazard", _("It could do harm, as a cooker can"), FieldKind.CHECKBOX),
        Field("medicine", _("It involves medicine"), FieldKind.CHECKBOX),
    ]
    is_risky = step.hazard or step.medicine
    note = _("For safety this step gets only a neutral check, whatever words it is given.")
    summary = ", ".join(_get_sensor_name(home, sensor_id) for sensor_id in step.evidence)
    if step.optional:
        summary = join_text("; ", filter(None, (summary, _("may be left out"))))
    return Entry(key_path, step.name, summary, fields, step, note=note if is_risky else "")


def _build_presence_entry(home: Home) -> Entry:
    presence, doors = home.presence, _get_sensor_choices(home, "door")
    doors |= {id: _get_sensor_name(home, id) for id in presence.outer_doors}
    doors_help = _("Without one, being out looks like sitting still.")
    night_help = _("From their earliest bedtime to their latest rising.")
    fields = [
        Field("outer_doors", _("Doors to the outside"), FieldKind.MULTISELECT, doors_help, doors),
        Field("bedroom", _("Bedroom"), FieldKind.SELECT, choices=_get_room_choices(home)),
        Field("night", _("Night"), FieldKind.WINDOW, night_help),
    ]
    door_names = ", ".join(doors[id] for id in presence.outer_doors)
    parts = [
        _("Way out: {doors}", doors=door_names or _("not set")),
        _("bedroom: {room}", room=presence.bedroom or _("not set")),
        _("night: {window}", window=format_window(presence.night)),
    ]
    return Entry(("presence",), PRESENCE_TITLE, join_text("; ", parts), fields, presence)


@lru_cache(4)
def list_time_zones(extra_zone: str = "UTC") -> dict[str, str]:
    """Return the label of each time zone. Cached, because it reads several hundred files."""
    return {zone: zone.replace("_", " ") for zone in sorted({*available_timezones(), extra_zone})}


def _build_general_entry(home: Home) -> Entry:
    zone, quiet = str(home.zone), home.policy.quiet
    quiet_help = _("A hazard is still prompted. Leave both empty for no quiet hours.")
    fields = [
        Field(
            "support",
            _("How much help they need"),
            FieldKind.SELECT,
            choices=_SUPPORT_LABELS,
            required=True,
        ),
        Field(
            "policy.quiet",
            _("Quiet hours, with no prompts"),
            FieldKind.WINDOW,
            quiet_help,
            empty_value="none",
        ),
        Field("policy.per_day", _("Most prompts in a day"), FieldKind.NUMBER, empty_value="none"),
        Field(
            "alerts.quiet",
            _("Alerts that are not urgent wait during"),
            FieldKind.WINDOW,
            empty_value="none",
        ),
        Field("alerts.summary", _("Send the daily summary at"), FieldKind.TIME, empty_value="none"),
        Field(
            "zone", _("Time zone"), FieldKind.SELECT, choices=list_time_zones(zone), required=True
        ),
        Field(
            "language",
            _("The language of the prompts and alerts"),
            FieldKind.SELECT,
            choices={home.language: home.language} | LANGUAGES,
            required=True,
        ),
    ]
    summary = _("Quiet hours: {window}; time zone: {zone}", window=format_window(quiet), zone=zone)
    return Entry((), _("quiet hours and pace"), summary, fields, home)
