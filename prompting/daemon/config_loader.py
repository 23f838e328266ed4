"""Keeps a daemon's running homes in sync with a home file, or with a directory of them."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import NamedTuple

from prompting.classifier.accepted_starts import AcceptedStartCache
from prompting.daemon.daemon import Daemon
from prompting.daemon.home_interning import intern_home
from prompting.daemon.registry import HomeRegistry
from prompting.errors import PromptingError
from prompting.formatting import _, format_list
from prompting.home import Home, load_home
from prompting.home.secret_store import claim_secrets, prune_secret_files
lazy from prompting.classifier.model_file import Model, load_model  # imports numpy

RETIRED_SUFFIX = ".erased"

log = logging.getLogger(__name__)


class Shard(NamedTuple):
    """One of several shards, numbered from 1. A home's shard depends only on its name."""

    number: int = 1
    total: int = 1

    def contains_home(self, name: str) -> bool:
        """Return whether the home `name` belongs to this shard."""
        return int.from_bytes(sha256(name.encode()).digest()) % self.total == self.number - 1


class ConfigLoader:
    """Loads the home files at `path`, and the models that they name, into `daemon`."""

    def __init__(self, daemon: Daemon, path: Path, model_path: Path | None, shard: Shard) -> None:
        self._daemon, self.path, self._default_model_path, self._shard = (
            daemon,
            path,
            model_path,
            shard,
        )
        self.lock = threading.RLock()
        """Guards every use of the daemon, because the web app loads files from its own threads."""
        self._registry = HomeRegistry(
            daemon.settings.state_directory, path, daemon.settings.retention_days
        )
        self._running: dict[Path, tuple[Home, Model | None]] = {}
        self._parsed_homes: dict[Path, Home] = {}
        """The last valid content of each file, including those of other shards."""
        self._model_cache: dict[Path, tuple[int, Model | PromptingError]] = {}
        self._accepted_starts = AcceptedStartCache(daemon.settings.state_directory)

    def load_all(self) -> list[PromptingError]:
        """Start, reconfigure and stop homes to match the files, and return the errors.

        A running home whose file has become invalid keeps its previous settings.
        """
        with self.lock:
            try:
                files = self._list_required_files()
            except (PromptingError, OSError) as error:
                return [PromptingError(str(error))]
            for removed_file in self._running.keys() - set(files):
                self._stop_home(removed_file)
            self._parsed_homes = {
                file: home for file, home in self._parsed_homes.items() if file in files
            }
            # Of two files that claim one name or secret, the established one keeps it.
            files.sort(key=lambda file: (file not in self._running, _get_modification_time(file)))
            errors = list(filter(None, map(self._load_isolated, files)))
            self._report_shared_sources()
            self.run_maintenance()
            return errors

    def load_changed_file(self, file: Path) -> None:
        """Load a file that the web app has just created or edited, or raise `PromptingError`."""
        with self.lock:
            self._load_file(file, is_new_file=file not in self._parsed_homes)
            self._report_shared_sources()

    def run_maintenance(self) -> None:
        """Record which homes have been removed, and delete stored data that is past retention."""
        with self.lock:
            try:
                files = self._list_files() if self.path.is_dir() else [self.path]
                names = {*self._daemon.homes, *(home.name for home in self._parsed_homes.values())}
                self._registry.mark_removed_homes(names, set(files) - self._parsed_homes.keys())
                self._registry.prune_expired_data()
                home_directory = self.path if self.path.is_dir() else self.path.parent
                prune_secret_files(home_directory, self._daemon.settings.state_directory)
                for handle in list(self._daemon.homes.values()):
                    handle.prune_media()
            except (OSError, PromptingError) as error:
                log.warning("cannot prune %s: %s", self._daemon.settings.state_directory, error)

    def retire_home(self, file: Path) -> Path | None:
        """Stop the home of `file`, and rename the file so that no reload starts it again.

        Return its new path, or None if it cannot be renamed.
        """
        with self.lock:
            if file in self._running:
                self._stop_home(file)
            self._parsed_homes.pop(file, None)
            self._report_shared_sources()
            try:
                return file.replace(file.with_name(file.name + RETIRED_SUFFIX))
            except OSError:
                return None

    @property
    def is_empty(self) -> bool:
        """Whether `path` is a directory with no home file."""
        return self.path.is_dir() and not self._list_files()

    def get_home_path(self, name: str) -> Path | None:
        """Return the file of the running home `name`."""
        running = dict(self._running)  # a copy, because the caller does not hold `lock`
        return next((file for file, (home, _model) in running.items() if home.name == name), None)

    def get_model_path(self, file: Path, home: Home) -> Path | None:
        """Return the model path of `home`. Its own overrides `--model` only in a directory."""
        if file == self.path:
            return self._default_model_path or home.model
        return home.model or self._default_model_path

    def _list_required_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        if not (files := self._list_files()):
            raise PromptingError(f"{self.path}: there is no home file (.yaml) in this folder")
        return files

    def _list_files(self) -> list[Path]:
        return sorted(
            file
            for file in self.path.glob("[!.]*")
            if file.suffix.lower() in (".yaml", ".yml") and not file.is_dir()
        )

    def _load_isolated(self, file: Path) -> PromptingError | None:
        """Load `file`, and return any exception as an error, so that the other homes still load."""
        try:
            self._load_file(file)
        except Exception as error:
            if isinstance(error, PromptingError):
                message = str(error)
            else:
                message = f"{file}: this home cannot be started: {error!r:.200}"
            if file in self._running:
                message += "\nThis home goes on with its old settings."
            return PromptingError(message)
        return None

    def _load_file(self, file: Path, is_new_file: bool = False) -> None:
        if file != self.path:
            _require_regular_file(file, "home file")
        home = intern_home(load_home(file))
        claim_secrets(home, file, self._daemon.settings.state_directory)
        for other_file, (other_home, _model) in self._running.items():
            # On a case-insensitive file system, these homes would share a journal.
            if other_file != file and other_home.name.lower() == home.name.lower():
                raise PromptingError(
                    _(
                        '{file}: the name "{name}" is already taken by {other_file}',
                        file=str(file),
                        name=home.name,
                        other_file=str(other_file),
                    )
                )
        self._parsed_homes[file] = home
        if not self._shard.contains_home(home.name):
            if file in self._running:
                self._stop_home(file)
            return
        model_path = self.get_model_path(file, home)
        model = self._load_model(model_path) if model_path else None
        if not self._is_unchanged(file, home, self._accepted_starts.add_starts(model, home)):
            self._start_home(file, home, model, is_new_file)

    def _is_unchanged(self, file: Path, home: Home, model: Model | None) -> bool:
        if file not in self._running:
            return False
        old_home, old_model = self._running[file]
        # Equality of homes ignores the order of their contacts.
        same_contact_order = list(old_home.contacts) == list(home.contacts)
        return old_home == home and same_contact_order and old_model is model

    def _start_home(self, file: Path, home: Home, model: Model | None, is_new_file: bool) -> None:
        if is_name_reused := self._registry.is_name_reused(home, is_new_file):
            if home.name in self._daemon.homes:
                self._stop_home(file)
            self._registry.archive_home(home.name)
        model = self._accepted_starts.add_starts(model, home)  # not those of an archived home
        self._daemon.add_home(home, model, discard_session=is_name_reused)
        self._registry.register_home(home, file)
        _warn_if_model_missing(home, model)
        if file in self._running and self._running[file][0].name != home.name:
            self._stop_home(file)
        self._running[file] = home, model

    def _stop_home(self, file: Path) -> None:
        name = self._running.pop(file)[0].name
        self._daemon.remove_homes(name)
        log.info("%s: stopped, as %s no longer defines it", name, file)

    def _load_model(self, path: Path) -> Model:
        """Homes that name the same file share one model. A load error is cached too."""
        _require_regular_file(path, "model")
        try:
            path, changed_at = path.resolve(), path.stat().st_ctime_ns
            if path not in self._model_cache or self._model_cache[path][0] != changed_at:
                self._model_cache[path] = changed_at, load_model(path)
        except OSError as error:
            raise PromptingError(f"{path}: cannot read the model: {error.strerror}") from error
        except PromptingError as error:
            self._model_cache[path] = changed_at, error
        if isinstance(model := self._model_cache[path][1], PromptingError):
            raise PromptingError(str(model))
        return model

    def _report_shared_sources(self) -> None:
        homes = list({home.name: home for home in self._parsed_homes.values()}.values())
        sources_by_home = {home.name: _get_sensor_sources(home) for home in homes}
        names_by_source: defaultdict[str, set[str]] = defaultdict(set)
        for home in homes:
            for source in [*sources_by_home[home.name].values(), *_get_hub_topics(home)]:
                names_by_source[source].add(home.name)
        shared = {source: names for source, names in names_by_source.items() if len(names) > 1}
        _log_shared_sources(shared, self._daemon.homes)
        self._daemon.report_shared_sensors(
            {
                name: {id: source for id, source in sources.items() if source in shared}
                for name, sources in sources_by_home.items()
            }
        )


