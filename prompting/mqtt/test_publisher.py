"""Publishes a test prompt or alert directly. It needs no daemon, and is not journalled."""

import time

from prompting.engine.decisions import Alert, Prompt
from prompting.errors import PromptingError
from prompting.home import Home
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import connect_to_broker
from prompting.mqtt.session import RESPONSE_TIMEOUT
from prompting.mqtt.topics import Topics, encode_decision


async def publish_test_message(
    broker: Broker, home: Home, text: str, alert: bool
) -> tuple[str, bool]:
    """Publish `text` as an `alert` or a prompt. Return its topic and whether the home is online."""
    topics, now = Topics(home.name), time.time()
    message_id = f"test-{round(now * 1000)}"
    if alert:
        topic, payload = (
            topics.alert,
            encode_decision(Alert(message_id, now, "test", text), home),
        )
    else:
        prompt = Prompt(message_id, now, now + home.policy.expires, "", "", 1, text, "a test")
        topic, payload = topics.prompt, encode_decision(prompt, home)
    received: set[tuple[str, bytes]] = set()
    try:
        async with connect_to_broker(broker) as connection:
            await connection.subscribe([topics.status, topic])
            await connection.publish_and_wait(topic, payload)
            async for messages in connection.iter_batches(RESPONSE_TIMEOUT):
                received.update((message.topic, message.payload) for message in messages)
                if (topic, payload.encode()) in received:
                    return topic, (topics.status, b"online") in received
    except OSError as error:
        raise PromptingError(f"cannot send to {broker}: {broker.describe_error(error)}") from error
    raise PromptingError(f"the test did not come back on {topic}; check the access list")
