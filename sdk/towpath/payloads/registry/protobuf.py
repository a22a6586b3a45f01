"""Reads Protobuf messages with classes that are built from the writer's descriptors."""

import base64
from collections.abc import Callable, Iterable
from datetime import UTC
from typing import Any

# Puts the files that schemas import without a reference into the default pool.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from google.protobuf import descriptor_pool, json_format, message_factory  # type: ignore[import-untyped]
from google.protobuf.descriptor_pb2 import FileDescriptorProto  # type: ignore[import-untyped]
from google.protobuf.message import Message  # type: ignore[import-untyped]

from towpath.errors import Undecodable
from towpath.payloads.registry.cursor import Cursor
from towpath.payloads.registry.schema import Decoded, Schema

_DEEPEST_DECLARATION = 100
_ROOT = "<writer>"

_WELL_KNOWN: dict[str, Callable[[Any], Any]] = {
    "google/protobuf/timestamp.proto": lambda message: message.ToDatetime(UTC),
    "google/protobuf/duration.proto": lambda message: message.ToTimedelta(),
    "google/protobuf/wrappers.proto": lambda message: message.value,
    "google/protobuf/struct.proto": json_format.MessageToDict,
}


class _DecodedMessage(Decoded, gc=False):
    """Becomes plain data only on demand: a handler of the generated class needs none."""

    def plain(self) -> Any:
        return _checked(_plain, self.content)

    def outline(self, paths: Iterable[tuple[str, ...]]) -> Any:
        outline: dict[str, Any] = {}
        for path in paths:
            _checked(_trace, self.content, path, outline)
        return outline


def is_generated(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Message)


def reader(schema: Schema) -> Callable[[bytes], Decoded]:
    texts = {**schema.references, _ROOT: schema.text}
    pool = descriptor_pool.DescriptorPool()
    root = _load(_ROOT, texts, pool, {})
    classes: dict[tuple[int, ...], Any] = {}

    def declare(messages: Any, scope: str, indexes: tuple[int, ...]) -> None:
        for index, message in enumerate(messages):
            name = f"{scope}.{message.name}".removeprefix(".")
            descriptor = pool.FindMessageTypeByName(name)
            classes[*indexes, index] = name, message_factory.GetMessageClass(descriptor)
            declare(message.nested_type, name, (*indexes, index))

    declare(root.message_type, root.package, ())

    def read(data: bytes) -> Decoded:
        cursor = Cursor(data)
        indexes = tuple([cursor.long() for _ in range(cursor.index(_DEEPEST_DECLARATION))]) or (0,)
        if indexes not in classes:
            raise ValueError(f"the schema has no message at {list(indexes)}")
        name, message_class = classes[indexes]
        payload = data[cursor.at :]
        message = message_class.FromString(payload)
        if not message.IsInitialized():
            raise ValueError("it lacks a required field")
        return _DecodedMessage(name, payload, message)

    return read


def _load(name: str, texts: dict[str, str], pool: Any, files: dict[str, Any]) -> Any:
    """Adds a file to the pool, after those that it imports."""
    if name not in files:
        if name in texts:
            serialized = base64.b64decode(texts[name], validate=True)
        else:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        file = files[name] = FileDescriptorProto.FromString(serialized)
        file.name = name
        for dependency in file.dependency:
            _load(dependency, texts, pool, files)
        pool.Add(file)
    return files[name]


def _checked(convert: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except (ValueError, OverflowError, json_format.Error) as error:
        raise Undecodable(f"The message holds a value that is out of range: {error}") from error


def _plain(message: Any) -> Any:
    descriptor = message.DESCRIPTOR
    if convert := _WELL_KNOWN.get(descriptor.file.name):
        return convert(message)
    return {f.name: _field(message, f) for f in descriptor.fields if _has_value(message, f)}


def _has_value(message: Any, field: Any) -> bool:
    if not field.has_presence or message.HasField(field.name):
        return True
    return bool(field.has_default_value and not field.containing_oneof)


def _field(message: Any, field: Any) -> Any:
    value = getattr(message, field.name)
    if not field.is_repeated:
        return _single(value, field)
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = field.message_type.fields_by_name["value"]
        return {key: _single(item, entry) for key, item in value.items()}
    return [_single(item, field) for item in value]


def _single(value: Any, field: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
        return known.name
    return value


def _trace(message: Any, path: tuple[str, ...], outline: dict[str, Any]) -> None:
    """Copies what a path leads to. `eventId` finds `event_id`, as in Protobuf's JSON."""
    step, descriptor = path[0], message.DESCRIPTOR
    field = descriptor.fields_by_name.get(step) or descriptor.fields_by_camelcase_name.get(step)
    if field is None:
        return
    inner = None if field.is_repeated else field.message_type
    if not _has_value(message, field):
        outline[step] = None
    elif path[1:] and inner and inner.file.name not in _WELL_KNOWN:
        _trace(getattr(message, field.name), path[1:], outline.setdefault(step, {}))
    else:
        outline[step] = _field(message, field)
