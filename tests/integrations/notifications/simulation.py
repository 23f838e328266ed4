"""Runs sensor events, simulated doses and simulated outages through the engine and its queue."""

import json
import math
import random
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

from prompting.engine.decisions import Alert, Decision, get_first_id
from prompting.engine.engine import Engine
from prompting.formatting import DAY, HOUR, MINUTE, format_time
from prompting.home import Home
from prompting.integrations.notifications.queue import SUMMARY_ID, AlertQueue
from prompting.integrations.notifications.services import MAX_TEXT_LENGTH
from prompting.integrations.notifications.summary import build_daily_summary, get_next_summary_time
from prompting.journal.database import JournalReader

BOX = "medicine_box"
WEEK = 7 * DAY
DROPS_PER_WEEK = 5
MIN_DROP, MAX_DROP = 5.0, 20 * MINUTE
RESTART_TIME, RESTART_DURATION = 4.75 * HOUR, 30.0
OPEN_DURATION = 4.0
ACKNOWLEDGEMENT_DELAY = 5 * MINUTE
MAX_EARLY_TIME = 4 * HOUR
ERROR_KINDS = ("missed", "missed, with a drop", "doubled", "doubled, inside a drop")

type Event = tuple[float, str, str]
type DurationSampler = Callable[[random.Random], float]


class Outage(NamedTuple):
    start: float
    end: float
    is_restart: bool = False


class PlannedDose(NamedTuple):
    dose_id: str
    window_start: float
    window_end: float
    opening_times: tuple[float, ...]
    error_kind: str = ""


class Delivery(NamedTuple):
    """One message that reached the contact."""

    time: float
    kind: str
    rule: str
    text: str
    urgent: bool


def sample_log_uniform_duration(rng: random.Random) -> float:
    return math.exp(rng.uniform(math.log(MIN_DROP), math.log(MAX_DROP)))


def sample_uniform_duration(rng: random.Random) -> float:
    return rng.uniform(MIN_DROP, MAX_DROP)


def plan_outages(
    rng: random.Random, start: float, end: float, sample_duration: DurationSampler
) -> list[Outage]:
    """Return drops at random times and a nightly restart. `start` is a midnight in UTC."""
    drop_count = round(DROPS_PER_WEEK * (end - start) / WEEK)
    drop_times = [rng.uniform(start, end) for _ in range(drop_count)]
    restart_times = [day + RESTART_TIME for day in range(int(start), int(end), int(DAY))]
    drops = [Outage(time, time + sample_duration(rng)) for time in drop_times]
    return drops + [Outage(time, time + RESTART_DURATION, True) for time in restart_times]


def plan_doses(
    rng: random.Random, home: Home, awake_times: Sequence[float], start: float, end: float
) -> list[PlannedDose]:
    """Open the box at one of `awake_times` in each window or, failing that, at the last before it.

    If there is none within `MAX_EARLY_TIME` either, the dose is missed.
    """
    doses = []
    for day in range(int(start), int(end), int(DAY)):
        for dose_id, dose in home.medicine.items():
            window_start, window_end = dose.window.get_next_occurrence(day, home.zone)
            times = _slice_times(awake_times, window_start, window_end)
            times = (
                times or _slice_times(awake_times, window_start - MAX_EARLY_TIME, window_end)[-1:]
            )
            opening_times = (rng.choice(times),) if times else ()
            doses.append(PlannedDose(dose_id, window_start, window_end, opening_times))
    return doses


def inject_errors(
    rng: random.Random,
    doses: list[PlannedDose],
    awake_times: Sequence[float],
    sample_duration: DurationSampler,
) -> tuple[list[PlannedDose], list[Outage]]:
    """Give every third dose an error, up to a week before the last. Return the added drops too."""
    doses, drops = list(doses), []
    for count, index in enumerate(range(rng.randrange(3), len(doses), 3), rng.randrange(4)):
        dose, kind = doses[index], ERROR_KINDS[count % len(ERROR_KINDS)]
        if not dose.opening_times or dose.window_end > doses[-1].window_start - WEEK:
            continue
        time = dose.opening_times[0]
        if kind.startswith("missed"):
            doses[index] = dose._replace(opening_times=(), error_kind=kind)
        elif later_times := _slice_times(awake_times, time + 25 * MINUTE, time + 3 * HOUR):
            time = rng.choice(later_times)
            doses[index] = dose._replace(opening_times=(*dose.opening_times, time), error_kind=kind)
        else:
            continue
        if kind.endswith("drop"):
            duration = sample_duration(rng)
            drop_start = time - rng.uniform(0.1, duration - OPEN_DURATION - 0.1)
            drops.append(Outage(drop_start, drop_start + duration))
    return doses, drops


def measure_report_delay(
    dose: PlannedDose, outages: list[Outage], deliveries: list[Delivery], home: Home
) -> float:
    """Return the seconds until a message that identifies the error of `dose`, or infinity."""
    error_time = dose.opening_times[-1] if dose.opening_times else dose.window_end
    end_times = [
        format_time(outage.end, home.zone)
        for outage in merge_outages(outages)
        if any(outage.start <= time < outage.end for time in dose.opening_times)
    ]
    for delivery in deliveries:
        delay, text = delivery.time - error_time, delivery.text
        if not dose.opening_times:
            is_match = (
                delivery.rule == dose.dose_id and "not seen opened" in text and delay < DAY / 2
            )
        elif "second opening" in text:
            lines = [line for line in text.splitlines() if "second opening" in line]
            is_match = any(end_time in line for end_time in end_times for line in lines)
        else:
            is_match = ("double dose" in text or "second dose" in text) and delay < DAY / 2
        if delay >= 0 and is_match:
            return delay
    return math.inf


