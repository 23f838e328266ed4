"""The demo: an embedded MQTT broker, and the bundled simulated study."""
