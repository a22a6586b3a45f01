"""Reads a payload as plain data, in which every number keeps its digits."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from dlq.privacy.schemas import Schemas
from dlq.records import Record
from towpath.errors import Reject
from towpath.payloads.registry import SCHEMA_HEADER
from towpath.payloads.registry.reading import split_schema_id

_decode: Callable[[bytes | str], Any] = msgspec.json.Decoder(
    float_hook=lambda text: msgspec.Raw(text)
).decode
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class Payload(NamedTuple):
    format: str
    """`null`, `empty`, `json`, `text`, a registry's format, or `undecodable`."""
    document: Any = None
    awaited_schema: str = ""


_UNDECODABLE = Payload("undecodable")


def decode(record: Record, schemas: Schemas, *, text_is_expected: bool) -> Payload:
    value = record.value
    if not value:
        return Payload("null" if value is None else "empty")
    header = last_header(record, SCHEMA_HEADER)
    if header or value[0] <= 1:
        return _by_schema(value, header, schemas)
    if (document := document_in(value.removeprefix(BOM_UTF8))) is not None:
        return Payload("json", document)
    # A lone JSON string is how Spring copies bytes that it could not read, in base64.
    if text_is_expected and not value.lstrip().startswith((b"{", b"[", b'"')):
        try:
            return _UNDECODABLE if b"\x00" in value else Payload("text", value.decode())
        except UnicodeDecodeError:
            pass
    return _UNDECODABLE


def document_in(text: bytes | str) -> Any:
    """A JSON object or array, or else None."""
    try:
        document = _decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return document if isinstance(document, dict | list) else None


def last_header(record: Record, name: str) -> bytes | None:
    for each, value in reversed(record.headers):
        if each == name:
            return value
    return None


def _by_schema(value: bytes, header: bytes | None, schemas: Schemas) -> Payload:
    try:
        schema_id = str(split_schema_id(header or value)[0])
        if not schemas.knows(schema_id):
            return Payload("undecodable", awaited_schema=schema_id)
        format, plain = schemas.read(schema_id, value, header)
        document = document_in(_encode(plain))
    except (Reject, RecursionError, TypeError, ValueError):
        return _UNDECODABLE
    return _UNDECODABLE if document is None else Payload(format, document)
