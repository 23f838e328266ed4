"""`prompting check`: list every error in a home file, with its line."""

from pathlib import Path

import click

from prompting.errors import PromptingError
lazy from prompting.home.loader import list_home_files, load_home
lazy from prompting.home.secret_store import list_exclusive_sources
lazy from prompting.home.summary import format_summary
lazy from prompting.integrations.notifications.diagnostics import find_contact_errors


@click.command()
@click.argument("homes", metavar="HOME...", nargs=-1, required=True, type=Path)
def command(homes: tuple[Path, ...]) -> None:
    """List every mistake in a home file, or in a directory of them."""
    errors = []
    paths_by_name: dict[str, Path] = {}
    for input_path in homes:
        paths_by_source: dict[str, Path] = {}
        for path in list_home_files(input_path):
            try:
                home = load_home(path)
            except PromptingError as error:
                errors.append(str(error))
                continue
            first_path = paths_by_name.setdefault(home.name, path)
            conflicts = [
                f"{path}: {paths_by_source[source]} also uses {source}; to share a secret, begin "
                'its name with "shared"'
                for source in sorted(list_exclusive_sources(home))
                if paths_by_source.setdefault(source, path) != path
            ]
            if first_path != path and input_path.is_dir():
                errors.append(f'{path}: {first_path} is also named "{home.name}"; rename one home')
            elif home.model and not home.model.is_file():
                errors.append(f"{path}: model: no file {home.model}; give it relative to this file")
            elif access_errors := {s.access_error for s in home.list_secrets() if s.access_error}:
                errors += [f"{path}: {message}" for message in sorted(access_errors)]
            elif conflicts:
                errors += conflicts
            else:
                click.echo(f"{path}: no mistakes\n{format_summary(home)}")
                # Not an error: a secret may exist only on the daemon's machine.
                for warning in find_contact_errors(home):
                    click.echo(f"  note: {warning}")
    if errors:
        raise PromptingError("\n".join(errors))
