"""Publishes a home's retained `state` topic and its Home Assistant discovery message."""

import time
from collections.abc import Sequence

from prompting.engine.decisions import get_first_id
from prompting.engine.engine import Engine
from prompting.engine.status import OpenAlert
from prompting.formatting import MINUTE
from prompting.mqtt.discovery import build_discovery_message
from prompting.mqtt.session import HomeSession
from prompting.mqtt.topics import Topics, encode_state

AMBIGUITY_PERIOD = 10 * MINUTE
"""For this long after an alert closes, a press of the button may still be meant for it."""


class Dashboard:
    """Publishes each of the two messages when its content changes."""

    def __init__(self, session: HomeSession, topics: Topics, discovery: bool) -> None:
        self._session, self._topics, self._use_discovery = session, topics, discovery
        self._last_open_at: dict[str, float] = {}
        self._announced_alerts: list[OpenAlert] | None = None

    def publish_changes(
        self, engine: Engine, errors: Sequence[str] = (), force_discovery: bool = False
    ) -> None:
        """Publish what has changed. With `force_discovery`, publish discovery regardless."""
        home, status = engine.home, engine.get_status()
        if self._use_discovery and (force_discovery or status.alerts != self._announced_alerts):
            self._announced_alerts = status.alerts
            self._session.publish_retained(*build_discovery_message(home, status.alerts))
        payload = encode_state(status, home, self._find_only_alert(status.alerts), errors)
        self._session.publish_retained(self._topics.state, payload, if_changed=True)

    def _find_only_alert(self, alerts: list[OpenAlert]) -> str | None:
        """Return the open alert's id, if a button that names no alert can mean no other."""
        now, ids = time.monotonic(), [get_first_id(alert.id) for alert in alerts]
        recent = {id: at for id, at in self._last_open_at.items() if now - at < AMBIGUITY_PERIOD}
        self._last_open_at = recent | dict.fromkeys(ids, now)
        return ids[0] if ids and len(self._last_open_at) == 1 else None
