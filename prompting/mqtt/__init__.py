"""MQTT transport: connections, a home's persistent session, topics, payloads and devices."""
