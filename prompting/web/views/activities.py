"""The activities that can be marked or prompted manually, and the status of the learned ones."""

from typing import Any

from prompting.daemon.handle import HomeHandle
from prompting.engine.decisions import Suppressed
from prompting.engine.need import Need
from prompting.engine.policy.wording import get_prompt_content, get_risk
from prompting.formatting import DAY, _
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.summaries.lanes import get_activity_name
from prompting.web.views.entries import build_entries

MAX_UNPROVEN_AGE = 14 * DAY
MAX_UNPROVEN_COUNT = 50


def list_activity_options(home: Home) -> list[dict[str, Any]]:
    """Return each activity with its steps, and their prompt text at each level."""
    return [
        {
            "id": activity_id,
            "name": activity.name,
            "whole": _build_step_option(home, activity_id, "", _("the activity as a whole")),
            "steps": [
                _build_step_option(home, activity_id, step.id, step.name) for step in activity.steps
            ],
        }
        for activity_id, activity in home.activities.items()
    ]


def _build_step_option(home: Home, activity_id: str, step_id: str, name: str) -> dict[str, Any]:
    need = Need(0, activity_id, step_id, "by hand", "")
    return {
        "id": step_id,
        "name": name,
        "level_texts": [get_prompt_content(home, need, level)[0] for level in (1, 2, 3)],
        "is_neutral_only": bool(get_risk(home, need)),
    }


def build_learned_view(handle: HomeHandle) -> dict[str, Any]:
    """Return whether each learned activity may prompt, and the prompts suppressed as unproven."""
    status = handle.get_status()
    since = status.time - MAX_UNPROVEN_AGE
    suppressed = handle.journal.read_records(Suppressed, since=since)
    unproven = [prompt for prompt in suppressed if prompt.cause == "unproven"]
    ratings = Annotations.read_from(handle.journal, since).ratings
    return {
        "activities": [
            {
                "name": get_activity_name(status.home, activity_id),
                "can_prompt": learned.is_proven,
                "reason": learned.reason,
                "can_prompt_when_marked": (learned.with_marks or learned).is_proven,
                "reason_when_marked": (learned.with_marks or learned).reason,
            }
            for activity_id, learned in status.engine.learned.items()
        ],
        "unproven": build_entries(unproven[-MAX_UNPROVEN_COUNT:], ratings),
    }
