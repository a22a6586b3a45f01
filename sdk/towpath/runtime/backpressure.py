"""How much more to fetch, and which partitions to stop fetching.

Pausing a partition throws away what the client has prefetched, and resuming takes a while. So
when the buffer is full, the first answer is to wait. Partitions are paused only if it stays full,
and then only the fullest, so that the others get their turn.
"""

from collections.abc import Collection

from towpath.definition import Limits
from towpath.runtime.scheduler import Partition

_PATIENCE = 1.0
_PATIENCE_WITH_IDLE_WORKERS = 0.1
_MOST_AT_ONCE = 5000


class Backpressure:
    """A load is a share of the limits: that of records or that of bytes, whichever is greater."""

    def __init__(self, limits: Limits) -> None:
        self._records, self._bytes = limits.in_flight_records, limits.in_flight_bytes
        self.throttled: dict[Partition, float] = {}
        """Each with the load at which it resumes."""
        self._full_since: float | None = None
        self.latest_size = self._bytes
        """Of a record that was just fetched. Until there is one, they are taken to be huge."""

    def room(self, partitions: Collection[Partition], now: float, *, workers_idle: bool) -> int:
        """How many records may be fetched now. It also brings `throttled` up to date."""
        loads = {partition: self._load(partition) for partition in partitions}
        self.throttled = {p: low for p, low in self.throttled.items() if loads.get(p, 0) > low}
        fetching = {p: load for p, load in loads.items() if not (p.holds or p in self.throttled)}
        active = sum(fetching.values())
        # Half of the limit is shared out evenly. Of the other half, those that are fetching get
        # half of what the rest have left: however many stall, the total stays within the limit.
        share = 0.5 / max(len(loads), 1)
        budget = share + max(0.5 - (sum(loads.values()) - active), 0) / 2
        if active <= budget * 0.75:
            self._full_since = None
            return self._in_records(budget - active, partitions)
        if self._full_since is None:
            self._full_since = now
        elif now - self._full_since > (_PATIENCE_WITH_IDLE_WORKERS if workers_idle else _PATIENCE):
            self._full_since = None
            threshold = min(active / len(fetching), max(fetching.values()))
            for partition, load in fetching.items():
                if load >= threshold:
                    self.throttled[partition] = min(load / 2, share)
        return 0

    def _load(self, partition: Partition) -> float:
        offsets = partition.offsets
        return max(len(offsets) / self._records, offsets.bytes / self._bytes)

    def _in_records(self, load: float, partitions: Collection[Partition]) -> int:
        records = sum(len(partition.offsets) for partition in partitions)
        mean = sum(partition.offsets.bytes for partition in partitions) / (records or 1)
        size = max(mean, self.latest_size, 1)
        return int(max(1, min(load * self._records, load * self._bytes / size, _MOST_AT_ONCE)))
