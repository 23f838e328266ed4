"""A dead man's switch: periodic requests to an external service, which alerts when they stop."""

import logging
import math
import random
import time
from contextlib import suppress
from datetime import datetime
from functools import partial

from prompting.errors import PromptingError
from prompting.formatting import MINUTE, _, format_weekday, translate
from prompting.home import Home
from prompting.home.contacts import Heartbeat
from prompting.integrations.notifications.channel import get_server_key
from prompting.integrations.notifications.workers import PollBudget, WorkerPool
lazy from prompting.integrations.notifications.http import send_request
lazy from prompting.integrations.notifications.ntfy import MAX_DELAY, NtfyTopic
lazy from prompting.integrations.notifications.services import AppriseService

MISSED_BEAT_COUNT = 3
"""ntfy publishes the warning after this many consecutive heartbeats are missed."""
PUBLIC_SERVER = "ntfy.sh"
MIN_PUBLIC_INTERVAL = 15 * MINUTE
"""For all homes together: 96 of the public server's 250 messages a day, leaving 154 for alerts."""
MIN_NTFY_INTERVAL = MINUTE
"""A heartbeat counts against the same request limit as alerts do."""
RETRY_DELAY = MINUTE
DEFAULT_START_DELAY = 5 * MINUTE
"""The default heartbeat starts after this uptime, so that a trial run leaves no warning behind."""

log = logging.getLogger(__name__)


class HeartbeatSender:
    """Sends one home's heartbeats. Call `send_due` at `due_at`, which is a monotonic time."""

    def __init__(self, home: Home, workers: WorkerPool) -> None:
        self._home, self._workers = home, workers
        self.due_at = self._send_at = 0.0 if home.alerts.heartbeat or home.contacts else math.inf
        self.is_enabled = home.alerts.heartbeat is not None
        self.last_sent_at: float | None = None
        self.error = ""
        self._default_start = time.monotonic() + DEFAULT_START_DELAY
        self._topic: NtfyTopic | None = None
        """The topic at which a warning is scheduled."""
        self._budget: PollBudget | None = None
        self._warning_at = 0.0
        self._stale_topics: dict[NtfyTopic, float] = {}
        """Former topics, each with the time of its warning, until that has been cancelled."""

    def configure(self, home: Home) -> None:
        """Switch to `home`. Only a changed heartbeat setting causes an early request."""
        if _get_settings_key(home) != _get_settings_key(self._home) or self.error:
            self.due_at = self._send_at = 0.0
        self._home = home

    async def send_due(self) -> None:
        """Send the heartbeat if it is due, and cancel the warnings at former topics."""
        if self._send_at <= time.monotonic():
            self._send_at = math.inf
            delay = await self._send_heartbeat()
            self._send_at = min(self._send_at, time.monotonic() + delay)  # 0 if reconfigured
        await self._cancel_stale_warnings()
        retry_at = time.monotonic() + RETRY_DELAY if self._stale_topics else math.inf
        self.due_at = min(self._send_at, retry_at)

    async def _send_heartbeat(self) -> float:
        """Return the delay until the next attempt."""
        home = self._home
        settings = home.alerts.resolve_heartbeat(home.contacts)
        self.is_enabled = settings is not None
        if not settings:
            self._switch_topic(None)
            self.last_sent_at, self.error = None, ""
            # A contact's secret file may change to an ntfy URL.
            is_possible = home.alerts.has_default_heartbeat and home.contacts
            return MIN_PUBLIC_INTERVAL if is_possible else math.inf
        interval = settings.every
        try:
            url = settings.url.read_value()
            run_in_thread = partial(self._workers.run_in_thread, get_server_key(url))
            topic = await run_in_thread(lambda: _parse_topic(url))
            self._switch_topic(topic)
            if topic:
                if home.alerts.has_default_heartbeat and (delay := self._get_default_delay(topic)):
                    return delay
                interval = max(interval, self._get_min_interval(topic))
                delay = MISSED_BEAT_COUNT * interval
                self._warning_at = time.monotonic() + delay  # a failed request may have arrived
                await run_in_thread(lambda: _schedule_warning(topic, home, settings, delay))
            else:
                await run_in_thread(lambda: send_request("GET", url))
        except PromptingError as error:
            error_text = _("The heartbeat is not being sent: {reason}.", reason=error)
            if error_text != self.error:
                log.warning("%s: %s", home.name, error_text)
            self.error = error_text
            return min(interval, RETRY_DELAY)
        self.last_sent_at, self.error = time.time(), ""
        return interval

    def _get_default_delay(self, topic: NtfyTopic) -> float:
        """Return how long the default heartbeat must wait, so that it never starves an alert."""
        if (delay := self._default_start - time.monotonic()) > 0:
            return delay
        if self.last_sent_at is not None and not self.error:
            return 0.0  # the interval spaces the later ones
        self._budget = self._workers.get_poll_budget(topic.server)
        self._get_min_interval(topic)  # an excess of homes must not use up tokens
        return self._budget.acquire_token(urgent=False) * random.uniform(1, 1.2)

    def _switch_topic(self, topic: NtfyTopic | None) -> None:
        if self._topic:
            self._stale_topics[self._topic] = self._warning_at
            self._workers.get_heartbeats(self._topic.server).discard(self)
        self._topic = topic
        self._stale_topics = {
            stale_topic: warning_at
            for stale_topic, warning_at in self._stale_topics.items()
            if not topic or stale_topic.url != topic.url
        }
        if topic:
            self._workers.get_heartbeats(topic.server).add(self)

    def _get_min_interval(self, topic: NtfyTopic) -> float:
        """Return this home's share of the server's limit, or raise if it is too small to use."""
        home_count = len(self._workers.get_heartbeats(topic.server))
        if topic.server == PUBLIC_SERVER:
            interval = MIN_PUBLIC_INTERVAL * home_count
        else:
            is_shared = self._home.alerts.has_default_heartbeat
            interval = MIN_NTFY_INTERVAL * (home_count if is_shared else 1)
        if MISSED_BEAT_COUNT * interval > MAX_DELAY:
            raise PromptingError(_("too many homes share this ntfy server"))
        return interval

    async def _cancel_stale_warnings(self) -> None:
        for topic, warning_at in list(self._stale_topics.items()):
            cancel_warning = partial(topic.cancel_message, _get_sequence_id(self._home))
            try:
                await self._workers.run_in_thread(topic.server, cancel_warning)
            except PromptingError as error:
                if time.monotonic() < warning_at:
                    continue
                log.warning("%s: cannot cancel a former heartbeat: %s", self._home.name, error)
            del self._stale_topics[topic]


