"""The rows of the list of homes."""

from collections.abc import Mapping
from typing import NamedTuple

from prompting.daemon.handle import HomeHandle
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.summaries.verdict import Verdict, VerdictLevel, get_verdict


class HomeRow(NamedTuple):
    """One home in the list. `mode` is empty if its status is unavailable."""

    name: str
    display_name: str
    verdict: Verdict
    mode: str = ""

    @property
    def needs_attention(self) -> bool:
        """Whether the carer should open the home's page."""
        return self.verdict.level not in (VerdictLevel.WELL, VerdictLevel.AWAY)


def list_homes_by_severity(homes: Mapping[str, HomeHandle]) -> list[HomeRow]:
    """Return a row for each of `homes`, sorted by the severity of its verdict and then by name."""
    levels = list(VerdictLevel)
    rows = (_create_row(name, handle) for name, handle in homes.items())
    return sorted(
        rows, key=lambda row: (levels.index(row.verdict.level), row.display_name.casefold())
    )


def _create_row(name: str, handle: HomeHandle) -> HomeRow:
    try:
        status = handle.get_status()
    except PromptingError as error:
        text = _("It is not being watched from here")
        return HomeRow(name, name, Verdict(VerdictLevel.URGENT, text, (str(error),)))
    verdict = get_verdict(status.home, status.engine, online=status.online, errors=status.errors)
    return HomeRow(name, status.home.display_name, verdict, status.engine.mode)
