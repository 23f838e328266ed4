"""The home file's top level, and the defaults that depend on several sections."""

import re
from collections.abc import Iterator
from datetime import UTC, time, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from prompting.formatting import DAY, HOUR, MINUTE, _
from prompting.home.activities import Activity
from prompting.home.contacts import Alerts, Contacts
from prompting.home.everyday import PresenceSettings, Routine, Watch, find_everyday_errors
from prompting.home.home_assistant import HomeAssistant
from prompting.home.phrases import BUILT_IN_PHRASES, Phrases
from prompting.home.safety import Dose, Hazard
from prompting.home.schedules import MAX_SCHEDULES, Outing, Visit, WeeklySchedule
from prompting.home.secret import Secret
from prompting.home.sensors import Prefixes, Sensor
from prompting.home.values import (
    NEVER,
    AnyCase,
    DailyWindow,
    Duration,
    DurationOrNever,
    Id,
    KeyPath,
    OrNone,
    PositiveDuration,
    Section,
    Text,
    WindowSetting,
    raise_errors,
    suggest_spelling,
)

VERSION = 1
MAX_SENSORS = 2000
MAX_RULES = 500

Mode = Literal["live", "shadow", "away", "visitor"]
MODES: tuple[Mode, ...] = get_args(Mode)

Support = Literal["low", "usual", "high"]

Cap = Annotated[Annotated[int, Field(ge=1, le=10_000)] | None, OrNone]

_REQUIRED_PHRASES = [key for key, field in Phrases.model_fields.items() if field.is_required()]
_LEFT_ON_AFTER = {"burner": 30 * MINUTE, "water": 20 * MINUTE}


class Policy(Section):
    """How often, and how insistently, the resident is prompted."""

    pause: Duration = 30.0
    per_hour: Cap = 6
    per_day: Cap = 24
    quiet: Annotated[WindowSetting | None, OrNone] = DailyWindow(time(22), time(7))
    first_level: Annotated[int, Field(ge=1, le=3)] = 1
    escalate: bool = True
    """False: one prompt for each need, and no alert after it."""
    repeat_after: PositiveDuration = MINUTE
    alert_after: PositiveDuration = 5 * MINUTE
    """Counted from the start of the need, so that no suppression delays the alert."""
    fading: bool = True
    adapt: bool = True
    """Whether a step's timeout grows with the resident's pace."""
    expires: PositiveDuration = 30.0


class Health(Section):
    """When a sensor or the connection counts as faulty."""

    faults: bool = True
    """False: sensors, the connection and the clock are not monitored."""
    grace: Duration = MINUTE
    """An outage shorter than this, which interrupts nothing, is not reported."""
    silent_after: DurationOrNever = 3 * DAY
    stuck_after: DurationOrNever = 12 * HOUR


class Trial(Section):
    """A micro-randomised trial, in which a seeded coin withholds some of the eligible prompts."""

    withhold: Annotated[float, Field(gt=0, lt=1)]
    """The probability that a need's prompts are withheld."""
    seed: int


_STUDY_DEFAULTS: dict[str, dict[str, Any]] = {
    "policy": {
        "per_hour": None,
        "per_day": None,
        "quiet": None,
        "escalate": False,
        "fading": False,
        "adapt": False,
    },
    "health": {"faults": False},
}


def _parse_zone(name: object) -> tzinfo:
    if isinstance(name, tzinfo):
        return name
    if name is None:
        raise ValueError(
            "quiet hours and time windows need the home's time zone; "
            "add a line such as zone: Europe/London"
        )
    try:
        return UTC if name == "UTC" else ZoneInfo(str(name))
    except KeyError, ValueError, OSError:
        known = sorted(available_timezones())
        text = str(name)[:60]
        cities = [zone for zone in known if zone.lower().endswith(text.lower().replace(" ", "_"))]
        hint = f'did you mean "{cities[0]}"?' if cities else suggest_spelling(text, known)
        raise ValueError(f'no time zone "{text}"; {hint}') from None


def _validate_topic_level(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        tidy = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:64].strip("-") or "home"
        raise ValueError(f'it names topics, so use up to 64 of A-Z a-z 0-9 _ -, such as "{tidy}"')
    return name


def _validate_version(version: int) -> int:
    if version > VERSION:
        raise ValueError(f"this release reads version {VERSION}; upgrade prompting")
    return version


