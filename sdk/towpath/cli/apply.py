"""`towpath apply`."""

import json
import os
import re
import sys
from typing import Any

import click

from towpath.cli.files import reads_definitions
from towpath.errors import SetupError
from towpath.files import Imported

_PATH = "/api/v1/consumers/apply/"
_STANDINGS = {
    "approved": "revision {revision} is in force.",
    "pending": "revision {revision} waits for approval at {url}",
    "sent-back": "revision {revision} was sent back: {comment}",
    "withdrawn": "revision {revision} was withdrawn: {comment}",
    "retired": "it is retired.",
}


@click.command()
@reads_definitions
@click.option("--reason", default="", help="Why, for the approver and the audit log.")
@click.option("--dry-run", is_flag=True, help="Show what would be proposed, and change nothing.")
def apply(imported: Imported, reason: str, dry_run: bool) -> None:
    """Propose the definitions in FILE to Towpath, where a second person approves them.

    It needs TOWPATH_URL, and a personal token in TOWPATH_TOKEN. Only the definitions are sent,
    never the file. Exits with 1 if they are refused, or if one is blocked or was sent back.
    """
    from towpath.server import Refused, Server

    definitions = [definition.as_data() for definition in imported.definitions]
    body = json.dumps({"definitions": definitions, "reason": reason, "dry_run": dry_run})
    try:
        if not (server := Server.named_in(os.environ)):
            raise SetupError("Set TOWPATH_URL, and TOWPATH_TOKEN to a personal token.")
        results = json.loads(server.post(_PATH, body.encode(), timeout=120))["results"]
    except (SetupError, Refused) as error:
        raise click.ClickException(_by_name(str(error), imported)) from error
    except (ValueError, KeyError) as error:
        raise click.ClickException("TOWPATH_URL answers, but not as Towpath does.") from error
    for result in results:
        _print(result, dry_run=dry_run)
    sys.exit(1 if any(r["blocking"] or r["state"] == "sent-back" for r in results) else 0)


def _by_name(refusal: str, imported: Imported) -> str:
    """The API knows a definition by its place in the list, and the file by its name."""
    names = [definition.name for definition in imported.definitions]
    return re.sub(r"(?m)^definitions\.(\d+)", lambda found: names[int(found[1])], refusal)


def _print(result: dict[str, Any], *, dry_run: bool) -> None:
    if dry_run and result["result"] != "unchanged":
        click.echo(f"{result['name']}: would be {result['result']}.")
    else:
        standing = " ".join(_STANDINGS[result["state"]].format_map(result).split())
        click.echo(f"{result['name']}: {result['result']}; {standing}")
    if result["waiting"]:
        click.echo(
            f"  Revision {result['waiting']} differs from this file, and waits for approval."
        )
    for change in result["changes"]:
        before, after = (
            json.dumps(change[side], ensure_ascii=False) for side in ("before", "after")
        )
        click.echo(f"  {change['path']}: {before} -> {after}  {change['risk']}".rstrip())
    for evidence in result["blocking"]:
        click.echo(f"  {click.style('blocking', fg='red')}: {evidence}")
