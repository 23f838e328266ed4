"""The connection on real brokers, and the broker's address."""

import asyncio
import tracemalloc

import pytest

from prompting.errors import PromptingError
from prompting.mqtt.broker import Broker
from prompting.mqtt.connection import connect_to_broker
from prompting.mqtt.payloads import MAX_PAYLOAD_SIZE
from tests.brokers import RecordingClient


async def receive_payloads_until(connection, last_payload):
    received = []
    async for messages in connection.iter_batches(30):
        received += [message.payload for message in messages]
        if last_payload in received:
            break
    return received


def test_writes_larger_than_socket_buffer_arrive_in_order(each_broker):
    sent = [f"{number:060000}" for number in range(100)]

    async def run_round_trip():
        async with connect_to_broker(Broker(each_broker.host, each_broker.port)) as connection:
            await connection.subscribe(["a"])
            for payload in sent:
                connection.publish("a", payload)
            return await receive_payloads_until(connection, sent[-1].encode())

    assert [payload.decode() for payload in asyncio.run(run_round_trip())] == sent


def test_oversized_payloads_use_no_memory_and_block_nothing(mosquitto):
    largest = bytes(MAX_PAYLOAD_SIZE)

    async def receive_payloads():
        async with connect_to_broker(
            Broker(mosquitto.host, mosquitto.port), "x", ("s", "off")
        ) as connection:
            await connection.subscribe(["a"])
            with RecordingClient(mosquitto, "nothing") as sender:
                for payload in [bytes(20_000_000), *[bytes(300_000)] * 25, largest]:
                    sender.publish("a", payload)
            tracemalloc.start()
            received = await receive_payloads_until(connection, largest)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return received, peak

    received, peak = asyncio.run(receive_payloads())
    assert received == [largest]
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("url", "expected_text", "username"),
    [
        ("hub.local", "mqtt://hub.local:1883", None),
        ("MQTT://Hub:1884/", "mqtt://hub:1884", None),
        ("mqtts://a%40b@hub", "mqtts://hub:8883", "a@b"),
        ("mqtt://[::1]:1", "mqtt://[::1]:1", None),
    ],
)
def test_broker_url_is_parsed(url, expected_text, username):
    broker = Broker.from_url(url)
    assert (str(broker), broker.username) == (expected_text, username)


@pytest.mark.parametrize(
    "url", ["", "http://hub", "mqtt://hub:port", "mqtt://hub:70000", "a..b", "mqtt://me:sesame@hub"]
)
def test_invalid_url_is_rejected_without_showing_password(url):
    with pytest.raises(PromptingError, match="address") as error_info:
        Broker.from_url(url)
    assert "sesame" not in str(error_info.value)
