"""The `towpath` command. A subcommand imports what is slow to load only when it runs."""

import click

from towpath.cli.apply import apply
from towpath.cli.lab import lab
from towpath.cli.migrate import migrate
from towpath.cli.review import review, schema
from towpath.cli.run import run
from towpath.cli.verify_audit import verify_audit


@click.group(commands=[run, review, apply, schema, migrate, lab, verify_audit])
def main() -> None:
    """Run and review Kafka consumers."""
