"""The database at `TOWPATH_DATABASE_URL`, through psycopg, plain and async."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from towpath.errors import SetupError
from towpath.stores.database import Database, Rows, Session
from towpath.stores.pipelining import AsyncConnection, Backlog, Connection, RunAgain

_DEFAULTS = {
    "application_name": "towpath",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class _Session(Session):
    def __init__(self, connection: Any) -> None:
        self.handle = connection
        connection.backlog = Backlog()

    async def query(self, sql: str, *parameters: Any) -> Rows:
        cursor = self._execute(sql, parameters)
        return cursor.fetchall() if cursor.rownumber is not None else ()

    def _execute(self, sql: str, parameters: Sequence[Any]) -> Any:
        """Never prepared: a plan that was kept while a table was empty scans it once it is full."""
        cursor = self.handle.cursor(row_factory=tuple_row)
        return cursor.execute(sql, parameters or None, prepare=False)

    def hold_writes(self) -> None:
        self.handle.backlog.is_open = True

    async def catch_up(self) -> bool:
        backlog = self.handle.backlog
        backlog.is_open = False
        if backlog.writes:
            with suppress(Exception, RunAgain):  # A handler will meet it when it runs again.
                await self.handle.catch_up()
        return not (backlog.is_spoilt or backlog.writes)

    @property
    def is_intact(self) -> bool:
        return bool(self.handle.pgconn.transaction_status == TransactionStatus.INTRANS)


class _AsyncSession(_Session):
    async def query(self, sql: str, *parameters: Any) -> Rows:
        cursor = await self._execute(sql, parameters)
        return await cursor.fetchall() if cursor.rownumber is not None else ()


class Postgres(Database):
    """A transaction has a connection to itself, so there are as many as handlers run at once."""

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url)}
        except psycopg.ProgrammingError:
            # The parser's message would quote the password.
            message = "The database's address must look like postgresql://user:password@host/name."
            raise SetupError(message) from None
        self._url = url
        self._idle: list[Any] = []

    def for_async(self) -> Database:
        return _AsyncPostgres(self._url)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        connection = None
        try:
            async with AsyncExitStack() as stack:
                try:
                    connection = self._idle.pop()
                    session = await self._begin(connection, stack)
                except (IndexError, psycopg.OperationalError):
                    connection = await self._connect()
                    session = await self._begin(connection, stack)
                yield session
        finally:
            if connection and connection.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(connection)
            elif connection:
                connection.pgconn.finish()

    def close(self) -> None:
        with suppress(IndexError):  # Another thread may take the last at any moment.
            while True:
                self._idle.pop().pgconn.finish()

    async def _connect(self) -> Any:
        return Connection.connect(autocommit=True, **self._settings)

    async def _begin(self, connection: Any, stack: AsyncExitStack) -> Session:
        stack.enter_context(connection.transaction())
        return _Session(connection)


class _AsyncPostgres(Postgres):
    async def _connect(self) -> Any:
        return await AsyncConnection.connect(autocommit=True, **self._settings)

    async def _begin(self, connection: Any, stack: AsyncExitStack) -> Session:
        await stack.enter_async_context(connection.transaction())
        return _AsyncSession(connection)
