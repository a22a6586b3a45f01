"""Calls the handlers of some opened records, one by one or in batches, up to the first failure."""

from collections.abc import Awaitable, Iterable, Iterator
from itertools import groupby, islice
from time import perf_counter
from typing import Any

from towpath.consumer import Consumer, Handler
from towpath.context import BatchContext
from towpath.definition import Definition
from towpath.runtime.classify import classify
from towpath.runtime.record import Record
from towpath.runtime.result import Failure, Result, halves
from towpath.runtime.routing import Crowded, Opened, Route
from towpath.stores.database import Session
from towpath.wire.report import BUCKETS

_QUICK = BUCKETS[0]


class Calls:
    def __init__(self, consumer: Consumer, definition: Definition) -> None:
        self._rules = consumer.classifications
        self._policy = definition.error_handling
        self._ordering = definition.ordering
        self._is_async = consumer.is_async
        self.has_batches = any(handler.batch for handler in consumer.all_handlers)

    async def run(
        self,
        records: list[Record],
        cursor: Iterator[Record],
        opened: Opened,
        session: Session | None = None,
    ) -> Result:
        result = Result()
        for batched, start, end in self._runs(opened.routes):
            routes, events = opened.routes[start:end], opened.events[start:end]
            if batched:
                batch = list(islice(cursor, end - start))
                result.drawn += batch
                await self._batch(list(_lent(session, batch)), routes, events, result)
            else:
                reached = await self._each(_lent(session, cursor), routes, events, result)
                result.drawn += records[start : start + reached + len(result.failures)]
                result.done += records[start : start + reached]
                result.routes += routes[:reached]
            if result.pieces or result.failures:
                break
        for record in result.drawn if session else ():
            record.session = None
        return result

    def _runs(self, routes: list[Route]) -> Iterator[tuple[bool, int, int]]:
        """Neighbours that go to one batch handler, or that go one by one. A record that needs no
        handler stays with its neighbours, so as not to split their batch."""
        if not self.has_batches or (routes and routes.count(routes[0]) == len(routes)):
            yield bool(routes and _batch_handler(routes[0])), 0, len(routes)
            return
        takers: list[Handler | None] = []
        for route in routes:
            takers.append(takers[-1] if takers and not route.handler else _batch_handler(route))
        start = 0
        for taker, run in groupby(takers):
            end = start + len(list(run))
            yield taker is not None, start, end
            start = end

    async def _each(
        self, cursor: Iterable[Record], routes: list[Route], events: list[Any], result: Result
    ) -> int:
        """Counts the records that succeeded."""
        reached = 0
        before = perf_counter()
        try:
            # The cursor comes last, so that no record is drawn from it that is not then run.
            for route, event, record in zip(routes, events, cursor):  # noqa: B905
                if (pending := route.call(event, record)) is not None:
                    await self._awaitable(pending)
                reached += 1
                now = perf_counter()
                if now - before > _QUICK:
                    result.slow.append((route, now - before, 1))
                before = now
        except BaseException as error:  # Even `sys.exit()` in a handler is one record's failure.
            result.slow.append((route, perf_counter() - before, 1))
            result.failures.append(self._failure(record, route, error))
        return reached

    def _awaitable(self, returned: Any) -> Any:
        if self._is_async:
            return returned
        if isinstance(returned, Awaitable):
            raise TypeError("A plain handler returned an awaitable. Declare it with `async def`.")
        return _nothing()

    async def _batch(
        self, records: list[Record], routes: list[Route], events: list[Any], result: Result
    ) -> None:
        if not records:
            return
        route, given = routes[0], records
        if routes.count(route) < len(routes):
            events = [event for event, r in zip(events, routes, strict=True) if r.handler]
            given = [record for record, r in zip(records, routes, strict=True) if r.handler]
        ctx = BatchContext(tuple(given))
        before = perf_counter()
        try:
            if (pending := route.call(events, ctx)) is not None:
                await self._awaitable(pending)
        except BaseException as error:
            self._batch_raised(records, self._failure(records[0], route, error), result)
            return
        finally:
            if (each := (perf_counter() - before) / len(given)) > _QUICK:
                result.slow.append((route, each, len(given)))
        if ctx.failed:
            errors = {given[index]: error for index, error in ctx.failed.items()}
            self._batch_named(records, routes, errors, result)
        else:
            result.done += records
            result.routes += routes

    def _batch_raised(self, records: list[Record], failure: Failure, result: Result) -> None:
        is_nobodys = failure.kind in ("outage", "contention") or isinstance(failure.error, Crowded)
        if len(records) == 1 or is_nobodys:
            result.failures.append(failure)
        elif not self._retry_all(records, failure, result):
            result.pieces = halves(records)

    def _batch_named(
        self,
        records: list[Record],
        routes: list[Route],
        errors: dict[Record, BaseException],
        result: Result,
    ) -> None:
        blocked: set[object] = set()
        if self._policy.batch_policy == "retry-all":
            for record, error in errors.items():
                if self._retry_all(records, self._failure(record, routes[0], error), result):
                    return
        for record, route in zip(records, routes, strict=True):
            if (lane := self._lane(record)) in blocked:
                continue
            if record in errors:
                result.failures.append(self._failure(record, route, errors[record]))
                blocked.add(lane)
            else:
                result.done.append(record)
                result.routes.append(route)

    def _retry_all(self, records: list[Record], failure: Failure, result: Result) -> bool:
        attempts = max(record.attempt for record in records)
        policy = self._policy
        if policy.batch_policy != "retry-all" or attempts >= policy.max_attempts:
            return False
        if failure.kind != "retryable":
            return False
        result.failures += [failure._replace(record=record) for record in records]
        result.together = True
        return True

    def _lane(self, record: Record) -> object:
        """Within a batch, what follows a failure in its lane must wait for it."""
        if self._policy.batch_policy == "stop-at-failure":
            return "all"
        if not self._ordering.is_declared:
            return record
        return record.key if self._ordering.effective_scope == "key" else "all"

    def _failure(self, record: Record, route: Route, error: BaseException) -> Failure:
        return Failure(record, route, error, classify(error, self._rules))


def _lent(session: Session | None, records: Iterable[Record]) -> Iterable[Record]:
    """Gives each record its `ctx.db` as it is drawn."""

    def lend(record: Record) -> Record:
        record.session = session
        return record

    return map(lend, records) if session else records


async def _nothing() -> None:
    pass


def _batch_handler(route: Route) -> Handler | None:
    return route.handler if route.handler and route.handler.batch else None
