"""For a service that uses Django: add this to INSTALLED_APPS, and pass a `DjangoDatabase` to the
`Consumer`. Nothing else in `towpath` imports Django."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction

from towpath.stores.database import Database, Rows, Session

__all__ = ["DjangoDatabase"]

_IN_TRANSACTION = 2  # libpq's PQTRANS_INTRANS, under either version of psycopg.


class _Session(Session):
    def __init__(self, connection: Any) -> None:
        self.handle = connection

    async def query(self, sql: str, *parameters: Any) -> Rows:
        with self.handle.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else ()

    @property
    def is_intact(self) -> bool:
        if self.handle.needs_rollback or self.handle.closed_in_transaction:
            return False
        return bool(self.handle.connection.info.transaction_status == _IN_TRANSACTION)

    def on_commit(self, callback: Callable[[], None]) -> bool:
        self.handle.on_commit(callback)
        return True


class DjangoDatabase(Database):
    """Each worker thread's own Django connection, so that ORM writes share the transaction."""

    def __init__(self, alias: str = DEFAULT_DB_ALIAS) -> None:
        self._alias = alias

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        connection = connections[self._alias]
        if connection.connection and not (connection.in_atomic_block or connection.is_usable()):
            connection.close()
        with transaction.atomic(self._alias):
            yield _Session(connection)

    def close(self) -> None:
        """Only this thread's: the others' end with their threads."""
        if not connections[self._alias].in_atomic_block:
            connections[self._alias].close()
