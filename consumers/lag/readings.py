"""One partition's progress, and how long its oldest unhandled record has waited."""

import msgspec

TRICKLE = 100
"""No bar or sparkline is scaled to less lag than this, which would look like trouble."""
_MAX_MARKS = 32


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    topic: str
    partition: int
    owner: str | None = None
    """The client id of the member that holds it."""
    committed: int | None = None
    start: int | None = None
    end: int | None = None
    marks: tuple[tuple[float, int], ...] = ()
    """When the end was seen at which offset, for the ends that the commit has yet to reach."""

    @property
    def label(self) -> str:
        return f"{self.topic}/{self.partition}"

    @property
    def lag(self) -> int | None:
        """None is unknown: the broker did not answer, or records wait and nothing is committed."""
        if self.end is None:
            return None
        if self.committed is None:
            return 0 if self.start == self.end else None
        return max(0, self.end - max(self.committed, self.start or 0))

    @property
    def waited(self) -> float:
        """In seconds, and at least: the record may have come before we first looked."""
        return self.marks[-1][0] - self.marks[0][0] if self.marks else 0

    def after(self, previous: "Reading | None", now: float) -> "Reading":
        """This reading, carrying on the history of the one before it."""
        marks = list(previous.marks) if previous else []
        if self.end is not None:
            reached = self.end - (self.lag or 0)
            marks = [mark for mark in (*marks, (now, self.end)) if mark[1] > reached]
        if len(marks) > _MAX_MARKS:
            # Dropping the mark with the closest neighbours keeps the rest evenly spread.
            del marks[min(range(1, _MAX_MARKS), key=lambda i: marks[i + 1][0] - marks[i - 1][0])]
        return msgspec.structs.replace(self, marks=tuple(marks))
