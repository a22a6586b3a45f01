"""What became of replayed records, until the control plane has heard it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from towpath.wire.report import MOST_OUTCOMES, Outcome, ReplayOutcomes

_PAGE = 1024
_MOST_PAGES = 50_000
_RUN = re.compile("1+")


class Outcomes:
    """One bit for each record, in pages, so that the order in which records settle costs nothing
    and a million fit in a quarter of a megabyte. Its owner locks it."""

    def __init__(self) -> None:
        self._pages: dict[tuple[int, Outcome, int], int] = {}  # The oldest comes first.

    def __bool__(self) -> bool:
        return bool(self._pages)

    def add(self, replay: int, item: int, outcome: Outcome) -> None:
        page, bit = divmod(item, _PAGE)
        key = replay, outcome, page
        self._pages[key] = self._pages.get(key, 0) | 1 << bit
        if len(self._pages) > _MOST_PAGES:
            del self._pages[next(iter(self._pages))]

    def oldest(self) -> list[ReplayOutcomes]:
        """As many as go in one report."""
        found: dict[tuple[int, Outcome], list[tuple[int, int]]] = {}
        room = MOST_OUTCOMES
        for (replay, outcome, page), bits in islice(self._pages.items(), 1000):
            if (room := room - bits.bit_count()) < 0:
                break
            found.setdefault((replay, outcome), []).extend(_runs(page * _PAGE, bits))
        return [
            ReplayOutcomes(replay=replay, outcome=outcome, runs=runs)
            for (replay, outcome), runs in sorted(found.items(), key=lambda e: e[0][1] != "parked")
        ]

    def forget(self, heard: Iterable[ReplayOutcomes]) -> None:
        """Takes what `oldest` gave, in which no run crosses a page."""
        for outcomes in heard:
            for first, count in outcomes.runs:
                page, bit = divmod(first, _PAGE)
                key = outcomes.replay, outcomes.outcome, page
                if left := self._pages.get(key, 0) & ~((1 << count) - 1 << bit):
                    self._pages[key] = left
                else:
                    self._pages.pop(key, None)


def _runs(first: int, bits: int) -> Iterator[tuple[int, int]]:
    for run in _RUN.finditer(f"{bits:b}"[::-1]):
        yield first + run.start(), len(run[0])
