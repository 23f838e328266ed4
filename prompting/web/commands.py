"""Parses the web API's request bodies into the daemon's commands."""

from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from prompting.daemon import commands
from prompting.daemon.commands import Command
from prompting.daemon.handle import HomeHandle
from prompting.errors import PromptingError

COMMAND_TYPE_BY_NAME: frozendict[str, type[Command]] = frozendict(
    acknowledge=commands.Acknowledge,
    reopen=commands.ReopenAlert,
    snooze=commands.Snooze,
    set_mode=commands.SetMode,
    say=commands.SendPrompt,
    send_message=commands.SendMessage,
    add_reminder=commands.AddReminder,
    remove_reminder=commands.RemoveReminder,
    test_contact=commands.SendContactTest,
    mark_activity=commands.MarkActivity,
    mark_step=commands.MarkStep,
    help_was_needed=commands.MarkHelpNeeded,
    rate_prompt=commands.RatePrompt,
    rate_alert=commands.RateAlert,
    correct=commands.CorrectAnnotation,
)
"""The keys are the last segments of the `command/<name>` paths."""


def execute_command(name: str, body: bytes, handle: HomeHandle) -> None:
    """Execute the command `name` with the JSON `body`, or raise `PromptingError`."""
    if name not in COMMAND_TYPE_BY_NAME:
        raise PromptingError(f"there is no command {name[:40]!r}")
    handle.execute_command(parse_body(COMMAND_TYPE_BY_NAME[name], body))


def parse_body[Body](body_type: type[Body], body: bytes) -> Body:
    """Parse the JSON `body` as the dataclass `body_type`, or raise `PromptingError`."""
    try:
        parsed: Body = _get_adapter(cast(type, body_type)).validate_json(body, strict=True)
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = ".".join(map(str, first_error["loc"])) or "command"
        raise PromptingError(f"{key_path}: {first_error['msg']}"[:300]) from None
    return parsed


@cache
def _get_adapter(command_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(command_type)
