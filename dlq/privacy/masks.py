"""Hides a dead letter's masked fields, and their values wherever else in it they recur.

The stored record never changes, so a new mask covers old dead letters and a replay sends the
original.
"""

import binascii
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from django.utils.functional import cached_property

from dlq.display import MAX_SHOWN_BYTES
from dlq.privacy.decoding import Payload, document_in
from dlq.privacy.patterns import secrets_in
from dlq.privacy.rules import Place, Rules
from dlq.privacy.values import MASK, Values
from dlq.records import Record
from towpath.wire.headers import Headers

MAX_TEXT = 20_000
"""How much is shown of a key, a header or a message."""
MAX_HEADERS = 200

_MAX_DEPTH = 100
"""A deeper payload counts as undecodable, wherever on the stack it is read."""
_MARGIN = 8000
"""How far past a cut secrets are sought, so that one which straddles it is found."""
_DOCUMENT = re.compile(r'[\s\[]*\{\s*"')
_MASKED_BYTES = MASK.encode()
_SHORTEST_CARD = 10**13


class Masks:
    """For one dead letter. It is told of every part with `cover…` and `notice`, and only then
    asked for any: what is masked in one part is hidden in all."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.matched: set[str] = set()
        """The consumer's masks that found a field."""
        self._hidden: set[str] = set()
        self._texts: list[str] = []
        self._room = 0

    def cover_payload(self, payload: Payload, value: bytes | None) -> Payload:
        if payload.format == "text" and self.rules.names_fields:
            payload = Payload("undecodable")
        if payload.document is not None:
            texts: list[str] = []
            try:
                covered = self._cover(payload.document, self.rules.top, texts)
            except RecursionError:
                payload = Payload("undecodable")
            else:
                self.notice("\n".join(texts), MAX_SHOWN_BYTES)
                return Payload(payload.format, covered)
        if value:
            self.notice(value[: MAX_SHOWN_BYTES + _MARGIN].decode(errors="replace"), len(value))
        return payload

    def cover_record(self, record: Record) -> Record:
        """Its key and headers."""
        headers: Headers = []
        for name, value in record.headers:
            if value and self.rules.hides_header(name):
                self._hide(_text(value))
                value = _MASKED_BYTES
            if len(headers) < MAX_HEADERS:
                self._texts.append(name[: MAX_TEXT + _MARGIN])
                headers.append((name, self._cover_bytes(value)))
        return Record(self._cover_bytes(record.key), record.value, headers)

    def notice(self, text: str, limit: int = MAX_TEXT) -> None:
        self._texts.append(text[: limit + _MARGIN])

    def text(self, text: str) -> str:
        is_plain = text == MASK or (not self._has_values and len(text) <= MAX_TEXT)
        return text if is_plain else self._values.hide(text, MAX_TEXT)

    def data(self, data: bytes | None) -> bytes | None:
        if not data or (not self._has_values and len(data) <= MAX_TEXT):
            return data
        return self.text(_text(data)).encode(errors="surrogateescape")

    def payload(self, payload: Payload, size: int) -> tuple[bytes, bool]:
        """A covered payload as JSON or text, and whether only its beginning is there."""
        if payload.format == "json" and size <= MAX_TEXT:
            # Most need no second walk. An escape could keep a value from being seen here.
            whole = msgspec.json.encode(payload.document)
            if not self._has_values or (b"\\" not in whole and self.data(whole) == whole):
                return whole, False
        self._room = MAX_SHOWN_BYTES
        document = self._scrub(payload.document)
        shown = document.encode() if payload.format == "text" else msgspec.json.encode(document)
        return shown, self._room < 0

    @cached_property
    def _values(self) -> Values:
        self._hidden.update(secrets_in("\n".join(self._texts), self.rules.hides_name))
        return Values(self._hidden - {"", MASK})

    @cached_property
    def _has_values(self) -> bool:
        return bool(self._values)

    def _cover(self, node: Any, place: Place, texts: list[str], depth: int = 0) -> Any:
        """Masks by place, and gathers in `texts` what is left that could hold a secret: in the
        order in which it shows, and nothing that does not."""
        kind = type(node)
        if depth > _MAX_DEPTH:
            raise RecursionError
        if place.is_masked:
            self.matched.update(place.masks)
        elif kind is dict:
            covered = {}
            for name, value in node.items():
                below = place[name]
                if below.may_hold_data:
                    texts.append(name)
                if name == "data_base64" and not below.is_masked:
                    covered[name] = self._cover_base64(value, place, texts)
                else:
                    covered[name] = self._cover(value, below, texts, depth + 1)
            return covered
        elif kind is list:
            return [self._cover(item, place, texts, depth + 1) for item in node]
        elif kind is str and "{" in node and _DOCUMENT.match(node):
            if (inner := document_in(node)) is not None:
                return msgspec.json.encode(self._cover(inner, place, texts, depth + 1)).decode()
            if not self.rules.names_fields:
                texts.append(node)
                return node
        elif place.is_listed:
            if kind is str:
                texts.append(node)
            elif kind is msgspec.Raw or (kind is int and abs(node) >= _SHORTEST_CARD):
                texts.extend(_leaves(node))
            return node
        self._hide(node)
        return MASK

    def _cover_base64(self, node: Any, event: Place, texts: list[str]) -> Any:
        """A CloudEvent's binary data is shown decoded if it is JSON, and otherwise not at all."""
        with suppress(binascii.Error, TypeError, ValueError):
            if (inner := document_in(b64decode(node))) is not None:
                return self._cover(inner, event["data"], texts)
        self._hide(node)
        return MASK

    def _cover_bytes(self, data: bytes | None) -> bytes | None:
        if not data:
            return data
        self.notice(_text(data))
        if b"{" in data and (document := document_in(data)) is not None:
            try:
                covered = self._cover(document, self.rules.top, self._texts)
            except RecursionError:
                return _MASKED_BYTES
            return data if covered == document else msgspec.json.encode(covered)
        return data

    def _hide(self, node: Any) -> None:
        for leaf in _leaves(node):
            self._hidden.add(leaf)
            if _DOCUMENT.match(leaf):
                self._hide(document_in(leaf))
            if " " in leaf or "=" in leaf or ":" in leaf:
                self.notice(leaf)  # An error may quote only the token of `Bearer TOKEN`.

    def _scrub(self, node: Any) -> Any:
        """Stops where `_room` runs out, which is before the end of what was noticed."""
        self._room -= 1
        if isinstance(node, dict):
            return {self._scrub(k): self._scrub(v) for k, v in node.items() if self._room >= 0}
        if isinstance(node, list):
            return [self._scrub(item) for item in node if self._room >= 0]
        text = next(_leaves(node), MASK)
        clean = text if text == MASK else self._values.hide(text, max(self._room, 0))
        self._room -= len(text)
        return node if clean == text else clean


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _leaves(node: Any) -> Iterator[str]:
    match node:
        case str():
            yield node
        case dict():
            yield from _leaves(list(node.values()))
        case list():
            for item in node:
                yield from _leaves(item)
        case msgspec.Raw():
            yield bytes(node).decode()
        case int() if not isinstance(node, bool):
            yield str(node)
