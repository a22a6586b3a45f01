"""A record on its way through the runtime. To a handler, it is the `Context`."""

import operator
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from confluent_kafka import Message

from towpath.context import Context
from towpath.errors import SetupError, Undecodable
from towpath.names import check_topic
from towpath.payloads.codec import Codec, Facts
from towpath.runtime.outbox import Outbox, Outgoing, as_bytes, as_headers
from towpath.stores.database import Session
from towpath.wire.headers import Headers, Stamp, without_stamp

Address = tuple[str, int]
"""A topic and a partition."""
Place = tuple[str, int, int]
"""A topic, a partition and an offset."""

_KEY_NAMESPACE = uuid.UUID("7d1f0c0e-5b1a-4c58-9c57-0b6f1f7a3e42")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_STAMP = Stamp()

# A header name that is not UTF-8 can crash the interpreter when `headers()` is called from a warm
# call site. Through `methodcaller` it only raises.
_read_headers = operator.methodcaller("headers")


@dataclass(frozen=True, slots=True)
class Source:
    """What the records of one partition have in common."""

    consumer: str
    group: str
    topic: str
    topic_id: str
    partition: int
    role: Literal["source", "retry", "replay"]
    codec: Codec
    outbox: Outbox
    is_backfill: bool = False

    @property
    def address(self) -> Address:
        return self.topic, self.partition

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]"


class Record(Context):
    """Not tracked by the garbage collector, so it must hold nothing that leads back to it."""

    message: Message
    source: Source
    position: int
    """The offset in `source`; for a retried or replayed record, `offset` is its origin's. One
    that comes back from parking has its row's id here, negated."""
    failures: int = 0
    failed_at: float | None = None
    failing_since: float | None = None
    budgeted: bool = False
    """Whether the breaker has allowed it to be dead-lettered."""
    skipped: bool = False
    """Whether an operator has asked for it to be got out of the way."""
    passes_gap: bool = False
    """Whether that was for a gap before it, which it may now pass."""
    is_abandoned: bool = False
    """Whether the call that has it was given up on."""
    headers_lost: bool = False
    session: Session | None = None
    _facts: Facts | None = None
    _stamp: Stamp | None = None

    def __repr__(self) -> str:
        return f"{self.source}@{self.place}"

    @property
    def is_unparked(self) -> bool:
        return self.position < 0

    @property
    def place(self) -> int:
        """The offset in `source` that people know it by."""
        return self.offset if self.is_unparked else self.position

    @property
    def coordinates(self) -> Place:
        return *self.source.address, self.place

    @property
    def value(self) -> bytes | None:
        return self.message.value()

    @property
    def key(self) -> bytes | None:
        return self.message.key()

    @property
    def group(self) -> str:
        return self.source.group

    @property
    def attempt(self) -> int:
        return self.failures + 1

    @property
    def facts(self) -> Facts:
        if self._facts is None:
            self._facts = self.source.codec.facts(self)
        return self._facts

    @property
    def event_id(self) -> str | None:
        return self.facts.id

    @property
    def event_type(self) -> str | None:
        return self.facts.type

    @property
    def identity(self) -> str:
        """What tells this event from all others: its id, or failing that its origin."""
        facts = self.facts
        if facts.id is not None:
            source = facts.source
            return f"ce:{len(source)}:{source}:{facts.id}" if source else f"id:{facts.id}"
        topic_id = self.origin.origin_topic_id or ""
        return f"at:{self.topic}:{topic_id}:{self.partition}:{self.offset}"

    @property
    def idempotency_key(self) -> str:
        return str(uuid.uuid5(_KEY_NAMESPACE, f"{self.source.consumer}/{self.identity}"))

    @property
    def db(self) -> Any:
        if self.session is None:
            raise SetupError(
                "`ctx.db` needs `effect: database` in the definition, and TOWPATH_DATABASE_URL. "
                "It lasts until the handler returns."
            )
        return self.session.handle

    def publish(
        self,
        topic: str,
        value: Any,
        *,
        key: bytes | str | None = None,
        headers: Mapping[str, bytes | str | None] | Iterable[tuple[str, bytes | str | None]] = (),
    ) -> None:
        output = Outgoing(check_topic(topic), as_bytes(key), as_bytes(value), as_headers(headers))
        self.source.outbox.add(self, output)

    def raw_headers(self) -> Headers:
        try:
            return _read_headers(self.message) or []
        except (SystemError, UnicodeDecodeError):
            self.message.set_headers([])
            self.headers_lost = True
            return []

    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]]:
        headers = self.raw_headers()
        if self.headers_lost:
            raise Undecodable("The name of one of the record's headers is not UTF-8.")
        return headers if self.source.role == "source" else without_stamp(headers)

    @property
    def stamp(self) -> Stamp:
        """Our headers. On a source topic anyone may have written them, so there they are not."""
        if self._stamp is None:
            ours = self.source.role != "source"
            self._stamp = Stamp.read(self.raw_headers()) if ours else _NO_STAMP
        return self._stamp

    @property
    def origin(self) -> Stamp:
        """A stamp whose origin fields are filled in."""
        if self.stamp.origin_offset is not None:
            return self.stamp
        milliseconds = self.message.timestamp()[1]
        return Stamp(
            origin_topic=self.source.topic,
            origin_topic_id=self.source.topic_id,
            origin_partition=self.source.partition,
            origin_offset=self.position,
            origin_timestamp=milliseconds if milliseconds >= 0 else None,
            replay=self.stamp.replay,
            replay_item=self.stamp.replay_item,
        )

    @property
    def topic(self) -> str:
        return self.stamp.origin_topic or self.source.topic

    @property
    def partition(self) -> int:
        origin = self.stamp.origin_partition
        return self.source.partition if origin is None else origin

    @property
    def offset(self) -> int:
        origin = self.stamp.origin_offset
        return self.position if origin is None else origin

    @property
    def timestamp(self) -> datetime | None:
        milliseconds = self.origin.origin_timestamp
        try:
            return None if milliseconds is None else _EPOCH + timedelta(milliseconds=milliseconds)
        except OverflowError:
            return None
