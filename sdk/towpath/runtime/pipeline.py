"""Takes a job's records through decoding and their handlers, up to the first failure.

It is one coroutine for plain and async handlers alike. With plain ones it never suspends, so a
thread can run it to its end without an event loop.
"""

from collections import Counter
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from time import perf_counter
from typing import Any, NamedTuple

from towpath.consumer import Consumer, FailureKind, Handler
from towpath.context import BatchContext
from towpath.definition import Definition
from towpath.payloads.codec import Codec
from towpath.runtime.classify import classify
from towpath.runtime.record import Record
from towpath.runtime.routing import Crowded, Route, Router
from towpath.wire.report import BUCKETS

_QUICK = BUCKETS[0]


class Failure(NamedTuple):
    record: Record
    route: Route
    error: BaseException
    kind: FailureKind


@dataclass(slots=True)
class Result:
    """A job's records that are neither done nor failed were not run."""

    done: list[Record] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    """The route of each done record."""
    failures: list[Failure] = field(default_factory=list)
    together: bool = False
    """Whether the failures are one batch, to be retried as one."""
    slow: list[tuple[Route, float, int]] = field(default_factory=list)
    """Calls beyond the histogram's first bucket: the seconds for each record, and how many."""

    def tally(self) -> Counter[Route]:
        routes = self.routes
        if routes and routes.count(routes[0]) == len(routes):
            return Counter({routes[0]: len(routes)})
        return Counter(routes)


Pieces = Sequence[list[Record]]
"""Records to be run again in these smaller groups, to find the one that fails alone."""


class Pipeline:
    def __init__(self, consumer: Consumer, definition: Definition, codec: Codec) -> None:
        self._router = Router(consumer, definition, codec)
        self._rules = consumer.classifications
        self._policy = definition.error_handling
        self._ordering = definition.ordering
        self._is_async = consumer.is_async
        self.has_batches = any(handler.batch for handler in consumer.all_handlers)

    @property
    def is_stepwise(self) -> bool:
        """Whether each record's effect is durable before the next one starts."""
        return not self.has_batches

    async def run(self, records: list[Record], cursor: Iterator[Record]) -> Result:
        """Never raises for anything that a record or a handler does."""
        result = Result()
        await self._work(records, cursor, result)
        return result

    async def _work(self, records: list[Record], cursor: Iterator[Record], result: Result) -> None:
        for piece in await self._attempt(records, cursor, result):
            if not result.failures:
                await self._work(piece, iter(piece), result)

    async def _attempt(
        self, records: list[Record], cursor: Iterator[Record], result: Result
    ) -> Pieces:
        routes, events, error = self._router.open(records)
        for batched, start, end in self._runs(routes):
            if batched:
                batch = list(islice(cursor, end - start))
                pieces = await self._batch(batch, routes[start:end], events[start:end], result)
            else:
                pieces = await self._each(records, cursor, routes, events, start, end, result)
            if pieces or result.failures:
                return pieces
        if error and (record := next(cursor, None)) is not None:
            result.failures.append(self._failure(record, Route(self._router.label(record)), error))
        return ()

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
        self,
        records: list[Record],
        cursor: Iterator[Record],
        routes: list[Route],
        events: list[Any],
        start: int,
        end: int,
        result: Result,
    ) -> Pieces:
        reached = start
        before = perf_counter()
        try:
            # The cursor comes last, so that no record is drawn from it that is not then run.
            for route, event, record in zip(routes[start:end], events[start:end], cursor):  # noqa: B905
                if (pending := route.call(event, record)) is not None:
                    await self._finish(pending)
                reached += 1
                now = perf_counter()
                if now - before > _QUICK:
                    result.slow.append((route, now - before, 1))
                before = now
        except BaseException as error:  # Even `sys.exit()` in a handler is one record's failure.
            result.slow.append((route, perf_counter() - before, 1))
            result.failures.append(self._failure(record, route, error))
        result.done += records[start:reached]
        result.routes += routes[start:reached]
        return ()

    async def _finish(self, pending: Any) -> None:
        if self._is_async:
            await pending
        elif isinstance(pending, Awaitable):
            raise TypeError("A plain handler returned an awaitable. Declare it with `async def`.")

    async def _batch(
        self, records: list[Record], routes: list[Route], events: list[Any], result: Result
    ) -> Pieces:
        if not records:
            return ()
        route, given = routes[0], records
        if routes.count(route) < len(routes):
            events = [event for event, r in zip(events, routes, strict=True) if r.handler]
            given = [record for record, r in zip(records, routes, strict=True) if r.handler]
        ctx = BatchContext(tuple(given))
        before = perf_counter()
        try:
            if (pending := route.call(events, ctx)) is not None:
                await self._finish(pending)
        except BaseException as error:
            return self._batch_raised(records, self._failure(records[0], route, error), result)
        finally:
            if (each := (perf_counter() - before) / len(given)) > _QUICK:
                result.slow.append((route, each, len(given)))
        if ctx.failed:
            errors = {given[index]: error for index, error in ctx.failed.items()}
            self._batch_named(records, routes, errors, result)
        else:
            result.done += records
            result.routes += routes
        return ()

    def _batch_raised(self, records: list[Record], failure: Failure, result: Result) -> Pieces:
        if len(records) == 1 or failure.kind == "outage" or isinstance(failure.error, Crowded):
            result.failures.append(failure)
        elif not self._retry_all(records, failure, result):
            half = len(records) // 2
            return records[:half], records[half:]
        return ()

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
        # The application's rules are for its handlers' exceptions, not for the runtime's own.
        return Failure(record, route, error, classify(error, self._rules if route.handler else ()))


def _batch_handler(route: Route) -> Handler | None:
    return route.handler if route.handler and route.handler.batch else None
