"""The real-time listener: one home's MQTT messages in, prompts and alerts out.

`handle_messages` is the whole path of a message. The inbox passes it to the engine, the outbox
collects the decisions, the journal commits, prompts and alerts are published, and only then is
the message acknowledged. Under load, batches grow and the cost per message falls.

Everything here runs on the daemon's event loop.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from prompting.daemon.backlog import BacklogVerifier
from prompting.daemon.clock import HomeClock, TimeSource, WallClock
from prompting.daemon.commands import Acknowledge
from prompting.daemon.consent import get_consent_path
from prompting.daemon.dashboard import Dashboard
from prompting.daemon.deduplication import MessageDeduplicator
from prompting.daemon.dispatcher import CommandDispatcher
from prompting.daemon.inbox import Inbox
from prompting.daemon.integrations import Integrations
from prompting.daemon.outbox import JOURNAL_FAILURE_TEXT, Outbox
from prompting.daemon.pause import RecordingPause
from prompting.daemon.playback import PlaybackMonitor
from prompting.daemon.status import HomeStatus
from prompting.daemon.throttled_log import ThrottledLog
from prompting.daemon.timer import MAINTENANCE_INTERVAL, TickTimer
from prompting.daemon.work_queue import WorkQueue
from prompting.engine.decisions import Progress
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.formatting import _, format_list
from prompting.integrations.notifications.sender import NotificationSender, SenderContext
from prompting.integrations.notifications.workers import WorkerPool
from prompting.journal.database import DEFAULT_RETENTION_DAYS, JournalReader, get_journal_path
from prompting.journal.media_store import MediaStore, get_media_directory
from prompting.journal.records import BacklogRecord
from prompting.journal.state_store import StateStore
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import Message
from prompting.mqtt.devices import get_sensor_topic
from prompting.mqtt.session import BrokerProbe, HomeAlreadyRunningError, HomeSession
from prompting.mqtt.topics import Topics

STANDBY_RETRY_DELAY = 10.0
ALERT_RESEND_DELAY = 3.0
"""Seconds after a reconnection before alerts are resent, so that subscribers can reconnect."""
OFFLINE_IN_PAUSE_TEXT = _(
    "The connection to the sensors has been lost during the pause. Until it is back, recording "
    "cannot resume and no help button works."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DaemonSettings:
    """The settings that all homes of one daemon share."""

    broker: Broker
    state_directory: Path
    clock: TimeSource = TimeSource.WALL
    use_activity_marks: bool = False
    discovery: bool = True
    retention_days: int = DEFAULT_RETENTION_DAYS


class HomeListener:
    """Connects a home's engine to its MQTT session, clock and journal."""

    def __init__(
        self,
        engine: Engine,
        settings: DaemonSettings,
        disk_executor: Executor,
        workers: WorkerPool,
        work_queue: WorkQueue,
        home_index: int,
    ) -> None:
        self.name = name = engine.home.name
        self.error: PromptingError | None = None
        """Why this daemon is not running the home, if it is not."""
        self._topics, self._log = Topics(name), ThrottledLog(name)
        self._shared_sensors_text = ""
        wall_clock = WallClock() if settings.clock == TimeSource.WALL else None
        path = get_journal_path(settings.state_directory, name)
        self.store = StateStore(path, settings.retention_days, disk_executor)
        self.media = MediaStore(get_media_directory(settings.state_directory, name))
        self.outbox = Outbox(engine, self.store, self._topics, self._log)
        self.dispatcher = CommandDispatcher(self.store, self.outbox)
        self._clock = HomeClock(wall_clock, self.store, self.outbox, self._log)
        self._timer = TickTimer(self._handle_tick, home_index, work_queue)
        self._work_queue = work_queue
        try:
            alerts = self.store.restore_engine(engine)
            self.playback = PlaybackMonitor(self.store, self.outbox, self.run_action)
            # With the event clock a log is being replayed, which must notify nobody.
            self._services = self._create_services(settings.broker, workers) if wall_clock else None
            self.outbox.add_decisions(alerts)
            self.pause = RecordingPause(self.store, self.outbox)
            if (stopped_at := self.store.last_received_at or engine.now) is not None:
                self._clock.start_outage(stopped_at)
            self.pause.sync_engine(self._clock.now)
            consent_path = get_consent_path(settings.state_directory, name)
            self.pause.enforce_withdrawal(self._clock.now, consent_path)
            self._report_corruption()
            self._inbox = self._create_inbox()
        except BaseException:
            self.store.close()
            raise
        self._deduplicator = MessageDeduplicator(self.store)
        self._backlog_verifier = BacklogVerifier(self.store, engine.home)
        self.session = HomeSession(settings.broker, self._topics, self._get_subscriptions(), self)
        use_discovery = settings.discovery and wall_clock is not None
        self._dashboard = Dashboard(self.session, self._topics, use_discovery)

    @property
    def engine(self) -> Engine:
        """The current engine. `replace_engine` changes it."""
        return self.outbox.engine

    @property
    def sender(self) -> NotificationSender | None:
        """The sender of notifications to contacts, or None with `--clock events`."""
        return self._services.sender if self._services else None

    async def run(self, discard_session: bool = False) -> None:
        """Run until cancelled or rejected. Stand by while another daemon runs the home.

        With `discard_session`, messages that the broker has queued under this name are dropped.
        """
        self.session.discard_stored_session = discard_session
        try:
            while not self.error or isinstance(self.error, HomeAlreadyRunningError):
                try:
                    await self.session.run()
                except PromptingError as error:
                    await self._stop_services(error)
                except Exception as error:
                    self._report_internal_error(error)
                    self.handle_disconnect(error)
                await asyncio.sleep(STANDBY_RETRY_DELAY)
        finally:
            if self.session.was_online and not (self._clock.in_outage or self.error):
                self.store.last_received_at = self._clock.now
            await self._stop_services(self.error or PromptingError(_("the home has been stopped")))

    def handle_messages(self, messages: list[Message], last_packet_id: int) -> None:
        """Pass a batch of messages to the engine, then commit, publish and acknowledge."""
        now = self._clock.check_time(self.session)
        if not self.session.connection or self.session.connection.close_reason:
            return  # the broker redelivers them
        self._backlog_verifier.track_messages(messages, last_packet_id)
        max_delay = self._clock.get_max_queue_delay(now, self.session)
        birth_message = (self.engine.home.prefixes.status, b"online", False)
        if not self.pause.is_active:  # a stored digest would reveal its message
            messages = self._deduplicator.filter_new_messages(messages, max_delay > 0)
        for topic, payload, retained, _id, _resent in messages:
            try:
                if (topic, payload, retained) == birth_message and self.session.online:
                    self._publish_state(force_discovery=True)
                    self.outbox.resend_open_alerts()  # Home Assistant has no persistent session
                received_at = now if self._clock.wall_clock else self._clock.now
                self._inbox.handle_message(received_at, topic, payload, retained, max_delay)
            except PromptingError as error:
                self._log.log_once(topic, f"ignored a message on {topic[:200]!r}: {error}")
            except Exception as error:
                self._report_internal_error(error)
        self._flush_decisions()

    def defer_messages(self, messages: list[Message], dispatch: Callable[[], None]) -> bool:
        """Queue a batch of activity marks, which a schedule may send to every home at once."""
        if is_deferred := all(message.topic == self._topics.activity for message in messages):
            self._work_queue.submit_job(dispatch)
        return is_deferred

    def handle_connect(self, session_present: bool, probe: BrokerProbe) -> bool:
        """Detect a takeover from another daemon. Return whether the backlog may be complete."""
        now = self._clock.check_time(self.session)
        self._deduplicator.start_connection(
            session_present, probe.retained.get(self._topics.owner, b"")
        )
        has_run_before = session_present or self._topics.status in probe.retained
        is_takeover = bool(self.error) or (has_run_before and self.store.last_received_at is None)
        if is_takeover:
            self._clock.record_takeover(now)
        self.error = None
        broker_stayed_up = self._backlog_verifier.check_broker_uptime(now, probe.broker_uptime)
        return session_present and broker_stayed_up and self._clock.in_outage and not is_takeover

    def verify_backlog(self, messages: list[Message]) -> None:
        """Tell the engine which sensors lost no event, given the whole backlog in `messages`."""
        if sensors := self._backlog_verifier.find_lossless_sensors(messages):
            self.expect_backlog(sensors)

    def expect_backlog(self, sensors: Collection[str]) -> None:
        """Announce that every event that `sensors` sent during an outage is about to arrive."""
        record = BacklogRecord(self._clock.check_time(self.session), tuple(sensors))
        if not self.pause.covers_backlog(record.time):
            self.outbox.add_decisions(self.engine.expect_backlog(record.time, record.sensors))
            self.store.append_record(record)

    def pause_recording(self, now: float, minutes: float | None) -> None:
        """Pause for `minutes`, or until resumed if None. Call it through `run_action`."""
        self.pause.start_pause(now, minutes)

    def resume_recording(self, now: float) -> None:
        """End a pause, at once or on the next connection. Call it through `run_action`."""
        self.pause.schedule_resume(now)
        self._update_pause(now)

    def handle_online(self) -> None:
        """End the outage, publish the state, and resend alerts that the broker may have lost."""
        if not self.session.was_online and self.engine.get_status().shadow:
            log.info("%s: in shadow mode: prompts are recorded, and not said", self.name)
        connection = self.session.connection
        open_ids = {alert.id for alert in self.outbox.get_open_alerts()}
        resend_ids = open_ids - self.store.queued_alerts.keys()
        self._clock.end_outage(self._clock.check_time(self.session), self.pause.is_active)
        if (
            connection and not connection.session_present
        ):  # subscribers may have lost their sessions too
            resend_ids |= self.store.queued_alerts.keys()

        def resend_alerts() -> None:
            if connection and not connection.close_reason:
                self.run_action(lambda _: self.outbox.resend_open_alerts(resend_ids))

        if resend_ids:
            asyncio.get_running_loop().call_later(ALERT_RESEND_DELAY, resend_alerts)
        if checksum_payload := self._deduplicator.checksum_payload:
            self.session.publish_retained(self._topics.owner, checksum_payload)
        self._publish_state(force_discovery=True)
        self._flush_decisions()

    def handle_disconnect(self, error: Exception) -> None:
        """Start an outage, unless another daemon runs the home."""
        if isinstance(error, ConnectionRefusedError):
            self._backlog_verifier.record_broker_down()
        if not self.error:
            self._clock.start_outage(self._clock.check_time(self.session))
            self._flush_decisions()

    def get_critical_topics(self) -> set[str]:
        """Return the topics of the sensors of hazards and medicine boxes."""
        home = self.engine.home
        ids = {rule.sensor for rules in (home.hazards, home.medicine) for rule in rules.values()}
        return {home.sensors[id].topic or get_sensor_topic(self.name, id) for id in ids}

    def run_action[Result](self, action: Callable[[float], Result]) -> Result:
        """Advance the engine, call `action` with the time, and flush the resulting decisions."""
        if self.error:
            raise self.error
        now = self._clock.check_time(self.session)
        try:
            self._clock.advance_engine(now)
            return action(now)
        finally:
            self._flush_decisions()

    def get_status(self, now: float) -> HomeStatus:
        """Return the status at `now`. Call it through `run_action`."""
        self._flush_decisions()  # a prompt that has just become due is journalled before display
        engine_status = self.engine.get_status()
        if engine_status.prompt and engine_status.prompt.id == self.outbox.last_unsent_prompt_id:
            engine_status.prompt = None
        return HomeStatus(
            home=self.engine.home,
            time=now,
            engine=engine_status,
            online=self.session.online,
            errors=self._list_errors(),
            contacts=self.sender.get_status() if self.sender else None,
            resume_at=None if self.pause.resume_at == inf else self.pause.resume_at,
            tablet=self.playback.tablets.get_status(time.time()),
        )

    def replace_engine(self, engine: Engine) -> None:
        """Switch to another home file or model, keeping the engine's state and the connection."""
        engine.restore_state(self.engine.dump_state())
        if engine.now and self.engine.get_status().activity and not engine.get_status().activity:
            self.outbox.add_decisions(
                [Progress(engine.now, None, None)]
            )  # a model's state is reset
        self.outbox.engine = engine
        self._inbox = self._create_inbox()
        self._backlog_verifier.set_home(engine.home)
        if self._services:
            self._services.configure(engine.home)
        self.session.set_subscriptions(self._get_subscriptions())
        self.store.request_snapshot()
        self.store.commit(engine)
        if not self.error:
            self.run_action(lambda _: self._publish_state(force_discovery=True))

    def report_shared_sensors(self, source_by_sensor: Mapping[str, str]) -> None:
        """Show that another home reads these sensors too, and alert once for each new source."""
        sensors = self.engine.home.sensors
        names = [sensors[id].name for id in source_by_sensor if id in sensors]
        self._shared_sensors_text = ""
        if names:
            self._shared_sensors_text = _(
                "Another home is set up with the same sensors: {names}. "
                "What happens in one home may be taken for the other. Please ask whoever runs "
                "Prompting to give each home its own sensors or prefixes.",
                names=format_list(names, 5),
            )
        sources = sorted(set(source_by_sensor.values()))
        reported_sources = self.store.restored_values.get("shared_sources", [])
        if sources == reported_sources:
            return
        self.store.restored_values["shared_sources"] = sources
        self.store.set_value("shared_sources", sources)
        if names and not set(sources) <= set(reported_sources) and not self.error:
            text = self._shared_sensors_text
            self.run_action(
                lambda now: self.outbox.add_decisions(self.engine.raise_alert(now, "error", text))
            )

    def _list_errors(self) -> list[str]:
        errors = [
            self.session.error_message,
            JOURNAL_FAILURE_TEXT if self.store.commit_error else "",
            self._shared_sensors_text,
            *(self._services.get_errors() if self._services else ()),
        ]
        return [error for error in errors if error]

    def _publish_state(self, force_discovery: bool = False) -> None:
        self._dashboard.publish_changes(self.engine, self._list_errors(), force_discovery)

    def _flush_decisions(self) -> None:
        """Commit, publish, acknowledge, and schedule the next tick."""
        is_online = self.session.online and not self._clock.in_outage
        connection = self.session.connection if is_online else None
        has_new_records = bool(self.store.journal.pending_kinds)
        try:
            self.pause.apply_late_readings(self._clock.now)
            if self._services:
                self._services.start()
            self._report_corruption()
            is_real_time = self._clock.wall_clock is not None
            if self.outbox.commit_and_publish(self._clock.now, connection, is_real_time):
                self.session.acknowledge_messages()
        except Exception as error:
            self._report_internal_error(error)
        expedite_maintenance = has_new_records or bool(self.store.commit_error)
        self._timer.schedule_tick(self._clock.seconds_until_due, expedite_maintenance)

    def _handle_tick(self, is_maintenance_due: bool) -> None:
        try:
            now = self._clock.check_time(self.session)
            self._clock.advance_engine(now)
            self._update_pause(now)
            if is_maintenance_due:
                self.store.run_maintenance()
            if is_maintenance_due and self.session.online:
                self._inbox.check_hubs(now)
                self.outbox.check_delivery(now)
                self._publish_state()
        except Exception as error:
            self._report_internal_error(error)
            self._timer.defer_ticks(MAINTENANCE_INTERVAL)  # the engine is still due: do not spin
        self._flush_decisions()

    def _update_pause(self, now: float) -> None:
        """Resume if that is due. A pause hides an outage from the engine, so report one here."""
        if not self.pause.is_active:
            return
        if self.session.online:
            self.pause.resume_if_due(now)
        elif now > (self.store.last_received_at or now) + self.engine.home.health.grace:
            self.outbox.raise_fault(now, "delivery", OFFLINE_IN_PAUSE_TEXT)

    async def _stop_services(self, reason: PromptingError) -> None:
        self.error = reason
        self._timer.cancel()
        tasks = self._services.stop() if self._services else []
        self.store.request_snapshot()
        self.store.commit(self.engine)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _create_inbox(self) -> Inbox:
        wall_clock = self._clock.wall_clock
        return Inbox(
            self.engine, self.store, self.outbox, self._topics, self._log, wall_clock, self.pause
        )

    def _create_services(self, broker: Broker, workers: WorkerPool) -> Integrations:
        def save_state(state: dict[str, Any]) -> None:
            self.store.set_value("contacts", state)
            if self._services and self._services.is_running:
                self._timer.schedule_tick(0)

        def acknowledge_alert(id: str) -> None:
            self.run_action(lambda now: self.dispatcher.dispatch_command(now, Acknowledge(id)))

        self.outbox.on_prompt_published = self.playback.handle_publication
        context = SenderContext(
            JournalReader(self.store.journal.path),
            self.store.append_record,
            save_state,
            acknowledge_alert,
            lambda: self.engine.get_status(),  # a reload replaces `self.engine`
            lambda: self.run_action(self.get_status).errors,
        )
        home, on_error = self.engine.home, self._report_internal_error
        return Integrations(
            home,
            self.store,
            context,
            workers,
            broker,
            on_error,
            self.expect_backlog,
            lambda time: self.pause.covers_time(self._clock.now, time),
            self.playback,
            self.media,
        )

    def _get_subscriptions(self) -> list[str]:
        return list(dict.fromkeys([*self._inbox.subscriptions, self.engine.home.prefixes.status]))

    def _report_corruption(self) -> None:
        if description := self.store.corruption_message:
            self.store.corruption_message, now = "", self._clock.now
            text = (
                description
                + " "
                + _(
                    "Prompting goes on, but may have forgotten today's doses, open "
                    "alerts and a change of mode. Please check those."
                )
            )
            self.outbox.add_decisions(self.engine.record_lost_history(now))
            self.outbox.add_decisions(self.engine.raise_alert(now, "journal", text))

    def _report_internal_error(self, error: Exception) -> None:
        """Log and alert an unexpected exception, which stops neither this home nor any other."""
        text = _(
            "Prompting met an error of its own, and may miss things: {error}",
            error=f"{error!r:.200}",
        )
        if self.outbox.raise_fault(self._clock.now, "error", text):
            log.error("%s: please report this", self.name, exc_info=error)
