"""Stands in for a process's death: from one point on, nothing that it does takes effect."""

import copy
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from towpath.consumer import Consumer, Handler
from towpath.context import BatchContext
from towpath.stores.database import Database, Session


class Crash(Exception):
    pass


class Fuse:
    def __init__(self) -> None:
        self.points: list[str] = []
        """Every point at which the process could have died so far."""
        self.blow_at: int | None = None
        self.is_blown = False
        self._last = ""  # The record whose handler ran last.
        self.has_work_to_commit = False
        self.is_nested = False
        """Whether a transaction ended without committing, being inside one of the test's."""

    def reach(self, point: str) -> None:
        if not self.is_blown:
            self.points.append(point.format(self._last))
            self.is_blown = len(self.points) - 1 == self.blow_at
        self.check()

    def check(self) -> None:
        if self.is_blown:
            raise Crash

    def around_consumer(self, consumer: Consumer, database: Database | None) -> Consumer:
        fused = copy.copy(consumer)
        handlers = {handler: self._around_handler(handler) for handler in consumer.all_handlers}
        fused.handlers = {name: handlers[handler] for name, handler in consumer.handlers.items()}
        fused.tombstone_handler = (
            consumer.tombstone_handler and handlers[consumer.tombstone_handler]
        )
        fused.database = database and _FusedDatabase(database, self)
        return fused

    def _around_handler(self, handler: Handler) -> Handler:
        def before(ctx: Any) -> None:
            record = ctx.records[0] if isinstance(ctx, BatchContext) else ctx
            self._last = f"{record.topic}[{record.partition}]@{record.offset}"
            self.reach("before the handler of {}")
            self.has_work_to_commit = True

        @functools.wraps(handler.function)
        def plain(*arguments: Any) -> Any:
            before(arguments[-1])
            returned = handler.function(*arguments)
            self.reach("after the handler of {}")
            return returned

        @functools.wraps(handler.function)
        async def on_the_loop(*arguments: Any) -> None:
            before(arguments[-1])
            await handler.function(*arguments)
            self.reach("after the handler of {}")

        return replace(handler, function=on_the_loop if handler.is_async else plain)


class _FusedDatabase(Database):
    def __init__(self, database: Database, fuse: Fuse) -> None:
        self._database, self._fuse = database, fuse

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        fuse = self._fuse
        fuse.has_work_to_commit = False

        def committed() -> None:
            fuse.is_nested = False
            if fuse.has_work_to_commit:
                fuse.reach("after the database commit of {}")

        async with self._database.transaction() as session:
            is_hooked = session.on_commit(committed)
            yield session
            fuse.check()
            if fuse.has_work_to_commit:
                fuse.reach("before the database commit of {}")
            fuse.is_nested = True
        if not is_hooked:
            committed()

    def for_async(self) -> Database | None:
        database = self._database.for_async()
        return database and _FusedDatabase(database, self._fuse)

    def close(self) -> None:
        self._database.close()
