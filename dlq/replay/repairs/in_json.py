"""Edits JSON. Only the objects and arrays on the way to an edit are opened: the values beside it
are copied as they were written."""

from codecs import BOM_UTF8
from typing import Any

import msgspec

from dlq.replay.repairs.edits import Edit, Path

_as_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_as_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def apply(payload: bytes, edit: Edit) -> bytes:
    return _edited(payload.removeprefix(BOM_UTF8), edit.path, edit)


def _edited(text: bytes, path: Path, edit: Edit) -> bytes:
    if not path:
        return msgspec.json.encode(edit.value)
    step, rest = path[0], path[1:]
    node: Any = _as_array(text) if isinstance(step, int) else _as_object(text)
    if rest:
        node[step] = msgspec.Raw(_edited(bytes(node[step]), rest, edit))
    elif edit.verb == "remove":
        del node[step]
    elif edit.verb == "insert":
        node.insert(step, edit.value)
    else:
        node[step] = edit.value
    return msgspec.json.encode(node)
