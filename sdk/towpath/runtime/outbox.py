"""Holds what handlers publish until their record has succeeded, so a failed one sends nothing."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import pydantic

from towpath.wire.headers import Headers

if TYPE_CHECKING:
    from towpath.runtime.record import Record

IDEMPOTENCY_HEADER = "idempotency-key"
_TRACE_HEADERS = ("traceparent", "tracestate")


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers


Held = list[tuple["Record", Outgoing]]


class Outbox:
    def __init__(self) -> None:
        self._held: dict[Record, list[Outgoing]] = {}  # Each entry is touched by one worker.
        self.is_used = False

    def add(self, record: "Record", outgoing: Outgoing) -> None:
        self.is_used = True
        earlier = len(self._held.get(record, ()))
        key = record.idempotency_key + (f".{earlier}" if earlier else "")
        ours: Headers = [(IDEMPOTENCY_HEADER, key.encode())]
        ours += [(name, value) for name in _TRACE_HEADERS if (value := record.header(name))]
        # A forwarded idempotency key would stand for the input, not for this output.
        theirs = [header for header in outgoing.headers if header[0] != IDEMPOTENCY_HEADER]
        named = {name for name, _ in theirs}
        headers = theirs + [header for header in ours if header[0] not in named]
        self._held.setdefault(record, []).append(outgoing._replace(headers=headers))

    def take(self, records: Iterable["Record"]) -> Held:
        if not self._held:
            return []
        return [(record, output) for record in records for output in self._held.pop(record, ())]


def as_headers(headers: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> Headers:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    # Encoding the name here makes a bad one the handler's failure, not the producer's.
    return [(name.encode().decode(), as_bytes(value)) for name, value in pairs]


def as_bytes(value: Any) -> bytes | None:
    """Bytes and None stay as they are, text becomes UTF-8, and all else JSON."""
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump_json(by_alias=True).encode()
    return msgspec.json.encode(value)
