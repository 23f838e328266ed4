"""The client for Home Assistant's WebSocket API: sensors, history, speakers and phones."""