class Home(Section):
    """A validated home file, with its defaults filled in."""

    version: Annotated[int, Field(ge=1), AfterValidator(_validate_version)] = VERSION
    name: Annotated[str, AfterValidator(_validate_topic_level)]
    title: Annotated[Text, Field(max_length=100)] = ""
    """The name that people see, in any script. `name` is restricted, since it is a topic level."""
    study: bool = False
    """A recorded person cannot respond, so a study defaults to live mode with no caps."""
    zone: Annotated[tzinfo, PlainValidator(_parse_zone)] = Field(
        default=None, validate_default=True
    )
    mode: Annotated[Mode, AnyCase] = "shadow"
    support: Annotated[Support, AnyCase] = "usual"
    """How much help the person needs, as their therapist judges it."""
    pets: bool = False
    """Whether an animal triggers the motion sensors."""
    language: Annotated[str, AnyCase, Field(max_length=35)] = "en"
    phrases: Phrases
    model: Path | None = None
    """Relative to the home file as written; `load_home` resolves it."""
    prefixes: Prefixes = Field(default_factory=Prefixes)
    policy: Policy = Field(default_factory=Policy)
    trial: Trial | None = None
    health: Health = Field(default_factory=Health)
    sensors: dict[Id, Sensor] = Field(default_factory=dict, max_length=MAX_SENSORS)
    activities: dict[Id, Activity] = Field(default_factory=dict, max_length=MAX_RULES)
    medicine: dict[Id, Dose] = Field(default_factory=dict, max_length=MAX_RULES)
    hazards: dict[Id, Hazard] = Field(default_factory=dict, max_length=MAX_RULES)
    presence: PresenceSettings = Field(default_factory=PresenceSettings)
    routines: dict[Id, Routine] = Field(default_factory=dict, max_length=MAX_RULES)
    watch: Watch = Field(default_factory=Watch)
    visits: dict[Id, Visit] = Field(default_factory=dict, max_length=MAX_SCHEDULES)
    outings: dict[Id, Outing] = Field(default_factory=dict, max_length=MAX_SCHEDULES)
    contacts: Contacts = Field(default_factory=dict)
    alerts: Alerts = Field(default_factory=Alerts)
    home_assistant: HomeAssistant | None = None

    @property
    def display_name(self) -> str:
        """The home's name on pages and in messages."""
        return self.title or self.name

    def list_secrets(self) -> list[Secret]:
        """Return every setting that must never be displayed."""
        candidates = [contact.url for contact in self.contacts.values()]
        candidates.append(self.alerts.heartbeat.url if self.alerts.heartbeat else None)
        candidates.append(self.home_assistant.token if self.home_assistant else None)
        return [secret for secret in candidates if secret]

    @model_validator(mode="before")
    @classmethod
    def _apply_study_defaults(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        raw = {"phrases": None} | raw
        if str(raw.get("study")).lower() in ("true", "yes", "on", "y", "t", "1"):
            raw = {"mode": "live", "zone": "UTC"} | raw
            for key, defaults in _STUDY_DEFAULTS.items():
                if isinstance(section := raw.get(key, {}), dict):
                    raw[key] = defaults | section
        return raw

    @field_validator("phrases", mode="before")
    @classmethod
    def _merge_phrases(cls, raw: Any, info: ValidationInfo) -> Any:
        language = info.data.get("language", "en").partition("-")[0]
        if language not in BUILT_IN_PHRASES:
            if raw is None:
                raise ValueError(
                    f'language "{language}" is not built in ({", ".join(BUILT_IN_PHRASES)}); '
                    f"add phrases, with {', '.join(_REQUIRED_PHRASES)}"
                )
            return raw
        if not isinstance(raw or {}, dict):
            return raw
        raise_errors(
            ((key,), "a neutral check cannot be reworded; remove this line")
            for key in raw or {}
            if key in ("check", "check_sensor", "check_medicine", "not_opened")
        )
        return BUILT_IN_PHRASES[language] | (raw or {})

    @field_validator("sensors")
    @classmethod
    def _complete_sensors(
        cls, sensors: dict[str, Sensor], info: ValidationInfo
    ) -> dict[str, Sensor]:
        prefixes = info.data.get("prefixes") or Prefixes()
        raise_errors(
            ((sensor_id, *key_path), message)
            for sensor_id, sensor in sensors.items()
            for key_path, message in sensor.fill_defaults(sensor_id, prefixes)
        )
        return sensors

    @model_validator(mode="after")
    def _complete_and_validate(self) -> Self:
        rules: list[tuple[str, Activity | Dose | Routine | WeeklySchedule]] = [
            *self.activities.items(),
            *self.medicine.items(),
            *self.routines.items(),
            *self.visits.items(),
            *self.outings.items(),
        ]
        for rule_id, rule in rules:
            rule.name = rule.name or rule_id.replace("_", " ").replace("-", " ")
        self._unify_rooms()
        self._mark_risky_steps()
        self._add_hazards()
        self._set_stuck_limits()
        everyday = find_everyday_errors(self.sensors, self.presence, self.routines, self.watch)
        raise_errors([*self._find_overlapping_doses(), *self._find_errors(), *everyday])
        return self

    def _find_errors(self) -> Iterator[tuple[KeyPath, str]]:
        if self.trial and not self.study:
            yield (
                ("trial",),
                "prompts are withheld only in a study; remove this, or add study: true",
            )
        for name in self.routines:
            if name in self.activities or name in self.medicine:
                yield ("routines", name), "an activity or a dose has this id too; rename one"
        if self.home_assistant is None:
            advice = "this is reached through Home Assistant; add a home_assistant section"
            yield from (
                (("contacts", n, "phone"), advice) for n, c in self.contacts.items() if c.phone
            )
            yield from (
                (("sensors", n, "entity"), advice) for n, s in self.sensors.items() if s.entity
            )

    def _unify_rooms(self) -> None:
        """Give one spelling to room names that differ only in case.

        That of a `too_long` rule takes precedence, since it is part of the rule's stored id.
        """
        spellings: dict[str, str] = {}

        def get_spelling(room: str) -> str:
            return spellings.setdefault(room.casefold(), room)

        def convert_keys[T](values: dict[str, T]) -> dict[str, T]:
            return {get_spelling(room): value for room, value in values.items()}

        watch, presence = self.watch, self.presence
        if watch.too_long:  # an assignment would add the key to `model_fields_set`
            watch.too_long = convert_keys(watch.too_long)
        for sensor in self.sensors.values():
            sensor.room = get_spelling(sensor.room)
        for routine in self.routines.values():
            routine.rooms = list(dict.fromkeys(map(get_spelling, routine.rooms)))
        if presence.bedroom:
            presence.bedroom = get_spelling(presence.bedroom)
        if watch.no_movement:
            watch.no_movement.rooms = convert_keys(watch.no_movement.rooms)
        if background := presence.background:  # a sensor with no room is listed by its id
            background.per_hour = {
                area
                if area in self.sensors and not self.sensors[area].room
                else get_spelling(area): rate
                for area, rate in background.per_hour.items()
            }
        if self.home_assistant:
            speakers = self.home_assistant.speakers
            speakers.update({id: get_spelling(room) for id, room in speakers.items()})

    def _mark_risky_steps(self) -> None:
        """Flag steps by their evidence, so that a missing flag cannot cause an instruction."""
        burners = {name for name, sensor in self.sensors.items() if sensor.kind == "burner"}
        boxes = {dose.sensor for dose in self.medicine.values()}
        for activity in self.activities.values():
            for step in activity.steps:
                step.hazard |= activity.hazard or not burners.isdisjoint(step.evidence)
                step.medicine |= activity.medicine or not boxes.isdisjoint(step.evidence)

    def _add_hazards(self) -> None:
        """Add a default rule for the hours that a hazard's configured rules do not cover."""
        windows_by_sensor: dict[str, list[DailyWindow | None]] = {}
        for hazard in self.hazards.values():
            windows_by_sensor.setdefault(hazard.sensor, []).append(hazard.between)
        for name, sensor in self.sensors.items():
            after = 0.0 if sensor.is_alarm else _LEFT_ON_AFTER.get(sensor.kind)
            if after is not None and None not in windows_by_sensor.get(name, []) and not self.study:
                outside = [window for window in windows_by_sensor.get(name, []) if window]
                key = f"{name} left on"
                if key in self.hazards:
                    key += " by default"
                self.hazards[key] = Hazard.create_default(name, after, outside)

    def _set_stuck_limits(self) -> None:
        for sensor in self.sensors.values():
            if sensor.stuck_after is None:
                brief = sensor.kind in ("motion", "vibration")
                sensor.stuck_after = self.health.stuck_after if brief else NEVER

    def _find_overlapping_doses(self) -> Iterator[tuple[KeyPath, str]]:
        earlier_doses: dict[str, Dose] = {}
        for name, dose in self.medicine.items():
            for other in earlier_doses.values():
                same_box = dose.sensor == other.sensor and dose.has_common_date(other)
                if same_box and dose.window.has_overlap(other.window):
                    yield (
                        ("medicine", name, "window"),
                        _(
                            'one opening cannot be told from "{name}"; keep the windows apart',
                            name=other.name,
                        ),
                    )
            earlier_doses[name] = dose
