"""Journals the engine's decisions, then publishes the prompts and alerts among them.

A prompt is published at most once: after its commit and before it expires, or never. An alert is
published at least once, whether or not its commit succeeds. During an outage, only the latest
repeat of each alert waits for the broker.
"""

import json
import logging
from collections.abc import Callable, Collection, Iterable
from functools import partial

from prompting.daemon.throttled_log import ThrottledLog
from prompting.engine.decisions import Alert, AlertKind, Decision, Prompt, get_first_id
from prompting.engine.engine import Engine
from prompting.engine.status import OpenAlert
from prompting.formatting import HOUR, _
from prompting.journal.records import UnsentRecord
from prompting.journal.state_store import StateStore
from prompting.mqtt.connection import Connection
from prompting.mqtt.topics import Topics, encode_decision

MAX_QUEUED_ALERTS = 200
"""Beyond this, the oldest non-urgent alert is dropped from the queue. It stays in the journal."""
MAX_RESENT_ALERTS = 20
JOURNAL_FAILURE_TEXT = _(
    "Nothing is being recorded, so no prompts are said. Is the disk full? "
    "Hazards and other alerts still reach you."
)

log = logging.getLogger(__name__)


class Outbox:
    """Collects decisions until `commit_and_publish`, and tracks the broker's confirmations."""

    def __init__(
        self, engine: Engine, store: StateStore, topics: Topics, throttled_log: ThrottledLog
    ) -> None:
        self.engine = engine
        self.last_unsent_prompt_id = ""
        self.on_prompt_published: Callable[[Prompt], None] = lambda prompt: None
        self._store, self._topics, self._log = store, topics, throttled_log
        self._pending_prompts: list[Prompt] = []
        self._active_fault_kinds: set[AlertKind] = set()
        self._denied_topics: set[str] = set()
        self._in_flight_alert_ids: set[str] = set()
        self._connection: Connection | None = None

    @property
    def is_connected(self) -> bool:
        """Whether the connection of the last `commit_and_publish` is still open."""
        return self._connection is not None and not self._connection.close_reason

    def add_decisions(self, decisions: Iterable[Decision], is_late: bool = False) -> None:
        """Journal and queue `decisions`. If their cause `is_late`, prompts are not published."""
        home_name = self._topics.home
        for decision in decisions:
            self._store.append_record(decision)
            if isinstance(decision, Alert):
                self._enqueue_alert(decision)
                log.info("%s: alert: %s", home_name, decision.text)
            elif isinstance(decision, Prompt):
                if decision.shadow:
                    log.info("%s: shadow mode, so not said: %s", home_name, decision.text)
                elif is_late:
                    self._drop_prompt(decision, _("the message behind it came late"))
                else:
                    self._pending_prompts.append(decision)

    def commit_and_publish(
        self, now: float, connection: Connection | None, is_real_time: bool
    ) -> bool:
        """Return whether the commit succeeded. Prompts expire only if `is_real_time`."""
        if connection is not self._connection:
            self._connection, self._in_flight_alert_ids = connection, set()
        is_committed = self._store.commit(self.engine)
        if is_committed:
            self._resolve_fault(now, "journal", _("The journal is being written again."))
        else:
            self.raise_fault(now, "journal", JOURNAL_FAILURE_TEXT)
        prompts, self._pending_prompts = self._pending_prompts, []
        for prompt in prompts:
            if not is_committed:
                self._drop_prompt(prompt, _("it could not be recorded"))
            elif not connection:
                self._drop_prompt(prompt, _("there was no connection"))
            elif is_real_time and now >= prompt.expires:
                self._drop_prompt(prompt, _("it had expired"))
            else:
                timeout = max(prompt.expires - now, 1) if is_real_time else HOUR
                self._publish_prompt(connection, prompt, timeout)
        if connection and (self._publish_alerts(connection) or prompts):
            self._store.schedule_sync()
        return is_committed

    def get_open_alerts(self) -> list[OpenAlert]:
        """Return the latest revision of each unacknowledged alert."""
        return self.engine.get_status().alerts

    def resend_open_alerts(self, ids: Collection[str] | None = None) -> None:
        """Queue the most urgent and recent open alerts again, or only those among `ids`."""
        alerts = [alert for alert in self.get_open_alerts() if ids is None or alert.id in ids]
        alerts.sort(key=lambda alert: (alert.urgent, alert.time))
        for alert in alerts[-MAX_RESENT_ALERTS:]:
            self._enqueue_alert(alert)

    def raise_fault(self, now: float, kind: AlertKind, text: str) -> bool:
        """Log and alert a fault of the daemon, at most hourly. Return whether it was reported."""
        if is_reported := self._log.log_once(kind, text, logging.ERROR):
            self._active_fault_kinds.add(kind)
            try:
                if not any(alert.text == text for alert in self.get_open_alerts()):
                    self.add_decisions(self.engine.raise_alert(now, kind, text))
            except Exception:  # the fault is in the engine itself
                self.add_decisions([Alert(f"{kind}-{round(now * 1000)}", now, kind, text)])
        return is_reported

    def check_delivery(self, now: float) -> None:
        """Report topics that the broker denies, and retry the alerts. Call it periodically."""
        if self._denied_topics:
            denied_topics = " and ".join(sorted(self._denied_topics))
            self._log.log_once("denied", f"the broker's access list refuses {denied_topics}")
            text = _(
                "Prompts or alerts are being refused on their way, so they reach nobody. Please "
                "tell whoever set the system up: the log says why."
            )
            self.raise_fault(now, "delivery", text)
        else:
            self._resolve_fault(now, "delivery", _("Prompts and alerts get through again."))
        if self._topics.alert in self._denied_topics:
            self.resend_open_alerts()

    def _resolve_fault(self, now: float, kind: AlertKind, text: str) -> None:
        if kind in self._active_fault_kinds:
            self._active_fault_kinds.remove(kind)
            self.add_decisions(self.engine.resolve_alert(now, kind, text))

    def _enqueue_alert(self, alert: Alert) -> None:
        queue = self._store.queued_alerts
        if not self.is_connected:
            self._drop_earlier_repeats(alert)
        queue.setdefault(alert.id, encode_decision(alert, self.engine.home))
        if len(queue) > MAX_QUEUED_ALERTS:
            non_urgent_ids = (
                id for id, text in queue.items() if not json.loads(text).get("urgent")
            )
            del queue[next(non_urgent_ids, next(iter(queue)))]

    def _drop_earlier_repeats(self, alert: Alert) -> None:
        """An `over` message does not replace the alert itself, which says what happened."""
        queue, root_id = self._store.queued_alerts, get_first_id(alert.id)
        for id in [id for id in queue if get_first_id(id) == root_id]:
            if not alert.over or json.loads(queue[id]).get("over"):
                del queue[id]

    def _publish_prompt(self, connection: Connection, prompt: Prompt, timeout: float) -> None:
        payload = encode_decision(prompt, self.engine.home)
        on_result = partial(self._handle_prompt_result, prompt)
        connection.publish_within(self._topics.prompt, payload, timeout, on_result)
        self.on_prompt_published(prompt)
        log.info("%s: prompt: %s", self._topics.home, prompt.text)

    def _publish_alerts(self, connection: Connection) -> bool:
        """Publish the queued alerts that are not in flight, and return whether there were any."""
        ids = [id for id in self._store.queued_alerts if id not in self._in_flight_alert_ids]
        for id in ids:
            self._in_flight_alert_ids.add(id)
            on_result = partial(self._handle_alert_result, id)
            connection.publish(
                self._topics.alert, self._store.queued_alerts[id], on_result=on_result
            )
        return bool(ids)

    def _handle_alert_result(self, id: str, is_accepted: bool) -> None:
        self._in_flight_alert_ids.discard(id)
        self._store.queued_alerts.pop(id, None)
        self._update_denied_topics(self._topics.alert, is_accepted)
        if not self._in_flight_alert_ids:
            self._store.commit(self.engine)

    def _handle_prompt_result(self, prompt: Prompt, is_accepted: bool) -> None:
        if not is_accepted:
            self._drop_prompt(prompt, _("it was refused on its way"))
        self._update_denied_topics(self._topics.prompt, is_accepted)

    def _update_denied_topics(self, topic: str, is_accepted: bool) -> None:
        if is_accepted:
            self._denied_topics.discard(topic)
        else:
            self._denied_topics.add(topic)

    def _drop_prompt(self, prompt: Prompt, reason: str) -> None:
        self.last_unsent_prompt_id = prompt.id
        self._store.append_record(UnsentRecord(prompt.time, prompt.id, reason))
        self._log.log_once(reason, f"a prompt was not said, because {reason}")
