"""Finds a record's schema id, and reads the record with that schema."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from towpath.errors import Reject, Unavailable, Undecodable
from towpath.payloads.registry import avro, json_schema, protobuf
from towpath.payloads.registry.client import Client, SchemaId
from towpath.payloads.registry.schema import Decoded, Schema

SCHEMA_HEADER = "__value_schema_id"

REMEMBERED_REFUSALS = 1000
_REFUSAL_SECONDS = 5.0
_OUTAGE_SECONDS = 0.5

Read = Callable[[bytes], Decoded]

_READERS: dict[str, Callable[[Schema], Read]] = {
    "avro": avro.reader,
    "protobuf": protobuf.reader,
    "json-schema": json_schema.reader,
}


class _Writer(NamedTuple):
    format: str
    read: Read


class _Failure(NamedTuple):
    until: float
    why: str


class Registry:
    """Safe in several threads. A schema never changes, so each is fetched once and kept."""

    def __init__(self, client: Client, clock: Callable[[], float] = time.monotonic) -> None:
        self._client = client
        self._clock = clock
        self._writers: dict[SchemaId, _Writer] = {}
        self._fetching = threading.Lock()
        """Held for every write here. Records of known schemas never wait for it."""
        self._refusals: dict[SchemaId, _Failure] = {}
        self._outage: _Failure | None = None
        """Spares the threads that queued behind a failed request a timeout each."""

    def read(self, value: bytes, header: bytes | None = None, expect: str | None = None) -> Decoded:
        """`header` is the record's last `SCHEMA_HEADER`, and `expect` the only format to accept.

        Raises `Undecodable` or `Invalid` for a bad record, and `Unavailable` if it cannot tell.
        """
        schema_id, rest = split_schema_id(header or value)
        writer = self._writers.get(schema_id) or self._learn(schema_id)
        if expect and writer.format != expect:
            raise Undecodable(f"Schema {schema_id} is {writer.format}, not {expect}.")
        try:
            # What follows the id in a header is Protobuf's message indexes, as in a prefix.
            return writer.read(rest + value if header else rest)
        except Reject:
            raise
        except Exception as error:
            why = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise Undecodable(f"The value cannot be read with schema {schema_id}: {why}") from None

    def _learn(self, schema_id: SchemaId) -> _Writer:
        with self._fetching:
            if writer := self._writers.get(schema_id):
                return writer
            if (refusal := self._refusals.get(schema_id)) and self._clock() < refusal.until:
                raise Undecodable(refusal.why)
            if self._outage and self._clock() < self._outage.until:
                raise Unavailable(self._outage.why)
            try:
                writer = self._writers[schema_id] = self._compile(schema_id)
            except Unavailable as error:
                self._outage = _Failure(self._clock() + _OUTAGE_SECONDS, str(error))
                raise
            except Undecodable as error:
                if len(self._refusals) >= REMEMBERED_REFUSALS:
                    self._refusals.clear()
                self._refusals[schema_id] = _Failure(self._clock() + _REFUSAL_SECONDS, str(error))
                raise
            return writer

    def _compile(self, schema_id: SchemaId) -> _Writer:
        schema = self._client.fetch(schema_id)
        try:
            return _Writer(schema.format, _READERS[schema.format](schema))
        except Exception as error:
            raise Undecodable(f"Schema {schema_id} cannot be used: {error!r}") from error


def split_schema_id(data: bytes) -> tuple[SchemaId, bytes]:
    # Ids are signed 32-bit numbers, and never negative.
    if len(data) >= 5 and data[0] == 0 and data[1] < 0x80:
        return int.from_bytes(data[1:5]), data[5:]
    if len(data) >= 17 and data[0] == 1:
        return UUID(bytes=data[1:17]), data[17:]
    raise Undecodable(
        f"The record has no schema id, at the start of its value or in {SCHEMA_HEADER}. "
        "Was it written by a Schema Registry serializer?"
    )
