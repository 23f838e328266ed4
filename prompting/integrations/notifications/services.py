"""Delivery through Apprise. Every call blocks.

Importing this module costs 6 MB, so a home with no contact URL never does.
"""

import re
from urllib.parse import quote, urlencode

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.ntfy import NotifyNtfy

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.integrations.notifications.http import NO_RESPONSE_ERROR, describe_status
from prompting.integrations.notifications.ntfy import NtfyTopic
from prompting.integrations.notifications.plugin_loader import create_plugin
from prompting.integrations.notifications.queue import Message

MAX_TEXT_LENGTH = 1000
"""In characters. Pushover accepts 1,024, and ntfy 4,096 bytes."""
URGENT_OPTIONS = {
    "ntfy": {"priority": "max"},
    "Gotify": {"priority": "emergency"},
    # Pushover repeats an emergency until `expire`, and Apprise cannot cancel that on an
    # acknowledgement. So it is kept short, and the alert's own repeats take over.
    "Pushover": {"priority": "emergency", "interval": "30", "expire": "90"},
}
SILENT_OPTIONS = {
    "ntfy": {"priority": "low"},
    "Gotify": {"priority": "low"},
    "Pushover": {"priority": "moderate"},
    "Telegram": {"silent": "yes"},
}

# With no `service_timeout`, Apprise starts no threads; the worker pool sets the timeout. With no
# image URLs, no phone fetches Apprise's logo from a host that the user never configured.
_ASSET = AppriseAsset(
    app_id="Prompting",
    app_desc="Prompting",
    async_mode=False,
    service_timeout=0,
    image_url_mask="",
    image_url_logo="",
    image_path_mask="",
)


class AppriseService:
    """The service for an Apprise `url`. Raises `PromptingError` if Apprise cannot parse it."""

    def __init__(self, url: str) -> None:
        self._url = url
        plugin = self._create_plugin({})
        self.name = str(plugin.service_name)
        self.ntfy = NtfyTopic(plugin) if isinstance(plugin, NotifyNtfy) else None

    def send_message(self, message: Message) -> None:
        """Return once the service has accepted `message`, or raise `PromptingError`."""
        options: dict[str, str] = {}
        if message.urgent:
            options |= URGENT_OPTIONS.get(self.name, {})
        elif message.silent:
            options |= SILENT_OPTIONS.get(self.name, {})
        if message.reply_code and self.ntfy:
            options["actions"] = self.ntfy.format_button(message.reply_code, message.button_label)
        notify_type = NotifyType.FAILURE if message.urgent else NotifyType.INFO
        text = message.text[:MAX_TEXT_LENGTH]
        with Apprise(self._create_plugin(options), asset=_ASSET).notify(
            text, message.title, notify_type, body_format=NotifyFormat.TEXT
        ) as result:
            if not result:
                log_text = " ".join(entry.message for entry in result.logs())
                raise PromptingError(_describe_failure(log_text))

    def _create_plugin(self, options: dict[str, str]) -> NotifyBase:
        url = self._url
        if options:
            url += ("&" if "?" in url else "?") + urlencode(options, quote_via=quote)
        plugin = create_plugin(url, _ASSET)
        if plugin is None:
            raise PromptingError(_("messages cannot be sent to this address; check its spelling"))
        return plugin


def _describe_failure(log_text: str) -> str:
    """Take only the status code from Apprise's `log_text`, which may contain the URL."""
    if match := re.search(r"error=([45]\d\d)", log_text):
        return describe_status(int(match[1]))
    if "connection error" in log_text.lower():
        return NO_RESPONSE_ERROR
    return _("the service did not take the message; check the address")
