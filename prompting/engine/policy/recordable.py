"""The wordings of a home to which a carer may attach a recording or a picture.

Media belong to one exact text of one step, and are looked up only for a prompt that the speech
gate has emitted. So they bypass no rule, and a changed text no longer selects them.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import NamedTuple

from prompting.engine.need import Need, NeedKind
from prompting.engine.policy.wording import get_prompt_content, get_risk, get_sensor_check
from prompting.home import Activity, Home
from prompting.home.everyday import AskingRule
from prompting.home.medicine_terms import mentions_medicine

NIGHT_RULE_IDS = ("night_door", "up_at_night")


class Utterance(NamedTuple):
    """The text of a prompt, and the ids that it is emitted with. A message has no ids."""

    text: str
    activity: str = ""
    step: str = ""

    @property
    def key(self) -> str:
        """The name under which its media are stored."""
        return hashlib.sha256(json.dumps(list(self)).encode()).hexdigest()[:32]


def is_neutral_check(home: Home, utterance: Utterance) -> bool:
    """Return whether `utterance` is about medicine or a hazard, so that its words are fixed."""
    text, phrases = utterance.text, home.phrases
    if text in (phrases.check, phrases.check_medicine, phrases.not_opened):
        return True
    return mentions_medicine(text) or (
        text.startswith(phrases.check_sensor.partition("{name}")[0])
        and any(text == get_sensor_check(home, sensor) for sensor in home.sensors)
    )


def list_recordable_utterances(home: Home, include_disabled: bool = False) -> list[Utterance]:
    """Return what the rules in the home file can say, without the neutral checks.

    With `include_disabled`, add what they would say if their prompts were enabled.
    """
    utterances = [
        utterance
        for id, activity in home.activities.items()
        if activity.prompt or include_disabled
        for utterance in _iter_activity_utterances(home, id, activity)
    ]
    utterances += (
        Utterance(get_routine_text(home, routine.name, routine.wording, routine.meal), id)
        for id, routine in home.routines.items()
        if routine.prompt or include_disabled
    )
    utterances += _iter_questions(home, include_disabled)
    return [u for u in dict.fromkeys(utterances) if u.text and not is_neutral_check(home, u)]


def get_routine_text(home: Home, name: str, wording: str, is_meal: bool) -> str:
    """Return the prompt of a routine or a learned start, before the medicine rules are applied."""
    phrases = home.phrases
    return wording or (is_meal and phrases.meal) or phrases.start.replace("{name}", name)


def _iter_activity_utterances(home: Home, id: str, activity: Activity) -> Iterator[Utterance]:
    if activity.has_learned_start:
        text = get_routine_text(home, activity.name, activity.wording.hint, activity.is_meal)
        yield Utterance(text, id)
    subjects: list[tuple[str, NeedKind]] = [("", "start")] if activity.start else []
    for step in activity.steps:
        subjects += [(step.id, "stall"), (step.id, "skipped")]
    for step_id, kind in subjects:
        need = Need(0.0, id, step_id, kind, "")
        if not get_risk(home, need):
            for level in (1, 2):
                yield Utterance(get_prompt_content(home, need, level)[0], id, step_id)


def _iter_questions(home: Home, include_disabled: bool) -> Iterator[Utterance]:
    watch, phrases = home.watch, home.phrases
    rules: list[tuple[str, AskingRule | None, str]] = [
        ("no_movement", watch.no_movement, phrases.all_well),
        *((f"too_long:{room}", rule, phrases.long_stay) for room, rule in watch.too_long.items()),
        *((id, getattr(watch, id), phrases.night) for id in NIGHT_RULE_IDS),
    ]
    for id, rule, default in rules:
        if rule and (include_disabled or (rule.alert and rule.ask)):
            yield Utterance(rule.wording or default, id)