def merge_outages(outages: list[Outage]) -> list[Outage]:
    merged: list[Outage] = []
    for outage in sorted(outages):
        if merged and outage.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, outage.end))
        else:
            merged.append(outage)
    return merged


class EmptyJournal:
    """Limits the daily summary to what the engine's status holds."""

    def read_records(self, *_types: type, **_filters: float) -> list[Decision]:
        return []


class Simulation:
    """One contact, who is reachable throughout and acknowledges each message that has a button.

    If `is_lossless`, an outage's events arrive at its end, with no timestamps, as from a broker's
    persistent session. Otherwise they are lost, as at QoS 0.
    """

    def __init__(self, home: Home, is_lossless: bool) -> None:
        self._home, self._is_lossless = home, is_lossless
        self._engine, self._queue = Engine(home), AlertQueue(home)
        self._alerts: dict[str, Alert] = {}
        self._acknowledgements: list[tuple[float, str]] = []
        self._queue_due = self._summary_due = math.inf
        self._summarized_at = -math.inf
        self._deliveries: list[Delivery] = []

    def run_events(
        self, events: list[Event], doses: list[PlannedDose], outages: list[Outage]
    ) -> list[Delivery]:
        """Return every message that the contact receives up to the last of `events`.

        Daily summaries have the kind `summary`.
        """
        self._queue_due = self._summary_due = get_next_summary_time(self._home, events[0][0])
        events = sorted(
            [(events[0][0], BOX, "OFF"), *events, *_iter_box_events(doses)], key=_get_time
        )
        index = 0
        for outage in merge_outages(outages):
            start_index = bisect_left(events, outage.start, key=_get_time)
            end_index = bisect_left(events, outage.end, key=_get_time)
            self._send_events(events[index:start_index])
            self._run_outage(outage, events[start_index:end_index])
            index = end_index
        self._send_events(events[index:])
        return self._deliveries

    def _send_events(self, events: list[Event]) -> None:
        for time, sensor, value in events:
            if self._acknowledgements or time >= self._engine.due or time >= self._queue_due:
                self._advance_to(time)
            if decisions := self._engine.sense(time, sensor, value):
                self._handle_decisions(time, decisions)

    def _run_outage(self, outage: Outage, backlog: list[Event]) -> None:
        start, end, is_restart = outage
        self._advance_to(start)
        if is_restart:
            saved, self._engine = json.dumps(self._engine.dump_state()), Engine(self._home)
            self._engine.restore_state(json.loads(saved))
        engine = self._engine
        self._handle_decisions(start, engine.start_outage(start))
        self._advance_to(end)
        decisions = []
        if self._is_lossless:
            decisions += engine.expect_backlog(end, list(self._home.sensors))
            for _, sensor, value in backlog:
                if end - start <= self._home.policy.expires:
                    decisions += engine.sense(end, sensor, value)
                else:
                    decisions += engine.set_sensor_state(end, sensor, value, span=(start, end))
        self._handle_decisions(end, decisions + engine.end_outage(end))

    def _advance_to(self, time: float) -> None:
        while self._engine.now is not None:
            pending = self._acknowledgements
            now = min(self._engine.due, self._queue_due, pending[0][0] if pending else math.inf)
            if now > time:
                return
            now = max(now, self._engine.now)
            decisions = self._engine.advance(now)
            while pending and pending[0][0] <= now:
                _, alert_id = pending.pop(0)
                self._queue.acknowledge(alert_id, next(iter(self._home.contacts)))
                decisions += self._engine.acknowledge_message(now, alert_id)
            self._handle_decisions(now, decisions)

    def _handle_decisions(self, now: float, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Alert):
                self._alerts[get_first_id(decision.id)] = decision
                self._queue.handle_alert(decision)
        if now >= self._summary_due:
            self._enqueue_summary(now)
        for _, message in self._queue.deliver_due(now):
            if message.alert_id == SUMMARY_ID:
                text = message.text[:MAX_TEXT_LENGTH]
                self._deliveries.append(Delivery(now, "summary", "", text, False))
                continue
            alert = self._alerts[message.alert_id]
            self._deliveries.append(
                Delivery(now, alert.kind, alert.rule, message.text, message.urgent)
            )
            if message.reply_code:
                self._acknowledgements.append((now + ACKNOWLEDGEMENT_DELAY, message.alert_id))
        self._queue_due = min(self._queue.get_next_due_time(now), self._summary_due)

    def _enqueue_summary(self, now: float) -> None:
        home, status = self._home, self._engine.get_status()
        journal = cast("JournalReader", EmptyJournal())
        text = build_daily_summary(home, journal, status, now, since=self._summarized_at)
        self._queue.add_summary(now, now, text, home.alerts.list_summary_recipients(home.contacts))
        self._summarized_at, self._summary_due = now, get_next_summary_time(home, now)


def _get_time(event: Event) -> float:
    return event[0]


def _slice_times(times: Sequence[float], start: float, end: float) -> Sequence[float]:
    return times[bisect_left(times, start) : bisect_left(times, end)]


def _iter_box_events(doses: list[PlannedDose]) -> Iterator[Event]:
    for dose in doses:
        for time in dose.opening_times:
            yield time, BOX, "ON"
            yield time + OPEN_DURATION, BOX, "OFF"
