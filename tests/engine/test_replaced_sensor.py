"""A sensor that is pointed at another device does not inherit the old device's health."""

import pytest

from prompting.formatting import DAY, HOUR
from tests.engine.driver import Driver, build_home

HOME = "sensors: {lid: {kind: door, topic: TOPIC}}"


@pytest.mark.parametrize(
    ("topic", "expected_status"), [("old", ("silent", True)), ("new", ("", False))]
)
def test_check_in_interval_and_low_battery_belong_to_the_device(topic, expected_status):
    driver = Driver(build_home(HOME.replace("TOPIC", "old")))
    for _ in range(30):
        driver.set_sensor_state("lid", "off").wait_seconds(HOUR)
    driver.set_sensor_state("lid", "battery low").wait_seconds(1)
    driver.reload_state(build_home(HOME.replace("TOPIC", topic)))
    sensor = driver.set_sensor_state("lid", "off").wait_seconds(DAY).status.sensors["lid"]
    assert (sensor.fault or "", sensor.battery_low) == expected_status
