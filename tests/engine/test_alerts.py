"""An alert stays open, and repeats, until it is acknowledged."""

from itertools import pairwise

from prompting.engine.policy.notifications import MAX_OPEN_ALERTS
from tests.engine.driver import Driver, build_home


def create_home_with_alert(kind):
    return Driver(build_home("")).raise_alert(kind, "Trouble.")


def test_open_alert_repeats_with_exponential_backoff_across_restart():
    home = create_home_with_alert("medicine").wait_seconds(3600).restart_engine()
    home.wait_seconds(86400)
    intervals = [later.time - earlier.time for earlier, later in pairwise(home.alert_messages)]
    assert intervals == [600 * 2**n for n in range(7)]
    assert len({alert.id for alert in home.alert_messages}) == 8
    message_count = len(home.alert_messages)
    home.acknowledge_message(home.alert_messages[3].id).wait_seconds(6 * 86400)
    assert len(home.alert_messages) == message_count


def test_resolution_is_sent_once_even_after_acknowledgement():
    home = create_home_with_alert("journal")
    home.acknowledge_message(home.alerts[0].id)
    for _ in range(2):
        home.resolve_alert("journal", "There is room again.")
    home.wait_seconds(86400)
    assert [(alert.repeat, alert.over) for alert in home.alert_messages] == [(0, False), (1, True)]
    assert home.status.alerts == []


def test_non_urgent_alerts_do_not_evict_urgent_alert():
    home = create_home_with_alert("medicine")
    for _ in range(MAX_OPEN_ALERTS + 30):
        home.raise_alert("flood", "Noise.")
    alerts = home.status.alerts
    assert (len(alerts), alerts[0].kind) == (MAX_OPEN_ALERTS, "medicine")
