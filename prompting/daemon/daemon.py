"""Runs any number of homes on one broker, on one background event loop.

with Daemon(Broker.from_url("mqtt://127.0.0.1:1883"), state_directory) as daemon:
    handle = daemon.add(load_home("home.yaml"))
    daemon.wait_online()
"""

import asyncio
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from prompting.daemon.clock import TimeSource
from prompting.daemon.handle import HomeHandle, call_on_loop
from prompting.daemon.listener import DaemonSettings, HomeListener
from prompting.daemon.watchdog import ping_watchdog
from prompting.daemon.work_queue import WorkQueue
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.home import Home
from prompting.integrations.notifications.workers import WorkerPool
from prompting.journal.database import DEFAULT_RETENTION_DAYS
from prompting.mqtt.broker import Broker

if TYPE_CHECKING:
    from prompting.classifier.model_file import Model


class _RunningHome(NamedTuple):
    listener: HomeListener
    task: asyncio.Task[None]


class Daemon:
    """A context manager that runs homes until it exits. It is not thread-safe."""

    def __init__(
        self,
        broker: Broker,
        state_directory: Path,
        *,
        clock: TimeSource = TimeSource.WALL,
        use_activity_marks: bool = False,
        discovery: bool = True,
        retention_days: int = DEFAULT_RETENTION_DAYS,
    ) -> None:
        """Configure the daemon. Its threads start when the context is entered.

        With `TimeSource.EVENTS`, messages set the time, so a log can be replayed at any speed,
        and discovery is off. With activity marks on, only they start and end activities.
        """
        self.settings = DaemonSettings(
            broker, Path(state_directory), clock, use_activity_marks, discovery, retention_days
        )
        self.homes: dict[str, HomeHandle] = {}
        self._workers, self._work_queue = WorkerPool(), WorkQueue()
        self._running: dict[str, _RunningHome] = {}

    def __enter__(self) -> Self:
        try:
            self.settings.state_directory.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot keep journals in {self.settings.state_directory}: {error.strerror}"
            raise PromptingError(f"{message}; choose another directory with --state") from error
        self._loop = asyncio.SelectorEventLoop()
        self._disk_executor = ThreadPoolExecutor(1, "disk")  # keeps fsync off the event loop
        self._thread = threading.Thread(target=self._loop.run_forever, name="homes", daemon=True)
        self._thread.start()
        self._loop.call_soon_threadsafe(ping_watchdog, self._loop)
        return self

    def __exit__(self, *_: object) -> None:
        self.remove_homes(*self.homes)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._disk_executor.shutdown()
        self._loop.close()

    def add_home(
        self, home: Home, model: Model | None = None, discard_session: bool = False
    ) -> HomeHandle:
        """Start `home`, or reconfigure the running home of that name.

        With `discard_session`, a starting home drops what the broker has queued under its name.
        """
        loop, engine = (
            self._loop,
            Engine(home, model, use_activity_marks=self.settings.use_activity_marks),
        )
        if running := self._running.get(home.name):
            call_on_loop(loop, lambda: running.listener.replace_engine(engine))
        else:
            listener = HomeListener(
                engine,
                self.settings,
                self._disk_executor,
                self._workers,
                self._work_queue,
                len(self.homes),
            )
            task = call_on_loop(loop, lambda: loop.create_task(listener.run(discard_session)))
            self._running[home.name] = _RunningHome(listener, task)
            self.homes[home.name] = HomeHandle(listener, loop)
        return self.homes[home.name]

    def remove_homes(self, *names: str) -> None:
        """Stop the homes `names`, and set their status to `offline`."""
        removed_homes = [self._running.pop(name) for name in names]
        tasks = [home.task for home in removed_homes]

        async def cancel_tasks() -> None:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(cancel_tasks(), self._loop).result()
        for listener, _ in removed_homes:
            del self.homes[listener.name]
            listener.store.close()

    def report_shared_sensors(self, sources_by_home: Mapping[str, Mapping[str, str]]) -> None:
        """Tell each running home which of its sensors have a source that another home reads."""

        def report_all() -> None:
            for name, (listener, _) in self._running.items():
                listener.report_shared_sensors(sources_by_home.get(name, {}))

        call_on_loop(self._loop, report_all)

    def get_rejections(self) -> dict[str, PromptingError]:
        """Return the error of each home that another daemon runs or that the broker rejected."""
        return {listener.name: listener.error for listener in self._listeners if listener.error}

    def raise_if_all_rejected(self) -> None:
        """Raise the first home's error if every home failed without ever being online."""
        listeners = self._listeners
        if listeners and all(home.error and not home.session.was_online for home in listeners):
            raise PromptingError(str(listeners[0].error))

    def wait_online(self, timeout: float = 30) -> None:
        """Wait until every home is online or has been rejected."""
        deadline = time.monotonic() + timeout
        while not all(listener.session.online or listener.error for listener in self._listeners):
            if time.monotonic() > deadline:
                raise PromptingError(f"no connection to {self.settings.broker} in {timeout:g} s")
            time.sleep(0.01)
        self.raise_if_all_rejected()

    @property
    def _listeners(self) -> list[HomeListener]:
        return [home.listener for home in self._running.values()]
