"""Turns an edited, masked document into the fewest edits. What was not touched is not in them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from dlq.privacy.values import MASK

Path = tuple[str | int, ...]

_MASKED = MASK.encode()


class Unfit(Exception):
    """Says why an edit cannot be made. It quotes nothing of the record."""


class Edit(NamedTuple):
    verb: Literal["put", "insert", "remove"]
    path: Path
    value: Any = None


def edits_between(shown: Any, edited: Any, path: Path = ()) -> Iterator[Edit]:
    """To be applied in this order."""
    if is_same(shown, edited):
        return
    if isinstance(shown, dict) and isinstance(edited, dict):
        yield from (Edit("remove", (*path, name)) for name in shown if name not in edited)
        for name, value in edited.items():
            if name in shown:
                yield from edits_between(shown[name], value, (*path, name))
            else:
                yield _writing("put", (*path, name), value)
    elif isinstance(shown, list) and isinstance(edited, list):
        yield from _of_lists(shown, edited, path)
    else:
        yield _writing("put", path, edited)


def is_same(one: Any, other: Any) -> bool:
    """As written: `1`, `1.0` and `true` all differ."""
    return _text(one) == _text(other)


def shared_ends(one: list[Any], other: list[Any]) -> tuple[int, int]:
    """How many items are the same at the start, and then how many of the rest at the end."""
    start = _shared(one, other)
    return start, _shared(one[start:][::-1], other[start:][::-1])


def spell(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the payload"


def _of_lists(shown: list[Any], edited: list[Any], path: Path) -> Iterator[Edit]:
    """An item's masked values belong to its position, so it must be clear which item is which."""
    unclear = Unfit(
        f"Items of {spell(path)} hold masked values, and it is not clear which is which. "
        "Edit, add or remove items in separate saves, and move none."
    )
    if len(shown) == len(edited):
        masked = {text for text in map(_text, shown) if _MASKED in text}
        for index, (old, new) in enumerate(zip(shown, edited, strict=True)):
            if not is_same(old, new) and _text(new) in masked:
                raise unclear
            yield from edits_between(old, new, (*path, index))
        return
    start, end = shared_ends(shown, edited)
    gone, added = shown[start : len(shown) - end], edited[start : len(edited) - end]
    is_ambiguous = shared_ends(shown[::-1], edited[::-1]) != (end, start)
    if _MASKED in _text(added) or (is_ambiguous and _MASKED in _text(gone)):
        raise unclear
    yield from (Edit("remove", (*path, start)) for _ in gone)
    yield from (_writing("insert", (*path, start + n), item) for n, item in enumerate(added))


def _writing(verb: Literal["put", "insert"], path: Path, value: Any) -> Edit:
    if _MASKED in _text([path[-1:], value]):
        raise Unfit(
            f"{spell(path)} would be sent as {MASK}. Leave a masked value exactly as it is, "
            "or replace all of it."
        )
    return Edit(verb, path, value)


def _shared(one: list[Any], other: list[Any]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, pair in pairs if not is_same(*pair)), min(len(one), len(other)))


def _text(value: Any) -> bytes:
    return msgspec.json.encode(value)
