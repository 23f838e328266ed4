"""Entity states: the current snapshot, live changes, and the recorder's history."""

import asyncio
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any, NamedTuple

from prompting.integrations.home_assistant.client import Client

TIME_TOLERANCE = 1e-5
"""The recorder and a live event may round the same timestamp differently."""
RECORDER_DELAY = 6
"""In seconds. By default the recorder commits every five."""

type Attributes = dict[str, Any]


class State(NamedTuple):
    """An entity's state, and the time at which it last changed, by Home Assistant's clock."""

    time: float
    entity: str
    value: str | None
    """None if the entity has been removed."""


class StateSubscription:
    """The current states and attributes of those subscribed entities that exist."""

    def __init__(self, on_change: Callable[[State | None, State], None] | None = None) -> None:
        """`on_change` is called with the previous and the new state, after the first snapshot."""
        self.states: dict[str, State] = {}
        self.attributes: dict[str, Attributes] = {}
        self._on_change = on_change
        self._snapshot_received: asyncio.Future[None] | None = None

    async def subscribe_entities(self, client: Client, entities: Collection[str]) -> None:
        """Return once the snapshot of `entities` has arrived."""
        if not entities:
            return  # Home Assistant would treat an empty list as all entities
        self._snapshot_received = asyncio.get_running_loop().create_future()
        entity_ids = sorted(entities)
        await client.send_command("subscribe_entities", self._handle_event, entity_ids=entity_ids)
        await client.wait_for(self._snapshot_received)

    def _handle_event(self, event: dict[str, Any]) -> None:
        # In an event, a, c and r are the added, changed and removed entities. In an entity,
        # s, lc and a are its state, last-changed time and attributes.
        new_states = []
        for entity, fields in event.get("a", {}).items():
            self.attributes[entity] = fields.get("a", {})
            new_states.append(State(fields["lc"], entity, fields["s"]))
        for entity, difference in event.get("c", {}).items():
            fields, attributes = difference.get("+", {}), self.attributes.setdefault(entity, {})
            attributes.update(fields.get("a", {}))
            for name in difference.get("-", {}).get("a", []):
                attributes.pop(name, None)
            if "s" in fields:
                new_states.append(State(fields.get("lc", 0.0), entity, fields["s"]))
        new_states += [State(0.0, entity, None) for entity in event.get("r", [])]
        if self._snapshot_received and not self._snapshot_received.done():
            self.states = {state.entity: state for state in new_states}
            self._snapshot_received.set_result(None)
            return
        for state in new_states:
            previous_state, self.states[state.entity] = self.states.get(state.entity), state
            if self._on_change:
                self._on_change(previous_state, state)


async def fetch_snapshot(client: Client, entities: Collection[str]) -> StateSubscription:
    """Return the current states and attributes of `entities`."""
    subscription = StateSubscription()
    await subscription.subscribe_entities(client, entities)
    return subscription


async def fetch_history(
    client: Client, entities: Collection[str], start: float, end: float | None = None
) -> list[State]:
    """Return the recorder's states, oldest first. One dated `start` is the initial state."""
    if not entities:
        return []
    period = {
        key: datetime.fromtimestamp(timestamp, UTC).isoformat()
        for key, timestamp in (("start_time", start), ("end_time", end))
        if timestamp is not None
    }
    rows_by_entity = await client.send_command(
        "history/history_during_period",
        None,
        entity_ids=sorted(entities),
        minimal_response=True,
        no_attributes=True,
        **period,
    )
    states = (
        State(row.get("lc", row["lu"]), entity, row["s"] or None)
        for entity, rows in rows_by_entity.items()
        for row in rows
    )
    return sorted(states, key=lambda state: state.time)


async def wait_for_history(client: Client, latest_states: list[State], start: float) -> list[State]:
    """Return the history from `start`, once it includes `latest_states` or the wait times out."""
    entities = [state.entity for state in latest_states]
    for _ in range(RECORDER_DELAY + 1):
        history = await fetch_history(client, entities, start)
        recorded_until = {state.entity: state.time + TIME_TOLERANCE for state in history}
        if all(state.time <= recorded_until.get(state.entity, start) for state in latest_states):
            break
        await asyncio.sleep(1)
    return history
