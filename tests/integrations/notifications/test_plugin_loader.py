import pytest
from apprise import Apprise, AppriseAsset

from prompting.integrations.notifications.plugin_loader import PLUGIN_BY_SCHEME, create_plugin

URL_SUFFIXES = (
    "",
    "topic",
    "topic?",
    "127.0.0.1:8080/topic?priority=max",
    "user:password@example.org/#topic",
    "user:password@example.org/carer@example.org",
    f"{'u' * 30}@{'a' * 30}?priority=emergency&expire=90",
    "123456789:abcdefg_hijklmnop/100?silent=yes",
    "[",
)


@pytest.mark.parametrize("scheme", [*PLUGIN_BY_SCHEME, "NTFY", "json", "unknown"])
def test_plugin_equals_the_one_from_apprise(scheme):
    asset, plugin_count = AppriseAsset(), 0
    for url in (f"{scheme}://{suffix}" for suffix in URL_SUFFIXES):
        actual, expected = create_plugin(url, asset), Apprise.instantiate(url, asset=asset)
        assert type(actual) is type(expected), url
        if expected is not None:
            assert (actual.url(), actual.asset) == (expected.url(), asset)
            plugin_count += 1
    assert bool(plugin_count) == (scheme != "unknown")
