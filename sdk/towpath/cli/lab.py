"""`towpath lab`."""

import os
import signal
import sys
import textwrap
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from towpath.errors import SetupError

if TYPE_CHECKING:
    from towpath.labs.lab import Findings, Lab


@click.command()
@click.argument("name", required=False)
def lab(name: str | None) -> None:
    """Watch a naive consumer fail beside a safe one, on a real broker.

    NAME is a lab's name or number, or `all`. With none, the labs are listed. They run on the
    cluster at KAFKA_BOOTSTRAP_SERVERS, in topics and groups named towpath-lab-*, which they
    remove afterwards. Exits with 1 if an expected effect does not show.
    """
    from towpath.labs.catalogue import LABS

    if name is None:
        for number, each in enumerate(LABS, 1):
            click.echo(f"{number}  {each.name:<20}{each.title}")
        return
    chosen = [each for n, each in enumerate(LABS, 1) if name in ("all", str(n), each.name)]
    if not chosen:
        names = ", ".join(each.name for each in LABS)
        raise click.UsageError(f"There is no lab {name}. Use 1 to {len(LABS)}, {names} or all.")
    sys.exit(_run(chosen))


def _run(labs: Sequence["Lab"]) -> int:
    from towpath.labs.cluster import Cluster, LabError
    from towpath.labs.trial import Interrupted

    interrupted, status = threading.Event(), 0
    try:
        cluster = Cluster(os.environ)
        # A signal only sets a flag, so that a second Ctrl-C cannot cut the cleaning up short.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: interrupted.set())
        for each in labs:
            if interrupted.is_set():
                raise Interrupted
            click.secho(f"{each.title} ({each.name})", bold=True)
            findings = each.run(cluster, interrupted)
            _print(each, findings)
            status = 1 if findings.unmet else status
    except (SetupError, LabError) as error:
        raise click.ClickException(str(error)) from error
    except Interrupted:
        click.echo("Interrupted. The lab's topics and groups are removed.", err=True)
        return 130
    return status


def _print(lab: "Lab", findings: "Findings") -> None:
    rows = [("", f"naive: {lab.naive.label}", f"safe: {lab.safe.label}")]
    rows += [(row, _cell(findings.naive[row]), _cell(findings.safe[row])) for row in findings.naive]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo()
    for row, naive, safe in rows:
        click.echo(f"  {row:<{widths[0]}}   {naive:>{widths[1]}}   {safe:>{widths[2]}}")
    click.echo()
    for claim in findings.unmet:
        click.secho(f"Expected, but not observed: {claim}.", fg="red")
    if not findings.unmet:
        click.echo(textwrap.fill(lab.lesson, 80))
    click.echo()


def _cell(figure: int | list[int]) -> str:
    numbers = figure if isinstance(figure, list) else [figure]
    return " / ".join(f"{number:,}" for number in numbers) or "none"
