"""psycopg connections that hold a handler's repeated writes back, and send many in one round trip.

Whatever else uses the connection sends them first, so the server sees every statement in order.

psycopg's own pipeline will not do. It sends statements as they come, and the server does not count
a session as idle until the pipeline ends: a process that froze there would keep its locks for
ever. Here a whole pipeline, with its end, leaves in one write. That takes some of psycopg's private
names, which is why its version has an upper bound.
"""

from typing import Any, NamedTuple, Self

import psycopg
from psycopg import generators
from psycopg._preparing import Prepare
from psycopg.abc import PQGen
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format, TransactionStatus

_MOST_BYTES = 7500  # libpq starts to send once it has 8 KB.
_BYTES_A_STATEMENT, _BYTES_A_VALUE = 48, 6
_FEWEST_WORTHWHILE = 4
_WRITES = (b"INSERT", b"UPDATE", b"DELETE", b"MERGE")
_FINE = {ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK, ExecStatus.PIPELINE_SYNC}

# A slow statement fails here and runs again in its handler, so a hang is blamed on its own record.
_HURRY = b"""
    SELECT set_config('towpath.statement_timeout', current_setting('statement_timeout'), true),
        CASE WHEN current_setting('statement_timeout')::interval NOT BETWEEN '1ms' AND '1s'
            THEN set_config('statement_timeout', '1s', true) END
"""
_RELAX = b"""
    SELECT set_config('statement_timeout', current_setting('towpath.statement_timeout'), true)
"""


class RunAgain(BaseException):
    """Stops a handler whose transaction must run again, with nothing held back."""


class _Write(NamedTuple):
    cursor: Any
    name: bytes
    values: list[bytes | None]
    formats: list[Format]


class Backlog:
    """The writes that one transaction holds back. The connection's lock guards them."""

    def __init__(self, *, is_open: bool = False) -> None:
        self.is_open = is_open
        self.is_spoilt = False
        """Whether a handler has not met an error or a result that it should have."""
        self.writes: list[_Write] = []
        self._bytes = 0
        self._known: set[str] = set()

    def learn(self, cursor: Any, query: object) -> None:
        """Only a statement that has just proved to be a write with no rows is held next time."""
        result = cursor.pgresult
        if not (self.is_open and type(query) is str and result):
            return
        if result.status == ExecStatus.COMMAND_OK and result.command_status.startswith(_WRITES):
            self._known.add(query)

    def hold(self, cursor: Any, query: object, params: Any) -> bool:
        """Says whether it took the statement. If not, that must run in the ordinary way."""
        connection = cursor.connection
        if not (
            self.is_open
            and params
            and type(query) is str
            and query in self._known
            and not cursor.closed
            and connection._num_transactions == 1  # A nested one is there to catch errors.
            and not connection._pipeline
            and connection.pgconn.transaction_status == TransactionStatus.INTRANS
        ):
            return False
        cursor._reset()
        cursor._tx = Transformer(cursor)
        bound = cursor._convert_query(query, params)
        state, name = connection._prepared.get(bound)
        # Copies, since the handler may change a buffer after the call.
        values = [None if value is None else bytes(value) for value in bound.params]
        size = _BYTES_A_STATEMENT + sum(_BYTES_A_VALUE + len(value or b"") for value in values)
        if size > _MOST_BYTES // _FEWEST_WORTHWHILE:
            self.is_open = False
        if not self.is_open or state is not Prepare.YES or self._bytes + size > _MOST_BYTES:
            return False
        self._bytes += size
        self.writes.append(_Write(cursor, name, values, bound.formats))
        return True

    def send(self, pgconn: Any) -> PQGen[None]:
        writes, self.writes, self._bytes = self.writes, [], 0
        is_worthwhile = self.is_open and len(writes) >= _FEWEST_WORTHWHILE
        was_spoilt, self.is_spoilt, self.is_open = self.is_spoilt, True, False  # Until it is over.
        results = []
        try:
            pgconn.enter_pipeline_mode()
            pgconn.send_query_params(_HURRY, None)
            for write in writes:
                pgconn.send_query_prepared(write.name, write.values, write.formats)
            pgconn.send_query_params(_RELAX, None)
            pgconn.pipeline_sync()
            yield from generators.send(pgconn)
            for _ in range(len(writes) + 3):
                results += yield from generators.fetch_many(pgconn)
            pgconn.exit_pipeline_mode()
        except BaseException:
            pgconn.finish()  # In the middle of a pipeline, it could not even roll back.
            raise
        if was_spoilt or not _FINE.issuperset(result.status for result in results):
            raise RunAgain
        for write, result in zip(writes, results[1:-2], strict=True):
            if not write.cursor.closed:
                write.cursor._set_results([result])
        self.is_spoilt, self.is_open = False, is_worthwhile


class _Reading:
    """What a write with no rows can tell. A handler that asks gains nothing by a backlog."""

    __slots__ = ()
    connection: Any

    @property
    def rowcount(self) -> int:
        self._await_result()
        return super().rowcount  # type: ignore[misc, no-any-return]

    @property
    def statusmessage(self) -> str | None:
        self._await_result()
        return super().statusmessage  # type: ignore[misc, no-any-return]

    def _await_result(self) -> None:
        backlog = self.connection.backlog
        backlog.is_open = False
        if any(write.cursor is self for write in backlog.writes):
            self.connection.catch_up_now()


class _Cursor(_Reading, psycopg.Cursor[Any]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        backlog = self.connection.backlog
        if backlog.is_open and not any(option is not None for option in options.values()):
            with self.connection.lock:
                if backlog.hold(self, query, params):
                    return self
        backlog.learn(super().execute(query, params, **options), query)
        return self


class _AsyncCursor(_Reading, psycopg.AsyncCursor[Any]):
    async def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        backlog = self.connection.backlog
        if backlog.is_open and not any(option is not None for option in options.values()):
            async with self.connection.lock:
                if backlog.hold(self, query, params):
                    return self
        backlog.learn(await super().execute(query, params, **options), query)
        return self


class Connection(psycopg.Connection[Any]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.cursor_factory, self.backlog = _Cursor, Backlog()

    def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        """All that psycopg says to the server goes through here."""
        if self.backlog.writes:
            super().wait(self.backlog.send(self.pgconn))
        return super().wait(gen, *arguments, **options)

    def catch_up_now(self) -> None:
        with self.lock:
            self.wait(_nothing())

    async def catch_up(self) -> None:
        self.catch_up_now()


class AsyncConnection(psycopg.AsyncConnection[Any]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.cursor_factory, self.backlog = _AsyncCursor, Backlog()

    async def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        if self.backlog.writes:
            await super().wait(self.backlog.send(self.pgconn))
        return await super().wait(gen, *arguments, **options)

    def catch_up_now(self) -> None:
        """A property cannot wait without stopping the event loop."""
        self.backlog.is_spoilt = True
        raise RunAgain

    async def catch_up(self) -> None:
        async with self.lock:
            await self.wait(_nothing())


def _nothing() -> PQGen[None]:
    yield from ()
