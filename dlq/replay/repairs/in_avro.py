"""Edits Avro by splicing. Decoding and encoding the whole could choose other branches of unions,
so only new values are encoded."""

import io
import json
from base64 import b64decode
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
from fastavro import schemaless_writer
from fastavro.validation import validate

from dlq.replay.repairs.edits import Edit, Path, Unfit, spell
from towpath.payloads.registry.avro import Compiler, parsed
from towpath.payloads.registry.cursor import Cursor
from towpath.payloads.registry.schema import Schema

_LOGICAL: dict[str, type] = {"date": date, "time": time, "timestamp": datetime, "uuid": UUID}


class AvroEditor:
    def __init__(self, schema: Schema) -> None:
        self._root, self._named = parsed(schema)
        self._compiler = Compiler(self._named)

    def apply(self, payload: bytes, edit: Edit) -> bytes:
        return self._edited(self._root, payload, edit.path, edit)

    def _edited(self, schema: Any, data: bytes, path: Path, edit: Edit) -> bytes:
        schema, cursor = self._resolved(schema), Cursor(data)
        if isinstance(schema, list):
            index = cursor.index(len(schema))
            if not path:
                return self._in_union(schema, edit.value, first=index)
            return _long(index) + self._edited(schema[index], data[cursor.at :], path, edit)
        if not path:
            return self._encoded(schema, edit.value)
        step, rest = path[0], path[1:]
        schemas, parts = self._split(schema, cursor)
        is_record = "fields" in schema
        if is_record and (step not in schemas or (not rest and edit.verb == "remove")):
            raise Unfit(f"The schema fixes the fields, so {spell(edit.path)} cannot come or go.")
        inner = schemas[step] if is_record else schemas[None]
        if rest or (edit.verb == "put" and (isinstance(step, int) or step in parts)):
            parts[step] = self._edited(inner, parts[step], rest, edit)
        elif edit.verb == "remove":
            del parts[step]
        elif edit.verb == "insert":
            parts.insert(step, self._encoded(inner, edit.value))
        else:
            parts[step] = self._encoded(inner, edit.value)
        return b"".join(parts.values()) if is_record else _blocks(parts)

    def _split(self, schema: Any, cursor: Cursor) -> tuple[dict[Any, Any], Any]:
        """The schemas of what it holds (under None, if all share one), and the bytes of each."""
        if "fields" in schema:
            fields = {field["name"]: field["type"] for field in schema["fields"]}
            return fields, {name: self._take(each, cursor) for name, each in fields.items()}
        is_map = schema["type"] == "map"
        inner, entries = schema["values" if is_map else "items"], []
        while count := cursor.long():
            if count < 0:
                cursor.long()  # The block's size in bytes.
            for _ in range(abs(count)):
                entries.append((cursor.text() if is_map else "", self._take(inner, cursor)))
        return {None: inner}, dict(entries) if is_map else [part for _, part in entries]

    def _take(self, schema: Any, cursor: Cursor) -> bytes:
        start = cursor.at
        self._compiler.step(schema)(cursor)
        return cursor.data[start : cursor.at]

    def _encoded(self, schema: Any, value: Any) -> bytes:
        schema = self._resolved(schema)
        if isinstance(schema, list):
            return self._in_union(schema, value)
        match schema["type"], value:
            case "record" | "error", dict() if value.keys() == {
                f["name"] for f in schema["fields"]
            }:
                return b"".join(
                    self._encoded(f["type"], value[f["name"]]) for f in schema["fields"]
                )
            case "array", list():
                return _blocks([self._encoded(schema["items"], item) for item in value])
            case "map", dict():
                return _blocks({k: self._encoded(schema["values"], v) for k, v in value.items()})
            case "record" | "error" | "array" | "map", _:
                raise ValueError("not of this shape")
        datum = _datum(schema, value)
        if not validate(datum, schema, raise_errors=False):
            raise ValueError("not of this type")
        return _written(schema, datum)

    def _in_union(self, branches: list[Any], value: Any, first: int = 0) -> bytes:
        for index in (first, *range(len(branches))):
            with suppress(ValueError, TypeError, ArithmeticError):
                return _long(index) + self._encoded(branches[index], value)
        raise ValueError("of no type in the union")

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema


def _datum(schema: dict[str, Any], value: Any) -> Any:
    """From how a page shows it to how fastavro takes it."""
    text, logical = msgspec.json.encode(value), schema.get("logicalType", "")
    if logical == "decimal":
        number = msgspec.json.decode(text, type=Decimal)
        if not number.is_finite() or abs(number.adjusted()) > 1000:
            raise ValueError("not a decimal")
        return number
    if kind := _LOGICAL.get(logical.removeprefix("local-").partition("-")[0]):
        moment: Any = msgspec.json.decode(text, type=kind)
        if logical.startswith("timestamp") and not moment.tzinfo:
            raise ValueError("it has no zone")
        return moment
    if schema["type"] in ("bytes", "fixed"):
        return b64decode(value, validate=True)
    return json.loads(text)


def _blocks(parts: list[bytes] | dict[str, bytes]) -> bytes:
    if isinstance(parts, dict):
        parts = [_written("string", name) + part for name, part in parts.items()]
    return (_long(len(parts)) if parts else b"") + b"".join(parts) + _long(0)


def _long(number: int) -> bytes:
    return _written("long", number)


def _written(schema: Any, datum: Any) -> bytes:
    buffer = io.BytesIO()
    schemaless_writer(buffer, schema, datum)
    return buffer.getvalue()
