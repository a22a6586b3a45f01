"""The service's own database: its accounts, and what they should hold."""

import subprocess
from collections import defaultdict
from typing import NamedTuple

import psycopg

from tests.chaos.fleet import TOWPATH
from tests.chaos.workload import ACCOUNTS

FACTOR, MODULUS = 1_000_003, 2**31 - 1


class Account(NamedTuple):
    entries: int = 0
    balance: int = 0
    fold: int = 0
    """Of the sequence numbers as they were applied. Another order gives another value."""

    def after(self, event):
        fold = (self.fold * FACTOR + event.sequence) % MODULUS
        return Account(self.entries + 1, self.balance + event.amount, fold)


def due(events):
    """The accounts, had each event been applied once and in order."""
    distinct = {(e.account, e.sequence): e for e in events if e.kind != "undecodable"}
    accounts = defaultdict(Account)
    for (name, _), event in sorted(distinct.items()):
        accounts[name] = accounts[name].after(event)
    return accounts


class Books:
    def __init__(self, postgres):
        self._url = postgres.create_database()
        self.environment = {"TOWPATH_DATABASE_URL": self._url}
        subprocess.run(
            [TOWPATH, "migrate"], env=self.environment, check=True, stdout=subprocess.DEVNULL
        )
        self._query(
            "CREATE TABLE accounts (id text PRIMARY KEY, entries bigint, balance bigint, "
            "fold bigint) WITH (fillfactor = 10)"
        )
        self._query("INSERT INTO accounts SELECT unnest(%s::text[]), 0, 0, 0", ACCOUNTS)

    def accounts(self):
        return {name: Account(*rest) for name, *rest in self._query("SELECT * FROM accounts")}

    def parked(self):
        return self._query("SELECT key, sequence FROM towpath_parked ORDER BY 1, 2")

    def _query(self, sql, *parameters):
        with psycopg.connect(self._url, autocommit=True) as db:
            cursor = db.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None
