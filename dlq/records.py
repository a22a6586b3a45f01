"""A Kafka record's content, byte for byte."""

from operator import methodcaller

import msgspec
from confluent_kafka import Message

from controlplane.encryption import seal, unseal
from dlq.display import show
from towpath.wire.headers import Headers

# `headers()` can crash the process on a name that is not UTF-8, unless it is called this way.
_read_headers = methodcaller("headers")


class Record(msgspec.Struct, frozen=True, array_like=True):
    key: bytes | None
    value: bytes | None
    headers: Headers
    headers_lost: bool = False
    timestamp: int | None = None
    """In milliseconds since 1970."""

    @classmethod
    def of(cls, message: Message) -> "Record":
        timestamp = message.timestamp()[1]
        try:
            headers = _read_headers(message) or []
        except (SystemError, UnicodeDecodeError):
            message.set_headers([])
            return cls(message.key(), message.value(), [], headers_lost=True, timestamp=timestamp)
        return cls(message.key(), message.value(), headers, timestamp=timestamp)

    def sealed(self) -> bytes:
        return seal(msgspec.msgpack.encode(self))

    @classmethod
    def unsealed(cls, sealed: bytes | memoryview) -> "Record":
        return msgspec.msgpack.decode(unseal(sealed), type=cls)


class Glance(msgspec.Struct, frozen=True, array_like=True):
    """The private part of a row in a list, so that listing never opens whole records."""

    key: str | None
    error_message: str

    @classmethod
    def of(cls, key: bytes | None, error_message: str) -> "Glance":
        return cls(None if key is None else show(key, limit=100).text, error_message[:300])

    def sealed(self) -> bytes:
        return seal(msgspec.msgpack.encode(self))

    @classmethod
    def unsealed(cls, sealed: bytes | memoryview) -> "Glance":
        return msgspec.msgpack.decode(unseal(sealed), type=cls)
