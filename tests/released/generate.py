"""Write the fixtures in `data/`. This runs only against commit 3054234: see README.md.

The names that it imports are that commit's, so do not rename them with the current source.
"""

import datetime
import json
import logging
import lzma
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import typing
from contextlib import closing
from pathlib import Path

from prompting.journal.marks import MarkedAttempt, Marks, NeededHelp, prompt_id
from prompting.onboarding.settings.draft import DraftHome
from prompting.onboarding.settings.editor import HomeEditor
from prompting.page.keys import OPERATOR, Grant, Keys, Role
from pydantic import BaseModel
from stored_keys import ENGINE_ID_MAPPINGS, is_set, walk_nodes
from tests.contacts.servers import Recorder

import prompting
from prompting.daemon.clock import WallClock
from prompting.daemon.daemon import Daemon
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.home import Home
from prompting.mqtt.broker import Broker
from tests.brokers import Listener, start_mosquitto, wait_for

DATA_DIRECTORY = Path(__file__).parent / "data"
RELEASE_DIRECTORY = Path(prompting.__file__).parents[1]


def write_json(name, value):
    (DATA_DIRECTORY / name).write_text(json.dumps(value, indent=1) + "\n")


def write_compressed(name, content):
    (DATA_DIRECTORY / f"{name}.xz").write_bytes(lzma.compress(content))


