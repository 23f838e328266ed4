"""Scans all of a broker's topics for a fixed duration, without publishing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from prompting.errors import PromptingError
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import connect_to_broker

MAX_PACKET_SIZE = 2**25
"""Large enough for Zigbee2MQTT's device list."""


class BrokerUnreachableError(PromptingError):
    """The connection to the broker's address was refused."""


def scan_topics(
    broker: Broker,
    seconds: float,
    on_message: Callable[[str, bytes], None],
    on_subscribed: Callable[[], None],
) -> None:
    """Pass each topic and payload to `on_message` for `seconds`, or until Ctrl-C."""

    async def receive_messages() -> None:
        async with connect_to_broker(broker, max_packet_size=MAX_PACKET_SIZE) as connection:
            if await connection.subscribe(["#"], qos=0):
                raise PromptingError(f"{broker} refused to show all topics; let this user read #")
            on_subscribed()
            async for messages in connection.iter_batches(seconds):
                for message in messages:
                    on_message(message.topic, message.payload)

    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(receive_messages())
    except OSError as error:
        error_type = (
            BrokerUnreachableError if isinstance(error, ConnectionRefusedError) else PromptingError
        )
        raise error_type(f"cannot connect to {broker}: {broker.describe_error(error)}") from error
