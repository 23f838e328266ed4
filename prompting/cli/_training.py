"""The options of the commands that train, evaluate or replay."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
lazy import yaml
lazy from distributed import Client
lazy from joblib import parallel_config

from prompting.errors import PromptingError
from prompting.training.defaults import BALANCER_NAMES, DEFAULT_BALANCER, DEFAULT_BUDGET

DASK_CONNECT_TIMEOUT = 10


def make_output_option[Command: Callable[..., Any]](
    metavar: str, help_text: str
) -> Callable[[Command], Command]:
    """Return the decorator for a required `-o` file option."""
    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", type=file, required=True, metavar=metavar, help=help_text)


def make_mapping_option[Command: Callable[..., Any]](
    flag: str, name: str, metavar: str, help_text: str
) -> Callable[[Command], Command]:
    """Return the decorator for a repeatable `KEY=VALUE` option, which gives a dict."""

    def parse_pairs(
        context: click.Context, option: click.Parameter, pairs: list[str]
    ) -> dict[str, str]:
        mapping: dict[str, str] = {}
        for pair in pairs:
            key, separator, value = map(str.strip, pair.partition("="))
            if not separator:
                raise click.BadParameter(f"expected {metavar}, not {pair!r}")
            if key in mapping:
                raise click.BadParameter(f"{key!r} is given twice")
            mapping[key] = value
        return mapping

    help_text += " Repeat for more."
    return click.option(
        flag, name, multiple=True, callback=parse_pairs, metavar=metavar, help=help_text
    )


def add_extra_feature_option[Command: Callable[..., Any]](command: Command) -> Command:
    """Give `command` the keyword argument `extra_features`."""
    help_text = "A feature of your own, such as 'rate=step_events / time_in_step'."
    return make_mapping_option("--add-feature", "extra_features", "NAME=EXPRESSION", help_text)(
        command
    )


def add_training_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Give `command` the keyword arguments of `train`, apart from `classifier`."""
    budget_option = click.option(
        "--budget",
        type=click.FloatRange(min=0),
        default=DEFAULT_BUDGET,
        show_default=True,
        metavar="N",
        help="The maximum of false prompts per hour of activity. A lower budget misses more needs.",
    )
    balancer_option = click.option(
        "--balancer",
        type=click.Choice(BALANCER_NAMES, case_sensitive=False),
        default=DEFAULT_BALANCER,
        show_default=True,
        help="How the prompt classifier's training rows are balanced, since needs are rare.",
    )
    setting_option = click.option(
        "--setting",
        "settings",
        multiple=True,
        callback=_parse_settings,
        metavar="NAME=VALUE",
        help="A setting of that classifier (LightGBM), such as max_depth=8. Repeat for more.",
    )
    feature_option = click.option(
        "--feature",
        "features",
        multiple=True,
        callback=lambda context, option, patterns: patterns or None,
        metavar="PATTERN",
        help="Use only these features, such as 'time_since_*'. Repeat for more.",
    )
    command = feature_option(add_extra_feature_option(command))
    return budget_option(balancer_option(setting_option(command)))


def add_parallel_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--jobs` and `--dask`, and run `command` with joblib configured by them."""

    @click.option(
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="How many processes to use.  [default: one for each core]",
    )
    @click.option(
        "--dask",
        metavar="ADDRESS",
        help="Do the work on this Dask cluster, such as tcp://127.0.0.1:8786.",
    )
    @functools.wraps(command)
    def run_in_parallel(*args: Any, jobs: int | None, dask: str | None, **kwargs: Any) -> None:
        if dask and jobs:
            raise click.UsageError("a cluster has its own workers: give --jobs or --dask")
        with _use_dask_cluster(dask) if dask else parallel_config(n_jobs=jobs or -1):
            command(*args, **kwargs)

    return run_in_parallel


def _parse_settings(
    context: click.Context, option: click.Parameter, assignments: list[str]
) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        try:
            name, value = assignment.split("=")
            settings[name] = yaml.safe_load(value)
        except ValueError, yaml.YAMLError:
            message = f"expected NAME=VALUE, such as max_depth=8, not {assignment!r}"
            raise click.BadParameter(message) from None
    return settings


@contextmanager
def _use_dask_cluster(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=DASK_CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]
    except ImportError as error:  # from the lazy import of `Client`
        raise PromptingError("--dask needs an extra: pip install 'prompting[dask]'") from error
    except (OSError, ValueError) as error:
        raise PromptingError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield
