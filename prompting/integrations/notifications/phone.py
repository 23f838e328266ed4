"""Delivery through Home Assistant's companion app."""

from prompting.errors import PromptingError
from prompting.home import Home
from prompting.integrations.home_assistant.api import HomeAssistantApi
from prompting.integrations.home_assistant.push import Button, Push
from prompting.integrations.notifications.queue import Message


class PhoneService:
    """Each message opens its own connection, so it depends on neither the bridge nor the broker."""

    name = "Home Assistant"
    ntfy = None

    def __init__(self, home: Home, contact: str) -> None:
        assert home.home_assistant
        self._home, self._contact = home, contact
        self._api = HomeAssistantApi(
            home.home_assistant.url, home.home_assistant.token.read_value()
        )

    def send_message(self, message: Message) -> None:
        """Return once Home Assistant has pushed `message`, or raise `PromptingError`."""
        phone = str(self._home.contacts[self._contact].phone)
        button = None
        if message.reply_code:
            button = Button(self._home.name, message.alert_id, self._contact)
        push = Push(
            message.title,
            message.text,
            message.urgent,
            message.silent,
            button,
            message.button_label,
        )
        try:
            self._api.send_push(phone, push)
        except PromptingError as error:  # the caller embeds the error in a sentence
            raise PromptingError(str(error).rstrip(".")) from None
