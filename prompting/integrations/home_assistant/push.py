"""Push notifications to Home Assistant's companion app, and presses of their buttons."""

from typing import Any, NamedTuple, Self

from prompting.formatting import _
from prompting.integrations.home_assistant.client import Client, CommandError, HomeAssistantError

BUTTON_EVENT = "mobile_app_notification_action"
_ACTION_PREFIX = "PROMPTING_SEEN"
_NOTIFY_LOGGER = "homeassistant.components.mobile_app.notify"
# In each of these, `push` is for iOS, and the other keys are for Android.
_URGENT_DATA = {
    "ttl": 0,
    "priority": "high",
    "channel": "alarm_stream",
    "push": {"sound": {"name": "default", "critical": 1, "volume": 1.0}},
}
_SILENT_DATA = {
    "channel": "Prompting updates",
    "importance": "low",
    "push": {"sound": "none", "interruption-level": "passive"},
}


class Button(NamedTuple):
    """The button that acknowledges one alert. The blueprint's buttons have no `contact`."""

    home_name: str
    alert_id: str
    contact: str

    @property
    def action(self) -> str:
        """The action id, which is the only field that both iOS and Android send back."""
        return " ".join([_ACTION_PREFIX, *self])

    @classmethod
    def parse_event(cls, event: dict[str, Any]) -> Self | None:
        """Return the button of a `BUTTON_EVENT`, or None if another program created it."""
        prefix, *fields = str(event.get("data", {}).get("action")).split(" ", 3)
        return cls(*fields) if prefix == _ACTION_PREFIX and len(fields) == 3 else None


class Push(NamedTuple):
    """One notification. An `urgent` one sounds even on a silenced phone."""

    title: str
    text: str
    urgent: bool = False
    silent: bool = False
    button: Button | None = None
    button_label: str = "I have seen this"


async def send_push(client: Client, phone: str, push: Push) -> None:
    """Send `push` with the notify action `phone`, or raise `HomeAssistantError`."""
    data: dict[str, Any] = {}
    if push.urgent:
        data |= _URGENT_DATA
    elif push.silent:
        data |= _SILENT_DATA
    if button := push.button:
        data["actions"] = [{"action": button.action, "title": push.button_label}]
        data["tag"] = f"{button.home_name} {button.alert_id}"  # a repeat replaces the previous push
    service_data = {"title": push.title, "message": push.text, "data": data}
    earlier_failures = await _fetch_failure_times(client)
    try:
        await client.send_command(
            "call_service", domain="notify", service=phone, service_data=service_data
        )
    except CommandError as error:
        if error.code == "not_found":
            raise HomeAssistantError(
                _(
                    "Home Assistant has no phone {phone}. Sign in to its app on that phone, or "
                    "choose the phone again.",
                    phone=phone,
                )
            ) from None
        # Its message may contain the phone's webhook id, which is a secret.
        raise HomeAssistantError(
            _("Home Assistant cannot reach the phone {phone}.", phone=phone)
        ) from None
    if await _fetch_failure_times(client) - earlier_failures:
        raise HomeAssistantError(
            _(
                "Home Assistant could not push to {phone}. Check the home's internet connection.",
                phone=phone,
            )
        )


async def _fetch_failure_times(client: Client) -> set[float]:
    """The action reports success even when its push fails, so failures are read from the log."""
    try:
        log_entries = await client.send_command("system_log/list")
    except CommandError:  # only an administrator may read it
        return set()
    return {entry["timestamp"] for entry in log_entries if entry["name"] == _NOTIFY_LOGGER}
