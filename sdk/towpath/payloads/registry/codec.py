"""The runtime's codec for the formats that go through a Schema Registry."""

import typing
from collections.abc import Callable
from types import UnionType
from typing import Any

from towpath.definition import Definition
from towpath.errors import Invalid, SetupError
from towpath.payloads.codec import Codec, Facts, Raw, find
from towpath.payloads.registry.protobuf import is_generated
from towpath.payloads.registry.reading import SCHEMA_HEADER, Registry
from towpath.payloads.registry.schema import Decoded
from towpath.payloads.typed import decode, typed


class RegistryCodec(Codec):
    has_envelope = True

    def __init__(self, definition: Definition, registry: Registry) -> None:
        super().__init__(definition)
        self._registry = registry
        self._format = definition.payload.format
        # A stated place never falls back: a mistake in it would make every type unknown.
        self._may_use_name = definition.payload.event_type is None

    def document(self, record: Raw) -> Any:
        return self._read(record).plain()

    def facts(self, record: Raw) -> Facts:
        if self.is_tombstone(record):
            return self.facts_in(None, record)
        decoded = self._read(record)
        outline = decoded.outline(self.paths)
        facts = self.facts_in(outline, record)
        if self._may_use_name and not (isinstance(outline, dict) and self.default_type in outline):
            facts.type = decoded.name
        # Protobuf reads a number that was never set as 0, which would give all events one id.
        if self._format == "protobuf" and find(self.id_place, outline, record) == 0:
            facts.id = None
        facts.decoded = decoded
        return facts

    def decoder(self, payload_type: Any) -> Callable[[Raw], Any]:
        if payload_type is bytes:
            return lambda record: record.value
        convert = self._converter(payload_type)

        def event(record: Raw) -> Any:
            # Taken, not shared: a handler may change its event, and a retry must not see that.
            facts = record.facts
            decoded, facts.decoded = facts.decoded, None
            return convert(decoded or self._read(record))

        return event

    def _read(self, record: Raw) -> Decoded:
        return self._registry.read(record.value or b"", record.header(SCHEMA_HEADER), self._format)

    def _converter(self, payload_type: Any) -> Callable[[Decoded], Any]:
        is_union = typing.get_origin(payload_type) in (typing.Union, UnionType)
        members = typing.get_args(payload_type) if is_union else (payload_type,)
        if all(map(is_generated, members)):
            return self._to_generated({each.DESCRIPTOR.full_name: each for each in members})
        if payload_type is Any:
            return lambda decoded: decoded.plain()
        from_json, from_data = typed(payload_type)
        if self._format == "json-schema":  # From the text, so that decimals stay exact.
            return lambda decoded: decode(from_json, decoded.payload)
        return lambda decoded: decode(from_data, decoded.plain())

    def _to_generated(self, classes: dict[str | None, Any]) -> Callable[[Decoded], Any]:
        wanted = " or ".join(map(str, classes))
        if self._format != "protobuf":
            raise SetupError(
                f"A handler takes the Protobuf message {wanted}, but the payload format is "
                f"{self._format}. Set `payload.format: protobuf`."
            )

        def convert(decoded: Decoded) -> Any:
            if decoded.name not in classes:
                raise Invalid(f"The record holds {decoded.name}, but the handler takes {wanted}.")
            return decode(classes[decoded.name].FromString, decoded.payload)

        return convert
