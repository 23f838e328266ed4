"""The state of a call for help on the resident's display."""

from prompting.daemon.status import HomeStatus
from prompting.journal.media_store import MediaStore
from prompting.web.resident.display_view import HelpState, build_display_view
from tests.engine.driver import Driver, build_home


def test_call_that_may_have_been_lost_is_not_shown_as_a_call(tmp_path):
    def get_help_state():
        status = HomeStatus(home.home, home.now, home.status, True, [], None)
        return build_display_view(status, MediaStore(tmp_path))["help"]

    sensors = "sensors: {hall: {kind: motion}, lounge: {kind: motion}, pendant: {kind: sos}}"
    home = Driver(build_home(sensors))
    for sensor in ("hall", "lounge", "hall"):
        home.turn_on(sensor).turn_off(sensor)
    home.start_outage().wait_until("12:05").end_outage().wait_until("13:30")
    assert "sos" in [condition.kind for condition in home.status.conditions]
    assert get_help_state() is None
    home.turn_on("pendant")
    assert get_help_state() is HelpState.CALLING
