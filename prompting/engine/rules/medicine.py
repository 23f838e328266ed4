"""The doses of one medicine box. Its sensor shows "opened", never "taken", and the texts say so.

The resident is prompted only if the box is known to have stayed closed. An alert is urgent only if
observations support it; one that rests on missing data alone is not.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import override

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.decisions import Outcome, Prompt, Reason, Result
from prompting.engine.need import Need
from prompting.engine.policy.speech import RECENT_MEDICINE_USE, SpeechGate
from prompting.engine.rules.absent_doses import AbsentDoses, AbsentDosesState
from prompting.engine.rules.base import Rule
from prompting.engine.rules.box_coverage import LONG_BLIND_TIME, BoxCoverage, BoxCoverageState
from prompting.engine.rules.doses import DoseSchedule, DoseWindow, Opening
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.state import Fault
from prompting.engine.status import ConditionState, DoseStatus, EngineStatus, OpeningStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Span, Timestamp
from prompting.formatting import DAY, HOUR, MINUTE, _, join_with_or

MAX_OPENINGS, MAX_RESULTS = 40, 3
DEBOUNCE_TIME = 5.0
"""A lid that opens again this soon after it closed has not been used twice."""
MAX_HANDLING_TIME = 30 * MINUTE
"""A lid that closes within this time of an opening was not left open."""
MIN_REOPENING_DELAY, MAX_REOPENING_TIME = 10 * MINUTE, 3 * MINUTE
"""A repeated "open" this long after an opening, and this soon before a close, may be another."""
CHATTER_COUNT, CHATTER_TIMEOUT = 12, HOUR
"""This many openings, with no pause of that length between them, are a sensor fault."""
MAX_ALERT_UPDATES = 3
REALERT_DELAY = 2 * HOUR
MAX_REPORT_AGE = 2 * MINUTE
"""A report this recent shows that the sensor works."""
MIN_RESPONSE_TIME = 15 * MINUTE
"""A prompt waits for a check-in only if this much of the window is left after it."""

_DISCLAIMER = _("The sensor shows only that the box was opened, not that anything was taken.")
_UNCERTAINTY_TEXTS: frozendict[str, str] = frozendict(
    {
        Cause.BOX_LEFT_OPEN: _("It had been left open, so it may have been used unseen."),
        Cause.AMBIGUOUS_OPENING: _("An opening at another time may have been for this dose."),
        Cause.SENSOR_SILENT: _(
            "Its sensor has sent nothing since before the last missed dose, so an opening may "
            "have been missed. Is its battery flat?"
        ),
    }
)
_DEFAULT_UNCERTAINTY_TEXT = _(
    "It was not watched all of that time, so an opening may have been missed."
)


@dataclass(slots=True)
class WindowResult:
    """The latest `Outcome` of a window. Only a new opening changes it."""

    window_start: CalendarTime
    result: Result
    uncertainty_cause: str = ""


@dataclass(slots=True)
class DoseState:
    """One dose's current or next window, and what has been emitted for its latest windows."""

    pending_window: DoseWindow | None = None
    prompted_at: CalendarTime = UNSET_TIMESTAMP
    prompt_id: str = ""
    suppression_cause: str = ""
    uncertain_window_end: CalendarTime = UNSET_TIMESTAMP
    """The end of the latest window for which the carer was alerted in place of a prompt."""
    unopened_window_end: CalendarTime = UNSET_TIMESTAMP
    """The end of the latest window that had no opening by then."""
    overdue_window: DoseWindow | None = None
    """That window, for as long as a late opening would count."""
    condition_id: str = ""
    results: list[WindowResult] = field(default_factory=list)


@dataclass(slots=True)
class BoxState:
    """The latest openings, oldest first, and the doses' states by id."""

    openings: list[Opening] = field(default_factory=list)
    doses: dict[str, DoseState] = field(default_factory=dict)
    coverage: BoxCoverageState = field(default_factory=BoxCoverageState)
    closed_at: Timestamp = UNSET_TIMESTAMP
    opened_at: Timestamp = UNSET_TIMESTAMP
    repeated_at: Timestamp | None = None
    """The latest repeated "open" that was taken for a check-in, while the lid is open."""
    has_inferred_opening: bool = False
    """A repeated "open" has been taken for an opening since the lid last closed."""
    consecutive_count: int = 0
    """The number of openings since the last pause of `CHATTER_TIMEOUT`."""
    extra_alert_id: str = ""
    """The latest alert for a second or unscheduled opening."""
    is_extra_alert_urgent: bool = True
    absence: AbsentDosesState = field(default_factory=AbsentDosesState)


