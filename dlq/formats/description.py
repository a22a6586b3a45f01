"""The terms in which a format is described."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Decoder = Callable[[bytes], str | int | None]
"""Gives None for a malformed value."""

_MAX_DIGITS = 18
"""Such a number fits a `bigint`, and our own headers."""


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    label: str
    marks: tuple[str, ...]
    """Any one of these headers shows that the framework has handled the record."""
    facts: Mapping[str, tuple[str, Decoder]]
    """By header, the field of `Stamp` that it fills. For one field, the first listed wins."""
    strip: tuple[str, ...]
    """The framework's own headers. A name that ends in `*` is a prefix."""
    keeps: Literal["record", "value", "nothing"]
    """What of the source is certain to be copied byte for byte."""
    undecodable: Mapping[str, tuple[bytes, ...]] = field(default_factory=dict)
    """By header, the endings of its value which say that the record could not be decoded."""
    prepends: bool = False
    """A repeated failure's headers go before the earlier ones, not after."""
    yields: bool = False
    """It counts only where no other format does."""
    hop_suffix: str = ""
    """A pattern for what the framework adds to the group id when it retries."""

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        return tuple(name.removesuffix("*") for name in self.strip if name.endswith("*"))


def text(value: bytes) -> str | None:
    return value.decode(errors="replace") or None


def decimal(value: bytes) -> int | None:
    return int(value) if value.isdigit() and len(value) <= _MAX_DIGITS else None


def int32(value: bytes) -> int | None:
    return _big_endian(value) if len(value) == 4 else None


def int64(value: bytes) -> int | None:
    return _big_endian(value) if len(value) == 8 else None


def _big_endian(value: bytes) -> int | None:
    number = int.from_bytes(value, signed=True)
    return number if 0 <= number < 10**_MAX_DIGITS else None
