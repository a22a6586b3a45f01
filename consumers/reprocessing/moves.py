"""What a reset does to one partition, while its group keeps moving.

A plan freezes where each partition goes, and which way. The group may have moved by the time that
it runs, and the way then decides: a move back never skips, and a move ahead never repeats.
"""

import msgspec

from controlplane.errors import Conflict
from controlplane.wording import count

Place = tuple[str, int]


class Move(msgspec.Struct, frozen=True):
    topic: str
    partition: int
    present: int | None
    """The group's commit, if it has one."""
    new: int
    start: int
    end: int
    """Of the log."""

    @property
    def place(self) -> Place:
        return self.topic, self.partition

    @property
    def label(self) -> str:
        return f"{self.topic}[{self.partition}]"

    @property
    def is_back(self) -> bool:
        return self.present is not None and self.new < self.present

    @property
    def repeats(self) -> int:
        return max(0, min(self.present or 0, self.end) - self.new)

    @property
    def skips(self) -> int:
        return max(0, self.new - max(self.present or 0, self.start))

    @property
    def gone(self) -> int:
        """Unread records that retention has deleted already."""
        return 0 if self.present is None else max(0, self.start - self.present)

    def carried_out(
        self, committed: int | None, start: int, end: int, *, follows_start: bool
    ) -> "Move":
        """The move from where the group is now. Raises if it would not be what was approved.

        With `follows_start`, the aim is whatever the log still holds, so deletions do not void it.
        """
        now = Move(self.topic, self.partition, committed, max(self.new, start), start, end)
        if self.new > end:
            raise Conflict(f"{self.label} now ends at {end:,}, before the new offset.")
        if self.is_back and self.new < start and not follows_start:
            lost = count(start - self.new, "record")
            raise Conflict(f"Retention has deleted {lost} that {self.label} was to repeat.")
        if committed is None:
            if self.present is not None:
                raise Conflict(f"The group no longer has an offset on {self.label}.")
            return now
        if now.is_back != self.is_back:
            return msgspec.structs.replace(now, new=committed)
        if not self.is_back and committed < (self.present or 0):
            raise Conflict(f"The group has gone back on {self.label}, so more would be skipped.")
        return now


class Stretch(msgspec.Struct, frozen=True):
    """What a backfill reads of one partition."""

    topic: str
    partition: int
    start: int
    end: int
    """The first offset that it does not read."""

    @property
    def place(self) -> Place:
        return self.topic, self.partition

    @property
    def label(self) -> str:
        return f"{self.topic}[{self.partition}]"

    @property
    def records(self) -> int:
        return self.end - self.start