def list_schema_keys(annotation, prefix=""):
    """Return `Section.key` for each field of each pydantic model under `annotation`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [
            key
            for name, field in annotation.model_fields.items()
            for key in [prefix + name, *list_schema_keys(field.annotation, f"{prefix}{name}.")]
        ]
    if typing.get_origin(annotation) in (dict, list):
        prefix += "#."
    return [key for inner in typing.get_args(annotation) for key in list_schema_keys(inner, prefix)]


def generate_model(directory):
    home = prompting.load_home(DATA_DIRECTORY / "sample.yaml")
    logs = prompting.read_logs(sorted((RELEASE_DIRECTORY / "data/logs").iterdir())[1:], home)
    path = directory / "sample.model"
    prompting.save_model(prompting.train(logs, home, settings={"n_estimators": 20}).model, path)
    write_compressed(path.name, path.read_bytes())
    model = prompting.load_model(path)
    (log,) = prompting.read_logs(DATA_DIRECTORY / "p01.txt", home).logs
    prompts = {
        name: [
            [decision.time, decision.activity, decision.step, decision.text]
            for decision in play(Engine(home, model), log, use_marks)
            if isinstance(decision, Prompt)
        ]
        for name, use_marks in (("marked", True), ("recognised", False))
    }
    write_json("sample-prompts.json", prompts)
    return home, model, log


class Scenario:
    """Runs one home in the real daemon on a simulated wall clock, and collects engine states."""

    def __init__(self, broker, client, state_directory, home, model, start, states):
        self.broker, self.client, self.state_directory = broker, client, state_directory
        self.home, self.model, self.states = home, model, states
        self.now, self.has_jumped, self.patterns = start, False, set()
        time.time = lambda: self.now
        WallClock.read = lambda _: self.read_clock()
        self.start_daemon()

    def read_clock(self):
        has_jumped, self.has_jumped = self.has_jumped, False
        return self.now, 0.0, has_jumped

    def start_daemon(self):
        broker = Broker(self.broker.host, self.broker.port)
        self.daemon = Daemon(broker, self.state_directory).__enter__()
        self.handle = self.daemon.add(self.home, self.model)
        self.daemon.wait_online()

    def stop_daemon(self):
        self.daemon.__exit__()

    def capture_state(self, name=None):
        """Keep the engine state if it has a `name`, or sets a key that no earlier state has set."""
        state = self.handle._do(lambda _: self.handle._live.engine.save())
        nodes = walk_nodes(state, ENGINE_ID_MAPPINGS)
        patterns = {pattern for _, pattern, value in nodes if is_set(value)}
        if name or patterns - self.patterns:
            name = name or f"{self.home.name}-{len(self.states):03}"
            self.states[name] = {"home": self.home.name, "state": state}
            self.patterns |= patterns

    def advance_by(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, max(self.handle._live.engine.due, self.now + 0.5))
            self.capture_state()

    def advance_to(self, time_of_day):
        """Advance to the next occurrence of `time_of_day`, given as `HH:MM`."""
        current = datetime.datetime.fromtimestamp(self.now, self.home.zone)
        hour, minute = map(int, time_of_day.split(":"))
        target = current.replace(hour=hour, minute=minute, second=0, microsecond=0)
        self.advance_by((target.timestamp() - self.now) % 86_400)

    def publish_reading(self, sensor, value="ON", retain=False):
        count = len(self.handle.journal.events(self.now))
        self.client.publish(f"prompting/{self.home.name}/sensor/{sensor}", value, retain=retain)
        wait_for(lambda: len(self.handle.journal.events(self.now)) > count)
        self.capture_state()

    def use_sensors(self, *sensors, seconds=5):
        for sensor in sensors:
            self.publish_reading(sensor)
            self.advance_by(seconds)
            if self.home.sensors[sensor].sends_off:
                self.publish_reading(sensor, "OFF")

    def run_schedule(self, schedule):
        """Play `schedule`: semicolon-separated entries of a time of day and sensor ids."""
        for time_of_day, *sensors in map(str.split, schedule.split(";")):
            self.advance_to(time_of_day)
            self.use_sensors(*sensors, seconds=30)

    def acknowledge_alerts(self, *kinds):
        alerts = [a for a in self.handle.status()["alerts"] if not kinds or a["kind"] in kinds]
        for alert in alerts:
            self.handle.acknowledge(alert["id"])
        return alerts

    def capture_alert(self, name, kind):
        """Capture the state with an open alert of `kind`, and again once it is acknowledged."""
        self.capture_state(f"{name}-open")
        assert self.acknowledge_alerts(kind), name
        self.capture_state(f"{name}-acknowledged")


GET_UP = "07:20 bedroom bathroom; 07:25 hall kitchen; 07:30 lounge kitchen; 07:35 lounge"
MORNING = "09:30 lounge; 11:00 lounge"
LUNCH = "12:00 kitchen fridge kitchen kitchen; 12:03" + " kitchen" * 10 + " lounge"
TEA = "14:20 lounge; 14:30 kitchen caddy cup kettle fridge lounge"
EVENING = "16:30 lounge; 18:30 lounge; 19:50 lounge box lounge; 21:30 lounge; 22:30 hall bedroom"
NIGHT = "03:00 bedroom"


def simulate_ordinary_days(scenario):
    """Play enough days for the adaptive limits to have a full history."""
    for _ in range(16):
        scenario.run_schedule(f"{GET_UP}; 07:40 box; {MORNING}; {LUNCH}; {TEA}; {EVENING}; {NIGHT}")
        scenario.publish_reading("smoke", "OFF")
        for sensor in ("hob", "cabinet", "drops", "front_door"):
            scenario.publish_reading(sensor, "OFF")
        scenario.acknowledge_alerts()


def simulate_kitchen_day(scenario):
    handle = scenario.handle
    scenario.run_schedule(GET_UP)
    scenario.capture_state("dose-due")
    scenario.run_schedule("07:40 box; 07:45 lounge")
    scenario.capture_state("dose-taken")
    scenario.run_schedule("08:30 lounge box; 08:40 box lounge")
    scenario.run_schedule("09:30 lounge cabinet; 09:34 drops; 11:00 lounge")
    scenario.acknowledge_alerts()
    scenario.capture_state("lunch-due")
    scenario.run_schedule(LUNCH)
    scenario.capture_state("lunch-done")
    for value in ("ON", "OFF", "ON"):
        scenario.publish_reading("hob", value)
        scenario.advance_by(30)
    scenario.capture_state("hob-on")
    scenario.advance_by(25 * 60)
    scenario.capture_alert("hob", "hazard")
    scenario.publish_reading("hob", "OFF")
    scenario.run_schedule("14:20 lounge; 14:50 lounge")
    scenario.capture_state("tea-due")
    scenario.run_schedule("15:30 lounge; 15:40 kitchen caddy cup")
    scenario.capture_state("tea-in-progress")
    scenario.advance_by(10 * 60)
    scenario.use_sensors("kettle", "fridge", "lounge", seconds=30)
    scenario.publish_reading("cup", "unavailable")
    scenario.advance_to("16:10")
    handle.mark_activity("tea", True)
    scenario.use_sensors("kettle", "fridge", seconds=30)
    handle.mark_activity("tea", False)
    scenario.publish_reading("cup", "OFF")
    scenario.run_schedule("16:30 cabinet; 16:31")
    scenario.publish_reading("drops", "unavailable")
    scenario.publish_reading("drops", "OFF")
    scenario.run_schedule("16:40")
    handle.mark_activity("eye_drops", True)
    scenario.use_sensors("cabinet")
    handle.mark_activity("eye_drops", False)
    scenario.run_schedule("16:45 lounge drops")
    scenario.acknowledge_alerts()
    handle.add_reminder("The bins go out tonight.", datetime.time(18), days=["wednesday", "friday"])
    handle.add_reminder("Lunch is at noon.", datetime.time(11), on=datetime.date(2026, 6, 21))
    handle.add_reminder("The news is on.", datetime.time(17, 10), days=["wednesday"])
    scenario.run_schedule("17:00 lounge")
    handle.snooze(30)
    scenario.capture_state("snoozed")
    scenario.run_schedule("17:45 lounge")
    scenario.capture_state("reminder-due")
    scenario.run_schedule("18:30 lounge; 19:55 lounge; 21:10 lounge")
    scenario.capture_alert("dose", "medicine")
    scenario.run_schedule("22:30 hall bedroom")


def simulate_watch_days(scenario):
    handle = scenario.handle
    scenario.run_schedule("02:00 bedroom hall front_door; 02:10")
    scenario.capture_alert("night-door", "watch")
    scenario.run_schedule("02:30 front_door hall; 02:35 hall bedroom; 07:00 bedroom; 11:00")
    scenario.capture_alert("not-up", "watch")
    scenario.run_schedule("11:05 bedroom hall lounge; 11:10 hall lounge; 11:20 lounge bathroom")
    scenario.advance_to("12:15")
    handle.acknowledge(handle.journal.records(kinds=["prompt"])[-1].data["id"])
    scenario.advance_to("13:25")
    scenario.capture_alert("too-long", "watch")
    scenario.run_schedule("13:28 hall lounge; 13:35 lounge; 17:10")
    scenario.capture_alert("no-movement", "watch")
    scenario.run_schedule("17:15 lounge hall; 17:17 hall front_door; 21:40")
    scenario.capture_alert("not-back", "watch")
    scenario.run_schedule("23:30 front_door hall; 23:33 hall bedroom")
    scenario.run_schedule(f"{GET_UP}; 07:40 box; 09:30 lounge")
    scenario.acknowledge_alerts()
    handle.set_mode("away")
    scenario.capture_state("away")
    handle.set_mode("shadow")
    handle.add_reminder("Good morning.", datetime.time(9, 35), days=["friday"])
    scenario.advance_to("09:36")
    scenario.capture_state("shadow")
    handle.set_mode("live")
    scenario.run_schedule("11:00 lounge; 11:40 hall front_door; 12:40 front_door hall lounge")
    scenario.advance_to("13:20")
    handle.snooze(600)
    scenario.run_schedule("13:25 lounge; 14:55 lounge; 15:20 bathroom; 16:15 lounge; 19:00 lounge")
    scenario.run_schedule("19:55 lounge; 20:20 lounge box; 22:30 hall bedroom")
    scenario.run_schedule(f"{GET_UP}; 07:40 box; 09:00 lounge")
    scenario.acknowledge_alerts()


def simulate_fault_day(scenario, server):
    handle = scenario.handle
    scenario.publish_reading("fridge", "battery low")
    scenario.capture_alert("battery", "battery")
    scenario.publish_reading("cup", "available")
    scenario.publish_reading("box", "unavailable")
    scenario.run_schedule("10:30 lounge")
    scenario.capture_alert("sensor", "sensor")
    scenario.publish_reading("box", "OFF")
    scenario.publish_reading("cabinet", "OFF")
    scenario.publish_reading("smoke", "OFF")
    for _ in range(14):
        scenario.publish_reading("kettle", "0")
        scenario.advance_by(300)
    scenario.use_sensors("lounge")
    scenario.advance_by(1800)
    scenario.publish_reading("kettle", "0")
    handle._do(lambda _: vars(scenario).update(now=scenario.now + 120, has_jumped=True))
    scenario.advance_by(60)

    # A restart during which a reading waits at the broker, and a stale OFF is retained.
    scenario.publish_reading("hob", "OFF", retain=True)
    scenario.publish_reading("hob", "ON")
    scenario.stop_daemon()
    scenario.client.publish("prompting/flat/sensor/fridge", "ON")
    scenario.now += 90
    scenario.start_daemon()
    handle = scenario.handle
    scenario.advance_by(60)
    scenario.publish_reading("fridge", "OFF")
    scenario.publish_reading("hob", "OFF", retain=True)
    scenario.use_sensors("lounge")
    add_marks(scenario)

    # One urgent alert reaches both contacts, and one of them acknowledges it.
    scenario.acknowledge_alerts()
    scenario.publish_reading("smoke")
    sender = handle._live.sender
    for name in ("daughter", "son"):
        scenario.advance_by(310)
        entry = [e for e in sender._queue.entries.values() if "smoke" in e.text][-1]
        wait_for(lambda name=name, entry=entry: name in entry.sent)
    handle._do(lambda _: sender.answered(entry.id, "son"))
    handle.reopen(entry.id)
    handle._do(lambda _: sender.answered(entry.id, "son"))
    scenario.publish_reading("smoke", "OFF")
    scenario.run_schedule("14:00 lounge")
    scenario.acknowledge_alerts()
    wait_for(lambda: not any(entry.owed for entry in sender._queue.entries.values()))

    # The broker and the notification service both fail, with the hob on.
    server.status = 500
    scenario.publish_reading("hob")
    handle.add_reminder("The post has come.", datetime.time(14, 10), days=["saturday"])
    scenario.broker.stop()
    wait_for(lambda: not handle.online)
    scenario.advance_by(120)
    scenario.capture_alert("gap", "gap")
    scenario.advance_by(25 * 60)
    wait_for(lambda: any(e.failed and e.urgent for e in sender._queue.entries.values()))
    scenario.capture_state("journal")


def add_marks(scenario):
    handle = scenario.handle
    handle.mark_activity("tea", True)
    for step, sensors in (("cup", ["caddy", "cup"]), ("boil", ["kettle"]), ("milk", ["fridge"])):
        handle.mark_step("tea", step)
        scenario.use_sensors(*sensors, seconds=30)
    handle.help_was_needed()
    handle.say(activity="tea", step="milk", level=3)
    scenario.advance_by(20)
    handle.mark_activity("tea", False)
    scenario.advance_by(60)
    handle.send_message("I will ring at six.")
    attempt_id, attempt = [*Marks.read(handle.journal).attempts.items()][-1]
    corrected = MarkedAttempt(**attempt.model_dump() | {"end": attempt.end + 30})
    handle.correct(attempt_id, attempt, corrected)
    mistaken = NeededHelp(time=attempt.start + 10)
    handle.correct("added", None, mistaken)
    handle.correct("added", mistaken, None)
    handle.rate_prompt(prompt_id(handle.journal.records(kinds=["prompt"])[0]), True)


def simulate_study(scenario, log):
    """Play `log` with its activity marks, and rate the model's prompts."""
    frame = prompting.read_logs(DATA_DIRECTORY / "p01.txt", scenario.home).to_frame().fillna("")
    offset, activity = scenario.now - log.times[0], ""
    rows = frame[frame.sensor != ""]
    for timestamp, row in zip(log.times, rows.itertuples(), strict=True):
        scenario.advance_by(timestamp + offset - scenario.now)
        if row.activity != activity:
            for name, starts in ((activity, False), (row.activity, True)):
                if name:
                    scenario.handle.mark_activity(name, starts)
            activity = row.activity
        scenario.publish_reading(row.sensor, row.value)
    records = scenario.handle.journal.records(kinds=["prompt", "suppressed"])
    for index, record in enumerate(records):
        scenario.handle.rate_prompt(prompt_id(record), index % 2 == 0)
    scenario.handle.help_was_needed()
    scenario.capture_state("feedback")


