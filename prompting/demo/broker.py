"""An in-process MQTT broker on a free loopback port."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker as Amqtt

from prompting.mqtt.broker import Broker

HOST = "127.0.0.1"


@contextmanager
def run_embedded_broker() -> Iterator[Broker]:
    """Run amqtt on a background thread until the context exits, and yield its address."""
    logging.getLogger("amqtt").setLevel(logging.ERROR)  # it warns on each MQTT 5 attempt
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()

    async def start_server() -> Amqtt:
        server = Amqtt(settings)
        await server.start()
        return server

    try:
        server = asyncio.run_coroutine_threadsafe(start_server(), loop).result()
        try:
            yield Broker(HOST, port)
        finally:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
