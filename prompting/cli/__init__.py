"""The `prompting` command. Each subcommand is a module here, named after it.

Those modules import their heavy dependencies lazily, so that `--help` starts quickly.
"""

import importlib
import pkgutil
from typing import Any, override

import click

from prompting.errors import PromptingError


class _CommandGroup(click.Group):
    """Loads each subcommand on demand, and reports user errors without a traceback."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when the reader, such as `head`, closes the pipe
        except (PromptingError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prompting")
def main() -> None:
    """Watch a home's sensors, and prompt when a step of a daily activity needs help."""
