"""The markers of each test, derived from its fixtures and its module. See `pytest --markers`."""

MARKER_FIXTURES = {
    "broker": {"amqtt", "mosquitto", "broker", "each_broker"},
    "browser": {"chromium", "firefox"},
    "websocket": {"hass", "stand_in", "real_hass"},
    "slow": {"training_result", "shared_directory", "start_ntfy"},
}
"""A test gets each marker for which it uses one of these fixtures, directly or indirectly."""

SLOW_MODULES = {
    "test_cli",
    "test_comparison",
    "test_evaluate",
    "test_frames",
    "test_fault_tolerance",
    "test_properties",
    "test_random_days",
    "test_replay",
    "test_samplers",
    "test_sender",
    "test_suggest",
    "test_teach",
    "test_training",
}
"""File names without the extension, in any directory."""


def get_marker_names(item):
    """Return the markers to add to the pytest `item`. It is `quick` if it has no other."""
    fixture_names = set(item.fixturenames)
    names = {name for name, fixtures in MARKER_FIXTURES.items() if fixtures & fixture_names}
    if item.path.stem in SLOW_MODULES or getattr(item.obj, "is_hypothesis_test", False):
        names.add("slow")
    if not names and not any(map(item.get_closest_marker, MARKER_FIXTURES)):
        names.add("quick")
    return sorted(names)
