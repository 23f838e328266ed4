"""The facts about a home's present state that the verdict is based on.

They report only what the sensors have shown, and say so where a sensor may have missed something.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prompting.engine.decisions import Presence, ResidentState
from prompting.engine.status import EngineStatus
from prompting.formatting import DAY, HOUR, MINUTE, _, format_list, format_time, join_text, pgettext
from prompting.home import Home
from prompting.summaries.day_summary import (
    Category,
    DayItem,
    Severity,
    add_label,
    format_item,
    format_time_span,
    is_presence_tracked,
    summarize_days,
)
from prompting.summaries.lanes import get_activity_name
from prompting.summaries.local_time import get_local_date

MAX_LISTED_SENSORS = 3
MAX_INACTIVITY_AT_HOME, MAX_INACTIVITY_OUT = 12 * HOUR, DAY
"""A longer time without movement is a warning, whether or not a watch rule covers it."""

_ABSENCE_TEMPLATES = frozendict(
    out=_("seems out since {time}"), asleep=_("seems asleep since {time}")
)
_HAZARD_TEMPLATES = frozendict(on=_("{name}: on since {time}"), open=_("{name}: open since {time}"))


@dataclass(frozen=True, slots=True)
class Fact:
    """One line of the Today view."""

    topic: str
    text: str
    severity: Severity = Severity.OK

    def format_line(self) -> str:
        """Return the topic and the text as one line."""
        return add_label(self.topic, self.text)


def list_facts(
    home: Home,
    status: EngineStatus,
    *,
    online: bool = True,
    errors: Sequence[str] = (),
    presence_changes: Iterable[Presence] = (),
) -> list[Fact]:
    """Return the facts in display order.

    `online` and `errors` are the daemon's connection state and error messages.
    `presence_changes` supplies today's rising time after bedtime, when `status` no longer has it.
    """
    builder = _FactBuilder(home, status, online and status.connected)
    items = summarize_days(home, presence_changes, status)
    return [
        *builder.describe_rising(items),
        builder.describe_last_movement(),
        *builder.describe_items(_("Meals"), Category.MEAL, items),
        *builder.describe_items(_("Visits"), Category.VISIT, items),
        *builder.describe_items(_("Medicine"), Category.DOSE, items),
        *builder.describe_unscheduled_openings(),
        *builder.describe_hazards(),
        *builder.describe_needs(),
        *builder.describe_faults(errors),
    ]


def describe_last_movement(home: Home, status: EngineStatus) -> Fact:
    """Return the fact on where and when the resident was last observed."""
    return _FactBuilder(home, status, status.connected).describe_last_movement()


class _FactBuilder:
    def __init__(self, home: Home, status: EngineStatus, online: bool) -> None:
        self._home, self._status, self._online = home, status, online
        self._now = status.time or 0.0
        self._today = get_local_date(home, self._now)

    def describe_rising(self, items: Sequence[DayItem]) -> Iterator[Fact]:
        risings = [item for item in items if item.category is Category.RISING]
        if risings and risings[-1].day == self._today:
            yield Fact(_("Up at"), self._format_time(risings[-1].time))
        elif self._home.presence.night:  # sleep is tracked only if a night is configured
            is_asleep = self._status.presence.state == ResidentState.ASLEEP
            yield Fact(_("Up at"), _("Not up yet") if is_asleep else _("Not known"))

    def describe_last_movement(self) -> Fact:
        home, presence = self._home, self._status.presence
        if home.study:  # presence is not tracked in a study
            sensors = self._status.sensors.items()
            if receipts := [
                (sensor.last_received_at, key) for key, sensor in sensors if sensor.last_received_at
            ]:
                time, key = max(receipts)
                return Fact(_("Last heard"), self._format_sighting(home.sensors[key].name, time))
        has_motion = not home.study and any(item.kind == "motion" for item in home.sensors.values())
        is_expected = has_motion and self._status.mode != "away"
        if presence.last_moved is None:
            severity = Severity.UNKNOWN if is_expected else Severity.OK
            return Fact(_("Last seen"), _("No movement yet"), severity)
        inactivity = self._now - presence.last_moved
        text, severity = self._format_sighting(presence.room, presence.last_moved), Severity.OK
        if presence.state in _ABSENCE_TEMPLATES and presence.since is not None and self._online:
            time_text = self._format_time(presence.since)
            text += "; " + _ABSENCE_TEMPLATES[presence.state].format(time=time_text)
        if presence.state == ResidentState.UNKNOWN and is_presence_tracked(home) and is_expected:
            text, severity = text + "; " + _("not known where they are now"), Severity.UNKNOWN
        if self._online and 0.5 < (presence.company_probability or 0.0) < 1:  # 1 is a known visit
            text += "; " + _("somebody else may be there")
        limit = (
            MAX_INACTIVITY_OUT if presence.state == ResidentState.OUT else MAX_INACTIVITY_AT_HOME
        )
        if is_expected and inactivity > limit:
            severity = Severity.WARNING
        return Fact(_("Last seen"), text, severity)

    def describe_items(
        self, topic: str, category: Category, items: Sequence[DayItem]
    ) -> Iterator[Fact]:
        for item in items:
            if item.category is category:
                yield Fact(topic, format_item(item, self._today), item.severity)

    def describe_unscheduled_openings(self) -> Iterator[Fact]:
        for opening in self._status.openings:
            if not opening.doses:
                span = (opening.earliest, opening.time)
                time = format_time_span(self._home, span, self._now)
                text = _("{box}: opened {when}, for no dose", box=opening.box, when=time)
                yield Fact(_("Medicine"), text, Severity.WARNING)

    def describe_hazards(self) -> Iterator[Fact]:
        hazards = self._status.hazards
        for hazard in hazards:
            template = _HAZARD_TEMPLATES.get(hazard.state, _HAZARD_TEMPLATES["on"])
            text = template.format(name=hazard.name, time=self._format_time(hazard.since))
            yield Fact(_("Still on"), text, Severity.WARNING if hazard.overdue else Severity.OK)
        other_ids = {rule.sensor for rule in self._home.hazards.values()}
        other_ids -= {hazard.sensor for hazard in hazards}
        if unknown_ids := [key for key in sorted(other_ids) if not self._has_known_state(key)]:
            text = _("Not known for {names}", names=self._format_sensor_names(unknown_ids))
            yield Fact(_("Still on"), text, Severity.UNKNOWN)
        elif other_ids and not hazards:
            yield Fact(_("Still on"), pgettext("still on", "Nothing"))

    def describe_needs(self) -> Iterator[Fact]:
        for need in self._status.needs:
            name, time = get_activity_name(self._home, need.activity), self._format_time(need.since)
            text = add_label(_("{name} at {time}", name=name, time=time), need.reason)
            yield Fact(_("Needs help"), text, Severity.WARNING)

    def describe_faults(self, errors: Sequence[str]) -> list[Fact]:
        sensors, texts = self._status.sensors.items(), list(errors)
        if self._status.is_paused and not texts:
            return [Fact(_("Faults"), _("Not known while recording is paused"), Severity.UNKNOWN)]
        if not self._online and not texts:
            texts.append(_("No sensor can be heard, and no prompt can be said"))
        if faulty_ids := [key for key, sensor in sensors if sensor.fault]:
            texts.append(_("Not working: {names}", names=self._format_sensor_names(faulty_ids)))
        if low_battery_ids := [key for key, sensor in sensors if sensor.battery_low]:
            texts.append(
                _("Low battery: {names}", names=self._format_sensor_names(low_battery_ids))
            )
        facts = [Fact(_("Faults"), text, Severity.WARNING) for text in texts]
        return facts or [Fact(_("Faults"), pgettext("faults", "None"))]

    def _has_known_state(self, sensor_id: str) -> bool:
        sensor = self._status.sensors[sensor_id]
        return self._online and not sensor.fault and sensor.active is not None

    def _format_sighting(self, location: str | None, time: float) -> str:
        is_recent = self._now - time < MINUTE and not self._home.study
        when = _("just now") if is_recent else _("at {time}", time=self._format_time(time))
        return join_text(", ", filter(None, (location, when)))

    def _format_time(self, timestamp: float) -> str:
        return format_time(timestamp, self._home.zone, self._now)

    def _format_sensor_names(self, sensor_ids: Iterable[str]) -> str:
        return format_list((self._home.sensors[key].name for key in sensor_ids), MAX_LISTED_SENSORS)
