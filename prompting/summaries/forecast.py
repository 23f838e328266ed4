"""Each rule's expected prompts and alerts per day, for review before a home goes live."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prompting.engine.decisions import Alert, Decision, Prompt
from prompting.formatting import _
from prompting.home import Home
from prompting.home.medicine_terms import mentions_medicine
from prompting.home.values import KeyPath

WATCH_NAMES = {
    "not_up": _("not up"),
    "no_movement": _("no movement"),
    "night_door": _("outer door at night"),
    "up_at_night": _("up at night"),
    "not_back": _("out and not back"),
}
TOO_LONG_NAME = _("too long in the {room}")
OTHER_RULES_NAME = _("sensors and other alerts")
MAX_DAILY_ALERTS = 0.3
MAX_DAILY_PROMPTS = 0.5
MAX_DAILY_ACTIVITY_PROMPTS = 2.0
"""The limit for activities and doses. Other rules prompt only once, and only on an anomaly."""

_SAFETY_RATE_WARNING = _(
    '"{name}" would give {prompts:.1f} prompts and {alerts:.1f} alerts a day. It is there for '
    "safety, so keep it on. Check its sensors and its times: if they are right, more help may be "
    "needed."
)
_RATE_WARNING = _(
    '"{name}" would nag, with {prompts:.1f} prompts and {alerts:.1f} alerts a day. '
    "Change it or switch it off before the home goes live."
)
_RULE_ID_PREFIXES = {"visits": "visit:", "outings": "outing:"}


class RuleForecast(NamedTuple):
    """One rule's prompts and alerts per day. An alert's repeats are not counted."""

    rule: str
    name: str
    prompts: float
    alerts: float
    is_excessive: bool = False
    """It exceeds a rate limit and may be disabled. This is never true of a safety rule."""
    warning: str = ""
    """Advice for the carer if it exceeds a rate limit, whether or not it is a safety rule."""


def get_rule_id(key_path: KeyPath) -> str:
    """Return the id that decisions use for the rule at `key_path` in a home file."""
    prefix = _RULE_ID_PREFIXES.get(str(key_path[0]), "") if key_path[1:] else ""
    return prefix + ":".join(map(str, key_path[1:]))


def get_rule_names(home: Home) -> dict[str, str]:
    """Return the display name of each rule of `home`, by rule id."""
    named_rules = home.activities | home.medicine | home.routines
    names = {key: rule.name for key, rule in named_rules.items()}
    names |= {f"visit:{key}": visit.name for key, visit in home.visits.items()}
    names |= {f"outing:{key}": outing.name for key, outing in home.outings.items()}
    names |= {key: get_hazard_name(home, key) for key in home.hazards}
    names |= {key: name for key, name in WATCH_NAMES.items() if getattr(home.watch, key)}
    return names | {
        f"too_long:{room}": TOO_LONG_NAME.format(room=room) for room in home.watch.too_long
    }


def get_hazard_name(home: Home, rule: str) -> str:
    """Return a hazard's display name. An id derived from its sensor's may be a serial number."""
    hazard = home.hazards.get(rule)
    if not (hazard and rule.startswith(f"{hazard.sensor} left ")):
        return rule.replace("_", " ")
    sensor = home.sensors[hazard.sensor]
    if sensor.is_alarm:
        return sensor.name
    return (_("{name} left open") if sensor.kind == "door" else _("{name} left on")).format(
        name=sensor.name
    )


def is_safety_rule(home: Home, rule: str) -> bool:
    """Return False only for a routine or activity that involves no medicine and no hazard."""
    if rule in home.medicine or rule in home.hazards:
        return True
    if routine := home.routines.get(rule):
        boxes = {dose.sensor for dose in home.medicine.values()}
        text = f"{routine.name} {routine.wording}"
        return not boxes.isdisjoint(routine.sensors) or mentions_medicine(text)
    if activity := home.activities.get(rule):
        has_risky_step = any(step.hazard or step.medicine for step in activity.steps)
        is_flagged = activity.hazard or activity.medicine or has_risky_step
        return is_flagged or mentions_medicine(activity.name)
    return True


def compute_forecast(home: Home, decisions: Iterable[Decision], days: float) -> list[RuleForecast]:
    """Return each rule's rates in `decisions`, which cover `days`. Shadow prompts are counted."""
    names = get_rule_names(home)
    prompt_counts: Counter[str] = Counter()
    alert_counts: Counter[str] = Counter()
    for decision in decisions:
        if isinstance(decision, Prompt) and decision.kind not in ("by hand", "reminder"):
            prompt_counts[decision.activity if decision.activity in names else ""] += 1
        elif isinstance(decision, Alert) and not decision.repeat:
            alert_counts[decision.rule if decision.rule in names else ""] += 1
    if prompt_counts[""] or alert_counts[""]:
        names[""] = OTHER_RULES_NAME
    rows = (
        RuleForecast(rule, name, prompt_counts[rule] / days, alert_counts[rule] / days)
        for rule, name in names.items()
    )
    return [_check_rate_limits(home, row) for row in rows]


def _check_rate_limits(home: Home, row: RuleForecast) -> RuleForecast:
    """Return `row` with `is_excessive` and `warning` set."""
    is_activity = row.rule in home.activities or row.rule in home.medicine
    max_prompts = MAX_DAILY_ACTIVITY_PROMPTS if is_activity else MAX_DAILY_PROMPTS
    if row.prompts <= max_prompts and row.alerts <= MAX_DAILY_ALERTS:
        return row
    values = {"name": row.name, "prompts": row.prompts, "alerts": row.alerts}
    if is_safety_rule(home, row.rule):
        return row._replace(warning=_SAFETY_RATE_WARNING.format(**values))
    return row._replace(is_excessive=True, warning=_RATE_WARNING.format(**values))


def format_forecast(rows: Sequence[RuleForecast]) -> list[str]:
    """Format `rows` as a table for a terminal, followed by their warnings."""
    prompt_rate, alert_rate = sum(row.prompts for row in rows), sum(row.alerts for row in rows)
    table = [*rows, RuleForecast("", "in all", prompt_rate, alert_rate)]
    width = max(len(row.name) for row in table)
    return [
        f"  {'':{width}}  prompts a day  alerts a day",
        *(f"  {row.name:{width}}  {row.prompts:13.2f}  {row.alerts:12.2f}" for row in table),
        *(f"Warning: {row.warning}" for row in rows if row.warning),
    ]
