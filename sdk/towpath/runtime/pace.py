"""How many records go into a job, and how many may start."""

import math
from dataclasses import dataclass

JOB_SECONDS = 0.05
_SHORTEST_JOB_SECONDS = 0.002
_FEWEST = 8  # Calls look slow when the CPU is busy, and jobs of one would make it busier.


class JobSize:
    """Sizes a partition's jobs to take about `JOB_SECONDS`: hundreds of cheap records share the
    cost of scheduling, and slow ones go a few at a time."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._size = 1
        self._seconds_each = JOB_SECONDS

    def next(self, share: int) -> int:
        """`share` is what each worker would get of the backlog. Records are spread that thinly
        only if they are slow enough to be worth it."""
        return min(self._size, max(share, int(_SHORTEST_JOB_SECONDS / self._seconds_each), 1))

    def learn(self, *, handled: int, seconds: float, failed: bool) -> None:
        handled = max(handled, 1)
        self._seconds_each = max(seconds / handled, 1e-7)
        # A failure ends its job and sends the rest back, so jobs shrink while failures are common.
        ceiling = max(handled, self._size // 2) if failed else self._size * 2
        self._size = min(max(int(JOB_SECONDS / self._seconds_each), _FEWEST), ceiling, self._most)


class RateLimit:
    """A token bucket that holds a tenth of a second, so that a lull buys no burst."""

    def __init__(self, per_second: float, now: float) -> None:
        self.per_second = per_second
        self._capacity = 1 + per_second / 10
        self._tokens = 1.0
        self._filled_at = now

    def available(self, now: float) -> int:
        refill = (now - self._filled_at) * self.per_second
        self._tokens = min(self._capacity, self._tokens + refill)
        self._filled_at = now
        return math.floor(self._tokens)

    def spend(self, records: int) -> None:
        """A negative number gives back what was taken and not run."""
        self._tokens -= records


class Ration(RateLimit):
    """A backfill's rate, which also counts against the process's own limit."""

    def __init__(self, per_second: float, now: float, within: RateLimit | None) -> None:
        super().__init__(per_second, now)
        self._within = within

    def available(self, now: float) -> int:
        own = super().available(now)
        return min(own, self._within.available(now)) if self._within else own

    def spend(self, records: int) -> None:
        super().spend(records)
        if self._within:
            self._within.spend(records)


@dataclass(eq=False)
class CommitWindow:
    """Under a synchronous commit strategy, no job starts while its window is full."""

    size: int
    uncommitted: int = 0

    @property
    def room(self) -> int:
        return self.size - self.uncommitted
