"""Creates the Apprise plugin for a URL, importing only that plugin if its scheme is a common one.

`Apprise.instantiate` imports all of Apprise's plugins and their dependencies, which takes 12 MB.
"""

from pkgutil import resolve_name

from apprise import Apprise, AppriseAsset, NotifyBase
from apprise.utils.parse import strip_empty_options

PLUGIN_BY_SCHEME = frozendict(
    ntfy="ntfy:NotifyNtfy",
    ntfys="ntfy:NotifyNtfy",
    gotify="gotify:NotifyGotify",
    gotifys="gotify:NotifyGotify",
    pover="pushover:NotifyPushover",
    tgram="telegram:NotifyTelegram",
    mailto="email:NotifyEmail",
    mailtos="email:NotifyEmail",
)


def create_plugin(url: str, asset: AppriseAsset) -> NotifyBase | None:
    """Return what `Apprise.instantiate` would: the plugin for `url`, or None if it is invalid."""
    plugin_name = PLUGIN_BY_SCHEME.get(url.partition("://")[0].lower())
    if plugin_name is None:
        return Apprise.instantiate(url, asset=asset)
    plugin_type = resolve_name(f"apprise.plugins.{plugin_name}")
    try:
        arguments = plugin_type.parse_url(strip_empty_options(url.replace("/#", "/%23")))
        plugin: NotifyBase = plugin_type(**arguments | {"asset": asset, "tag": set()})
    except Exception:  # plugins reject a URL with any exception type, whose text may quote the URL
        return None
    return plugin
