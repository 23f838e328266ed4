"""The text of a prompt. A hazard or medicine gets a neutral check, whatever the home file says."""

from typing import Literal

from prompting.engine.need import Need
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home import Activity, Home, Step
from prompting.home.medicine_terms import mentions_medicine
from prompting.home.values import is_speakable


def get_risk(home: Home, need: Need) -> Literal["medicine", "hazard"] | None:
    """Return whether `need` is about medicine or a hazard, and so gets only a neutral check."""
    activity = home.activities.get(need.activity)
    if activity is None:
        return "medicine" if need.activity in home.medicine else None
    if step := activity.get_step(need.step):
        is_medicine, is_hazard = step.medicine or _has_medicine_wording(step), step.hazard
    else:
        # A prompt for the whole activity could be understood as a prompt for any of its steps.
        is_medicine = (
            activity.medicine
            or _has_medicine_wording(activity)
            or any(step.medicine for step in activity.steps)
        )
        reached_steps = activity.steps[:1] if need.kind == "start" else activity.steps
        is_hazard = activity.hazard or any(step.hazard for step in reached_steps)
    return "medicine" if is_medicine else "hazard" if is_hazard else None


def check_free_text(text: str) -> None:
    """Raise `PromptingError` if a carer's `text` is about medicine."""
    if mentions_medicine(text):
        raise PromptingError(
            _(
                "words about medicine are never said as typed, since they could lead to a second "
                "dose. Add a dose in the settings (`medicine` in the home file), which asks only "
                "if the box has stayed shut; or, if this is not about taking medicine, use other "
                "words"
            )
        )


def get_sensor_check(home: Home, sensor: str) -> str:
    """Return the neutral check for `sensor`. A serial number is not read out."""
    name, phrases = home.sensors[sensor].name, home.phrases
    return phrases.check_sensor.replace("{name}", name) if is_speakable(name) else phrases.check


def get_prompt_content(home: Home, need: Need, level: int) -> tuple[str, str | None]:
    """Return the text for `need` at `level`, and the link to its picture or video."""
    phrases, risk = home.phrases, get_risk(home, need)
    activity = home.activities.get(need.activity)
    step = activity.get_step(need.step) if activity else None
    if risk == "medicine":
        return phrases.check_medicine, None
    if risk == "hazard":
        only_sensor = step.evidence[0] if step and len(step.evidence) == 1 else None
        return get_sensor_check(home, only_sensor) if only_sensor else phrases.check, None
    if activity is None:
        return phrases.carry_on, None

    subject = step or activity
    has_speakable_name = any(character.isalpha() for character in subject.name)
    if not has_speakable_name or not (step or need.kind == "start"):
        template = phrases.carry_on
    elif need.kind == "start":
        template = phrases.start
    elif level > 1:
        template = phrases.instruction
    else:
        template = phrases.skipped if need.kind in ("skipped", "order") else phrases.hint
    wording = subject.wording
    text = wording.instruction if level > 1 else wording.hint
    return text or template.replace("{name}", subject.name), wording.media if level > 2 else None


def _has_medicine_wording(subject: Activity | Step) -> bool:
    texts = (subject.name, subject.wording.hint, subject.wording.instruction)
    return any(mentions_medicine(text) for text in texts if text)