def generate_journals(directory, sample_home, model, log):
    states, state_directory = {}, directory / "state"
    start = datetime.datetime(2026, 6, 1, 6, tzinfo=datetime.UTC).timestamp()
    with (
        start_mosquitto(directory, "set_tcp_nodelay true") as broker,
        Listener(broker, "unused") as client,
        Recorder() as server,
    ):
        os.environ["DAUGHTER_URL"] = server.contact
        (directory / "secrets").mkdir()
        (directory / "secrets/son").write_text(server.contact)
        home = prompting.load_home(shutil.copy(DATA_DIRECTORY / "flat.yaml", directory))
        scenario = Scenario(broker, client, state_directory, sample_home, model, start, states)
        simulate_study(scenario, log)
        scenario.stop_daemon()
        scenario = Scenario(broker, client, state_directory, home, None, start, states)
        simulate_ordinary_days(scenario)
        simulate_kitchen_day(scenario)
        simulate_watch_days(scenario)
        simulate_fault_day(scenario, server)
        scenario.stop_daemon()
    write_compressed("engine-states.json", json.dumps(states).encode())
    for path in state_directory.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        write_compressed(path.name, path.read_bytes())
    arguments = ["export", "--home", directory / "flat.yaml", "--state", state_directory]
    export = subprocess.check_output([sys.executable, "-m", "prompting", *arguments])
    write_compressed("flat-export.txt", export)
    report_unset_keys(states)