class MedicineBox(Rule[BoxState]):
    """Prompts once at the start of a window, and alerts for a missed or an extra opening."""

    def __init__(self, sensor: str, speech: SpeechGate, health: SensorHealth) -> None:
        super().__init__(speech.context, f"medicine:{sensor}", BoxState())
        self.sensor, self.sensors, self._reading = sensor, {sensor}, self.shared.sensors[sensor]
        self._speech, self._health, self._presence = speech, health, speech.presence
        self._conditions, self._notifications = speech.conditions, speech.conditions.notifications
        self._name = self.home.sensors[sensor].name
        self._doses = {id: dose for id, dose in self.home.medicine.items() if dose.sensor == sensor}
        self._schedule = DoseSchedule(self._doses, self.home.zone)
        self._merge_window = max(dose.same_opening for dose in self._doses.values())
        self._coverage = BoxCoverage(
            sensor, self.state.coverage, health, self._presence, self._notifications
        )
        self._absence = AbsentDoses(
            self._name, self.state.absence, self._presence, self._conditions
        )
        speech.dose_checks.append(self.has_possible_opening)
        self._sync_with_home()

    def has_possible_opening(self, now: float) -> bool:
        """Return whether the box was, or may have been, opened recently or for a valid window."""
        if now < self.state.opened_at + RECENT_MEDICINE_USE:
            return True
        windows = self._schedule.list_valid_windows(now, now)
        return any(self._find_opening(w) or self._get_uncertainty_cause(now, w) for w in windows)

    def handle_repeated_open(self, now: float, span: Span) -> None:
        """Handle an uncached "open" from an open box: a check-in, or else a close was lost."""
        state = self.state
        is_check_in = span[0] < now or self._health.is_check_in_due(now, self.sensor)
        if is_check_in or state.has_inferred_opening:
            state.repeated_at = span[1]
        else:
            state.has_inferred_opening = self._add_opening(now, span, is_observed=False)
            self.context.request_review()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        if self._reading.used_at == time:  # else it is the first reading of a closed box
            self._apply_change(time, active, (time, time), is_observed=True)
        self.run_due_actions(time)
        return True

    @override
    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        self._coverage.handle_late_change(time, is_timed=span is not None)
        self._apply_change(
            time, active, span or (self._reading.reported_at, time), span is not None
        )

    @override
    def handle_backlog(self, now: float, sensors: Iterable[str]) -> None:
        if self.sensor in sensors:
            self._coverage.handle_backlog(now)

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        for dose in self.state.doses.values():
            if dose.condition_id == condition_id:
                dose.condition_id, dose.overdue_window = "", None

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        if self.home.health.faults:
            self._coverage.handle_clock_jump(now)
        if seconds < 0:
            for dose in self.state.doses.values():
                dose.pending_window = None

    @override
    def run_due_actions(self, now: float) -> None:
        if self._coverage.update_intervals(now):
            self._mark_dose_spans(now, self.state.openings)
        self._absence.check_return(now)
        self.due = min(
            *(self._update_dose(now, dose_id) for dose_id in self._doses),
            *(self._update_overdue(now, dose) for dose in self.state.doses.values()),
            self._update_chatter(now),
            self._coverage.send_due_notice(now),
            self._coverage.get_assessment_time(),
        )

    @override
    def get_condition_ids(self) -> Iterable[str]:
        dose_ids = (dose.condition_id for dose in self.state.doses.values())
        return [*dose_ids, self.state.absence.condition_id]

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        for dose_id, dose in self.state.doses.items():
            name, window = self._doses[dose_id].name, dose.pending_window
            if dose.overdue_window:
                text = _('"{name}" is overdue. The carer has been alerted.', name=name)
                yield Reason(dose_id, "", Cause.ALERTED, text)
            if not window or now < window.start:
                continue
            if self._find_opening(window):
                text = _('The box has already been opened for "{name}".', name=name)
                yield Reason(dose_id, "", Cause.COMPLETED, text)
                continue
            text = _('"{name}" is due, and "{box}" was not seen opened.', name=name, box=self._name)
            if cause := dose.suppression_cause:
                text += " " + _("Not asked ({cause}).", cause=describe_cause(cause))
                yield Reason(dose_id, "", cause, text)
            else:
                end_time = self.context.format_time(window.end)
                text += " " + _(
                    "It is asked about once; the carer is alerted at {time}.", time=end_time
                )
                yield Reason(dose_id, "", Cause.AWAITING_ALERT, text)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        local_time = datetime.fromtimestamp(now, self.home.zone)
        midnight = local_time.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        openings = [opening for opening in self.state.openings if opening.latest >= midnight]
        status.box_uncertainties += self._coverage.list_uncertainties(now)
        for opening in openings:
            dose_ids = [window.dose_id for window in opening.windows]
            status.openings.append(
                OpeningStatus(
                    self._name, opening.latest, opening.is_observed, dose_ids, opening.earliest
                )
            )
        for dose_id, dose in self.state.doses.items():
            for window in self._schedule.list_windows(dose_id, midnight - DAY, midnight + DAY - 1):
                is_current = window.end > midnight or window == dose.overdue_window
                if is_current or any(window in opening.windows for opening in openings):
                    status.doses.append(self._get_dose_status(now, window))

    def _sync_with_home(self) -> None:
        """Adapt the state to a home file in which doses may have been added, renamed or moved."""
        state = self.state
        state.doses = {id: state.doses.get(id) or DoseState() for id in self._doses}
        for dose_id, dose in state.doses.items():
            if window := dose.pending_window:
                since = min(self.shared.now, window.start)  # an added day may precede `window`
                if self._schedule.get_next_window(dose_id, since) != window:
                    dose.pending_window = None
        for index, opening in enumerate(state.openings):
            previous = state.openings[:index]
            opening.windows = self._schedule.match_windows(
                opening.earliest, opening.latest, previous
            )
        if self.key not in self.context.restored_keys and self.shared.now > UNSET_TIMESTAMP:
            # The sensor has only now become a box, so its openings and outages were not recorded.
            unrecorded_at = max(self._reading.used_at, self.shared.outage_ended_at)
            self._reading.lossy_until = max(self._reading.lossy_until, unrecorded_at)

    def _get_dose_status(self, now: float, window: DoseWindow) -> DoseStatus:
        opening, spans = self._find_opening(window), self._list_opening_spans(window)
        record, valid_span = self._find_result(window), self._schedule.get_valid_span(window)
        uncertainty = None
        if opening:
            if blind_times := self._coverage.describe_blind_times(now, valid_span):
                uncertainty = _(
                    "It was not watched {period}, so a second opening may have been missed.",
                    period=blind_times,
                )
        elif now >= valid_span[0]:
            cause = record.uncertainty_cause if record else self._get_uncertainty_cause(now, window)
            uncertainty = _describe_uncertainty(cause) if cause else None
        return DoseStatus(
            dose=window.dose_id,
            name=self._doses[window.dose_id].name,
            opens=window.start,
            closes=window.end,
            opened=opening.latest if opening else None,
            openings=[span[1] for span in spans],
            uncertainty=uncertainty,
            result=record.result if record else None,
            opening_spans=spans,
        )

    def _find_opening(self, window: DoseWindow) -> Opening | None:
        return next((o for o in self.state.openings if o.completes_window(window)), None)

    def _list_opening_spans(self, window: DoseWindow) -> tuple[Span, ...]:
        return tuple((o.earliest, o.latest) for o in self.state.openings if window in o.windows)

    def _find_result(self, window: DoseWindow) -> WindowResult | None:
        results = self.state.doses[window.dose_id].results
        return next((record for record in results if record.window_start == window.start), None)

    def _apply_change(self, now: float, active: bool, span: Span, is_observed: bool) -> None:
        state = self.state
        if active:
            self._add_opening(now, span, is_observed)
            return
        # A check-in is seldom followed at once by a close, but a second opening is.
        if (repeated_at := state.repeated_at) is not None and is_observed:
            is_separate = repeated_at >= state.opened_at + MIN_REOPENING_DELAY
            if is_separate and span[1] <= repeated_at + MAX_REOPENING_TIME:
                self._add_opening(now, (min(span[0], repeated_at), repeated_at), is_observed=False)
        state.closed_at, state.repeated_at, state.has_inferred_opening = span[0], None, False

    def _add_opening(self, now: float, span: Span, is_observed: bool) -> bool:
        """Record and report an opening in `span`. Return whether it counts as a separate one."""
        state, (earliest, latest) = self.state, span
        if now >= state.opened_at + CHATTER_TIMEOUT:
            state.consecutive_count = 0
        state.consecutive_count, state.opened_at = state.consecutive_count + 1, now
        self._speech.remove_prompts([dose.prompt_id for dose in state.doses.values()])
        if state.consecutive_count >= CHATTER_COUNT and self.home.health.faults:
            self._health.set_fault(now, self.sensor, Fault.CHATTERING)
            return False
        if self._is_same_opening(latest):
            return False
        earliest = max(earliest, latest - DAY)
        windows = self._schedule.match_windows(earliest, latest, state.openings)
        opening = Opening(earliest, latest, is_observed, windows)
        duplicates = [o for o in state.openings if not set(o.windows).isdisjoint(windows)]
        state.openings.append(opening)
        self._report_opening(now, opening, duplicates)
        self._update_results(now, opening)
        self._mark_dose_spans(now, [opening])
        del state.openings[:-MAX_OPENINGS]
        return True

    def _is_same_opening(self, time: float) -> bool:
        if not self.state.openings:
            return False
        elapsed = time - self.state.openings[-1].earliest
        is_bounce = 0 <= time - self.state.closed_at < min(DEBOUNCE_TIME, self._merge_window)
        return 0 <= elapsed <= self._merge_window or (is_bounce and elapsed < HOUR)

    def _mark_dose_spans(self, now: float, openings: list[Opening]) -> None:
        for window in {window for opening in openings for window in opening.windows}:
            self._coverage.mark_dose_span(now, self._schedule.get_valid_span(window))

    def _update_results(self, now: float, opening: Opening) -> None:
        for window in opening.windows:
            if self._find_opening(window):
                self._emit_outcome(now, window, Result.DONE)
            elif self._find_result(window):
                self._emit_outcome(now, window, Result.UNKNOWN, Cause.AMBIGUOUS_OPENING)

    def _report_opening(self, now: float, opening: Opening, duplicates: list[Opening]) -> None:
        """Alert unless `opening` is the only one of its window. `duplicates` share a window."""
        text, windows = self._describe_opening(now, opening), opening.windows
        names = join_with_or(_('"{name}"', name=self._doses[w.dose_id].name) for w in windows)
        if duplicates:
            observed = [duplicate for duplicate in duplicates if duplicate.is_observed]
            first_time = self.context.format_time((observed or duplicates)[0].latest, now)
            text = (
                _("{opening}, and already at {time}, for {doses}.")
                if observed
                else _("{opening}, and perhaps already at {time}, for {doses}.")
            ).format(opening=text, time=first_time, doses=names)
            text += " " + _("Please check for a double dose.")
            urgent = opening.is_observed and bool(observed)
            self._report_extra_opening(now, text, urgent, is_update=len(duplicates) > 1)
        elif not windows:
            is_update = any(
                not previous.windows and opening.latest - previous.latest < CHATTER_TIMEOUT
                for previous in self.state.openings[-2:-1]
            )
            text = _("{opening}, when no dose is due.", opening=text)
            self._report_extra_opening(now, text, opening.is_observed, is_update)
        elif len(windows) > 1:
            template = _("{opening}, which could be for {doses}. Please check which was taken.")
            self._raise_incident(now, template.format(opening=text, doses=names))
        elif self._presence.is_away:
            template = _("{opening}, for {doses}, though nobody should be at home.")
            self._raise_incident(now, template.format(opening=text, doses=names))
        elif opening.is_observed:
            self._report_completion(now, opening, text)

    def _report_completion(self, now: float, opening: Opening, text: str) -> None:
        window = opening.windows[0]
        dose, name = self.state.doses[window.dose_id], self._doses[window.dose_id].name
        if window.end not in (dose.uncertain_window_end, dose.unopened_window_end):
            return
        is_late = opening.earliest >= window.end
        template = _('{opening}, late for "{name}".') if is_late else _('{opening}, for "{name}".')
        text = template.format(opening=text, name=name)
        span = (self._schedule.get_valid_span(window)[0], opening.earliest)
        may_be_second = self._coverage.measure_blind_time(now, span) is not None
        if may_be_second:
            text += " " + _("It was not watched for a time before, so this could be a second dose.")
            self._coverage.mark_reported(now, span)
        if dose.condition_id in self._conditions:
            self._conditions.clear_condition(now, dose.condition_id, text + " " + _DISCLAIMER)
        else:
            self._raise_incident(now, text)  # the carer who checked may have given the dose

    def _describe_opening(self, now: float, opening: Opening) -> str:
        start = self.context.format_time(opening.earliest, now)
        end = self.context.format_time(opening.latest, now)
        time = _("between {start} and {end}", start=start, end=end)
        time = _("at {time}", time=end) if start == end else time
        if opening.is_observed:
            return _('"{box}" was opened {period}', box=self._name, period=time)
        return _('"{box}" may have been opened {period}', box=self._name, period=time)

    def _raise_incident(self, now: float, text: str, urgent: bool = False) -> str:
        text += " " + _DISCLAIMER
        return self._notifications.raise_alert(now, "medicine", text, urgent, rule=self.sensor)

    def _report_extra_opening(self, now: float, text: str, urgent: bool, is_update: bool) -> None:
        """Raise an alert or, if `is_update`, revise the last one while it is unacknowledged."""
        state = self.state
        is_loud_enough = state.is_extra_alert_urgent or not urgent
        if is_update and is_loud_enough and self._notifications.is_open(state.extra_alert_id):
            send = state.consecutive_count <= MAX_ALERT_UPDATES
            text += " " + _DISCLAIMER
            self._notifications.update_alert(now, state.extra_alert_id, text, send)
        else:
            state.extra_alert_id = self._raise_incident(now, text, urgent)
            state.is_extra_alert_urgent = urgent

    def _update_chatter(self, now: float) -> float:
        """End a chatter fault after its timeout. Return the time of the next action."""
        if self.state.consecutive_count >= CHATTER_COUNT:
            if now < (timeout_at := self.state.opened_at + CHATTER_TIMEOUT):
                return timeout_at
            self.state.consecutive_count = 0
            if self._reading.fault == Fault.CHATTERING:
                self._health.clear_fault(now, self.sensor)
        return math.inf

    def _update_overdue(self, now: float, dose: DoseState) -> float:
        """Drop an overdue window that no longer applies. Return the time of the next action."""
        if (window := dose.overdue_window) is None:
            return math.inf
        expires_at = window.end + self._doses[window.dose_id].late
        if now < expires_at and not (self._find_opening(window) or self._presence.is_away):
            # After a possible opening, a reminder must not insist that the dose is missing.
            if self._list_opening_spans(window):
                self._conditions.set_state(now, dose.condition_id, ConditionState.UNKNOWN)
            return expires_at
        dose.overdue_window = None
        self._conditions.discard_condition(dose.condition_id)
        return math.inf

    def _update_dose(self, now: float, dose_id: str) -> float:
        """End or prompt for the pending window of `dose_id`. Return the next action's time."""
        dose = self.state.doses[dose_id]
        window = dose.pending_window
        if window is None or now >= window.end:
            if window:
                self._end_window(now, window)
                # After a clock jump over several windows, only those of the last day are reported.
                for skipped in self._schedule.list_windows(dose_id, now - DAY, now):
                    if window.end < skipped.end <= now:
                        self._end_window(now, skipped)
            window = dose.pending_window = self._schedule.get_next_window(dose_id, now)
        if now < window.start:
            return window.start
        is_handled = self._was_prompted(window) or dose.uncertain_window_end == window.end
        if is_handled or self._find_opening(window):
            return window.end
        return min(self._request_prompt(now, window), window.end)

    def _was_prompted(self, window: DoseWindow) -> bool:
        prompted_at = self.state.doses[window.dose_id].prompted_at
        return self._schedule.get_valid_span(window)[0] <= prompted_at < window.end

    def _request_prompt(self, now: float, window: DoseWindow) -> float:
        """Prompt for `window` unless that is suppressed. Return when to try again."""
        dose, settings = self.state.doses[window.dose_id], self._doses[window.dose_id]
        reason = _(
            '"{box}" has not been seen opened for the dose at {window}',
            box=self._name,
            window=str(settings.window),
        )
        need = Need(window.start, window.dose_id, "", "medicine", reason)
        text = self.home.phrases.not_opened
        suppression = self._speech.get_suppression(now, need, text)
        cause, retry_at = suppression or ("", math.inf)
        if cause != Cause.DISCONNECTED and not self._presence.is_away:
            if (assess_at := self._coverage.get_assessment_time()) < math.inf:
                return assess_at
            # If an opening may have been lost, even a neutral check could cause a second dose.
            if uncertainty_cause := self._get_uncertainty_cause(now, window):
                cause, retry_at = uncertainty_cause, math.inf
                self._report_uncertainty(now, window, uncertainty_cause)
        if not cause and (overdue_at := self._await_check_in(now, window)) is not None:
            cause, retry_at = Cause.AWAITING_CHECK_IN, overdue_at
        if not cause:
            prompt = self._speech.request_prompt(now, need, text)
            dose.prompt_id = prompt.id if isinstance(prompt, Prompt) else ""
            dose.prompted_at = now
        elif cause != dose.suppression_cause:
            self._speech.record_suppression(now, need, cause, text)
        dose.suppression_cause = str(cause)
        return retry_at

    def _await_check_in(self, now: float, window: DoseWindow) -> float | None:
        """Return until when the prompt waits for proof that the sensor works, or None.

        A sensor that has just failed looks like a closed box, and a prompt could double the dose.
        The delay is justified only if somebody was observed near the box since its last report.
        """
        reported_at, approached_at = self._reading.reported_at, self._coverage.get_last_approach()
        if approached_at is None:
            approached_at = self._presence.get_last_movement(now)
        is_unused = approached_at <= reported_at
        if is_unused or now <= reported_at + MAX_REPORT_AGE or not self.home.health.faults:
            return None
        return self._health.await_check_in(self.sensor, before=window.end - MIN_RESPONSE_TIME)

    def _report_uncertainty(self, now: float, window: DoseWindow, cause: str) -> None:
        """Tell the carer that no prompt is given, unless the `cause` is only a short outage."""
        dose, settings = self.state.doses[window.dose_id], self._doses[window.dose_id]
        span = (self._schedule.get_valid_span(window)[0], now)
        blind_time = self._coverage.measure_blind_time(now, span) or 0.0
        if cause == Cause.OUTAGE and blind_time < LONG_BLIND_TIME:
            return  # the dose may yet be taken unprompted, and the window's end alerts if not
        if self._reading.fault and not self._health.records[self.sensor].condition_id:
            return  # the fault is within its grace period
        if self._is_out(now):
            return  # nobody would be asked in any case
        text = _(
            '"{name}" is due ({window}), and nobody will be asked about it, as "{box}" may have '
            "been opened already.",
            name=settings.name,
            window=str(settings.window),
            box=self._name,
        )
        text += " " + _describe_uncertainty(cause)
        self._conditions.discard_condition(dose.condition_id)
        dose.uncertain_window_end, dose.overdue_window = window.end, None
        dose.condition_id = self._conditions.activate_condition(
            now, "medicine", text, False, window.dose_id, state=ConditionState.UNKNOWN
        )

    def _get_uncertainty_cause(self, now: float, window: DoseWindow) -> str:
        """Return the `Cause` by which `window` may have had an uncounted opening, or ""."""
        state, (since, until) = self.state, self._schedule.get_valid_span(window)
        if any(window in opening.windows for opening in state.openings):
            return Cause.AMBIGUOUS_OPENING
        last_opened_at = state.openings[-1].latest if state.openings else UNSET_TIMESTAMP
        was_left_open = state.closed_at - last_opened_at >= MAX_HANDLING_TIME
        if self._reading.active or (was_left_open and state.closed_at >= since):
            return Cause.BOX_LEFT_OPEN
        if self._health.outages.has_pause_since(since):  # even with `health.faults` off
            return Cause.OUTAGE
        if cause := self._health.get_current_uncertainty_cause(
            now, self.sensor, since, is_strict=True
        ):
            return cause
        blind_time = self._coverage.measure_blind_time(now, (since, max(until, now)))
        return "" if blind_time is None else Cause.OUTAGE

    def _end_window(self, now: float, window: DoseWindow) -> None:
        dose, settings = self.state.doses[window.dose_id], self._doses[window.dose_id]
        dose.suppression_cause = ""
        self._conditions.discard_condition(dose.condition_id)
        if dose.unopened_window_end == window.end or self._find_opening(window):
            return
        if self._presence.is_away and not self._list_opening_spans(window):
            self._emit_outcome(now, window, Result.OUT)
            return
        if self.shared.is_paused:  # the carer has been told that medicine is not watched
            self._emit_outcome(now, window, Result.UNKNOWN, Cause.OUTAGE)
            return
        uncertainty_cause = self._get_uncertainty_cause(now, window)
        dose.unopened_window_end, dose.overdue_window = window.end, window
        self._emit_outcome(
            now, window, Result.UNKNOWN if uncertainty_cause else Result.MISSED, uncertainty_cause
        )
        valid_from, was_out = self._schedule.get_valid_span(window)[0], self._is_out(window.start)
        if not was_out:  # else the sensor's silence is explained
            self._health.mark_change_overdue(self.sensors, valid_from)
        elif not self._list_opening_spans(window) and self._absence.add_dose(now, window, settings):
            return
        if any(
            opening.is_observed and window in opening.windows and opening.latest >= window.start
            for opening in self.state.openings
        ):
            return  # that ambiguous opening has just been reported
        text = _(
            '"{box}" was not seen opened for "{name}" ({window}).',
            box=self._name,
            name=settings.name,
            window=str(settings.window),
        )
        if uncertainty_cause:
            text += " " + _describe_uncertainty(uncertainty_cause)
        elif not was_out and self.home.health.faults and self._reading.reported_at < window.start:
            text += " " + _("If the dose is gone from the box, its sensor has stopped working.")
        text += (
            self._presence.describe_absence(now) + " " + _("Please check before anything is taken.")
        )
        dose.condition_id = self._conditions.activate_condition(
            now,
            "medicine",
            text,
            self._is_probably_missed(now, window, uncertainty_cause),
            window.dose_id,
            state=ConditionState.UNKNOWN if uncertainty_cause else ConditionState.ACTIVE,
            realert_after=REALERT_DELAY,
        )

    def _is_out(self, since: float) -> bool:
        """Return whether the resident is known to have been out from `since` on."""
        departed_at = self._presence.state.departed_at
        is_departed = departed_at is not None and departed_at <= since
        return is_departed and not self._presence.is_departure_doubtful

    def _is_probably_missed(self, now: float, window: DoseWindow, uncertainty_cause: str) -> bool:
        """Return whether the box was observed closed for most of `window`, despite data loss."""
        if uncertainty_cause in (Cause.AMBIGUOUS_OPENING, Cause.BOX_LEFT_OPEN):
            return False
        if self._health.outages.has_pause_since(window.start):
            return False
        known_since = self._reading.known_since
        if self.home.health.faults and (known_since is None or self._reading.fault == Fault.SILENT):
            return False
        blind_time = self._coverage.measure_blind_time(now, (window.start, window.end)) or 0.0
        return blind_time <= (window.end - window.start) / 2

    def _emit_outcome(
        self, now: float, window: DoseWindow, result: Result, uncertainty_cause: str = ""
    ) -> None:
        dose, spans = self.state.doses[window.dose_id], self._list_opening_spans(window)
        others = [record for record in dose.results if record.window_start != window.start]
        record = WindowResult(window.start, result, str(uncertainty_cause))
        dose.results = [*others[1 - MAX_RESULTS :], record]
        is_alerted = dose.unopened_window_end == window.end
        is_helped = is_alerted or self._was_prompted(window)
        self.context.decisions.append(
            Outcome(now, window.dose_id, window.start, result, is_helped, is_alerted, spans)
        )


def _describe_uncertainty(cause: str) -> str:
    return _UNCERTAINTY_TEXTS.get(cause, _DEFAULT_UNCERTAINTY_TEXT)
