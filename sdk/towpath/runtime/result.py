"""What comes of running some records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from towpath.runtime.classify import Kind
from towpath.runtime.outbox import Outgoing
from towpath.runtime.record import Record
from towpath.runtime.routing import Route
from towpath.wire.headers import Stamp
from towpath.wire.report import Outcome


class Failure(NamedTuple):
    record: Record
    route: Route
    error: BaseException
    kind: Kind


@dataclass(slots=True)
class Result:
    """Records that are neither done nor failed were not run, or were rolled back."""

    done: list[Record] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    """The route of each done record."""
    drawn: list[Record] = field(default_factory=list)
    """All that were taken from the cursor for a handler. Only these may be touched: the rest may
    have been recalled, and be running on another worker."""
    failures: list[Failure] = field(default_factory=list)
    together: bool = False
    """Whether the failures are one batch, to be retried as one."""
    pieces: Sequence[list[Record]] = ()
    """Records to run again in these smaller groups, to find the one that fails alone."""
    slow: list[tuple[Route, float, int]] = field(default_factory=list)
    """Calls beyond the histogram's first bucket: the seconds for each record, and how many."""
    outputs: list[tuple[int, Outgoing]] = field(default_factory=list)
    """What is to be published with the commit, under the offset of the record that caused it."""
    gaps: list[tuple[Record, int]] = field(default_factory=list)
    """Records that came early, each with the sequence number that was expected."""
    overtaken: list[tuple[Stamp, Outcome]] = field(default_factory=list)
    """Parked records that will never run, because another has taken their number."""

    def add(self, later: "Result") -> None:
        self.done += later.done
        self.routes += later.routes
        self.failures += later.failures
        self.together = later.together
        self.slow += later.slow
        self.outputs += later.outputs
        self.gaps += later.gaps
        self.overtaken += later.overtaken

    def tally(self) -> dict[Route, int]:
        routes = self.routes
        if routes and routes.count(routes[0]) == len(routes):
            return {routes[0]: len(routes)}
        return Counter(routes)


def halves(records: list[Record]) -> Sequence[list[Record]]:
    return records[: len(records) // 2], records[len(records) // 2 :]
