"""A payload before and after its repair, as people may see it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from dlq.models import DeadLetter
from dlq.privacy.decoding import document_in
from dlq.privacy.masked import Masked
from dlq.privacy.projection import Projector
from dlq.privacy.values import MASK
from dlq.replay.repairs.edits import Path, is_same, shared_ends, spell
from dlq.replay.repairs.formats import Format

_ABSENT: Any = object()


class Change(NamedTuple):
    path: str
    before: str | None
    """As JSON. None if the field or item was not there."""
    after: str | None

    @property
    def replaces_all(self) -> bool:
        """No JSON is written so: the original is broken, and withheld."""
        return self.before == MASK

    @property
    def is_masked(self) -> bool:
        return MASK in f"{self.before}{self.after}"


class _View(NamedTuple):
    real: Any
    shown: Any

    def __truediv__(self, step: Any) -> "_View":
        is_there = not isinstance(self.real, dict) or step in self.real
        return _View(self.real[step], self.shown[step]) if is_there else _View(_ABSENT, _ABSENT)

    def opens_as(self, kind: type) -> bool:
        """Whether masking has left its fields' names, or its length, as they are."""
        real, shown = self
        if not (isinstance(real, kind) and isinstance(shown, kind)):
            return False
        return (
            list(self.real) == list(self.shown)
            if kind is dict
            else len(self.real) == len(self.shown)
        )

    @property
    def text(self) -> str | None:
        return None if self.shown is _ABSENT else msgspec.json.encode(self.shown).decode()


class Comparison:
    """Both are masked together, so that removing a masked field uncovers its value nowhere."""

    def __init__(self, letter: DeadLetter, value: bytes | None) -> None:
        record = letter.failed_record
        self.format, self._values = Format(letter.consumer, record), (record.value, value)
        rules = Projector(letter.consumer).rules(letter)
        records = [record, replace(record, value=value)]
        masked = Masked(records, letter.failure.stamp, rules, self.format.decode)
        (before, is_cut), (after, is_cut_after) = masked.record(0), masked.record(1)
        self.is_cut = is_cut or is_cut_after
        self._shown = document_in(before.value or b""), document_in(after.value or b"")

    @property
    def after(self) -> Any:
        """None if it cannot be decoded."""
        return self._shown[1]

    @cached_property
    def changes(self) -> list[Change]:
        if self.format.is_replaceable:
            return [Change(spell(()), MASK, msgspec.json.encode(self.after).decode())]
        real = map(self.format.document, self._values)
        before, after = (_View(*pair) for pair in zip(real, self._shown, strict=True))
        return list(_changes(before, after, ()))


def _changes(before: _View, after: _View, path: Path) -> Iterator[Change]:
    if _ABSENT not in (before.real, after.real) and is_same(before.real, after.real):
        return
    if before.opens_as(dict) and after.opens_as(dict):
        for name in before.real | after.real:
            yield from _changes(before / name, after / name, (*path, name))
    elif not (before.opens_as(list) and after.opens_as(list)):
        yield Change(spell(path), before.text, after.text)
    elif len(before.real) == len(after.real):
        for index in range(len(before.real)):
            yield from _changes(before / index, after / index, (*path, index))
    else:
        start, end = shared_ends(before.real, after.real)
        for index in range(start, len(before.real) - end):
            yield Change(spell((*path, index)), (before / index).text, None)
        for index in range(start, len(after.real) - end):
            yield Change(spell((*path, index)), None, (after / index).text)
