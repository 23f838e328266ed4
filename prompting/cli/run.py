"""`prompting run`: the daemon."""

import gc
import logging
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import click

from prompting.cli._daemon_options import add_broker_options, state_option
from prompting.cli._options import model_option
from prompting.errors import PromptingError
from prompting.formatting import HOUR, format_duration
lazy from prompting.daemon.clock import TimeSource
lazy from prompting.daemon.config_loader import ConfigLoader, Shard
lazy from prompting.daemon.daemon import Daemon

# Signal handlers are installed before these load, and `--help` loads none of them.
lazy from prompting.daemon.memory import limit_malloc_arenas, release_free_memory
lazy from prompting.integrations.home_assistant.backup import restore_snapshots
lazy from prompting.integrations.home_assistant.supervisor import Supervisor
lazy from prompting.mqtt.broker import Broker
lazy from prompting.web.keys import OPERATOR_LINK_LIFETIME
lazy from prompting.web.server import WebServer, start_server
lazy from prompting.web.settings import register_settings
lazy from prompting.web.settings.installation import Installation

SUPERVISOR_POLL_INTERVAL = 5.0
PRUNE_INTERVAL = HOUR

log = logging.getLogger(__name__)


def _parse_share(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected K/N with K from 1 to N, such as 1/2")
    return int(match[1]), int(match[2])


@click.command()
@click.option(
    "--home",
    type=click.Path(exists=True, path_type=Path),
    default=".",
    show_default="the current directory",
    help="The home file (YAML), or a directory of them. For an empty one, the page has a set-up.",
)
@model_option
@add_broker_options
@state_option
@click.option(
    "--keep-days",
    type=click.IntRange(1, 3660),
    default=90,
    show_default=True,
    help="How many days the journal keeps.",
)
@click.option(
    "--share",
    default="1/1",
    callback=_parse_share,
    metavar="K/N",
    help="Run only the Kth of N shares of the directory's homes; other daemons run the rest.",
)
@click.option(
    "--clock",
    type=click.Choice(["wall", "events"]),
    default="wall",
    show_default=True,
    help="With `events`, the time is what the messages say. For playing logs, never a real home.",
)
@click.option("--told", is_flag=True, help="Only marks start and end activities.")
@click.option("--discovery/--no-discovery", default=True, help="Appear in Home Assistant.")
@click.option("--page/--no-page", default=True, help="Serve the live page.")
@click.option(
    "--page-host",
    default="127.0.0.1",
    show_default=True,
    help="Where the page listens. It always asks for sign-in.",
)
@click.option(
    "--page-port",
    type=click.IntRange(0, 65535),
    default=8750,
    show_default=True,
    help="If it is busy, a free port is used.",
)
def command(
    home: Path,
    model: Path | None,
    broker: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    state: Path,
    keep_days: int,
    share: tuple[int, int],
    clock: str,
    told: bool,
    discovery: bool,
    page: bool,
    page_host: str,
    page_port: int,
) -> None:
    """Watch a home's sensors over MQTT, and publish prompts and alerts.

    It runs until stopped with Ctrl-C or SIGTERM. SIGHUP reads the home files and models again.
    """
    signals = _install_signal_handlers()
    _configure_process()
    configured_broker = Broker.from_url(broker, username, password_file, ca_file)
    supervisor = Supervisor.from_environment() if page else None
    if supervisor:
        restore_snapshots(state)

    def run_daemon() -> bool:
        """Return False after a stop signal, or True if the Supervisor offers another broker."""
        offered_broker = supervisor.find_broker(state) if supervisor else None
        daemon = Daemon(
            offered_broker or configured_broker,
            state,
            clock=TimeSource(clock),
            use_activity_marks=told,
            discovery=discovery,
            retention_days=keep_days,
        )
        with daemon, ExitStack() as stack:
            loader = ConfigLoader(daemon, home, model, Shard(*share))
            can_add_homes = page and home.is_dir() and share == (1, 1)
            needs_setup = can_add_homes and loader.is_empty
            errors = [] if needs_setup else loader.load_all()
            # The Home Assistant app keeps running, because only its page can show the errors.
            if not (daemon.homes or supervisor or needs_setup):
                empty_share_message = f"no home in {home} falls in share {share[0]}/{share[1]}"
                messages = dict.fromkeys(map(str, errors))
                raise PromptingError("\n".join(messages) or empty_share_message)
            for error in errors:
                log.error("%s", error)
            log.info("Journals are in %s, and keep %d days.", state, keep_days)
            log_links: Callable[[], None] | None = None
            if page:
                installation = Installation(
                    daemon, loader, can_add_homes, supervisor, bool(offered_broker)
                )
                if server := _start_web_server(installation, page_host, page_port):
                    stack.enter_context(server)
                    log_links = partial(_log_links, server, installation)
                    log_links()
            release_free_memory()  # frozen reference cycles are never freed
            gc.freeze()  # otherwise each full collection scans every home, and delays prompts
            has_broker_changed = installation.has_broker_changed if supervisor else None
            return _supervise_daemon(daemon, loader, signals, log_links, has_broker_changed)

    while run_daemon():
        log.info("The Supervisor names another broker; starting again with that one.")
        gc.unfreeze()
    log.info("Stopped.")


def _install_signal_handlers() -> SimpleQueue[str]:
    """Return a queue that receives the names of the signals."""
    signals: SimpleQueue[str] = SimpleQueue()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda number, _: signals.put(signal.Signals(number).name))
    return signals