def report_unset_keys(states):
    """Print the keys that have their default value in every captured state."""
    is_ever_set = {}
    for entry in states.values():
        for _, pattern, value in walk_nodes(entry["state"], ENGINE_ID_MAPPINGS):
            pattern = re.sub(r":[^.]*", "", pattern)
            is_ever_set[pattern] = is_ever_set.get(pattern) or is_set(value)
    print(len(states), "states; never set:", *(k for k, v in is_ever_set.items() if not v))


def generate_page_files(directory):
    """Write the secrets, sign-outs, undo record and set-up draft. All secrets are dummies."""
    state_directory, home_directory = directory / "page", directory / "homes"
    state_directory.mkdir()
    home_directory.mkdir()
    (state_directory / "flat.secret").write_text("dummy-secret-of-the-flat\n")
    (state_directory / "all.homes.secret").write_text("dummy-secret-of-all-homes\n")
    keys, carer = Keys(state_directory), Grant("flat", Role.CARER)
    grants = {"carer": carer, "resident": Grant("flat", Role.RESIDENT), "operator": OPERATOR}
    credentials = {
        "links": {name: keys.link_key(grant) for name, grant in grants.items()},
        "cookie": keys.new_sign_in(carer),
        "revoked_cookie": keys.new_sign_in(carer),
    }
    keys.sign_out("flat", credentials["revoked_cookie"])
    path = Path(shutil.copy(DATA_DIRECTORY / "flat.yaml", home_directory))
    editor = HomeEditor(path, state_directory / "flat.undo")
    editor.save(editor.open().change("More support", {("support",): "high"}))
    DraftHome(home_directory).describe("Second flat", "Europe/Paris", "fr")
    paths = [*state_directory.iterdir(), *home_directory.iterdir()]
    files = {path.relative_to(directory).as_posix(): path.read_text() for path in sorted(paths)}
    write_json("page-files.json", {"files": files, "credentials": credentials})


def main():
    logging.disable(logging.WARNING)
    write_json("home-keys.json", list_schema_keys(Home))
    prompting.load_home(DATA_DIRECTORY / "every-key.yaml")
    with tempfile.TemporaryDirectory() as name:
        generate_page_files(Path(name))
        generate_journals(Path(name), *generate_model(Path(name)))


if __name__ == "__main__":
    main()
