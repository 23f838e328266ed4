"""The validation errors of a changed home file, reworded for a carer who never sees that file."""

import re
from collections.abc import Mapping

from prompting.errors import PromptingError
from prompting.formatting import _, capitalize_first, end_sentence, format_list, join_text
from prompting.home import Home, HomeError
from prompting.home.values import KeyPath
from prompting.summaries.forecast import WATCH_NAMES, get_rule_id, get_rule_names

PRESENCE_TITLE = _("day and night")
MAX_LISTED_PROBLEMS, MAX_LISTED_RULES = 3, 10

_QUOTABLE_REASON = re.compile(
    r"choose a time from \d+ \w+ to|one opening cannot be told|this needs a date|choose either days"
)
"""The validation errors that mention no key or syntax of the file, and so can be quoted."""
_NEEDS_OUTER_DOOR = _(
    '"{rule}" needs a door to the outside, and a movement sensor. Keep those, or remove that rule '
    "first."
)
_NEEDS_NIGHT = _(
    '"{rule}" needs the bedroom and the hours of the night. Keep those, or remove that rule first.'
)


class InvalidChangeError(PromptingError):
    """A change would make the home file invalid. `broken_rules` names the affected rules."""

    def __init__(self, error: HomeError, home: Home) -> None:
        self._problems, names = error.problems, get_rule_names(home)
        broken_rules = []
        for problem in error.problems:
            if problem.key_path[:1] == ("presence",):
                broken_rules.append(PRESENCE_TITLE)
            elif problem.key_path[:1] != ("sensors",):
                ids = (get_rule_id(problem.key_path[:length]) for length in (2, 3))
                broken_rules += [names[id] for id in ids if id and id in names]
        self.broken_rules = list(dict.fromkeys(broken_rules))
        super().__init__(self.format_problems({}))

    def format_problems(self, inputs: Mapping[KeyPath, tuple[str, str]]) -> str:
        """Explain the first problems. `inputs` has a label and a value for key path suffixes."""
        sentences = (
            self._format_problem(problem.key_path, problem.message, inputs)
            for problem in self._problems[:MAX_LISTED_PROBLEMS]
        )
        return join_text(" ", [_("That cannot be saved."), *dict.fromkeys(sentences)])

    def _format_problem(
        self, key_path: KeyPath, message: str, inputs: Mapping[KeyPath, tuple[str, str]]
    ) -> str:
        match key_path:
            case ("watch", "night_door" | "not_back" as rule):
                return _NEEDS_OUTER_DOOR.format(rule=WATCH_NAMES[rule])
            case ("watch", "not_up" | "up_at_night" as rule):
                return _NEEDS_NIGHT.format(rule=WATCH_NAMES[rule])
        reason = (
            [end_sentence(capitalize_first(message))] if _QUOTABLE_REASON.match(message) else []
        )
        for suffix, (label, value) in inputs.items():
            if key_path[-len(suffix) :] == suffix:
                sentence = _('"{label}" cannot be {value}.', label=label, value=value)
                return join_text(" ", [sentence, *reason])
        if reason or not self.broken_rules:
            return join_text(" ", reason) or _("Check your answers.")
        rules = format_list(self.broken_rules, MAX_LISTED_RULES)
        return _("It does not fit with the settings of: {rules}.", rules=rules)
