"""Replays logs through a real broker and daemon, isolated from any real home.

The daemon runs a copy of the home with a random name, a temporary journal, no device topics and no
discovery. So it publishes and subscribes only under that name.
"""

import asyncio
import json
import math
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from prompting.daemon.clock import TimeSource
from prompting.daemon.daemon import Daemon
from prompting.engine.engine import MAX_FORWARD_STEP
from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log
from prompting.home import Home
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import Connection, connect_to_broker
from prompting.mqtt.devices import get_sensor_topic
from prompting.mqtt.topics import Topics

if TYPE_CHECKING:
    from prompting.classifier.model_file import Model

CLOCK_TICK_INTERVAL = 0.05
"""Real seconds between clock messages while a log has no events, as during a stall."""
MAX_IN_FLIGHT = 500
"""Messages published before waiting for the daemon. Mosquitto queues at most 1,000 by default."""
SYNC_TIMEOUT = 30.0


class ReceivedDecision(NamedTuple):
    """A prompt or an alert, as received from the broker."""

    log: str
    time: float
    kind: str
    fields: dict[str, Any]


def create_isolated_home(home: Home) -> Home:
    """Return a copy of `home` in live mode, with a random name and no device topics."""
    cleared_fields = dict.fromkeys(["preset", "device", "topic", "key", "availability"])
    sensors = {
        name: sensor.model_copy(update=cleared_fields) for name, sensor in home.sensors.items()
    }
    name = f"rehearsal-{secrets.token_hex(4)}"
    return home.model_copy(update={"name": name, "mode": "live", "sensors": sensors})


def run_rehearsal(
    logs: Sequence[Log],
    home: Home,
    model: Model | None,
    broker: Broker,
    speed: float = 1.0,
    use_activity_marks: bool = False,
    on_line: Callable[[str], object] = print,
) -> list[ReceivedDecision]:
    """Replay each of `logs` to a new daemon at `speed` times real time, which may be infinite.

    The callback receives a line for each prompt and alert, and for each of the caregiver's cues.
    """
    if not speed > 0:
        raise PromptingError(f"the speed must be above 0, not {speed}")
    home = create_isolated_home(home)
    received: list[ReceivedDecision] = []

    async def replay_log(log: Log, state_directory: Path) -> None:
        topics = Topics(home.name)
        async with connect_to_broker(broker) as connection:
            await connection.subscribe([topics.prompt, topics.alert, topics.owner])
            on_line(f"Playing {log.name}; prompts come on {topics.prompt} at {broker}")
            player = _LogPlayer(log, home, connection, on_line)
            try:
                with Daemon(
                    broker,
                    state_directory,
                    clock=TimeSource.EVENTS,
                    use_activity_marks=use_activity_marks,
                    discovery=False,
                ) as daemon:
                    daemon.add_home(home, model)
                    daemon.wait_online()
                    await player.replay_log(speed, use_activity_marks)
            finally:
                await _clear_broker_state(broker, topics)
            received.extend(player.received)

    try:
        for log in logs:
            with tempfile.TemporaryDirectory() as directory:
                asyncio.run(replay_log(log, Path(directory)))
    except OSError as error:
        reason = str(error) or f"timed out; may this user read and write prompting/{home.name}/#?"
        raise PromptingError(f"cannot rehearse on {broker}: {reason}") from error
    if any(decision.fields.get("kind") in ("error", "journal") for decision in received):
        raise PromptingError("the daemon failed during the rehearsal; its alert above says how")
    return received


async def _clear_broker_state(broker: Broker, topics: Topics) -> None:
    """Delete the copy's retained messages and session, so that the next log starts clean."""
    with suppress(OSError):
        async with connect_to_broker(broker, f"prompting-{topics.home}") as connection:
            for topic in (topics.status, topics.state):
                await connection.publish_and_wait(topic, "", retain=True)


class _LogPlayer:
    def __init__(
        self, log: Log, home: Home, connection: Connection, on_line: Callable[[str], object]
    ) -> None:
        self.log, self.home, self._on_line, self.topics = log, home, on_line, Topics(home.name)
        self.received: list[ReceivedDecision] = []
        self._connection, self._in_flight_count = connection, 0

    async def replay_log(self, speed: float, use_marks: bool) -> None:
        log, get_loop_time = self.log, asyncio.get_running_loop().time
        cues = sorted(log.cues, reverse=True)
        send_at, previous_time = get_loop_time(), math.inf
        for time, topic, fields in self._generate_messages(log, use_marks):
            if 0 < time - previous_time <= MAX_FORWARD_STEP:
                send_at += (time - previous_time) / speed
                while (remaining := send_at - get_loop_time()) > CLOCK_TICK_INTERVAL:
                    await self._publish_message(
                        self.topics.clock, max(time - remaining * speed, previous_time), {}
                    )
                    await self._receive_decisions(CLOCK_TICK_INTERVAL)
                await self._receive_decisions(send_at - get_loop_time())
            previous_time = time
            await self._publish_message(topic, time, fields)
            while cues and cues[-1] <= time:
                await self._wait_for_daemon()
                self._on_line(f"{log.clock(cues.pop())[:-7]}  (the caregiver prompted here)")
        await self._wait_for_daemon()

    def _generate_messages(
        self, log: Log, use_marks: bool
    ) -> Iterator[tuple[float, str, dict[str, str]]]:
        marks: defaultdict[tuple[int, bool], list[ActivityMark]] = defaultdict(list)
        for mark in log.marks if use_marks else ():
            if mark.activity in self.home.activities:
                marks[mark.row, mark.is_start].append(mark)

        def generate_marks(row: int, state: str) -> Iterator[tuple[float, str, dict[str, str]]]:
            for mark in marks.get((row, state == "start"), ()):
                yield mark.time, self.topics.activity, {"activity": mark.activity, "state": state}

        events = zip(log.times, log.sensors, log.values, strict=True)
        for row, (time, sensor, value) in enumerate(events):
            yield from generate_marks(row, "start")
            if sensor in self.home.sensors:
                yield time, get_sensor_topic(self.home.name, sensor), {"value": value}
            else:
                yield time, self.topics.clock, {}
            yield from generate_marks(row, "end")

    async def _publish_message(self, topic: str, time: float, fields: dict[str, str]) -> None:
        self._connection.publish(topic, json.dumps({**fields, "time": time}))
        self._in_flight_count += 1
        if self._in_flight_count >= MAX_IN_FLIGHT:
            await self._wait_for_daemon()

    async def _wait_for_daemon(self) -> None:
        """Send an owner query, which the daemon answers after handling all earlier messages."""
        self._connection.publish(self.topics.owner, "who rehearses")
        if not await self._receive_decisions(SYNC_TIMEOUT):
            raise TimeoutError
        self._in_flight_count = 0

    async def _receive_decisions(self, seconds: float) -> bool:
        """Show decisions for `seconds`. Return True early if the owner query is answered."""
        async for messages in self._connection.iter_batches(seconds):
            for topic, payload, *_ in messages:
                if topic != self.topics.owner:
                    fields, kind = json.loads(payload), topic.rpartition("/")[2]
                    time = datetime.fromisoformat(fields["time"]).timestamp()
                    self.received.append(ReceivedDecision(self.log.name, time, kind, fields))
                    self._on_line(f"{self.log.clock(time)[:-7]}  {kind.upper()}: {fields['text']}")
            if any(message.payload.startswith(b"mine ") for message in messages):
                return True
        return False