def cancel_heartbeat(home: Home) -> bool:
    """Cancel the waiting warning of `home`, or raise `PromptingError`. It blocks.

    Return False if the heartbeat is a ping, whose warning only that service's owner can cancel.
    """
    if (settings := home.alerts.resolve_heartbeat(home.contacts)) is None:
        return True
    if topic := _parse_topic(settings.url.read_value()):
        topic.cancel_message(_get_sequence_id(home))
    return topic is not None


def _get_settings_key(home: Home) -> object:
    alerts = home.alerts
    return list(home.contacts.values()) if alerts.has_default_heartbeat else alerts.heartbeat


def _parse_topic(url: str) -> NtfyTopic | None:
    """Return the ntfy topic of `url`, or None if `url` is an HTTP address to ping."""
    if url.lower().startswith(("http://", "https://")) and f"//{PUBLIC_SERVER}/" not in url.lower():
        return None
    if topic := AppriseService(url).ntfy:
        return topic
    raise PromptingError(_("the address must be a web address, or an ntfy topic"))


def _get_sequence_id(home: Home) -> str:
    return f"silent-{home.name}"[:64]


def _get_language(home: Home, settings: Heartbeat) -> str:
    """Return the language of the contact who has the heartbeat's URL, or else the home's."""
    for contact in home.contacts.values():
        with suppress(PromptingError):
            if contact.url and contact.url.read_value() == settings.url.read_value():
                return contact.language or home.language
    return home.language


def _schedule_warning(topic: NtfyTopic, home: Home, settings: Heartbeat, delay: float) -> None:
    now = datetime.now(home.zone)
    text = _(
        "Nothing has been heard from the home since {weekday} at {time}. The power or the "
        "internet may be off, or Prompting has stopped. No alert can reach you meanwhile.",
        weekday=format_weekday(now.weekday()),
        time=f"{now:%H:%M}",
    )
    text = translate(text, _get_language(home, settings))
    topic.schedule_message(_get_sequence_id(home), delay, home.display_name, text)
