"""The initial entities of both the real Home Assistant and its stand-in."""

ZONE = "Europe/London"
SENSORS = {
    # entity: name, room, device class, unit, state
    "binary_sensor.hall_motion": ("Hall motion", "Hall", "motion", "", "off"),
    "binary_sensor.kitchen_motion": ("Kitchen motion", "Kitchen", "motion", "", "off"),
    "binary_sensor.bedroom_motion": ("Bedroom motion", "Bedroom", "occupancy", "", "off"),
    "binary_sensor.front_door": ("Front door", "Hall", "door", "", "off"),
    "binary_sensor.pill_box": ("Pill box", "Kitchen", "opening", "", "off"),
    "sensor.hob_power": ("Hob power", "Kitchen", "power", "W", "0"),
    "sensor.pill_box_battery": ("Pill box battery", "Kitchen", "battery", "%", "90"),
    "sensor.outside": ("Outside", "", "temperature", "°C", "9.5"),
}
CHILD_ENTITY = "binary_sensor.pill_box"
"""It belongs to a child device, whose parent has the area and the battery."""
SPEAKERS = {"media_player.kitchen": "Kitchen", "media_player.bedroom": "Bedroom"}
TELEVISION = "media_player.television"
"""A player in the kitchen without the PLAY_MEDIA feature."""
VOICE = "tts.voice"
VOICE_SERVER = "input_text.voice_server"
"""Set it to "stopped" to make the voice fail, while `VOICE` stays available."""
PHONE = "mobile_app_pixel"


def get_device_id(entity):
    return entity.split(".")[1].removesuffix("_battery")


def build_initial_states():
    """Return each sensor's state and attributes."""
    states = {}
    for entity, (name, _, device_class, unit, state) in SENSORS.items():
        attributes = {"friendly_name": name, "device_class": device_class}
        states[entity] = state, attributes | ({"unit_of_measurement": unit} if unit else {})
    return states
