"""Reads payloads with the schemas that the watcher has stored."""

from functools import cached_property, lru_cache
from typing import Any

import msgspec

from dlq.privacy.models import KnownSchema
from towpath.errors import Undecodable
from towpath.payloads.registry import Client, Registry
from towpath.payloads.registry.client import SchemaId
from towpath.payloads.registry.schema import Schema


class Schemas:
    """One cluster's, as they were when first asked for."""

    def __init__(self, cluster_id: int) -> None:
        self._cluster_id = cluster_id

    def knows(self, schema_id: str) -> bool:
        """Also if the registry has said that there is none."""
        return schema_id in self._rows

    def reader(self, schema_id: str) -> tuple[Schema, Registry] | None:
        return _reader(self._rows[schema_id]) if self.knows(schema_id) else None

    def read(self, schema_id: str, value: bytes, header: bytes | None) -> tuple[str, Any]:
        """The schema's format, and the payload. Raises `Reject` if it does not fit."""
        if not (reader := self.reader(schema_id)):
            raise Undecodable(f"The Schema Registry has no schema {schema_id}.")
        schema, registry = reader
        decoded = registry.read(value, header)
        if schema.format == "json-schema":
            return schema.format, msgspec.Raw(decoded.payload)  # As written, to the digit.
        return schema.format, decoded.plain()

    @cached_property
    def _rows(self) -> dict[str, int]:
        known = KnownSchema.objects.filter(cluster=self._cluster_id)
        return dict(known.values_list("schema_id", "pk"))


class _Stored(Client):
    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def fetch(self, schema_id: SchemaId) -> Schema:
        return self._schema


@lru_cache(maxsize=1000)
def _reader(pk: int) -> tuple[Schema, Registry] | None:
    """A row never changes."""
    stored = KnownSchema.objects.filter(pk=pk).values_list("schema", flat=True).first()
    if not stored:
        return None
    schema = msgspec.msgpack.decode(stored, type=Schema)
    return schema, Registry(_Stored(schema))
