"""Reads Avro's binary encoding, with functions that are put together once for each schema.

fastavro parses the schema, but its reader is not for bytes that anyone may have written: it
turns five bytes into millions of empty records, reads a negative index as the last symbol or
branch, and takes quadratic time over a long decimal.
"""

import json
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from fastavro import parse_schema
from fastavro.read import LOGICAL_READERS

from towpath.payloads.registry.cursor import Cursor
from towpath.payloads.registry.schema import Decoded, Schema

Step = Callable[[Cursor], Any]

_unpack_float = struct.Struct("<f").unpack
_unpack_double = struct.Struct("<d").unpack

_PRIMITIVES: dict[str, Step] = {
    "null": lambda cursor: None,
    "boolean": lambda cursor: cursor.take(1) != b"\0",
    "int": Cursor.long,
    "long": Cursor.long,
    "float": lambda cursor: _unpack_float(cursor.take(4))[0],
    "double": lambda cursor: _unpack_double(cursor.take(8))[0],
    "bytes": Cursor.blob,
    "string": Cursor.text,
}


def parsed(schema: Schema) -> tuple[Any, dict[str, Any]]:
    """Its root, and the types that it may name."""
    named: dict[str, Any] = {}
    for text in schema.references.values():
        parse_schema(json.loads(text), named, _ignore_default_error=True)
    return parse_schema(json.loads(schema.text), named, _ignore_default_error=True), named


def reader(schema: Schema) -> Callable[[bytes], Decoded]:
    root, named = parsed(schema)
    if root in ("bytes", {"type": "bytes"}):  # The serializers write these with no length.
        return lambda payload: Decoded(None, payload, payload)
    compiler = Compiler(named)
    is_union = isinstance(root, list)
    branches: list[Any] = root if isinstance(root, list) else [root]
    choices = [(compiler.name(branch), compiler.step(branch)) for branch in branches]

    def read(payload: bytes) -> Decoded:
        cursor = Cursor(payload)
        name, step = choices[cursor.index(len(choices)) if is_union else 0]
        content = step(cursor)
        if cursor.at < len(payload):
            raise ValueError("bytes are left over at its end")
        return Decoded(name, payload, content)

    return read


class Compiler:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._steps = dict(_PRIMITIVES)

    def name(self, schema: Any) -> str | None:
        name = schema.get("name") if isinstance(schema, dict) else schema
        return name if name in self._named else None

    def step(self, schema: Any) -> Step:
        if isinstance(schema, str):
            return self._steps.get(schema) or self.step(self._named[schema])
        if isinstance(schema, list):
            return _union([self.step(branch) for branch in schema])
        match schema["type"]:
            case "record" | "error":
                return self._record(schema)
            case "enum":
                symbols = schema["symbols"]
                return lambda cursor: symbols[cursor.index(len(symbols))]
            case "array":
                return _array(self.step(schema["items"]))
            case "map":
                return _map(self.step(schema["values"]))
            case "fixed":
                return _logical(schema, lambda cursor: cursor.take(schema["size"]))
        return _logical(schema, self.step(schema["type"]))

    def _record(self, schema: dict[str, Any]) -> Step:
        fields: list[tuple[str, Step]] = []

        def read(cursor: Cursor) -> dict[str, Any]:
            start, record = cursor.at, {}
            for name, step in fields:
                record[name] = step(cursor)
            if cursor.at == start:
                cursor.count_empties(1)
            return record

        self._steps[schema["name"]] = read  # Before its fields, which may lead back to it.
        fields += [(field["name"], self.step(field["type"])) for field in schema["fields"]]
        return read


def _union(branches: list[Step]) -> Step:
    count = len(branches)
    return lambda cursor: branches[cursor.index(count)](cursor)


def _array(item: Step) -> Step:
    def read(cursor: Cursor) -> list[Any]:
        items = []
        while count := cursor.long():
            if count < 0:
                cursor.long()  # The block's size in bytes.
            for _ in range(abs(count)):
                start = cursor.at
                items.append(item(cursor))
                if cursor.at == start:
                    cursor.count_empties(1)
        return items

    return read


def _map(value: Step) -> Step:
    entries = _array(lambda cursor: (cursor.text(), value(cursor)))
    return lambda cursor: dict(entries(cursor))


def _logical(schema: dict[str, Any], step: Step) -> Step:
    """An unknown logical type reads as the type beneath it, as the specification asks."""
    match name := f"{schema['type']}-{schema.get('logicalType')}":
        case "bytes-decimal" | "fixed-decimal":
            # Through text, which rounds nothing, and which Python refuses for a huge number.
            exponent = f"E{-schema.get('scale', 0)}"
            return lambda cursor: Decimal(f"{int.from_bytes(step(cursor), signed=True)}{exponent}")
        case "fixed-duration":
            units = ("months", "days", "milliseconds")
            return lambda cursor: dict(zip(units, struct.unpack("<3I", step(cursor)), strict=True))
    convert: Any = LOGICAL_READERS.get(name)
    return (lambda cursor: convert(step(cursor), schema, None)) if convert else step
