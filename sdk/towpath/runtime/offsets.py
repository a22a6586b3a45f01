"""Which offset of a partition is safe to commit."""

from collections.abc import Iterable, Sequence
from itertools import repeat


class OffsetTracker:
    """Records settle in any order; the commit is the lowest offset that has not.

    It tracks the offsets that were delivered and never waits for any other, so the holes that
    compaction and transactions leave hold nothing back.
    """

    def __init__(self, start: int | None = None, end: int | None = None) -> None:
        self._unsettled: dict[int, int] = {}  # Offset to size, in rising order.
        self.next = start
        """Everything below this has been delivered. None until something is known."""
        self.end = end
        """Where a backfill stops. Nothing from here on is delivered, or passed."""
        self.bytes = 0

    def __len__(self) -> int:
        return len(self._unsettled)

    def __contains__(self, offset: int) -> bool:
        return offset in self._unsettled

    def deliver(self, offsets: Sequence[int], sizes: Sequence[int]) -> None:
        """The offsets rise, and start at `next` or above."""
        self._unsettled.update(zip(offsets, sizes, strict=True))
        self.bytes += sum(sizes)
        self.next = offsets[-1] + 1

    def pass_to(self, position: int) -> None:
        """There is nothing more to deliver below this position."""
        if self.end is not None:
            position = min(position, self.end)
        self.next = max(position, self.next or 0)

    @property
    def is_complete(self) -> bool:
        return self.end is not None and (self.next or 0) >= self.end

    def settle(self, offsets: Iterable[int]) -> None:
        self.bytes -= sum(map(self._unsettled.pop, offsets, repeat(0)))

    @property
    def committable(self) -> int | None:
        return next(iter(self._unsettled), self.next)
