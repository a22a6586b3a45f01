"""What a handler is told about its record, beside the payload."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

_TRACEPARENT = re.compile(
    rb"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})"
)


class TraceContext(NamedTuple):
    """A record's W3C trace context."""

    trace_id: str
    parent_id: str
    sampled: bool
    traceparent: str
    tracestate: str | None


class Context(msgspec.Struct, eq=False, gc=False):
    """Everything here is worked out when it is asked for, so what a handler ignores is free.

    A retried or replayed record shows the place and time at which it was first read.
    """

    @property
    @abstractmethod
    def topic(self) -> str: ...

    @property
    @abstractmethod
    def partition(self) -> int: ...

    @property
    @abstractmethod
    def offset(self) -> int: ...

    @property
    @abstractmethod
    def key(self) -> bytes | None: ...

    @property
    @abstractmethod
    def timestamp(self) -> datetime | None: ...

    @property
    @abstractmethod
    def group(self) -> str: ...

    @property
    @abstractmethod
    def headers(self) -> Sequence[tuple[str, bytes | None]]:
        """The record's own headers, in order, with any duplicates."""

    @property
    @abstractmethod
    def attempt(self) -> int:
        """1 at first. Blocking retries count from 1 again in a new process."""

    @property
    @abstractmethod
    def event_id(self) -> str | None: ...

    @property
    @abstractmethod
    def event_type(self) -> str | None: ...

    @property
    @abstractmethod
    def idempotency_key(self) -> str:
        """A UUID that is the same at every delivery of this event to this consumer."""

    @property
    @abstractmethod
    def db(self) -> Any:
        """The connection whose transaction holds this record's claim: psycopg's `Connection` or
        `AsyncConnection`, or Django's. The runtime commits it."""

    @abstractmethod
    def publish(
        self,
        topic: str,
        value: Any,
        *,
        key: bytes | str | None = None,
        headers: Mapping[str, bytes | str | None] | Iterable[tuple[str, bytes | str | None]] = (),
    ) -> None:
        """Sends a record if the handler succeeds. This one settles only once the broker has it.

        A value that is not bytes, text or None is sent as JSON. It returns at once, in an async
        handler too.
        """

    def header(self, name: str) -> bytes | None:
        """The last value under this name."""
        return next((value for key, value in reversed(self.headers) if key == name), None)

    @property
    def trace(self) -> TraceContext | None:
        found = _TRACEPARENT.fullmatch(self.header("traceparent") or b"")
        if found is None:
            return None
        state = self.header("tracestate")
        return TraceContext(
            trace_id=found[1].decode(),
            parent_id=found[2].decode(),
            sampled=bool(int(found[3], 16) & 1),
            traceparent=found[0].decode(),
            tracestate=state.decode(errors="replace") if state else None,
        )


class BatchContext:
    """What a batch handler is told. `records[i]` is the context of `events[i]`."""

    def __init__(self, records: Sequence[Context]) -> None:
        self.records = records
        self.failed: dict[int, BaseException] = {}

    @property
    def db(self) -> Any:
        """The connection of the batch's one transaction."""
        return self.records[0].db

    def fail(self, index: int, error: BaseException) -> None:
        """Names `events[index]` as failed. If the handler then returns, the others count as
        handled, but for those that must wait behind it, which come again."""
        self.failed[range(len(self.records))[index]] = error