def _get_sensor_sources(home: Home) -> dict[str, str]:
    """Return the device topic or Home Assistant entity of each sensor that has one."""
    sources = {}
    for id, sensor in home.sensors.items():
        if sensor.topic:
            # Devices that share a hub's topic under different keys are different sources.
            has_custom_key = sensor.key and not sensor.preset
            sources[id] = f"{sensor.topic} ({sensor.key})" if has_custom_key else sensor.topic
        elif sensor.entity and home.home_assistant:
            sources[id] = f"{sensor.entity} at {home.home_assistant.url}"
    return sources


def _get_hub_topics(home: Home) -> list[str]:
    if not any(sensor.preset for sensor in home.sensors.values()):
        return []
    return [home.prefixes.status, f"{home.prefixes.discovery}/device/#"]


def _log_shared_sources(names_by_source: dict[str, set[str]], running: Collection[str]) -> None:
    sources_by_names: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for source, names in names_by_source.items():
        if not names.isdisjoint(running):
            sources_by_names[tuple(sorted(names))].append(source)
    for sorted_names, sources in sources_by_names.items():
        message = "the homes %s all use %s; separate homes need separate `prefixes`"
        log.warning(message, format_list(sorted_names, 10), format_list(sources, 3))


def _get_modification_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # loading the file reports the error
        return inf


def _require_regular_file(path: Path, description: str) -> None:
    """Reading a pipe or a device could block forever, and the remaining homes would not start."""
    if path.exists() and not path.is_file():
        raise PromptingError(f"{path}: cannot read the {description}: it is not an ordinary file")


def _warn_if_model_missing(home: Home, model: Model | None) -> None:
    learned_ids = [
        id
        for id, activity in home.activities.items()
        if activity.steps and not activity.is_rule_based
    ]
    if learned_ids and model is None:
        message = "%s: no model is given (--model), so these are not followed: %s"
        log.warning(message, home.name, ", ".join(learned_ids))
    unlearned_ids = [
        id
        for id, activity in home.activities.items()
        if activity.has_learned_start and not (model and id in model.starts)
    ]
    if unlearned_ids:
        message = "%s: no model has learned the start of these, so run `prompting train`: %s"
        log.warning(message, home.name, ", ".join(unlearned_ids))
