"""The advice for a rule that exceeds a rate limit."""

import pytest

from prompting.engine.decisions import Alert
from prompting.home import parse_home
from prompting.summaries.forecast import compute_forecast, format_forecast

HOME = parse_home("""
name: flat
zone: UTC
sensors:
  hall: {kind: motion, room: hall}
  hob: {kind: burner}
  box: {kind: door}
  caddy: {kind: door}
medicine:
  pills: {sensor: box, window: 08:00-09:00}
routines:
  snack: {rooms: [hall], window: 10:00-11:00}
  dosette: {sensors: [box], window: 12:00-13:00}
  morning: {name: morning medicine, rooms: [hall], window: 07:00-08:00}
activities:
  tea: {steps: [{id: bag, evidence: caddy}]}
  soup: {steps: [{id: heat, evidence: hob}]}
watch:
  no_movement: {after: 3h}
""")
SAFETY_RULES = ["pills", "dosette", "morning", "soup", "no_movement", "", *HOME.hazards]


def forecast_daily_alert(rule):
    rows = compute_forecast(HOME, [Alert("alert-1", 0.0, "watch", "Text.", rule=rule)], 1)
    (row,) = (row for row in rows if row.warning)
    assert row.rule == rule
    return row, format_forecast(rows)[-1]


@pytest.mark.parametrize("rule", SAFETY_RULES)
def test_safety_rule_is_never_recommended_for_disabling(rule):
    row, warning = forecast_daily_alert(rule)
    assert not row.is_excessive
    assert "1.0 alerts a day" in warning and "keep it on" in warning
    assert "switch it off" not in warning and "nag" not in warning


@pytest.mark.parametrize("rule", ["snack", "tea"])
def test_ordinary_rule_is_recommended_for_disabling(rule):
    row, warning = forecast_daily_alert(rule)
    assert row.is_excessive and "switch it off" in warning
