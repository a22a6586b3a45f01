"""Hides masked fields of a dead letter, and their values wherever else in it they recur.

The stored record never changes, so a mask covers old dead letters at once and a replay sends the
original. Where the masked values cannot be found, nothing that might quote them is shown.
"""

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

import msgspec

from dlq.records import Record

MASK = "[masked]"
MAX_BYTES = 256 * 1024
"""A larger record is withheld, like one with more masked values: each is sought in all of it."""
_MAX_VALUES = 200
_SHORT = 4
_HEADER = "header:"
_NOISE = re.compile(r"^\$(?!\w)|\[\*\]")
_STEP = re.compile(r"""[^./\[\]'"]+""")
_DOCUMENT = re.compile(r'[\s\[]*\{\s*"')

# A fraction keeps its digits.
_decode = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text)).decode


class Undecodable(Exception):
    pass


class Masked:
    """Raises `Undecodable` for a record in which the masks cannot be applied."""

    def __init__(self, record: Record, masks: Collection[str]) -> None:
        self._record = record
        masks = [mask.lower() for mask in masks]
        self._headers = {m[len(_HEADER) :].strip() for m in masks if m.startswith(_HEADER)}
        paths = [mask for mask in masks if not mask.startswith(_HEADER)]
        self._paths = tuple({ending for path in paths for ending in (f".{path}", _ending(path))})
        self._values = {
            value.decode(errors="replace")
            for name, value in record.headers
            if value and name.lower() in self._headers
        }
        try:
            self._document = self._cover(_document(record), "")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Undecodable from error
        if len(self._values) > _MAX_VALUES:
            raise Undecodable

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            if spelling in text and len(spelling) < _SHORT:
                # It would be part of nearly any text, so it counts only as a whole word.
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", MASK, text)
            else:
                text = text.replace(spelling, MASK)
        return text

    def data(self, data: bytes | None) -> bytes | None:
        if data is None:
            return None
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def header(self, name: str, value: bytes | None) -> bytes | None:
        return MASK.encode() if name.lower() in self._headers else self.data(value)

    def payload(self) -> bytes | None:
        if not self._record.value:
            return self._record.value
        return msgspec.json.encode(self._scrub(self._document))

    @cached_property
    def _spellings(self) -> list[str]:
        """As a message may quote them: plain, or escaped as JSON, a string or bytes."""
        found = set()
        for value in self._values:
            in_json = (json.dumps(value, ensure_ascii=choice)[1:-1] for choice in (True, False))
            for text in (value, *in_json):
                # Python escapes a single quote only in a text that also has a double one.
                found |= {text, repr(text)[1:-1], repr(f'"{text}')[2:-1]}
                found |= {repr(text.encode())[2:-1], repr(f'"{text}'.encode())[3:-1]}
        return sorted(found - {""}, key=len, reverse=True)

    def _cover(self, node: Any, path: str) -> Any:
        """A path matches at any depth and through lists, so that an envelope hides no field."""
        if isinstance(node, str) and _DOCUMENT.match(node):
            raise Undecodable  # A document within a string may hold a masked field.
        if path.endswith(self._paths):
            self._values.update(_leaves(node))
            return MASK
        if isinstance(node, dict):
            return {key: self._cover(value, f"{path}.{key.lower()}") for key, value in node.items()}
        return [self._cover(item, path) for item in node] if isinstance(node, list) else node

    def _scrub(self, node: Any) -> Any:
        if isinstance(node, dict):
            return {self.text(key): self._scrub(value) for key, value in node.items()}
        if isinstance(node, list):
            return [self._scrub(item) for item in node]
        text = next(_leaves(node), MASK)
        return node if text == MASK or (clean := self.text(text)) == text else clean


def _ending(path: str) -> str:
    """People write JSONPath and JSON Pointer too, and a mask that matches nothing is a leak. An
    index stands for every item, and what leads up to a wildcard for anything."""
    if not path.strip("$.*"):
        return ""  # The whole payload.
    steps = [step for step in _STEP.findall(_NOISE.sub(".", path)) if not step.isdigit()]
    while steps and not steps[-1].strip("*"):
        steps.pop()
    plain = takewhile(lambda step: step.strip("*"), reversed(steps))
    return "".join(f".{step}" for step in reversed(list(plain))) or f".{path}"


def _document(record: Record) -> Any:
    parts = (record.key, record.value, *(value for _, value in record.headers))
    if sum(len(part or b"") for part in parts) > MAX_BYTES:
        raise Undecodable
    document = _decode(record.value or b"{}")
    # Spring and CloudEvents wrap bytes that they could not read in base64.
    if not isinstance(document, dict | list) or (
        isinstance(document, dict) and "data_base64" in document
    ):
        raise Undecodable
    return document


def _leaves(node: Any) -> Iterator[str]:
    match node:
        case dict():
            yield from _leaves(list(node.values()))
        case list():
            for item in node:
                yield from _leaves(item)
        case msgspec.Raw():
            yield bytes(node).decode()
        case str() | int() if not isinstance(node, bool):
            yield str(node)
