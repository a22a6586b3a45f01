"""`towpath review`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from towpath import review as reviews
from towpath.files import DefinitionError, read_definitions

_COLOURS = {"blocking": "red", "warning": "yellow", "waiting": "cyan", "passed": "green"}


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the review as JSON.")
def review(file: Path, as_json: bool) -> None:
    """Review the definitions in FILE, offline.

    Exits with 0 if nothing blocks, 1 if something does, and 2 if the file cannot be read.
    """
    try:
        found = {d.name: reviews.review(d) for d in read_definitions(file)}
    except DefinitionError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    if as_json:
        entries = [{"name": n, "blocked": bool(r.blocking), **asdict(r)} for n, r in found.items()]
        click.echo(json.dumps({"consumers": entries}, indent=2))
    else:
        for name, result in found.items():
            _print(name, result)
    sys.exit(1 if any(result.blocking for result in found.values()) else 0)


def _print(name: str, result: reviews.Review) -> None:
    click.secho(f"{name}: {'blocked' if result.blocking else 'nothing blocks'}", bold=True)
    for item in result.items:
        status = click.style(f"{item.status:<12}", fg=_COLOURS.get(item.status))
        click.echo(f"  {status}{item.question}")
        for line in filter(None, (item.evidence, item.risk, item.fix and f"Fix: {item.fix}")):
            click.echo(f"{'':14}{line}")
