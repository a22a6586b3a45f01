"""The argument and options of the commands that read a definition file."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from towpath.definition import Client
from towpath.files import DefinitionError, read_file

_OPTIONS = (
    click.argument("file", type=click.Path(path_type=Path)),
    click.option("--profile", "profiles", multiple=True, help="An active Spring profile."),
    click.option(
        "--client", type=click.Choice(get_args(Client)), help="Whose properties they are."
    ),
    click.option("--name", help="The consumer's name, where the file gives none."),
    click.option("--cluster", help="Its cluster, likewise."),
    click.option("--team", help="Its owning team, likewise."),
    click.option("--topic", "topics", multiple=True, help="A topic that it reads, likewise."),
    click.option("--group", help="Its group id, likewise."),
)


class Unreadable(click.ClickException):
    exit_code = 2


def reads_definitions(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `imported` in place of FILE and its options."""

    @functools.wraps(command)
    def wrapper(file: Path, profiles: tuple[str, ...], **options: Any) -> None:
        given = {key: options.pop(key) for key in ("client", "name", "cluster", "topics")}
        given |= {"groupId": options.pop("group"), "owner": {"team": options.pop("team")}}
        try:
            imported = read_file(file, profiles=profiles, given=given)
        except DefinitionError as error:
            raise Unreadable(str(error)) from error
        for note in imported.notes:
            click.echo(f"Note: {note}", err=True)
        command(imported=imported, **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), wrapper)
