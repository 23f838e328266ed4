"""The keys of engine state 2 that version 3 spells differently.

A path is a rule's kind, or `shared`, followed by version 2's keys. `*` stands for every item of a
list, or every value of a mapping by id.
"""

RULE_KEY_CHANGES_FROM_2 = frozendict(alerts="notifications", prompts="speech")

KEY_CHANGES_FROM_2: frozendict[str, dict[str, str]] = frozendict(
    {
        "alerts": {"kept": "notifications"},
        "alerts.kept.*": {
            "raised": "raised_at",
            "wait": "repeat_interval",
            "seen": "acknowledged_at",
        },
        "prompts": {
            "last_said": "last_prompt_at",
            "said": "capped_prompt_times",
            "shown": "displayed_prompt",
        },
        "escalation": {"managed": "unaided_counts", "asked_about_medicine": "medicine_check_times"},
        "escalation.episodes.*": {
            "interval": "prompt_interval",
            "ends": "alert_at",
            "watched_since": "observed_since",
            "held_by": "suppression_cause",
            "prompts": "prompt_ids",
            "doubted": "is_uncertain",
            "closed": "is_closed",
            "alert": "condition_id",
        },
        "presence": {
            "watched_from": "observed_from",
            "still_for": "last_stillness",
            "signs": "candidate_times",
            "about": "active_minutes",
            "got_up": "got_up_at",
            "time_out": "total_time_out",
        },
        "hazard": {"spell": "episode"},
        "hazard.spell": {
            "began": "started_at",
            "cycles": "cycle_count",
            "rule": "tripped_rule",
            "prompted": "prompted_at",
            "alert": "condition_id",
            "disputed": "is_disputed",
        },
        "outages": {
            "alert": "condition_id",
            "ended": "lossy_until",
            "long_ended": "long_lossy_until",
            "reported": "reported_at",
            "clock_reported": "clock_reported_at",
        },
        "health.records.*": {
            "watched_by_hub": "has_availability",
            "expected": "is_change_overdue",
            "lapsed_from": "lapse_start",
            "lapsed_until": "lapse_end",
            "back": "recovered_at",
            "reported": "reported_at",
            "alert": "condition_id",
        },
        "health.records.*.silences": {"days": "daily_maxima", "run": "recent_intervals"},
        "batteries.batteries.*": {
            "low": "is_low",
            "alert": "condition_id",
            "reported": "reported_at",
        },
        "medicine": {
            "shut": "closed_at",
            "last_opened": "opened_at",
            "run": "consecutive_count",
            "extra_alert": "extra_alert_id",
        },
        "medicine.openings.*": {"seen": "is_observed", "slots": "windows"},
        "medicine.doses.*": {
            "awaited": "pending_window",
            "asked": "prompted_at",
            "prompt": "prompt_id",
            "held_by": "suppression_cause",
            "doubted": "doubted_window_end",
            "alerted": "unopened_window_end",
            "overdue": "overdue_window",
            "alert": "condition_id",
        },
        "reminders.reminders.*": {"held_by": "suppression_cause"},
        "watch": {
            "prompt": "prompt_id",
            "asked": "asked_at",
            "answered": "confirmed_safe_at",
            "held_by": "suppression_cause",
            "alert": "condition_id",
            "alerted": "alerted_at",
            "event": "event_at",
            "from_outside": "is_arrival",
            "longest": "daily_maxima",
            "recent": "histories",
        },
    }
)
