"""The database that the inbox rows write to."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from benchmarks.bench import Bench
from benchmarks.row import expect
from benchmarks.rows.runtime.runs import SOURCES, Program, consume
from benchmarks.rows.runtime.topics import Load
from controlplane.stack.processes import PYTHON

INBOX = {"effect": "database", "idempotency": {"strategy": "inbox"}}

_ACCOUNTS = """
    CREATE TABLE accounts (
        id text COLLATE "C" PRIMARY KEY, entries bigint, balance bigint, changed_at timestamptz
    ) WITH (fillfactor = 50)
"""


class Accounts:
    """Every contender has the same tables, Towpath's inbox included, and the same statements."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.url = bench.postgres.create_database()
        with bench.launcher("migrate") as launcher:
            command = [*PYTHON, "towpath", "migrate"]
            launcher.start("Migrate", command, env=self.for_towpath()).finish()
        with psycopg.connect(self.url) as db:
            db.execute(_ACCOUNTS)

    def for_towpath(self) -> dict[str, str]:
        return {"TOWPATH_DATABASE_URL": self.url}

    def for_jdbc(self) -> dict[str, str]:
        url = urlsplit(self.url)
        address = f"{url.hostname}:{url.port}{url.path}?user={url.username}&password={url.password}"
        return {"database": f"jdbc:postgresql://{address}"} | {
            name: (SOURCES / f"{name}.sql").read_text().replace("%s", "?").replace("%b", "?")
            for name in ("upsert", "upsert_all")
        }

    def rate(self, program: Program, load: Load) -> float:
        """By the database's clock, since a handler may return before its statement has run."""
        with psycopg.connect(self.url, autocommit=True) as db:
            db.execute("TRUNCATE accounts, towpath_inbox, towpath_keys")
            consume(self._bench, program, load)
            [(claims, first)] = db.execute("SELECT count(*), min(claimed_at) FROM towpath_inbox")
            [(entries, balance, last)] = db.execute(
                "SELECT sum(entries), sum(balance), max(changed_at) FROM accounts"
            )
        expect("Claims", claims, load.records)
        expect("Entries", entries, load.records)
        expect("The balance", balance, load.total_amount)
        return load.records / (last - first).total_seconds()


@contextmanager
def empty_accounts(bench: Bench) -> Iterator[Accounts]:
    yield Accounts(bench)
