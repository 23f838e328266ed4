"""The delivery channel to one contact, with its errors and its retry schedule."""

import logging
import re
import time
from collections.abc import Callable

from prompting.errors import PromptingError
from prompting.home import Home
from prompting.integrations.notifications.queue import Message
from prompting.integrations.notifications.workers import PollBudget, WorkerPool
from prompting.mqtt.backoff import Backoff
lazy from prompting.integrations.notifications.phone import PhoneService
lazy from prompting.integrations.notifications.services import AppriseService

type Service = AppriseService | PhoneService

MIN_RETRY_DELAY, MAX_RETRY_DELAY = 2.0, 60.0

log = logging.getLogger(__name__)


def create_service(home: Home, contact: str) -> Service:
    """Return the service for `contact`. It blocks, and raises `PromptingError` for a bad URL."""
    if url := home.contacts[contact].url:
        return AppriseService(url.read_value())
    return PhoneService(home, contact)


def get_server_key(url: str) -> str:
    """Return a key that is equal for URLs on one server. It may contain a secret."""
    match = re.match(r"(\w+)://(?:[^/]*@)?([^/?]*)(/[^?])?", url)
    if not match:
        return ""
    scheme, host, path = match.groups()
    # With no path or port, the host part is a topic or key at the service's only server.
    return f"{scheme} {host if path or ':' in host else ''}"


class Channel:
    """Sends messages to one contact and polls for replies. Its times are monotonic."""

    def __init__(self, home: Home, contact: str, workers: WorkerPool) -> None:
        self.home, self.contact, self._workers = home, contact, workers
        self.service_name = ""
        self.poll_budget: PollBudget | None = None
        """Set if replies must be polled for. Those from Home Assistant come through the bridge."""
        self.configuration_error = ""
        """Why no message can be sent, as far as is known without sending one."""
        self.send_error = self.poll_error = ""
        self.check_at = self.retry_at = self.poll_at = 0.0
        self.backoff = Backoff(MIN_RETRY_DELAY, MAX_RETRY_DELAY)
        self._last_reply_id = ""

    @property
    def error(self) -> str:
        """Why the contact is unreachable, or "" if no reason is known."""
        return self.configuration_error or self.send_error

    async def check_configuration(self) -> None:
        """Detect a missing secret or a malformed URL before an alert is due."""
        try:
            await self._call_service(lambda _: None)
            self.configuration_error = ""
        except PromptingError as error:
            if str(error) != self.configuration_error:
                log.error("%s: %s cannot be alerted: %s", self.home.name, self.contact, error)
            self.configuration_error = str(error)

    async def send_message(self, message: Message) -> None:
        """Send `message`. On failure, set `retry_at` and raise `PromptingError`."""
        try:
            await self._call_service(lambda service: service.send_message(message), message.urgent)
        except PromptingError as error:
            if str(error) != self.send_error:
                log.warning("%s: cannot reach %s: %s", self.home.name, self.contact, error)
            self.send_error = str(error)
            self.retry_at = time.monotonic() + self.backoff.get_next_delay()
            raise
        if self.error:
            log.info("%s: %s can be reached again", self.home.name, self.contact)
        self.send_error = self.configuration_error = ""
        self.retry_at = self.poll_at = 0.0
        self.backoff.reset()

    async def fetch_replies(self) -> set[str]:
        """Return the reply codes that the contact has posted since the last poll."""
        last_reply_id = self._last_reply_id

        def poll_service(service: Service) -> tuple[set[str], str]:
            return service.ntfy.fetch_replies(last_reply_id) if service.ntfy else (set(), "")

        try:
            reply_codes, self._last_reply_id = await self._call_service(poll_service)
        except PromptingError as error:
            self.poll_error = str(error)
            return set()
        self.poll_error = ""
        return reply_codes

    async def _call_service[Result](
        self, function: Callable[[Service], Result], urgent: bool = False
    ) -> Result:
        home = self.home

        def call_function() -> tuple[Service, Result]:
            service = create_service(home, self.contact)
            self.service_name = service.name
            return service, function(service)

        url = home.contacts[self.contact].url
        server_key = get_server_key(url.read_value()) if url else f"Home Assistant of {home.name}"
        service, result = await self._workers.run_in_thread(server_key, call_function, urgent)
        topic = service.ntfy
        self.poll_budget = self._workers.get_poll_budget(topic.server) if topic else None
        return result
