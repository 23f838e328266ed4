"""How long a prompt stays on the resident's display.

`Prompt.expires` limits when a prompt may be spoken. The display retains it for longer: while its
need stands, and while the speech gate would still allow it.
"""

import math
from datetime import datetime

from prompting.engine.causes import Cause
from prompting.engine.decisions import Prompt, ResidentState
from prompting.engine.policy.recordable import NIGHT_RULE_IDS
from prompting.engine.status import EngineStatus
from prompting.formatting import HOUR, MINUTE
from prompting.home import Home

MAX_DISPLAY_TIME = 2 * HOUR
MESSAGE_DISPLAY_TIME = 30 * MINUTE
"""No sensor shows whether a message, a reminder or "It is still night" is still true."""
DOSE_DISPLAY_TIME = 10 * MINUTE
"""Each rereading of a dose's check is another prompt, to someone who may not recall the last."""
_UNMET_CAUSES = (Cause.PROMPTED_ONCE, Cause.AWAITING_ALERT, Cause.ALERTED, Cause.ACKNOWLEDGED)
"""A rule that has prompted reports one of these for as long as its need is unmet."""


def is_displayed(home: Home, prompt: Prompt, now: float, status: EngineStatus) -> bool:
    """Return whether `prompt`, the latest that was not withdrawn, is displayed at `now`."""
    if now < prompt.expires:
        return True
    if (
        now - prompt.time >= _get_max_age(home, prompt)
        or not status.connected
        or status.mode == "away"
    ):
        return False
    if prompt.text == home.phrases.check_medicine:
        return False  # no box sensor would withdraw it
    if prompt.kind == "by hand":
        return not prompt.activity
    if prompt.kind != "hazard" and _is_suppressed(home, prompt, now, status):
        return False
    if _is_reminder(home, prompt):
        return True  # its rule withdraws it on any evidence that it was followed
    if prompt.kind == "medicine":
        return _is_dose_due(home, prompt.activity, now, status)
    if needs := [need for need in status.needs if need.activity == prompt.activity]:
        return any(need.step == prompt.step and need.since <= prompt.time for need in needs)
    return any(
        (reason.activity, reason.step) == (prompt.activity, prompt.step)
        and reason.cause in _UNMET_CAUSES
        for reason in status.silence
    )


def _is_reminder(home: Home, prompt: Prompt) -> bool:
    activity = home.activities.get(prompt.activity)
    is_intraday = bool(activity and activity.start and activity.start.is_intraday)
    return prompt.kind == "reminder" or (prompt.kind == "start" and is_intraday)


def _get_max_age(home: Home, prompt: Prompt) -> float:
    if prompt.kind == "by hand" or _is_reminder(home, prompt) or prompt.activity in NIGHT_RULE_IDS:
        return MESSAGE_DISPLAY_TIME
    if prompt.kind == "watch":
        return math.inf  # its buttons must remain for someone who reaches the tablet hours later
    return DOSE_DISPLAY_TIME if prompt.kind == "medicine" else MAX_DISPLAY_TIME


def _is_suppressed(home: Home, prompt: Prompt, now: float, status: EngineStatus) -> bool:
    if status.mode != "live" or status.snoozed_until or status.presence.state == ResidentState.OUT:
        return True
    if any(visit.arrived_at and not (visit.left_at or visit.result) for visit in status.visits):
        return True
    if prompt.kind == "watch":
        return False  # its question is asked at night too
    time_of_day, quiet = datetime.fromtimestamp(now, home.zone).time(), home.policy.quiet
    return status.presence.state == ResidentState.ASLEEP or bool(
        quiet and quiet.contains_time(time_of_day)
    )


def _is_dose_due(home: Home, dose_id: str, now: float, status: EngineStatus) -> bool:
    """Return whether the box of `dose_id` is working, and known to have stayed shut."""
    settings = home.medicine.get(dose_id)
    if settings is None or status.sensors[settings.sensor].fault:
        return False
    return any(
        dose.dose == dose_id
        and dose.opens <= now < dose.closes
        and not (dose.opened or dose.uncertainty or dose.result)
        for dose in status.doses
    )
