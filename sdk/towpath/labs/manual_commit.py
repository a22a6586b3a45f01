"""A process is killed after it has written a payment, and before it has committed the offset."""

import sqlite3
from contextlib import closing
from pathlib import Path

from towpath.context import Context
from towpath.labs import member
from towpath.labs.lab import Figures, Lab
from towpath.labs.trial import Design, Trial

RECORDS, KILLED_AT = 100, 40


def ledger(folder: Path) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(folder / "ledger.sqlite", isolation_level=None)
    database.execute("PRAGMA synchronous = OFF")  # Processes are killed here, never the machine.
    database.execute("CREATE TABLE IF NOT EXISTS payments (number INTEGER, key TEXT UNIQUE)")
    return closing(database)


def pay(event: member.Event, key: str | None = None) -> None:
    with ledger(member.folder()) as database:
        database.execute("INSERT OR IGNORE INTO payments VALUES (?, ?)", (event.number, key))
    member.note("handled", event.number)
    if event.number == KILLED_AT:
        member.stall_until_killed()


def naive() -> None:
    with member.by_hand({"enable.auto.commit": False}) as client:
        for events in member.batches(client, RECORDS):
            for event in events:
                pay(event)
            member.commit(client)


safe = member.managed()


@safe.on()
def on_event(event: member.Event, ctx: Context) -> None:
    pay(event, key=ctx.idempotency_key)


def experiment(trial: Trial) -> Figures:
    trial.send(RECORDS)
    first = trial.start()
    trial.wait("the handler to stall", lambda: trial.journal.notes("stalled"))
    trial.kill(first)
    trial.start()
    trial.wait("the restart to catch up", trial.is_caught_up)
    with ledger(trial.folder) as database:
        times = [n for (n,) in database.execute("SELECT count(*) FROM payments GROUP BY number")]
    return {
        "records sent": trial.sent,
        "handled twice": trial.journal.handled_twice(),
        "effects missing": trial.sent - len(times),
        "effects applied twice": sum(n > 1 for n in times),
    }


lab = Lab(
    name="manual-commit",
    title="Manual commit duplicates records",
    naive=Design("manual commit", f"{__name__}:naive"),
    safe=Design(
        "Towpath, with a key",
        f"{__name__}:safe",
        {"effect": "database", "idempotency": {"strategy": "idempotency-key"}},
    ),
    experiment=experiment,
    expects=lambda naive, safe: {
        "both get records again": naive["handled twice"] > 0 and safe["handled twice"] > 0,
        "neither misses an effect": naive["effects missing"] == safe["effects missing"] == 0,
        "the plain insert is applied twice": naive["effects applied twice"] > 0,
        "the keyed insert is not": safe["effects applied twice"] == 0,
    },
    lesson="Committing after the effect means that a crash delivers records again, so store "
    "ctx.idempotency_key with the effect; on PostgreSQL, Towpath's inbox does this for you.",
)
