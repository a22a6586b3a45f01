"""`towpath review`, and `towpath schema`."""

import json
import sys
from dataclasses import asdict
from typing import Any

import click

from towpath import review as reviews
from towpath.cli.files import reads_definitions
from towpath.definition import Definition
from towpath.files import Imported, json_schema
from towpath.review import Review, Status

_COLOURS = {Status.BLOCKING: "red", Status.WARNING: "yellow", Status.WAITING: "cyan"}


@click.command()
@reads_definitions
@click.option("--json", "as_json", is_flag=True, help="Print the review as JSON.")
@click.option("--markdown", is_flag=True, help="Print it as Markdown.")
@click.option(
    "--all", "everything", is_flag=True, help="Show what passed too, and the crash table."
)
def review(imported: Imported, as_json: bool, markdown: bool, everything: bool) -> None:
    """Review the definitions in FILE, offline.

    FILE is Towpath's YAML, a Spring Boot application.yml or .properties, or a Kafka client's
    properties. Exits with 0 if nothing blocks, 1 if something does, and 2 if it cannot be read.
    """
    found = [(definition, reviews.review(definition)) for definition in imported.definitions]
    if as_json:
        consumers = [_as_data(*pair) for pair in found]
        click.echo(json.dumps({"consumers": consumers, "notes": imported.notes}, indent=2))
    elif markdown:
        click.echo("\n".join(reviews.as_markdown(*pair) for pair in found), nl=False)
    else:
        for definition, result in found:
            _print(definition, result, everything=everything)
    sys.exit(1 if any(result.blocking for _, result in found) else 0)


@click.command()
def schema() -> None:
    """Print the JSON Schema of definition files, for an editor."""
    click.echo(json.dumps(json_schema(), indent=2))


def _as_data(definition: Definition, result: Review) -> dict[str, Any]:
    return {
        "name": definition.name,
        "blocked": bool(result.blocking),
        "items": [asdict(item) for item in result.items],
        "crashes": [row._asdict() for row in reviews.crash_table(definition)],
        "definition": definition.as_data(),
    }


def _print(definition: Definition, result: Review, *, everything: bool) -> None:
    """The most urgent comes last, where the terminal leaves it in view."""
    if everything:
        for point, outcome, why in reviews.crash_table(definition):
            click.echo(f"  {outcome:<12}A crash {point[0].lower()}{point[1:]}. {why}")
    for item in reversed(result.items):
        if item.status not in _COLOURS and not everything:
            continue
        status = click.style(f"{item.status:<12}", fg=_COLOURS.get(item.status))
        click.echo(f"  {status}{item.question} {click.style(f'[{item.rule}]', dim=True)}")
        lines = [item.evidence]
        if item.status is Status.WAITING and not everything:
            lines = [f"{item.evidence} {'' if item.takes_answer else item.fix}".strip()]
        elif item.fix:
            lines += [f"Risk: {item.risk}", f"Fix: {item.fix}"]
        click.echo("".join(f"{'':14}{line}\n" for line in lines), nl=False)
    verdict = "blocked" if result.blocking else "nothing blocks"
    click.secho(f"{definition.name}: {verdict} ({result.summary}).", bold=True)
