"""Checks of a contact's configuration, which need neither the daemon nor the broker."""

from collections.abc import Iterator

from prompting.errors import PromptingError
from prompting.formatting import _, translate
from prompting.home import Home
from prompting.home.values import suggest_spelling
from prompting.integrations.notifications.channel import create_service
from prompting.integrations.notifications.queue import Message


def build_test_message(home: Home, contact: str) -> Message:
    """Return an urgent test message, so that `contact` learns whether an alert would wake them."""
    if contact not in home.contacts:
        raise PromptingError(
            f"no contact {contact[:60]!r}; {suggest_spelling(contact, home.contacts)}"
        )
    language = home.contacts[contact].language or home.language
    text = _("This is only a test, and nothing is wrong. An urgent alert will sound like this one.")
    title = translate(_("{home} (test)", home=home.display_name), language)
    return Message(title, translate(text, language), urgent=True, language=language)


def describe_test_failure(contact: str, error: PromptingError) -> str:
    """Return why the test message did not reach `contact`."""
    return _("the test did not reach {name}: {reason}", name=contact, reason=error)


def send_test_notification(home: Home, contact: str) -> None:
    """Return once the service of `contact` has accepted a test, or raise `PromptingError`."""
    message = build_test_message(home, contact)
    try:
        create_service(home, contact).send_message(message)
    except PromptingError as error:
        raise PromptingError(describe_test_failure(contact, error)) from None


def find_contact_errors(home: Home) -> Iterator[str]:
    """Yield an error for each contact whose URL is missing or malformed. Nothing is sent."""
    for contact in home.contacts:
        try:
            create_service(home, contact)
        except PromptingError as error:
            yield _("{name} cannot be alerted: {reason}", name=contact, reason=error)
