"""Which activities must never have a learned start."""

from collections.abc import Iterable
from typing import Literal

from prompting.engine.need import Need
from prompting.engine.policy.wording import get_risk
from prompting.home import Home
from prompting.home.medicine_terms import mentions_medicine


def get_start_risk(
    home: Home, activity_id: str, sensors: Iterable[str] = ()
) -> Literal["medicine", "hazard"] | None:
    """Return whether the activity or routine `activity_id` is a dose, or is hazardous to start.

    `sensors` are its main evidence. If one of them holds medicine, the activity is a dose.
    """
    if routine := home.routines.get(activity_id):
        if mentions_medicine(routine.name) or mentions_medicine(routine.wording):
            return "medicine"
        sensors = [*sensors, *routine.sensors]
    boxes = {dose.sensor for dose in home.medicine.values()}
    if any(id in boxes or mentions_medicine(home.sensors[id].name) for id in sensors):
        return "medicine"
    return get_risk(home, Need(0.0, activity_id, "", "start", ""))
