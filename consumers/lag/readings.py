"""One partition's progress. `progress.py` works out what takes more than one look."""

import msgspec

TRICKLE = 100
"""No bar or sparkline is scaled to less lag than this, which would look like trouble."""
_IN_FLIGHT_SECONDS = 10


class Head(msgspec.Struct, frozen=True, array_like=True):
    """What a fetch found: from `since`, there is nothing to read before `offset`."""

    since: int
    offset: int
    stamp: float | None
    """The timestamp of the record there. None if the log ended, or the record has none."""
    is_record: bool = True


class Reading(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    topic: str
    partition: int
    owner: str | None = None
    """The client id of the member that holds it."""
    committed: int | None = None
    start: int | None = None
    end: int | None = None
    """As far as the group may read: for `read_committed`, the stable end."""
    hidden: int = 0
    """Offsets beyond `end`, behind an open transaction."""
    hidden_for: float = 0
    """Seconds for which `end` has stood still with records hidden."""
    arriving: float | None = None
    """Records a second at the end, over the last 15 to 20 seconds."""
    leaving: float | None = None
    """The same at the commit."""
    still_for: float = 0
    """Seconds for which the commit has not moved while records wait."""
    retention_left: float | None = None
    """Seconds until retention may delete an unread record. None is never, or unknown."""

    marks: tuple[tuple[float, int], ...] = ()
    """When the end was seen at which offset, for the ends that the commit has yet to reach."""
    came_after: float | None = None
    """When the oldest unhandled record was last seen not to be there yet."""
    head: Head | None = None
    trail: tuple[tuple[float, int, int | None], ...] = ()
    """The time, end and commit of a few recent looks. It is empty while nothing moves."""

    @property
    def label(self) -> str:
        return f"{self.topic}/{self.partition}"

    @property
    def position(self) -> int | None:
        """Where the group's next record is, as far as is known."""
        if self.committed is None:
            return None
        return max(self.committed, self.start or 0, self.head.offset if self.head else 0)

    @property
    def lag(self) -> int | None:
        """None is unknown: the broker did not answer, or records wait and nothing is committed."""
        if self.end is None:
            return None
        if self.committed is None:
            return 0 if self.start == self.end else None
        if (self.position or 0) >= self.end:
            return 0
        return self.end - max(self.committed, self.start or 0)

    @property
    def size(self) -> int | None:
        """Offsets in the log."""
        return None if self.start is None or self.end is None else max(0, self.end - self.start)

    @property
    def lost(self) -> int:
        """Records that were deleted before they were read."""
        if self.committed is None or self.start is None:
            return 0
        passed = self.head.offset if self.head and self.head.since <= self.committed else 0
        return max(0, self.start - max(self.committed, passed))

    @property
    def waited(self) -> float:
        """The age in seconds of the oldest unhandled record.

        A producer can stamp a record with any time, so what was seen bounds what the stamp says.
        """
        if not self.marks:
            return 0
        came = self.marks[0][0]
        if self.head and self.head.stamp is not None:
            came = min(came, max(self.head.stamp, self.came_after or 0))
        return self.marks[-1][0] - came

    @property
    def is_lower_bound(self) -> bool:
        """Whether the record may be much older than `waited`: it came before the first look."""
        is_stamped = self.head is not None and self.head.stamp is not None
        return bool(self.marks) and self.came_after is None and not is_stamped

    @property
    def has_backlog(self) -> bool:
        """More than the few records that are always in flight."""
        return bool(self.lag) and ((self.lag or 0) > TRICKLE or self.waited > _IN_FLIGHT_SECONDS)

    @property
    def catch_up(self) -> float | None:
        """Seconds until the lag is gone at the present rates. None is never, or unknown."""
        if self.lag == 0:
            return 0
        if self.lag is None or self.arriving is None or self.leaving is None:
            return None
        return self.lag / (self.leaving - self.arriving) if self.leaving > self.arriving else None


def known_sum(lags: list[int | None]) -> int | None:
    """A sum with unknown parts is a lower bound, which is worth showing unless it is zero."""
    known = sum(lag for lag in lags if lag)
    return known if known or (lags and None not in lags) else None
