"""Edits a Protobuf message. Fields that its schema does not know are kept."""

import json
from typing import Any

import msgspec
from google.protobuf import json_format  # type: ignore[import-untyped]

from dlq.replay.repairs.edits import Edit, Path


def apply(message_class: Any, payload: bytes, edit: Edit) -> bytes:
    message = message_class.FromString(payload)
    try:
        _edit(message, edit.path, edit)
    except json_format.Error as error:
        raise ValueError from error
    return bytes(message.SerializePartialToString(deterministic=True))


def _edit(message: Any, path: Path, edit: Edit) -> None:
    name, rest = path[0], path[1:]
    field, holder = message.DESCRIPTOR.fields_by_name[name], getattr(message, str(name))
    value = json.loads(msgspec.json.encode(edit.value))
    if not rest:
        message.ClearField(name)
        if edit.verb == "put":
            message.MergeFrom(json_format.ParseDict({name: value}, type(message)()))
    elif not field.is_repeated:
        _edit(holder, rest, edit)
    elif isinstance(rest[0], int):
        _edit_list(message, str(name), rest, edit, value)
    else:
        key_type = type(field.message_type.fields_by_name["key"].default_value)
        key = rest[0] if key_type is str else json.loads(rest[0])
        if rest[1:]:
            _edit(holder[key], rest[1:], edit)
        elif edit.verb == "remove":
            del holder[key]
        else:
            message.MergeFrom(json_format.ParseDict({name: {rest[0]: value}}, type(message)()))


def _edit_list(message: Any, name: str, path: Path, edit: Edit, value: Any) -> None:
    items, index = getattr(message, name), path[0]
    if path[1:]:
        _edit(items[index], path[1:], edit)
        return
    if edit.verb != "insert":
        del items[index]
    if edit.verb != "remove":
        [item] = getattr(json_format.ParseDict({name: [value]}, type(message)()), name)
        items.insert(index, item)
