"""Deletes what the broker stores for one home: its persistent session and its retained messages."""

import secrets

from prompting.errors import PromptingError
from prompting.formatting import format_list
from prompting.home import Home
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import Connection, connect_to_broker
from prompting.mqtt.discovery import build_discovery_message
from prompting.mqtt.session import RESPONSE_TIMEOUT, delete_session
from prompting.mqtt.topic_scan import MAX_PACKET_SIZE
from prompting.mqtt.topics import Topics


async def erase_broker_data(broker: Broker, home: Home) -> None:
    """Raise `OSError` if `broker` is unusable, and `PromptingError` if a message remains.

    No daemon may be running `home`. Its devices' own topics are not changed.
    """
    topics, discovery_topic = Topics(home.name), build_discovery_message(home)[0]
    # The wildcard finds a message under a former discovery prefix.
    any_discovery_topic = "/".join(["+", *discovery_topic.split("/")[-3:]])
    published_topics = {topics.status, topics.state, topics.owner, discovery_topic}
    topic_filters = [topics.wildcard, any_discovery_topic, *published_topics]
    await delete_session(broker, topics)
    async with connect_to_broker(broker, max_packet_size=MAX_PACKET_SIZE) as connection:
        for topic in published_topics | await _list_retained_topics(
            connection, topics, topic_filters
        ):
            await connection.publish_and_wait(topic, "", retain=True)
        if remaining := await _list_retained_topics(connection, topics, topic_filters):
            raise PromptingError(
                f"its access list does not allow clearing {format_list(sorted(remaining), 5)}"
            )


async def _list_retained_topics(
    connection: Connection, topics: Topics, topic_filters: list[str]
) -> set[str]:
    """An echo message queues behind the retained messages, so its arrival marks their end."""
    await connection.subscribe(topic_filters, qos=0)
    echo = f"echo {secrets.token_hex(8)}"
    connection.publish(topics.owner, echo)
    retained_topics: set[str] = set()
    async for messages in connection.iter_batches(RESPONSE_TIMEOUT):
        retained_topics.update(item.topic for item in messages if item.retained and item.payload)
        if any(message.payload == echo.encode() for message in messages):
            return retained_topics
    raise PromptingError(f"its access list does not allow this user on {topics.wildcard}")
