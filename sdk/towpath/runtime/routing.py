"""Decodes each record, and finds the handler that takes it."""

import asyncio
import operator
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

from towpath.consumer import Consumer, Handler
from towpath.definition import Definition
from towpath.errors import Reject, SetupError, Unhandled
from towpath.payloads.codec import Codec, Raw
from towpath.runtime.record import Record
from towpath.wire.report import Outcome

OTHER = "other"
"""The label of every event type that no handler names. Payloads must not invent label values."""


class Crowded(Exception):
    """Not a failure: the handler is at its concurrency limit, so the record waits its turn."""

    def __init__(self, slots: "Slots") -> None:
        self.slots = slots


class Slots:
    """A handler's own concurrency limit. A worker never waits for one: it would keep the other
    handlers from running."""

    def __init__(self, size: int) -> None:
        self.free = size
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self.free:
                raise Crowded(self)
            self.free -= 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.free += 1


@dataclass(frozen=True, eq=False, slots=True)
class Route:
    label: str
    call: Callable[[Any, Any], Any] = lambda event, ctx: None
    handler: Handler | None = None
    """None for a record that settles without a handler."""
    decode: Callable[[Raw], Any] = lambda record: None
    outcome: Outcome = "skipped"


class Opened(NamedTuple):
    """The records up to the first that could not be opened, and why that one could not."""

    routes: list[Route]
    events: list[Any]
    error: Exception | None = None


_SKIP = Route(OTHER)


class Router:
    def __init__(self, consumer: Consumer, definition: Definition, codec: Codec) -> None:
        _check(consumer, definition, codec)
        self._codec = codec
        self._policy = definition.payload
        calls = {h: _callable(h, consumer) for h in consumer.all_handlers}
        self._routes = {
            event_type: Route(
                event_type or OTHER, calls[h], h, codec.decoder(h.payload_type()), "applied"
            )
            for event_type, h in consumer.handlers.items()
        }
        self._tombstone = _SKIP
        if handler := consumer.tombstone_handler:
            self._tombstone = Route("tombstone", calls[handler], handler, outcome="applied")
        self._needs_facts = bool(
            self._routes.keys() - {None} or self._policy.min_version or codec.has_envelope
        )
        self._bulk: dict[Route, Any] = {
            self._routes[event_type]: codec.value_decoder(handler.payload_type())
            for event_type, handler in consumer.handlers.items()
        }
        """For each route, the decoder that needs only a value."""
        # With tables, all the facts are read anyway, and the type is among them.
        is_slow = self._needs_facts and (definition.needs_tables or self._policy.min_version)
        if is_slow or not all(self._bulk.values()):
            self._bulk = {}
        elif self._policy.unknown_types == "skip":
            self._bulk[_SKIP] = _SKIP.decode

    def open(self, records: Sequence[Record]) -> Opened:
        if self._bulk:
            try:
                if opened := self._open_all([record.message.value() for record in records]):
                    return opened
            except Exception:
                pass  # Going one by one finds the record, and its policy.
        routes: list[Route] = []
        events = []
        for record in records:
            try:
                route = self._route(record)
                events.append(route.decode(record))
            except Exception as error:
                return Opened(routes, events, error)
            routes.append(route)
        return Opened(routes, events)

    def _open_all(self, values: list[Any]) -> Opened | None:
        """Raises or gives None for anything out of the ordinary."""
        if not self._needs_facts:
            route = self._routes[None]
            return Opened([route] * len(values), list(map(self._bulk[route], values)))
        types = self._codec.types_of(values)
        if types is None or None in types:
            return None
        routes = list(map(self._routes.get, types, repeat(self._routes.get(None, _SKIP))))
        return Opened(routes, list(map(operator.call, map(self._bulk.__getitem__, routes), values)))

    def label(self, record: Record) -> str:
        """For a record that could not be opened."""
        try:
            event_type = record.facts.type if self._needs_facts else None
        except Exception:
            return OTHER
        return event_type if event_type and event_type in self._routes else OTHER

    def _route(self, record: Record) -> Route:
        policy = self._policy
        if self._codec.is_tombstone(record):
            if policy.tombstones == "dead-letter":
                raise Unhandled("The record is a tombstone.")
            return self._tombstone
        if not self._needs_facts:
            return self._routes[None]
        facts = record.facts
        route = self._routes.get(facts.type) or self._routes.get(None)
        if route is None:
            if facts.type is None:
                raise _no("type")
            return _skip(policy.unknown_types, f"No handler takes the event type {facts.type!r}.")
        if policy.min_version:
            if facts.version is None:
                raise _no("version")
            if facts.version < policy.min_version:
                why = f"Version {facts.version} is older than {policy.min_version}."
                return _skip(policy.old_versions, why)
        return route


def _skip(policy: str, why: str) -> Route:
    if policy != "skip":
        raise Unhandled(why)
    return _SKIP


def _no(fact: str) -> Reject:
    """Never skipped: a wrong path in the definition would otherwise drop every record."""
    return Unhandled(
        f"The event has no {fact}. If it is elsewhere, set `payload.event{fact.title()}`."
    )


def _callable(handler: Handler, consumer: Consumer) -> Callable[[Any, Any], Any]:
    """The handler as the pipeline calls it: with two arguments, and within its limit."""
    function = handler.function

    def on_tombstone(_: None, ctx: Any) -> Any:
        return function(ctx)

    direct = on_tombstone if handler is consumer.tombstone_handler else function

    def off_the_loop(event: Any, ctx: Any) -> Any:
        return asyncio.to_thread(direct, event, ctx)

    call = off_the_loop if consumer.is_async and not handler.is_async else direct
    if handler.concurrency is None:
        return call
    slots = Slots(handler.concurrency)

    def limited(event: Any, ctx: Any) -> Any:
        with slots:
            return call(event, ctx)

    async def limited_async(event: Any, ctx: Any) -> None:
        with slots:
            await call(event, ctx)

    return limited_async if consumer.is_async else limited


def _check(consumer: Consumer, definition: Definition, codec: Codec) -> None:
    payload = definition.payload
    if not consumer.handlers:
        raise SetupError(f"{consumer.name} has no handler. Add one with `@consumer.on(...)`.")
    if consumer.handlers.keys() - {None} and not codec.knows_types:
        raise SetupError(
            "Handlers name event types, but the definition does not say where a record's type "
            "is. Set `payload.eventType`."
        )
    if (payload.tombstones == "handle") != bool(consumer.tombstone_handler):
        raise SetupError(
            "`payload.tombstones: handle` in the definition and `@consumer.on_tombstone` in the "
            "code go together. Add the one that is missing."
        )
