"""Connections to services outside the broker: Home Assistant, and carers' phones."""
