"""Where a dead letter's copy differs from the original."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Literal

import msgspec

from dlq.formats import read_failure
from dlq.records import Record

MOST_DIFFERENCES = 100
_MAX_PATH = 200
_ABSENT = object()
# As floats, two amounts that differ in a late digit would be equal.
_JSON = msgspec.json.Decoder(float_hook=Decimal)

Part = Literal["key", "value", "header"]
Change = Literal["dropped", "added", "changed", "reformatted"]

_WORDS = {
    "dropped": "is missing from the copy",
    "added": "is only in the copy",
    "changed": "differs in the copy",
    "reformatted": "is the same JSON, written differently",
}


@dataclass(frozen=True)
class Difference:
    """It names a place, and never holds what is there."""

    part: Part
    path: str
    """A header's name, or a path such as `lines[0].sku`. Empty for a whole key or value."""
    change: Change
    """What the copy did to it."""

    def __str__(self) -> str:
        if self.part == "header":
            subject = f"The header {self.path}"
        else:
            subject = f"The {self.part}'s field {self.path}" if self.path else f"The {self.part}"
        return f"{subject} {_WORDS[self.change]}."


def differences(copy: Record, original: Record) -> list[Difference]:
    """The first `MOST_DIFFERENCES`. Failure headers do not count."""
    found = chain(
        _of_bytes("key", copy.key, original.key),
        _of_bytes("value", copy.value, original.value),
        _of_headers(_by_name(copy), _by_name(original)),
    )
    return list(islice(found, MOST_DIFFERENCES))


def _of_bytes(part: Part, copy: bytes | None, original: bytes | None) -> list[Difference]:
    if copy == original:
        return []
    if copy is None or original is None:
        return [Difference(part, "", "dropped" if copy is None else "added")]
    try:
        places = _of_json("", _JSON.decode(copy), _JSON.decode(original))
        found = [Difference(part, *place) for place in islice(places, MOST_DIFFERENCES)]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, ArithmeticError):
        return [Difference(part, "", "changed")]
    return found or [Difference(part, "", "reformatted")]


def _of_json(path: str, copy: object, original: object) -> Iterator[tuple[str, Change]]:
    path = path[:_MAX_PATH]
    if isinstance(copy, dict) and isinstance(original, dict):
        for name in original | copy:
            inner = f"{path}.{name}" if path else name
            yield from _of_json(inner, copy.get(name, _ABSENT), original.get(name, _ABSENT))
    elif isinstance(copy, list) and isinstance(original, list) and len(copy) == len(original):
        for index, pair in enumerate(zip(copy, original, strict=True)):
            yield from _of_json(f"{path}[{index}]", *pair)
    elif copy != original or isinstance(copy, bool) != isinstance(original, bool):
        yield path, _change(copy, original)


def _of_headers(copy: dict[str, object], original: dict[str, object]) -> Iterator[Difference]:
    for name in original | copy:
        pair = copy.get(name, _ABSENT), original.get(name, _ABSENT)
        if pair[0] != pair[1]:
            yield Difference("header", name[:_MAX_PATH], _change(*pair))


def _change(copy: object, original: object) -> Change:
    return "dropped" if copy is _ABSENT else "added" if original is _ABSENT else "changed"


def _by_name(record: Record) -> dict[str, object]:
    values = defaultdict(list)
    for name, value in read_failure(record).own_headers:
        values[name].append(value)
    return dict(values)
