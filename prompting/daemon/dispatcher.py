"""Validates commands from MQTT and HTTP, applies them to the engine, and journals them."""

import time
from typing import assert_never

from prompting.daemon.commands import (
    MAX_TEXT_LENGTH,
    Acknowledge,
    AddReminder,
    AnswerPrompt,
    EngineCommand,
    MarkActivity,
    RemoveReminder,
    ReopenAlert,
    RequestHelp,
    SendMessage,
    SendPrompt,
    SetMode,
    Snooze,
)
from prompting.daemon.outbox import Outbox
from prompting.engine.decisions import Prompt, get_first_id
from prompting.errors import PromptingError
from prompting.formatting import MINUTE, _
from prompting.home import Home
from prompting.home.values import suggest_spelling
from prompting.journal.records import (
    AckRecord,
    ActivityRecord,
    MessageRecord,
    ModeRecord,
    ReopenRecord,
    SnoozeRecord,
    is_manual_prompt,
)
from prompting.journal.state_store import StateStore


class CommandDispatcher:
    """Runs on the event loop. An invalid command raises `PromptingError` and changes nothing."""

    def __init__(self, store: StateStore, outbox: Outbox) -> None:
        self._store, self._outbox = store, outbox

    def dispatch_command(
        self, now: float, command: EngineCommand, is_late: bool = False
    ) -> Prompt | None:
        """Apply `command`, and return the manual prompt that it created, if any.

        If `is_late`, the command was delayed in transit: it starts nothing and sends no prompt.
        """
        store, outbox, engine = self._store, self._outbox, self._outbox.engine
        record_time = max(now, engine.now or now)
        match command:
            case Acknowledge(id, checked):
                apply = engine.resolve_condition if checked else engine.acknowledge_message
                outbox.add_decisions(apply(now, id))
                store.append_record(AckRecord(record_time, id, checked))
            case AnswerPrompt(id):
                if id.startswith("prompt-"):
                    self.dispatch_command(now, Acknowledge(id))
            case RequestHelp(seconds_ago):
                outbox.add_decisions(engine.request_help(now, seconds_ago))
                store.request_snapshot()
            case ReopenAlert(id):
                outbox.add_decisions(engine.reopen_alert(now, id))
                if all(
                    get_first_id(alert.id) != get_first_id(id) for alert in outbox.get_open_alerts()
                ):
                    raise PromptingError(_("that alert is too old to be opened again"))
                store.append_record(ReopenRecord(record_time, id))
            case Snooze(minutes):
                outbox.add_decisions(engine.set_snooze(now, minutes * MINUTE))
                store.append_record(SnoozeRecord(record_time, minutes))
            case SetMode(mode):
                outbox.add_decisions(engine.set_mode(now, mode))
                store.append_record(ModeRecord(record_time, mode))
            case MarkActivity(activity, starts):
                validate_step(engine.home, activity)
                if not (is_late and starts):
                    outbox.add_decisions(engine.mark_activity(now, activity, starts), is_late)
                store.append_record(ActivityRecord(record_time, activity, starts, not is_late))
            case SendPrompt():
                return self._send_prompt(now, command)
            case SendMessage(text, not_after):
                if not text.strip():
                    raise PromptingError(_("a message needs some words"))
                prompt = self._send_prompt(now, SendPrompt(text, not_after=not_after))
                store.append_record(MessageRecord(record_time, prompt.id))
                return prompt
            case AddReminder(text, at, on, days, every, until, unless):
                text = _clean_text(text)
                require_writable_journal(store)
                decisions = engine.add_reminder(now, text, at, on, days, every, until, unless)
                outbox.add_decisions(decisions)
                store.request_snapshot()
            case RemoveReminder(id):
                outbox.add_decisions(engine.remove_reminder(now, id))
                store.request_snapshot()
            case _:
                assert_never(command)
        return None

    def _send_prompt(self, now: float, command: SendPrompt) -> Prompt:
        engine = self._outbox.engine
        if command.activity or command.step:
            validate_step(engine.home, command.activity, command.step)
        elif not command.text.strip():
            raise PromptingError(_("a prompt needs some words, or a step"))
        text = _clean_text(command.text)
        if command.not_after is not None and time.time() > command.not_after:
            raise PromptingError(_("the prompt was not sent, because it came too late"))
        require_writable_journal(self._store)
        if not self._outbox.is_connected:
            raise PromptingError(_("the prompt was not sent, because the home cannot be reached"))
        decisions = engine.send_prompt(now, text, command.activity, command.step, command.level)
        self._outbox.add_decisions(decisions)
        for decision in decisions:
            if isinstance(decision, Prompt) and is_manual_prompt(decision):
                return decision
        raise PromptingError(_("the prompt was not sent, because nothing may be said just now"))


def validate_step(home: Home, activity: str, step: str = "") -> None:
    """Raise `PromptingError` unless `home` defines `activity` and, if given, its `step`."""
    if activity not in home.activities:
        raise PromptingError(
            f"no activity {activity[:60]!r}; {suggest_spelling(activity, home.activities)}"
        )
    if step and not home.activities[activity].get_step(step):
        step_ids = [known_step.id for known_step in home.activities[activity].steps]
        raise PromptingError(
            f"no step {step[:60]!r} in {activity}; {suggest_spelling(step, step_ids)}"
        )


def require_writable_journal(store: StateStore) -> None:
    """Raise `PromptingError` if the last commit to `store` failed."""
    if store.commit_error:
        raise PromptingError(_("nothing can be recorded just now; is the disk full?"))


def _clean_text(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise PromptingError(_("a prompt has at most {count} characters", count=MAX_TEXT_LENGTH))
    return text.encode(errors="replace").decode().strip()  # a lone surrogate cannot be stored
