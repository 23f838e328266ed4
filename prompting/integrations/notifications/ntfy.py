"""The ntfy features that Apprise lacks: acknowledgement buttons and scheduled messages.

A button posts a code to a reply topic, which the daemon polls. So the phone and the daemon both
make only outbound connections, and the home opens no port.
"""

import json
import re
from base64 import b64encode
from typing import Any

from apprise.plugins.ntfy import NotifyNtfy

from prompting.errors import PromptingError
from prompting.formatting import DAY, _
from prompting.integrations.notifications.http import send_request

MAX_TOPIC_LENGTH = 64
REPLY_SUFFIX = "-ack"
MIN_DELAY, MAX_DELAY = 10.0, 3 * DAY
"""The server's default limits on a scheduled message."""


class NtfyTopic:
    """The first topic of an Apprise ntfy URL, with that URL's credentials. Every request blocks."""

    def __init__(self, service: NotifyNtfy) -> None:
        if not service.topics:
            raise PromptingError(
                _("the address names no topic; use letters, digits, _ and - for it")
            )
        server_url = service.cloud_notify_url
        if service.mode != "cloud":
            port = f":{service.port}" if service.port else ""
            server_url = f"{'https' if service.secure else 'http'}://{service.host}{port}"
        self.server: str = server_url.partition("://")[2].lower().removesuffix(":443")
        """The host and port. The server's rate limits apply to all of its topics together."""
        topic = service.topics[0]
        reply_topic = topic[: MAX_TOPIC_LENGTH - len(REPLY_SUFFIX)] + REPLY_SUFFIX
        self.url = f"{server_url}/{topic}"
        self._reply_url = f"{server_url}/{reply_topic}"
        self._options: dict[str, Any] = {"verify": service.verify_certificate}
        if service.auth == "token":
            self._options["headers"] = {"Authorization": f"Bearer {service.token}"}
        else:
            self._options["auth"] = service.request_auth

    def format_button(self, reply_code: str, label: str) -> str:
        """Return a message's `actions`. It has no credentials, since every subscriber reads it."""
        label = re.sub(r'[,;="]', "", label)  # these are separators
        header = f"http, {label}, {self._reply_url}, body={reply_code}, clear=true"
        return header if header.isascii() else f"=?UTF-8?B?{b64encode(header.encode()).decode()}?="

    def fetch_replies(self, last_reply_id: str) -> tuple[set[str], str]:
        """Return the reply codes posted after `last_reply_id`, and the id of the newest reply."""
        query = {"poll": "1", "since": last_reply_id or "all"}
        body = send_request("GET", f"{self._reply_url}/json", params=query, **self._options)
        try:
            events = [json.loads(line) for line in body.split(b"\n")[:-1]]
            reply_codes = {str(event.get("message")) for event in events}
            return reply_codes, str(events[-1]["id"]) if events else last_reply_id
        except ValueError, LookupError, AttributeError:
            raise PromptingError(_("the server does not answer as ntfy does")) from None

    def schedule_message(self, sequence_id: str, delay: float, title: str, text: str) -> None:
        """Have the server publish `text` after `delay` s, replacing any with that `sequence_id`."""
        delay = min(max(delay, MIN_DELAY), MAX_DELAY)
        query = {"in": f"{delay:.0f}s", "title": title, "priority": "high"}
        url = f"{self.url}/{sequence_id}"
        send_request("POST", url, params=query, data=text.encode(), **self._options)

    def cancel_message(self, sequence_id: str) -> None:
        """Delete the scheduled message with that `sequence_id`."""
        send_request("DELETE", f"{self.url}/{sequence_id}", **self._options)
