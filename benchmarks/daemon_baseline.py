"""A bare paho subscriber, run as a script. It answers only trigger events and owner queries."""

import sys

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def on_message(client, _, message) -> None:
    topic = message.topic
    if topic.endswith("owner"):
        if message.payload == b"who is there":
            client.publish(topic, "mine", 1)
    elif topic.endswith("second") and message.payload == b"ON":
        client.publish(topic.replace("sensor/second", "prompt"), '{"activity": "pair"}', 1)


if __name__ == "__main__":
    client = Client(CallbackAPIVersion.VERSION2, protocol=int(sys.argv[2]))
    client.on_message, client.on_subscribe = on_message, lambda *_: print("ready", flush=True)
    client.connect("127.0.0.1", int(sys.argv[1]))
    client.subscribe([("prompting/+/sensor/#", 1), ("prompting/+/owner", 1)])
    client.loop_forever()
