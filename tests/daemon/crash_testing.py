"""Crash testing: kill the daemon and restart the broker under load, then audit the results."""

import random
import sqlite3
import threading
import time
from bisect import bisect_right
from collections import Counter
from contextlib import closing
from datetime import datetime

from prompting.daemon.listener import ALERT_RESEND_DELAY
from prompting.engine.decisions import Alert, Prompt, get_first_id
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import DaemonProcess, open_journal, write_home

PROMPT, ALERT = "prompting/flat/prompt", "prompting/flat/alert"


class LoadGenerator:
    """Publishes sequence-numbered readings, and toggles a hob often enough to raise alerts."""

    def __init__(self, hub):
        self.hub, self.sent_count, self.hob_on = hub, 0, False
        self.toggle_at = 0.0

    def run_for(self, seconds):
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline:
            if now > self.toggle_at:
                self.hob_on = not self.hob_on
                self.toggle_at = now + (0.25 if self.hob_on else 0.01)
                self.hub.publish("prompting/flat/sensor/hob", int(self.hob_on))
            for _ in range(20):
                self.sent_count += 1
                last_publish = self.hub.client.publish(
                    "prompting/flat/sensor/hall", self.sent_count, 1
                )
            last_publish.wait_for_publish(30)
            time.sleep(0.02)


def run_kill_rounds(broker, directory, rounds, seed=0):
    """Return the counts of messages, and the counts of faults.

    Every fourth round restarts the broker, alternating SIGKILL and SIGTERM. Its queue must have
    room for all messages that are published while the daemon is down.
    """
    rng = random.Random(seed)
    home, state = write_home(directory, policy={"expires": "10s"}), directory / "state"
    journal, faults = open_journal(state), Counter()
    at_risk_numbers = set()  # readings that a killed broker may not have saved
    with RecordingClient(broker, PROMPT, ALERT, "prompting/flat/status", client_id="audit") as hub:
        generator, run = LoadGenerator(hub), DaemonProcess(home, broker.url, state, "--no-page")
        try:
            for round_index in range(rounds):
                hub.wait_for_status("flat")
                sent_before = generator.sent_count
                generator.run_for(rng.uniform(0.05, 0.4))
                online_count = run.read_log().count("online at")
                if round_index % 4 == 3:
                    killed = round_index % 8 == 3
                    (broker.kill if killed else broker.stop)()
                    time.sleep(rng.uniform(0, 0.4))
                    broker.start()
                    run.wait_for_log("online at", online_count + 1)
                    wait_until(hub.client.is_connected)
                    if killed:
                        at_risk_numbers.update(range(sent_before + 1, generator.sent_count + 1))
                        time.sleep(ALERT_RESEND_DELAY + 0.5)
                    continue
                threading.Timer(rng.uniform(0, 0.1), run.process.kill).start()
                generator.run_for(0.12)
                run.process.wait()
                hub.wait_for_status("flat", "offline")
                faults["tracebacks"] += "Traceback" in run.read_log()
                run = DaemonProcess(home, broker.url, state, "--no-page")
            hub.wait_for_status("flat")
            hub.publish("prompting/flat/sensor/hob", "OFF")
            wait_until(lambda: journal.read_events(time.time() - 60)[-1].value == "OFF")
            run.stop()
            hub.wait_for_status("flat", "offline")  # it queues behind every prompt and alert
        finally:
            run.kill()
    with closing(sqlite3.connect(journal.path)) as database:
        faults["damaged journals"] = database.execute("PRAGMA integrity_check").fetchall() != [
            ("ok",)
        ]
    return _check_results(journal, hub, generator.sent_count, at_risk_numbers, faults)


def _check_results(journal, hub, sent_count, at_risk_numbers, faults):
    events = journal.read_events()
    numbers = Counter(int(event.value) for event in events if event.sensor == "hall")
    lost = set(range(1, sent_count + 1)) - numbers.keys()
    faults["events lost"] = len(lost - at_risk_numbers)
    faults["events doubled"] = numbers.total() - len(numbers)

    alerts = {get_first_id(alert.id) for alert in journal.read_records(Alert)}
    faults["alerts lost"] = len(
        alerts - {get_first_id(alert["id"]) for alert in hub.get_json_payloads(ALERT)}
    )

    recorded = {prompt.id: prompt.time for prompt in journal.read_records(Prompt)}
    arrivals = [
        (received_at, message.dup)
        for received_at, message in hub.messages
        if message.topic == PROMPT
    ]
    count_by_prompt = Counter()
    for (arrived, is_resent), prompt in zip(arrivals, hub.get_json_payloads(PROMPT), strict=True):
        count_by_prompt[
            prompt["id"]
        ] += not is_resent  # the broker's own resend to the listener is flagged
        faults["prompts late"] += arrived > datetime.fromisoformat(prompt["expires"]).timestamp()
    hob_on_times = [event.time for event in events if event[1:3] == ("hob", "1")]
    episodes = {bisect_right(hob_on_times, time) for time in recorded.values()}
    faults["prompts doubled"] = (
        sum(count > 1 for count in count_by_prompt.values()) + len(recorded) - len(episodes)
    )
    faults["prompts not recorded"] = len(count_by_prompt.keys() - recorded.keys())
    counts = {"events": sent_count, "prompts": len(count_by_prompt), "alerts": len(alerts)}
    return counts | {"events lost inside a killed broker": len(lost & at_risk_numbers)}, +faults
