"""`make chaos`: one long round, and its summary."""

import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

import click

from controlplane.stack.processes import Launcher
from tests.chaos.checker import CHECKS, findings
from tests.chaos.rounds import Round
from tests.chaos.setups import SETUPS
from tests.support.kafka import Broker


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Chooses the events, the faults and their victims.")
@click.option("--records", type=click.IntRange(1), default=1_000_000, help="The fewest to send.")
@click.option("--faults", type=click.IntRange(1), default=100)
@click.option("--setup", type=click.Choice(list(SETUPS)), default="default")
def main(seed, records, faults, setup):
    """Runs a consumer's processes through faults on a private broker, and checks what they did."""
    folder, began = Path(tempfile.mkdtemp(prefix="towpath-chaos-")), time.monotonic()
    click.echo(f"Seed {seed}: {SETUPS[setup]}. If the round fails, its logs stay in {folder}")
    with closing(Launcher(folder)) as launcher:
        kafka = Broker(launcher, folder / "kafka")
        kafka.start()
        round_ = Round(kafka, folder, SETUPS[setup], seed)

        def announce(name, seconds):
            click.echo(f"{len(round_.recoveries):>4}/{faults} {_words(name):<24}{seconds:6.1f} s")

        history = round_.run(records, faults, on_recovery=announce)
    found = findings(history)
    _print_recoveries(round_.recoveries)
    _print_totals(history, found, time.monotonic() - began)
    for name, examples in found.items():
        click.echo(f"\n{_words(name)}:\n  " + "\n  ".join(examples[:5]))
    if found:
        sys.exit(1)
    shutil.rmtree(folder)


def _print_recoveries(recoveries):
    by_kind = defaultdict(list)
    for name, seconds in sorted(recoveries):
        by_kind[_words(name)].append(seconds)
    click.echo(f"\n{'fault':<28}{'times':>10}{'median s':>10}{'worst s':>10}  to full progress")
    for name, times in by_kind.items():
        click.echo(f"{name:<28}{len(times):>10}{median(times):>10.1f}{max(times):>10.1f}")


def _print_totals(history, found, seconds):
    handled = len({number for number, _ in history.handled})
    totals = {
        "seconds": round(seconds),
        "records sent": len(history.events),
        "handled": handled,
        "dead-lettered": len(history.dead_letters),
        "repeated handlings": len(history.handled) - handled,
        "commits checked": len(history.commits),
    }
    verdicts = {_words(check.__name__): len(found.get(check.__name__, ())) for check in CHECKS}
    for table in (totals, verdicts):
        click.echo()
        for name, number in table.items():
            click.echo(f"{name:<28}{number:>10,}")


def _words(name):
    return name.replace("_", " ")


if __name__ == "__main__":
    main()
