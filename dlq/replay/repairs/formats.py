"""Reads, edits and checks a record's payload in its own format."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from consumers.models import Consumer
from dlq.privacy.decoding import Payload, decode, document_in, last_header
from dlq.privacy.schemas import Schemas
from dlq.records import Record
from dlq.replay.repairs import in_json, in_protobuf, replacing
from dlq.replay.repairs.edits import Edit, Unfit, is_same, spell
from dlq.replay.repairs.in_avro import AvroEditor
from towpath.errors import Reject
from towpath.payloads.registry import SCHEMA_HEADER, Registry
from towpath.payloads.registry.reading import split_schema_id
from towpath.payloads.registry.schema import Schema

_CLOUD_ATTRIBUTES = ("specversion", "id", "source", "type")
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class Format:
    """That of one record, for any value that it might be given."""

    def __init__(self, consumer: Consumer, record: Record) -> None:
        self._definition, self._record = consumer.definition, record
        self._schemas = Schemas(consumer.cluster_id)
        self._header = last_header(record, SCHEMA_HEADER)
        self._reader: tuple[Schema, Registry] | None = None
        self._prefix = b""
        try:
            schema_id, rest = split_schema_id(self._header or record.value or b"")
        except Reject:
            return
        self._reader = self._schemas.reader(str(schema_id))
        if not self._header:
            self._prefix = (record.value or b"").removesuffix(rest)

    def decode(self, record: Record) -> Payload:
        """Also JSON that breaks its schema, since that is what a repair is for."""
        if self._reader and self._reader[0].format == "json-schema":
            text = (record.value or b"").removeprefix(self._prefix).removeprefix(BOM_UTF8)
            if (document := document_in(text)) is not None:
                return Payload("json-schema", document)
        return decode(record, self._schemas, text_is_expected=False)

    def document(self, value: bytes | None) -> Any:
        return self.decode(replace(self._record, value=value)).document

    @property
    def is_replaceable(self) -> bool:
        """Whether the record should have been plain JSON, and is not."""
        value = self._record.value
        if not value or self._header or value[0] <= 1 or self.document(value) is not None:
            return False
        return self._definition.payload.format in ("json", "cloudevents")

    def replaced(self, document: Any) -> bytes:
        self._check(value := msgspec.json.encode(document))
        return value

    def edited(self, value: bytes, edits: Iterable[Edit]) -> bytes:
        prefix, apply = self._editor(value)
        payload = value.removeprefix(prefix)
        for edit in edits:
            try:
                payload = apply(payload, edit)
            except _MISFITS:
                raise Unfit(
                    f"The payload's format does not take that at {spell(edit.path)}."
                ) from None
        self._check(prefix + payload)
        return prefix + payload

    def _editor(self, value: bytes) -> tuple[bytes, Callable[[bytes, Edit], bytes]]:
        """What stands before the payload, and what edits it."""
        if not self._reader or self._reader[0].format == "json-schema":
            return self._prefix, in_json.apply
        schema, registry = self._reader
        decoded = registry.read(value, self._header)
        prefix = value[: len(value) - len(decoded.payload)]
        if schema.format == "avro":
            return prefix, AvroEditor(schema).apply
        return prefix, partial(in_protobuf.apply, type(decoded.content))

    def _check(self, value: bytes) -> None:
        if self._reader:
            try:
                self._reader[1].read(value, self._header)
            except Reject as error:
                raise Unfit(str(error)) from None
        before, after = self.document(self._record.value), self.document(value)
        if before is not None and type(after) is not type(before):
            raise Unfit("The payload must stay the object or array that it was.")
        is_binary = last_header(self._record, "ce_specversion") is not None
        is_broken = before is None
        known: Any = after if is_broken else before
        is_cloud_event = self._definition.payload.format == "cloudevents" or "specversion" in known
        if is_binary:
            before, after = {"data": before}, {"data": after}
        elif is_cloud_event:
            _check_cloud_event(after)
        for place, what in self._fixed(is_cloud_event or is_binary).items():
            if not (
                _is_kept(place, self._record.value or b"", value, after)
                if is_broken
                else is_same(_at(before, place), _at(after, place))
            ):
                raise Unfit(f"A repair cannot change {place}, which is the event's {what}.")

    def _fixed(self, is_cloud_event: bool) -> dict[str, str]:
        """The record's key and headers are out of a repair's reach anyway."""
        ordering, stated = self._definition.ordering, self._definition.payload.event_id
        ids = [stated] if stated else ["eventId", "id"]
        places = dict.fromkeys([*ids, *(("id", "source") if is_cloud_event else ())], "id")
        others = {ordering.key: "key", ordering.sequence_field: "sequence number"}
        places |= {place: what for place, what in others.items() if place}
        # An observed consumer's definition may give a path into the data without saying so.
        inside = {f"data.{p}": what for p, what in places.items() if p not in ("id", "source")}
        return places | inside if is_cloud_event else places


def _check_cloud_event(event: Any) -> None:
    fields = event if isinstance(event, dict) else {}
    if missing := [
        n for n in _CLOUD_ATTRIBUTES if not (isinstance(fields.get(n), str) and fields[n])
    ]:
        raise Unfit(f"A CloudEvent needs {', '.join(missing)}.")
    if "data" in fields and "data_base64" in fields:
        raise Unfit("A CloudEvent has data or data_base64, and never both.")


def _is_kept(place: str, broken: bytes, value: bytes, document: Any) -> bool:
    """What is in that place must stand under its name in the broken bytes. If nothing is, none of
    what stands under that name may have been dropped."""
    name = _plain(place.rpartition(".")[2])
    had, has = (
        {text for field, text in replacing.fields_in(payload) if _plain(field) == name}
        for payload in (broken, value)
    )
    placed = {msgspec.json.encode(each).decode().strip('"') for each in _at(document, place)}
    return placed <= had if placed else had <= has


def _at(document: Any, place: str) -> list[Any]:
    """Under any spelling: `eventId` is Protobuf's `event_id`, and `data` may be `data_base64`."""
    found = [document]
    for step in map(_plain, place.split(".")):
        objects = (node for node in found if isinstance(node, dict))
        found = [v for node in objects for name, v in node.items() if _plain(name) == step]
        if step == "data" and isinstance(document, dict) and "data_base64" in document:
            return [document["data_base64"]]
    return found


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
