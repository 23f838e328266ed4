"""Combines the doses that are missed during one absence into one condition.

The carer needs one urgent alert for an absence: the watch rule's, or else the first missed dose's.
"""

from dataclasses import dataclass

from prompting.engine.policy.conditions import Conditions
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.doses import DoseWindow
from prompting.formatting import _, ngettext
from prompting.home import Dose


@dataclass(slots=True)
class AbsentDosesState:
    """The doses of one box that were missed since the resident went out."""

    dose_count: int = 0
    condition_id: str = ""


class AbsentDoses:
    """Maintains that condition for the box that is called `box_name`."""

    def __init__(
        self, box_name: str, state: AbsentDosesState, presence: PresenceRule, conditions: Conditions
    ) -> None:
        self._box_name, self._state = box_name, state
        self._presence, self._conditions = presence, conditions

    def add_dose(self, now: float, window: DoseWindow, dose: Dose) -> bool:
        """Count the missed `window` of `dose`. Return False if it needs an alert of its own."""
        state, conditions = self._state, self._conditions
        state.dose_count += 1
        if state.dose_count == 1 and not conditions.has_absence():
            return False
        text = ngettext(
            '"{box}" was not seen opened for {count} dose while they have been out: "{name}", '
            "due by {time}.",
            '"{box}" was not seen opened for {count} doses while they have been out. The last is '
            '"{name}", due by {time}.',
            state.dose_count,
            box=self._box_name,
            name=dose.name,
            time=conditions.context.format_time(window.end, now),
        )
        if state.condition_id not in conditions:
            state.condition_id = conditions.activate_condition(
                now, "medicine", text, False, window.dose_id, is_absence_effect=True
            )
        elif conditions.has_absence():
            conditions.set_text(now, state.condition_id, text)  # its daily alert includes this
        else:
            conditions.report_condition(now, state.condition_id, text)
        return True

    def check_return(self, now: float) -> None:
        """End the condition once somebody is at home, or away mode is set."""
        state, presence = self._state, self._presence
        if not state.dose_count or not (presence.is_away or presence.state.departed_at is None):
            return
        text = ngettext(
            'Somebody is at home again. "{box}" was not opened for {count} dose meanwhile.',
            'Somebody is at home again. "{box}" was not opened for {count} doses meanwhile.',
            state.dose_count,
            box=self._box_name,
        )
        text += " " + _("Please check before anything is taken.")
        text = _("The home is now in away mode.") if presence.is_away else text
        self._conditions.clear_condition(now, state.condition_id, text)
        state.dose_count, state.condition_id = 0, ""
