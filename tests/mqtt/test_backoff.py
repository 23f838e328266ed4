"""Delays between attempts."""

from prompting.mqtt.backoff import Backoff


def test_delay_doubles_up_to_the_maximum_and_resets():
    backoff = Backoff(2, 10)
    delays = [backoff.get_next_delay() for _ in range(2000)]
    assert delays[:5] == [2, 4, 8, 10, 10] and delays[-1] == 10
    backoff.reset()
    assert backoff.get_next_delay() == 2


def test_jitter_only_lengthens_the_delay():
    delays = {Backoff(2, 10, jitter=0.5).get_next_delay() for _ in range(50)}
    assert len(delays) > 1 and 2 <= min(delays) <= max(delays) <= 3
