"""The randomisation of a micro-randomised trial: which needs are eligible, and the coin."""

import hashlib
import json
from dataclasses import replace

from prompting.engine.need import Need
from prompting.engine.policy.wording import get_risk
from prompting.formatting import DAY
from prompting.home import Home

_ELIGIBLE_KINDS = frozenset({"stall", "skipped", "order", "start", "learned", "routine"})


def is_eligible(home: Home, need: Need) -> bool:
    """Return whether the prompt for `need` may be withheld.

    No step of an activity is eligible if any is risky: a stall elsewhere may leave the hob on.
    """
    if need.kind not in _ELIGIBLE_KINDS:
        return False
    steps = home.activities[need.activity].steps if need.activity in home.activities else []
    step_ids = ("", *(step.id for step in steps))
    return not any(get_risk(home, replace(need, step=step_id)) for step_id in step_ids)


def is_same_need(first: Need, second: Need) -> bool:
    """Return whether both are one need. A routine has one a day, but its due time can move."""
    if first.kind == second.kind == "routine":
        return first.activity == second.activity and abs(first.since - second.since) < DAY / 2
    return first == second


def draw_uniform(seed: int, need: Need) -> float:
    """Return a number from 0 to 1 that depends only on `seed` and on the identity of `need`.

    A hash has no generator state, so neither a restart nor another need changes the result.
    """
    key = json.dumps([seed, need.activity, need.step, need.kind, round(need.since * 1000)])
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
