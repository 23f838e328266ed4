"""Runs senders on their own event loop, with a real journal and no other part of the daemon."""

import asyncio
import json
import threading
import time

import yaml

from prompting.engine.decisions import Alert
from prompting.engine.engine import Engine
from prompting.home import parse_home
from prompting.integrations.notifications.sender import NotificationSender, SenderContext
from prompting.integrations.notifications.workers import WorkerPool
from prompting.journal.database import Journal, JournalReader
from prompting.journal.records import AckRecord, DeliveryRecord


def build_home(contacts, name="flat", **alerts):
    alerts = {"quiet": "none"} | alerts
    settings = {"name": name, "zone": "UTC", "contacts": contacts, "alerts": alerts}
    return parse_home(yaml.safe_dump(settings, sort_keys=False))


class SenderLoop:
    """An event loop and workers that several homes share, as they do in a daemon."""

    def __init__(self, directory):
        self.directory, self.workers, self._loop = directory, WorkerPool(), asyncio.new_event_loop()
        self.daemon_errors, self._drivers = [], []

    def add_home(self, contacts, name="flat", **alerts):
        home = build_home(contacts, name, **alerts)
        self._drivers.append(self.call_on_loop(lambda: SenderDriver(home, self)))
        return self._drivers[-1]

    def call_on_loop(self, function):
        async def call_function():
            return function()

        return self.run_coroutine(call_function())

    def run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def __enter__(self):
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        for driver in self._drivers:
            driver.stop_sender()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class SenderDriver:
    """Drives one home's sender from the test's thread."""

    def __init__(self, home, sender_loop):
        self._sender_loop, self.acknowledged_ids = sender_loop, []
        self._journal = Journal(sender_loop.directory / f"{home.name}.sqlite")
        self._reader = JournalReader(self._journal.path)
        context = SenderContext(
            self._reader,
            self._append_record,
            self.save_state,
            self._acknowledge_alert,
            Engine(home).get_status,
            lambda: sender_loop.daemon_errors,
        )
        self.stored_state = json.loads(self._journal.load_state()[0].get("contacts", "null"))
        self.sender = NotificationSender(home, self.stored_state, sender_loop.workers, context)
        self._task = asyncio.create_task(self.sender.run())

    def raise_alert(
        self, text="The hob is on.", alert_id="alert-1", kind="hazard", urgent=True, over=False
    ):
        alert = Alert(alert_id, time.time(), kind, text, urgent=urgent, over=over)
        self._sender_loop.call_on_loop(lambda: self._append_record(alert))

    def reload_home(self, contacts, **alerts):
        home = build_home(contacts, **alerts)
        self._sender_loop.call_on_loop(lambda: self.sender.configure(home))

    def get_status(self):
        return self._sender_loop.call_on_loop(self.sender.get_status)

    def read_deliveries(self):
        records = self._reader.read_records(DeliveryRecord)
        return [(record.contact, record.error_message) for record in records]

    def stop_sender(self):
        async def cancel_task():
            self._task.cancel()
            await asyncio.wait([self._task])
            await asyncio.sleep(0)
            self._journal.close()

        self._sender_loop.run_coroutine(cancel_task())

    def save_state(self, state):
        self._journal.commit({"contacts": state})
        self.stored_state = state

    def _append_record(self, record):
        self._journal.append_record(record)
        self.sender.handle_record(record)

    def _acknowledge_alert(self, alert_id):
        self._append_record(AckRecord(time.time(), alert_id))
        self.acknowledged_ids.append(alert_id)
