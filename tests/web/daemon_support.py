"""A real daemon and its web server, on a clock that the test controls."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

from prompting.daemon.daemon import Daemon
from prompting.daemon.handle import HomeHandle
from prompting.journal.annotations import Annotations
from prompting.mqtt.broker import Broker
from prompting.web.keys import Grant, Role
from prompting.web.server import WebServer, start_server
from tests.brokers import RecordingClient, wait_until

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400
KETTLE_PROMPT = "Is the <i>kettle</i> on?"


def find_button(parent, name):
    return parent.get_by_role("button", name=name, exact=True)


class RunningDaemon:
    """Controls the first home of `daemon`."""

    def __init__(self, daemon: Daemon, page: WebServer, listener: RecordingClient):
        self.daemon, self.page, self.listener = daemon, page, listener
        self.name = next(iter(daemon.homes))
        self.handle: HomeHandle = daemon.homes[self.name]
        self.url = page.get_url(self.name)

    def get_sign_in_link(self, role=Role.CARER):
        return self.page.get_sign_in_link(Grant(self.name, role))

    def open_view(self, tab, view=""):
        """Navigate `tab` to `view` with the carer's sign-in key."""
        tab.goto(self.get_sign_in_link().replace("?", f"{view}{'&' if '?' in view else '?'}"))

    def publish_event(self, time, sensor, value):
        topic = f"prompting/{self.name}/sensor/{sensor}"
        self.listener.publish(topic, {"value": value, "time": time})

    def advance_clock(self, time):
        """Block until the daemon has processed everything up to `time`."""
        self.listener.publish(f"prompting/{self.name}/clock", {"time": time})
        wait_until(lambda: self.handle.get_status().time == time)

    def start_stalled_activity(self):
        """Start making tea at noon and time out, which emits `KETTLE_PROMPT`."""
        self.publish_event(NOON + 1, "caddy", "OPEN")
        self.advance_clock(NOON + 125)

    def get_engine_status(self):
        return self.handle.get_status().engine

    def get_published_texts(self):
        return [
            prompt["text"]
            for prompt in self.listener.get_json_payloads(f"prompting/{self.name}/prompt")
        ]

    def read_marks(self):
        return Annotations.read_from(self.handle.journal)

    def read_records(self, *record_types):
        return self.handle.journal.read_records(*record_types)


@contextmanager
def run_daemon(broker, state_directory, *homes, model=None, clock="events", extend=None):
    daemon = Daemon(Broker(broker.host, broker.port), state_directory, clock=clock).__enter__()
    try:
        for home in homes:
            daemon.add_home(home, model)
        daemon.wait_online()
        with (
            start_server(daemon.homes, state_directory, port=0, extend=extend) as page,
            RecordingClient(broker) as listener,
        ):
            yield RunningDaemon(daemon, page, listener)
    finally:
        with ThreadPoolExecutor() as executor:  # Playwright may own this thread's event loop
            executor.submit(daemon.__exit__).result()
