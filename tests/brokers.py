"""MQTT broker processes on free loopback ports, and a recording client. Benchmarks use them too."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from prompting.mqtt.broker import Broker

MOSQUITTO_PATH = shutil.which(
    "mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin"
)

AMQTT_SCRIPT = """
import asyncio, sys
from amqtt.broker import Broker

async def serve():
    await Broker({
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{sys.argv[1]}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }).start()
    await asyncio.Event().wait()

asyncio.run(serve())
"""


def wait_until(condition, timeout=30):
    """Poll `condition` and return its first truthy value, or raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            location = f"{code.co_filename}:{code.co_firstlineno}"
            raise TimeoutError(f"the condition at {location} is still false after {timeout} s")
        time.sleep(0.01)
    return value


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class BrokerProcess:
    """A broker process that can be restarted on the same port."""

    def __init__(self, port, command):
        self.host, self.port, self.url = "127.0.0.1", port, f"mqtt://127.0.0.1:{port}"
        self.command = command

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        """Send SIGKILL, so that the broker loses whatever it has not persisted."""
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, f"{self.command[0]} did not start"
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def start_mosquitto(directory, *settings):
    """Return a Mosquitto that persists to `directory`. `settings` are mosquitto.conf lines."""
    port = find_free_port()
    lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", "log_dest none"]
    lines += ["persistence true", f"persistence_location {directory}/"]
    if os.geteuid() == 0:
        lines.append("user root")  # the default user cannot read `directory`
    config = directory / "mosquitto.conf"
    config.write_text("\n".join([*lines, *settings, ""]))
    return BrokerProcess(port, [MOSQUITTO_PATH, "-c", str(config)])


def start_amqtt():
    port = find_free_port()
    return BrokerProcess(port, [sys.executable, "-c", AMQTT_SCRIPT, str(port)])


class RecordingClient:
    """A client that records each message. With a client id `client_id`, its session persists."""

    def __init__(self, broker, *topics, client_id=""):
        self.messages = []
        subscribed = threading.Event()
        address = broker if isinstance(broker, Broker) else Broker(broker.host, broker.port)
        self.client = address.configure_client(
            Client(CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id)
        )
        filters = [(topic, 1) for topic in topics or ["prompting/#"]]
        self.client.on_connect = lambda client, *_: client.subscribe(filters)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append((time.time(), message))
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.connect(address.host, address.port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def publish(self, topic, payload, qos=1, retain=False):
        data = json.dumps(payload) if isinstance(payload, dict) else payload
        self.client.publish(topic, data, qos, retain).wait_for_publish(30)

    def get_payloads(self, topic):
        return [
            message.payload.decode() for _, message in list(self.messages) if message.topic == topic
        ]

    def get_json_payloads(self, topic):
        return [json.loads(text) for text in self.get_payloads(topic)]

    def wait_for_status(self, home, status="online"):
        wait_until(lambda: self.get_payloads(f"prompting/{home}/status")[-1:] == [status])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
