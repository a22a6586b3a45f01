"""A published head: one line of text that vouches for every event up to its own."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from towpath.audit.links import STAMP, VERSION, Broken

_MARK = f"towpath-audit-head v{VERSION}"
_LINE = re.compile(_MARK + r"\s+([1-9][0-9]{0,17})\s+([0-9a-f]{64})\s+" + f"({STAMP})")


class Unreadable(Exception):
    """Nothing is known of the chain, for better or worse."""


class PublishedHead(NamedTuple):
    position: int
    hash: str
    published_at: str

    def __str__(self) -> str:
        return f"{_MARK} {self.position} {self.hash} {self.published_at}"

    def rewritten(self) -> Broken:
        return Broken(
            f"The history was rewritten at or before event {self.position:,}: "
            f"it differs from the head published at {self.published_at}."
        )

    def cut_off(self, last: int) -> Broken:
        return Broken(
            f"The history is cut off after event {last:,}: "
            f"the head published at {self.published_at} is event {self.position:,}."
        )


def heads_in(lines: Iterable[str]) -> Iterator[PublishedHead]:
    """Finds them among whatever else a log holds."""
    for line in lines:
        for position, hash, published_at in _LINE.findall(line):
            yield PublishedHead(int(position), hash, published_at)


def heads_in_file(path: Path) -> Iterator[PublishedHead]:
    head = None
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for head in heads_in(lines):
                yield head
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from error
    if head is None:
        raise Unreadable(f"{path} has no line with `{_MARK}`. It must be text, saved as UTF-8.")