def _configure_process() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("prompting").setLevel(logging.INFO)
    sys.setswitchinterval(0.0005)  # bounds how long a web thread can hold the GIL from a prompt
    limit_malloc_arenas()
    if sys.platform != "win32":
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)  # 5 descriptors per home
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _start_web_server(installation: Installation, host: str, port: int) -> WebServer | None:
    """Return None if the server cannot start. That is an error only if there is no home to run."""
    daemon, is_app = installation.daemon, installation.supervisor is not None
    add_settings = partial(register_settings, installation)
    for candidate_port in [port] if is_app else dict.fromkeys((port, 0)):
        try:
            return start_server(
                daemon.homes, daemon.settings.state_directory, host, candidate_port, add_settings
            )
        except PromptingError as error:
            log.warning("%s", error)
    if not daemon.homes:
        raise PromptingError("there is no home to run, and no page on which to set one up")
    return None


def _log_links(server: WebServer, installation: Installation) -> None:
    if installation.supervisor:
        log.info("Open Prompting from Home Assistant's sidebar.")
        return
    if not (home_count := len(installation.daemon.homes)):
        log.info(
            "There is no home yet. To set one up, open this link: %s", server.get_sign_in_link()
        )
    else:
        log.info("%s", server.describe_links())
    if home_count == 1:
        log.info("To change sensors and contacts too, sign in with %s", server.get_sign_in_link())
    lifetime = format_duration(OPERATOR_LINK_LIFETIME)
    log.info("That link works for %s. A reload (SIGHUP) or a restart logs a new one.", lifetime)


def _supervise_daemon(
    daemon: Daemon,
    loader: ConfigLoader,
    signals: SimpleQueue[str],
    log_links: Callable[[], None] | None,
    has_broker_changed: Callable[[], bool] | None,
) -> bool:
    """Return False after a stop signal, or True once `has_broker_changed` returns True."""
    reported_names: set[str] = set()
    prune_at, poll_at = 0.0, time.monotonic() + SUPERVISOR_POLL_INTERVAL
    while True:
        if time.monotonic() >= prune_at:
            loader.run_maintenance()
            prune_at = time.monotonic() + PRUNE_INTERVAL
        with suppress(Empty):
            if signals.get(timeout=0.5) != "SIGHUP":
                return False
            _reload_homes(loader, log_links)
        with loader.lock:
            if not has_broker_changed:  # the app keeps running, so that its page shows the error
                daemon.raise_if_all_rejected()
            error_by_name = daemon.get_rejections()
        for name in error_by_name.keys() - reported_names:
            log.error("%s: %s", name, error_by_name[name])
        reported_names = set(error_by_name)
        if has_broker_changed and time.monotonic() > poll_at:
            if has_broker_changed():
                return True
            poll_at = time.monotonic() + SUPERVISOR_POLL_INTERVAL


def _reload_homes(loader: ConfigLoader, log_links: Callable[[], None] | None) -> None:
    errors = loader.load_all()
    for error in errors:
        log.error("%s", error)
    log.info("Read the home files again; %d could not be used.", len(errors))
    if log_links:
        try:
            log_links()
        except PromptingError as error:  # an unusable secret file must not stop the homes
            log.error("%s", error)
