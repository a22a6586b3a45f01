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
from tests.chaos.checker import findings
from tests.chaos.rounds import Round
from tests.chaos.setups import SETUPS
from tests.support.kafka import Broker
from tests.support.servers import Database


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Chooses the events, the faults and their victims.")
@click.option("--records", type=click.IntRange(1), default=1_000_000, help="The fewest to send.")
@click.option("--faults", type=click.IntRange(1), default=100)
@click.option("--setup", type=click.Choice(list(SETUPS)), default="database")
def main(seed, records, faults, setup):
    """Runs a consumer's processes through faults on private servers, and checks what they did."""
    folder, began = Path(tempfile.mkdtemp(prefix="towpath-chaos-")), time.monotonic()
    click.echo(f"Seed {seed}: {SETUPS[setup]}. If the round fails, its logs stay in {folder}")
    with closing(Launcher(folder)) as launcher:
        kafka = Broker(launcher, folder / "kafka")
        kafka.start()
        postgres = Database(launcher, folder / "postgres")
        postgres.start()
        round_ = Round(kafka, postgres, folder, SETUPS[setup], seed)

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
    totals = {
        "seconds": round(seconds),
        "records sent": len(history.events),
        "dead-lettered": len(history.dead_letters),
        "commits checked": len(history.commits),
    }
    if history.accounts is None:
        totals["handled"] = len({number for number, _ in history.handled})
        totals["repeated handlings"] = len(history.handled) - totals["handled"]
    else:
        totals |= _mishaps(history.events)
        totals["replays"] = sum(copy.topic == history.topics[-2] for copy in history.copies)
        totals["effects"] = sum(account.entries for account in history.accounts.values())
    names = [check.__name__ for check in history.checks]
    verdicts = {_words(name): len(found.get(name, ())) for name in names}
    for table in (totals, verdicts):
        click.echo()
        for name, number in table.items():
            click.echo(f"{name:<34}{number:>10,}")


def _mishaps(events):
    seen, highest, twice, late = set(), defaultdict(int), 0, 0
    for _, account, sequence, _, kind in events:
        if kind != "undecodable":
            is_repeat = (account, sequence) in seen
            twice += is_repeat
            late += not is_repeat and sequence < highest[account]
            seen.add((account, sequence))
            highest[account] = max(sequence, highest[account])
    return {"sent twice": twice, "sent out of order": late}


def _words(name):
    return name.replace("_", " ")


if __name__ == "__main__":
    main()
