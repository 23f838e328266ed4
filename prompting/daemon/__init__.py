"""The daemon: runs homes in real time over MQTT. Start reading at `listener.py`."""
