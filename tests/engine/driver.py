"""Drives an engine by the home's wall clock, and records its decisions."""

import json
from datetime import datetime
from pathlib import Path

from prompting.engine.decisions import Alert, Outcome, Progress, Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.home import load_home, parse_home

CONFIGS = Path(__file__).parents[2] / "configs"
HOME_HEADER = "name: test\nzone: Europe/London\nmode: live\n"


def load_example_home(name, **policy):
    """Load `configs/<name>.yaml`, overriding the given `policy` settings."""
    home = load_home(CONFIGS / f"{name}.yaml")
    home.policy = home.policy.model_copy(update=policy)
    return home


def build_home(text):
    """Parse `text` as the body of a home file in live mode."""
    return parse_home(HOME_HEADER + text)


def wrap_command(command):
    """Return a `Driver` method that runs the `Engine` method `command` at the current time."""
    return lambda self, *arguments, **options: self.run_command(command, *arguments, **options)


class Driver:
    """Every method that acts on the engine returns the driver, so that calls chain."""

    def __init__(self, home, start="2026-06-01 12:00", tracker=None):
        self.home, self.engine = home, Engine(home, tracker=tracker)
        self.now = self.parse_time(start)
        self.decisions = self.engine.advance(self.now)

    def parse_time(self, text):
        """Return the timestamp of a local date and time. A bare `HH:MM` is on the current day."""
        if len(text) <= len("HH:MM:SS"):
            text = f"{datetime.fromtimestamp(self.now, self.home.zone):%F} {text}"
        return datetime.fromisoformat(text).replace(tzinfo=self.home.zone).timestamp()

    def run_command(self, command, *arguments, **options):
        """Run the unbound `Engine` method `command` at the current time."""
        self.decisions += command(self.engine, self.now, *arguments, **options)
        return self

    send_reading = wrap_command(Engine.sense)
    set_sensor_state = wrap_command(Engine.set_sensor_state)
    mark_activity = wrap_command(Engine.mark_activity)
    cancel_activity = wrap_command(Engine.cancel_activity)
    acknowledge_message = wrap_command(Engine.acknowledge_message)
    resolve_condition = wrap_command(Engine.resolve_condition)
    raise_alert = wrap_command(Engine.raise_alert)
    reopen_alert = wrap_command(Engine.reopen_alert)
    resolve_alert = wrap_command(Engine.resolve_alert)
    set_snooze = wrap_command(Engine.set_snooze)
    set_mode = wrap_command(Engine.set_mode)
    send_prompt = wrap_command(Engine.send_prompt)
    add_reminder = wrap_command(Engine.add_reminder)
    remove_reminder = wrap_command(Engine.remove_reminder)
    start_outage = wrap_command(Engine.start_outage)
    end_outage = wrap_command(Engine.end_outage)
    expect_backlog = wrap_command(Engine.expect_backlog)
    record_lost_history = wrap_command(Engine.record_lost_history)
    set_clock = wrap_command(Engine.set_clock)

    def wait_seconds(self, seconds):
        self.now += seconds
        return self.run_command(Engine.advance)

    def wait_until(self, time_text):
        return self.wait_seconds(self.parse_time(time_text) - self.now)

    def turn_on(self, sensor):
        return self.send_reading(sensor, "on")

    def turn_off(self, sensor):
        return self.send_reading(sensor, "off")

    def pulse_sensors(self, *sensors, seconds=2):
        """Turn each of `sensors` on for `seconds`, in order."""
        for sensor in sensors:
            self.turn_on(sensor).wait_seconds(seconds).turn_off(sensor)
        return self

    def reload_state(self, home=None):
        """Restore the state, through JSON, into a new engine for `home`. There is no outage."""
        saved_state = json.loads(json.dumps(self.engine.dump_state(), allow_nan=False))
        self.home = home or self.home
        self.engine = Engine(self.home)
        self.engine.restore_state(saved_state)
        return self

    def restart_engine(self, downtime=5):
        """Reload the state, with an outage of `downtime` seconds."""
        self.reload_state().start_outage()
        self.now += downtime
        return self.end_outage()

    def get_decisions(self, decision_type):
        return [decision for decision in self.decisions if isinstance(decision, decision_type)]

    def format_times(self, decisions, time_format="%H:%M:%S"):
        """Return the local time of each of `decisions`."""
        return [
            datetime.fromtimestamp(decision.time, self.home.zone).strftime(time_format)
            for decision in decisions
        ]

    @property
    def status(self):
        return self.engine.get_status()

    @property
    def prompts(self):
        return self.get_decisions(Prompt)

    @property
    def prompted_steps(self):
        return [prompt.step for prompt in self.prompts]

    @property
    def prompt_times(self):
        return self.format_times(self.prompts, "%H:%M")

    @property
    def alert_messages(self):
        """Every `Alert` decision, including repeats and updates."""
        return self.get_decisions(Alert)

    @property
    def alerts(self):
        """The first message of each alert."""
        return [alert for alert in self.alert_messages if not alert.repeat]

    @property
    def alert_kinds(self):
        return [alert.kind for alert in self.alerts]

    @property
    def alert_times(self):
        return self.format_times(self.alerts, "%H:%M")

    @property
    def outcomes(self):
        return [
            (outcome.activity, outcome.result, outcome.helped)
            for outcome in self.get_decisions(Outcome)
        ]

    @property
    def results(self):
        return [outcome.result for outcome in self.get_decisions(Outcome)]

    @property
    def progress(self):
        return [(progress.activity, progress.step) for progress in self.get_decisions(Progress)]

    @property
    def rule_outputs(self):
        return self.get_decisions(Prompt | Alert | Suppressed | Progress)

    @property
    def silence_causes(self):
        return [reason.cause for reason in self.status.silence]

    @property
    def suppression_causes(self):
        return [suppressed.cause for suppressed in self.get_decisions(Suppressed)]
