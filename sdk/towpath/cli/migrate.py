"""`towpath migrate`."""

import os
import textwrap
from contextlib import closing

import click

from towpath.errors import SetupError
from towpath.stores import schema


@click.command()
@click.option("--sql", is_flag=True, help="Print the SQL for your own migration tool instead.")
def migrate(sql: bool) -> None:
    """Make or upgrade the runtime's tables in the database at TOWPATH_DATABASE_URL."""
    from towpath.runtime.facilities import database_at, set_up

    if sql:
        click.echo("\n".join(textwrap.dedent(step).strip() for step in schema.STEPS))
        return
    try:
        with closing(database_at(os.environ.get("TOWPATH_DATABASE_URL"))) as database:
            before = set_up(schema.migrate(database))
    except SetupError as error:
        raise click.ClickException(str(error)) from error
    state = "were already" if before == schema.VERSION else "are now"
    click.echo(f"The runtime's tables {state} at version {schema.VERSION}.")
