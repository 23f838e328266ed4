"""The settings that `suggest` derived from a home's history, as choices on a form."""

from collections.abc import Collection
from typing import Any, NamedTuple

from prompting.formatting import _
from prompting.home.values import KeyPath
from prompting.home.yaml_editor import Commented
from prompting.summaries.forecast import RuleForecast
from prompting.web.settings.change import Change, HomeSnapshot


class SuggestedSetting(NamedTuple):
    """One suggested rule, or one `presence` setting."""

    key_path: KeyPath
    name: str
    summary: str
    evidence: str
    value: Any
    forecast: RuleForecast | None
    is_offer: bool = False
    """It is uncertain, so it starts unselected."""

    @property
    def key(self) -> str:
        """Its identifier on the form."""
        return "/".join(map(str, self.key_path))

    @property
    def is_required(self) -> bool:
        """Whether it is a `presence` setting. The rules depend on these, so they are no choice."""
        return self.key_path[0] == "presence"


class SuggestionResult(NamedTuple):
    """All suggestions from `day_count` days at home."""

    day_count: int
    settings: list[SuggestedSetting]
    notes: list[str]
    pet_evidence: str = ""
    """The signs of a pet that the home file does not have, which the page asks about."""


def accept_suggestions(
    snapshot: HomeSnapshot, settings: list[SuggestedSetting], selected_keys: Collection[str]
) -> Change:
    """Return the change that writes the selected settings, each with its evidence as a comment."""
    selected = [s for s in settings if s.is_required or s.key in selected_keys]
    edits = {setting.key_path: Commented(setting.value, setting.evidence) for setting in selected}
    details = [
        _("{label}: {value}", label=setting.name, value=setting.summary) for setting in selected
    ]
    return snapshot.build_change(_("Add what the history showed"), edits, details)
