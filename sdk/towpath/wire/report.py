"""The report that an instance posts every few seconds, and at once when its state changes.

Counters and histograms count from the start of the process, so a lost, late or repeated report
miscounts nothing: the control plane stores the difference from the last one that it accepted.
Events, which are numbered, and outcomes are sent again until a report that holds them is accepted.
"""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

PATH = "/api/v1/reports/"

MOST_OUTCOMES = 10_000

BUCKETS = (
    *(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0),
)
"""The upper bounds, in seconds, of every histogram. One more bucket holds what is slower."""

Text = Annotated[str, msgspec.Meta(max_length=255, pattern=r"^[^\x00]*$")]
Sentence = Annotated[str, msgspec.Meta(max_length=2000, pattern=r"^[^\x00]*$")]
Int32 = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
Int64 = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Duration = Annotated[float, msgspec.Meta(ge=0)]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]

State = Literal["starting", "running", "stopping", "stopped"]
Outcome = Literal["applied", "duplicate", "stale", "parked", "skipped", "failed"]
EventKind = Literal[
    "started",
    "assigned",
    "revoked",
    "lost",
    "paused",
    "resumed",
    "revision",
    "breaker-opened",
    "breaker-closed",
    "problem",
    "stopped",
]


class Part(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pass


class PartitionState(Part, frozen=True, kw_only=True):
    topic: Text
    partition: Int32
    committed: Int64 | None = None
    lag: Int64 | None = None
    """Offsets between the first unsettled record and the end. None is unknown, not zero."""
    in_flight: Int64 = 0
    paused: bool = False
    """True once a pause covers the partition and its running handlers have finished."""


class Problem(Part, frozen=True, kw_only=True):
    """Something that holds the consumer back now. It names types and places, never content."""

    kind: Text
    """`stuck`, `stopped`, `gap`, `outage`, `unwritable`, `out-of-range`, `commits`, `fetch`,
    `retrying`, `kafka` or `revision`; for a backfill, also `ahead`."""
    summary: Sentence
    since: Moment
    topic: Text | None = None
    partition: Int32 | None = None
    offset: Int64 | None = None


class Counter(Part, frozen=True, kw_only=True):
    name: Text
    labels: dict[Text, Text] = {}
    value: Int64


class Histogram(Part, frozen=True, kw_only=True):
    name: Text
    labels: dict[Text, Text] = {}
    counts: Annotated[
        list[Int64], msgspec.Meta(min_length=len(BUCKETS) + 1, max_length=len(BUCKETS) + 1)
    ]
    """Observations in each bucket alone."""
    sum: Duration


class Event(Part, frozen=True, kw_only=True):
    number: Int64
    at: Moment
    kind: EventKind
    summary: Sentence
    partitions: list[tuple[Text, Int32]] = []
    seconds: Duration | None = None


class ReplayOutcomes(Part, frozen=True, kw_only=True):
    """Items of one replay that met the same outcome. An item may be told twice, and its `parked`
    may arrive after the outcome that followed it."""

    replay: Int64
    outcome: Outcome
    runs: list[tuple[Int64, Annotated[int, msgspec.Meta(ge=1)]]]
    """Consecutive item numbers: the first, and how many."""

    @property
    def items(self) -> list[int]:
        return [item for first, count in self.runs for item in range(first, first + count)]


class BackfillState(Part, frozen=True, kw_only=True):
    """This instance's share of a backfill. Its records are in none of the report's counters."""

    id: Int64
    paused: bool = False
    """True once the backfill's own pause holds, and its running handlers have finished."""
    counts: dict[Outcome, Int64] = {}
    """From the start of the process. A record that is delivered again counts again."""
    missing: Int64 = 0
    """Offsets of its spans that were passed, because retention had removed them."""
    early: Int64 = 0
    """Of those skipped, the events whose key lacks an earlier one. A backfill parks nothing."""
    partitions: list[PartitionState] = []
    """Those that it has now. `lag` is what is left of the span."""
    problems: list[Problem] = []


class Report(Part, frozen=True, kw_only=True):
    consumer: Text
    instance: Text
    """New for every process. It is also the Kafka `client.id`, which the broker lists."""
    sequence: Int64
    sent_at: Moment
    started_at: Moment
    state: State
    revision: Int32
    control_version: Int64
    app_version: Text | None = None
    pauses: list[Int64] = []
    """The pauses that this instance has drained for."""
    partitions: list[PartitionState] = []
    problems: list[Problem] = []
    counters: list[Counter] = []
    histograms: list[Histogram] = []
    gauges: dict[Text, float] = {}
    events: list[Event] = []
    outcomes: list[ReplayOutcomes] = []
    backfills: list[BackfillState] = []
    """Those that the control record names, and any that is still draining."""
    stepped_out: Int64 | None = None
    """The request for which this instance has committed, and left its group."""

    def __post_init__(self) -> None:
        if sum(count for told in self.outcomes for _, count in told.runs) > MOST_OUTCOMES:
            raise ValueError(f"a report tells the outcomes of at most {MOST_OUTCOMES:,} items")

    def total(self, name: str) -> int:
        """A counter, summed over its labels."""
        return sum(counter.value for counter in self.counters if counter.name == name)

    def buckets(self, name: str) -> list[int]:
        """A histogram's counts, merged over its labels."""
        series = [histogram.counts for histogram in self.histograms if histogram.name == name]
        return [sum(counts[i] for counts in series) for i in range(len(BUCKETS) + 1)]
