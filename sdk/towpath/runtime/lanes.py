"""Which of a partition's waiting records may run now: one class for each scope of order."""

from collections import deque
from collections.abc import Sequence

from towpath.definition import OrderScope
from towpath.runtime.record import Record

Key = bytes | None


class Lanes:
    """Unordered: any record may run."""

    def __init__(self) -> None:
        self._fresh: list[Record] = []

    def add(self, records: Sequence[Record]) -> None:
        self._fresh += records

    def take(self, size: int) -> list[Record]:
        """Up to `size` records, to be run in the order given. Their lanes close behind them."""
        taken = self._fresh[:size]
        del self._fresh[:size]
        return taken

    def release(
        self, taken: Sequence[Record], unrun: Sequence[Record], kept: Sequence[Record]
    ) -> None:
        """Opens the lanes of `taken` again, but for those of the part of it that is `kept`.
        The `unrun` part goes back to the front."""
        self._fresh[:0] = unrun


class SingleLane(Lanes):
    """The whole partition is in order."""

    def __init__(self) -> None:
        super().__init__()
        self._closed = False

    def take(self, size: int) -> list[Record]:
        if self._closed or not self._fresh:
            return []
        self._closed = True
        return super().take(size)

    def release(
        self, taken: Sequence[Record], unrun: Sequence[Record], kept: Sequence[Record]
    ) -> None:
        super().release(taken, unrun, kept)
        self._closed = bool(kept)


class KeyLanes(Lanes):
    """Each key is in order. Records without a key share one lane.

    A record gets a queue of its own key only once it has met a closed lane. Most never do, and
    move in bulk.
    """

    def __init__(self) -> None:
        super().__init__()
        self._closed: set[Key] = set()  # Keys that are taken, or that have records behind.
        self._behind: dict[Key, deque[Record]] = {}
        self._open: deque[Key] = deque()  # Keys that have records behind and are not taken.

    def take(self, size: int) -> list[Record]:
        taken: list[Record] = []
        while self._open and len(taken) < size:
            key = self._open.popleft()
            queue = self._behind[key]
            while queue and len(taken) < size:
                taken.append(queue.popleft())
            if not queue:
                del self._behind[key]
        closing: set[Key] = set()
        while self._fresh and len(taken) < size:
            run = super().take(size - len(taken))
            keys = _keys(run)
            if not self._closed.isdisjoint(keys):
                run = self._set_aside(run)
                keys -= self._closed
            taken += run
            closing |= keys
        self._closed |= closing
        return taken

    def release(
        self, taken: Sequence[Record], unrun: Sequence[Record], kept: Sequence[Record]
    ) -> None:
        for record in reversed(unrun):
            self._behind.setdefault(record.message.key(), deque()).appendleft(record)
        keys = _keys(taken) - _keys(kept) if kept else _keys(taken)
        if waiting := self._behind.keys() & keys:
            self._open += sorted(waiting, key=lambda key: self._behind[key][0].position)
            keys -= waiting
        self._closed -= keys

    def _set_aside(self, run: Sequence[Record]) -> list[Record]:
        free = []
        for record in run:
            key = record.message.key()
            if key not in self._closed:
                free.append(record)
            elif key in self._behind:
                self._behind[key].append(record)
            else:
                self._behind[key] = deque([record])
        return free


def _keys(records: Sequence[Record]) -> set[Key]:
    return {record.message.key() for record in records}


LANES: dict[OrderScope, type[Lanes]] = {"none": Lanes, "partition": SingleLane, "key": KeyLanes}
