"""Why a prompt is suppressed, or why a rule is silent."""

from enum import StrEnum

from prompting.formatting import pgettext


class Cause(StrEnum):
    """The values are stored in journals and displayed in reports, so they must not change."""

    # Set by the speech gate.
    EMERGENCY = "an emergency"
    MEDICINE_MAY_BE_TAKEN = "medicine may have been taken"
    HAZARDOUS_START = "starting it could be unsafe"
    DISCONNECTED = "no connection"
    AWAY_MODE = "away mode"
    VISITOR_MODE = "visitor mode"
    SHADOW_MODE = "shadow mode"
    VISIT = "a visit"
    SNOOZED = "snooze"
    OUT = "out"
    ASLEEP = "asleep"
    AT_THE_DOOR = "at the door"
    QUIET_HOURS = "quiet hours"
    DAILY_CAP = "daily cap"
    HOURLY_CAP = "hourly cap"
    MIN_INTERVAL = "pause"
    WITHHELD = "withheld for the trial"

    # The evidence is incomplete.
    OUTAGE = "outage"
    CLOCK_JUMP = "the clock jumped over it"
    SENSOR_FAULT = "sensor fault"
    SENSOR_UNINITIALIZED = "sensor not yet known"
    SENSOR_SILENT = "sensor not heard"
    AWAITING_CHECK_IN = "waiting to hear from the box"
    BOX_LEFT_OPEN = "a box left open"
    AMBIGUOUS_OPENING = "an opening that may have been for it"
    PARTLY_OBSERVED = "not watched throughout"
    NO_MOVEMENT_OBSERVED = "nobody seen"

    # The stage of an escalation.
    NOT_OVERDUE = "not overdue"
    TIMEOUT_EXTENDED = "patience stretched"
    FADING = "fading"
    AWAITING_REPEAT = "waiting to repeat"
    AWAITING_ALERT = "waiting to alert"
    PROMPTED_ONCE = "prompted once"
    PROMPTS_EXHAUSTED = "prompts over"
    MEDICINE_CHECK_LIMIT = "the rule to ask about medicine only once"
    ALERTED = "handed to the carer"
    ACKNOWLEDGED = "acknowledged"

    # Activities.
    UNCONFIRMED = "not sure"
    COMPLETED = "all done"
    COOLDOWN = "resting"
    PROMPTS_DISABLED = "never prompted"
    BELOW_THRESHOLD = "below threshold"
    UNPROVEN = "unproven"

    # Routines.
    MAY_HAVE_EATEN_OUT = "may have eaten out"
    NOT_UP = "not yet up"
    MAY_BE_RESTING = "may be resting"
    RECENTLY_UP = "only just up"
    RECENTLY_UP_OR_HOME = "only just up or in"
    MAY_BE_IN_PROGRESS = "may be under way"


_LABELS: frozendict[str, str] = frozendict(
    {
        Cause.EMERGENCY: pgettext("cause", "an emergency"),
        Cause.MEDICINE_MAY_BE_TAKEN: pgettext("cause", "medicine may have been taken"),
        Cause.HAZARDOUS_START: pgettext("cause", "starting it could be unsafe"),
        Cause.DISCONNECTED: pgettext("cause", "no connection"),
        Cause.AWAY_MODE: pgettext("cause", "away mode"),
        Cause.VISITOR_MODE: pgettext("cause", "visitor mode"),
        Cause.SHADOW_MODE: pgettext("cause", "shadow mode"),
        Cause.VISIT: pgettext("cause", "a visit"),
        Cause.SNOOZED: pgettext("cause", "snooze"),
        Cause.OUT: pgettext("cause", "out"),
        Cause.ASLEEP: pgettext("cause", "asleep"),
        Cause.AT_THE_DOOR: pgettext("cause", "at the door"),
        Cause.QUIET_HOURS: pgettext("cause", "quiet hours"),
        Cause.DAILY_CAP: pgettext("cause", "daily cap"),
        Cause.HOURLY_CAP: pgettext("cause", "hourly cap"),
        Cause.MIN_INTERVAL: pgettext("cause", "pause"),
        Cause.WITHHELD: pgettext("cause", "withheld for the trial"),
        Cause.OUTAGE: pgettext("cause", "outage"),
        Cause.CLOCK_JUMP: pgettext("cause", "the clock jumped over it"),
        Cause.SENSOR_FAULT: pgettext("cause", "sensor fault"),
        Cause.SENSOR_UNINITIALIZED: pgettext("cause", "sensor not yet known"),
        Cause.SENSOR_SILENT: pgettext("cause", "sensor not heard"),
        Cause.AWAITING_CHECK_IN: pgettext("cause", "waiting to hear from the box"),
        Cause.BOX_LEFT_OPEN: pgettext("cause", "a box left open"),
        Cause.AMBIGUOUS_OPENING: pgettext("cause", "an opening that may have been for it"),
        Cause.PARTLY_OBSERVED: pgettext("cause", "not watched throughout"),
        Cause.NO_MOVEMENT_OBSERVED: pgettext("cause", "nobody seen"),
        Cause.NOT_OVERDUE: pgettext("cause", "not overdue"),
        Cause.TIMEOUT_EXTENDED: pgettext("cause", "patience stretched"),
        Cause.FADING: pgettext("cause", "fading"),
        Cause.AWAITING_REPEAT: pgettext("cause", "waiting to repeat"),
        Cause.AWAITING_ALERT: pgettext("cause", "waiting to alert"),
        Cause.PROMPTED_ONCE: pgettext("cause", "prompted once"),
        Cause.PROMPTS_EXHAUSTED: pgettext("cause", "prompts over"),
        Cause.MEDICINE_CHECK_LIMIT: pgettext("cause", "the rule to ask about medicine only once"),
        Cause.ALERTED: pgettext("cause", "handed to the carer"),
        Cause.ACKNOWLEDGED: pgettext("cause", "acknowledged"),
        Cause.UNCONFIRMED: pgettext("cause", "not sure"),
        Cause.COMPLETED: pgettext("cause", "all done"),
        Cause.COOLDOWN: pgettext("cause", "resting"),
        Cause.PROMPTS_DISABLED: pgettext("cause", "never prompted"),
        Cause.BELOW_THRESHOLD: pgettext("cause", "below threshold"),
        Cause.UNPROVEN: pgettext("cause", "unproven"),
        Cause.MAY_HAVE_EATEN_OUT: pgettext("cause", "may have eaten out"),
        Cause.NOT_UP: pgettext("cause", "not yet up"),
        Cause.MAY_BE_RESTING: pgettext("cause", "may be resting"),
        Cause.RECENTLY_UP: pgettext("cause", "only just up"),
        Cause.RECENTLY_UP_OR_HOME: pgettext("cause", "only just up or in"),
        Cause.MAY_BE_IN_PROGRESS: pgettext("cause", "may be under way"),
    }
)


def describe_cause(cause: str) -> str:
    """Return the translatable label of `cause`. Text that is no `Cause` is returned unchanged."""
    return _LABELS.get(cause, cause)
