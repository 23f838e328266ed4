"""A home's background services that bypass the broker: notifications and Home Assistant."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prompting.daemon.playback import PlaybackMonitor
from prompting.engine.state import Fault
from prompting.home import Home
from prompting.integrations.notifications.sender import NotificationSender, SenderContext
from prompting.integrations.notifications.workers import WorkerPool
from prompting.journal.database import JournalError
from prompting.journal.media_store import MediaStore
from prompting.journal.state_store import StateStore
from prompting.mqtt.broker import Broker
lazy from prompting.integrations.home_assistant import bridge  # it imports a WebSocket client

RESTART_DELAY = 10.0
_BRIDGE_SETTINGS = ("home_assistant", "sensors", "contacts")


class Integrations:
    """They run for as long as this daemon owns the home, whether or not the broker is up."""

    def __init__(
        self,
        home: Home,
        store: StateStore,
        context: SenderContext,
        workers: WorkerPool,
        broker: Broker,
        on_error: Callable[[Exception], None],
        on_backlog: Callable[[list[str]], None],
        is_from_pause: Callable[[float], bool],
        playback: PlaybackMonitor,
        media: MediaStore,
    ) -> None:
        self._playback, self._media = playback, media
        try:
            self.sender = NotificationSender(
                home, store.restored_values.get("contacts"), workers, context
            )
        except (AttributeError, TypeError, ValueError) as error:
            store.quarantine_value("contacts", repr(error))
            self.sender = NotificationSender(home, None, workers, context)
        store.on_record = self.sender.handle_record
        self._home, self._context, self._broker = home, context, broker
        self._on_error, self._on_backlog = on_error, on_backlog
        self._is_from_pause = is_from_pause
        self._forwarded_until = store.last_received_at
        if store.last_received_at and home.home_assistant:
            with suppress(JournalError):  # after a crash, events are newer than the stored time
                events = context.journal.read_events(store.last_received_at)
                self._forwarded_until = max(
                    [store.last_received_at, *(event.time for event in events)]
                )
        self._bridge: bridge.Bridge | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def is_running(self) -> bool:
        """Whether they have been started, and not stopped since."""
        return bool(self._tasks)

    def start(self) -> None:
        """Start each service that is not running."""
        if "sender" not in self._tasks:
            self._tasks["sender"] = asyncio.create_task(self._run_with_restarts(self.sender.run))
        if self._home.home_assistant and "bridge" not in self._tasks:
            self._tasks["bridge"] = asyncio.create_task(self._run_with_restarts(self._run_bridge))

    def stop(self) -> list[asyncio.Task[None]]:
        """Cancel the services, and return their tasks for the caller to await."""
        tasks, self._tasks = list(self._tasks.values()), {}
        self._discard_bridge()
        for task in tasks:
            task.cancel()
        return tasks

    def configure(self, home: Home) -> None:
        """Switch to `home`. If the bridge's settings changed, the next `start` replaces it."""
        previous_home, self._home = self._home, home
        self.sender.configure(home)
        changed = any(getattr(previous_home, key) != getattr(home, key) for key in _BRIDGE_SETTINGS)
        if changed and "bridge" in self._tasks:
            self._tasks.pop("bridge").cancel()
            self._discard_bridge()

    def get_errors(self) -> list[str]:
        """Return the bridge's current errors, as sentences for the carer's page."""
        return self._bridge.get_errors() if self._bridge else []

    def _discard_bridge(self) -> None:
        if self._bridge:
            self._forwarded_until, self._bridge = self._bridge.forwarded_until, None

    async def _run_bridge(self) -> None:
        callbacks = bridge.BridgeCallbacks(
            self.sender.handle_button_press,
            self._playback.handle_speaker_result,
            lambda utterance: self._media.read_recording(self._home, utterance),
            self._on_backlog,
            self._is_from_pause,
        )
        sensors = self._context.get_status().sensors
        unavailable = [
            name for name, sensor in sensors.items() if sensor.fault == Fault.UNAVAILABLE
        ]
        self._bridge = bridge.Bridge(
            self._home, self._broker, callbacks, self._forwarded_until, unavailable
        )
        try:
            await self._bridge.run()
        except Exception:
            self._discard_bridge()
            raise

    async def _run_with_restarts(self, run_service: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await run_service()
            except Exception as error:
                self._on_error(error)
            await asyncio.sleep(RESTART_DELAY)
