"""What an instance counts and remembers. Reports and `/metrics` both read it from here.

Nothing in it comes from a payload or an exception's message.
"""

import itertools
import logging
import threading
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterable

from towpath.runtime.clock import Clock
from towpath.runtime.outcomes import Outcomes
from towpath.runtime.record import Address
from towpath.wire import report
from towpath.wire.headers import Stamp
from towpath.wire.report import BUCKETS, EventKind, Outcome

log = logging.getLogger("towpath")

BY_TYPE = ("topic", "event_type")
COUNTERS = {
    "records_received": ("Records that reached the pipeline.", BY_TYPE),
    "records_processed": ("Records with a final outcome.", (*BY_TYPE, "outcome")),
    "duplicates": ("Records skipped as already applied.", BY_TYPE),
    "sequence_gaps": ("Records that came before an earlier one of their key.", ("topic",)),
    "acks": ("Records settled: `handled` here, or `forwarded` to a topic.", ("topic", "status")),
    "deserialization_failures": ("Records that were undecodable or invalid.", ("topic",)),
    "downstream_errors": ("Failures recognised as a dependency's outage.", ("topic",)),
    "retries": ("Retries scheduled.", ("topic", "reason")),
    "dead_letters": ("Dead letters that the broker acknowledged.", ("topic", "reason")),
    "commits": ("Offset commits.", ("status",)),
    "rebalances": ("Rebalances that this instance took part in.", ()),
    "drain_timeouts": ("Drains that ended with handlers still running.", ("cause",)),
}
_LABELS = {name: labels for name, (_, labels) in COUNTERS.items()} | {"offsets_missing": ()}
"""The last is counted by backfills alone, and is no metric."""
HISTOGRAMS = {
    "handler_seconds": ("A handler's time for one record; a batch's is shared out.", BY_TYPE),
    "commit_seconds": ("From sending a commit to its answer.", ()),
}
GAUGES = {
    "assigned_partitions": "Partitions that this instance owns.",
    "in_flight_records": "Records fetched and not yet settled.",
    "in_flight_bytes": "The size of their values.",
    "busy_workers": "Handler calls running now.",
    "breaker_open": "1 while the breaker holds records back.",
    "parked_keys": "Keys of this instance's partitions that wait for a missing event.",
    "parked_records": "Records of its partitions that are parked.",
    "cpu_ratio": "The share of a core that handlers have just used.",
    "poll_idle_ratio": "The share of recent time spent waiting for Kafka to deliver.",
    "fetch_seconds": "The slowest broker's mean response time, its wait for data included.",
}

Series = tuple[str, ...]
"""A metric's name, then its label values."""

_WARNINGS = {"lost", "breaker-opened", "problem"}


class Signals:
    def __init__(self, clock: Clock, part_of: "tuple[Signals, str] | None" = None) -> None:
        """A backfill counts apart. It is `part_of` the instance's signals, which tell its problems
        under its name."""
        self._clock, self._part_of = clock, part_of
        self._lock = threading.Lock()  # Guards all below. Nothing else is locked while it is held.
        self._counters: Counter[Series] = Counter()
        self._buckets: dict[Series, list[int]] = {}
        self._sums: dict[Series, float] = {}
        self._event_numbers = itertools.count(1)
        # Bounded, for a control plane that stays away: the oldest go first.
        self._events: deque[report.Event] = deque(maxlen=1000)
        self._outcomes = Outcomes()
        self.news: threading.Event = part_of[0].news if part_of else threading.Event()
        """Set when something should be reported at once."""

    def count(self, *series: str, by: int = 1) -> None:
        with self._lock:
            self._counters[series] += by

    def observe(self, series: Series, timings: Iterable[tuple[float, int]]) -> None:
        """Takes durations, each with the number of times that it was seen."""
        with self._lock:
            if series not in self._buckets:
                self._buckets[series], self._sums[series] = [0] * (len(BUCKETS) + 1), 0
            buckets, total = self._buckets[series], 0.0
            for seconds, times in timings:
                buckets[bisect_left(BUCKETS, seconds)] += times
                total += seconds * times
            self._sums[series] += total

    def event(
        self,
        kind: EventKind,
        summary: str,
        partitions: Iterable[Address] = (),
        seconds: float | None = None,
    ) -> None:
        if self._part_of:
            whole, name = self._part_of
            if kind == "problem":
                whole.event(kind, f"{name}: {summary}", partitions)
            else:
                log.info("%s: %s", name, summary, extra={"event": "backfill"})
            return
        level = logging.WARNING if kind in _WARNINGS else logging.INFO
        log.log(level, "%s", summary, extra={"event": kind})
        with self._lock:
            event = report.Event(
                number=next(self._event_numbers),
                at=self._clock.datetime(),
                kind=kind,
                summary=summary[:2000],
                partitions=sorted(partitions),
                seconds=seconds,
            )
            self._events.append(event)
        self.news.set()

    def outcome(self, stamp: Stamp, outcome: Outcome) -> None:
        """Notes what became of a record, if it is part of a replay."""
        replay, item = stamp.replay, stamp.replay_item
        if replay is None or item is None:
            return
        with self._lock:
            self._outcomes.add(replay, item, outcome)
        if not self.news.is_set():
            self.news.set()

    def counters(self) -> list[report.Counter]:
        with self._lock:
            values = list(self._counters.items())
        return [
            report.Counter(name=name, labels=_named(_LABELS[name], labels), value=value)
            for (name, *labels), value in values
        ]

    def histograms(self) -> list[report.Histogram]:
        with self._lock:
            values = [(s, list(counts), self._sums[s]) for s, counts in self._buckets.items()]
        return [
            report.Histogram(
                name=name, labels=_named(HISTOGRAMS[name][1], labels), counts=counts, sum=total
            )
            for (name, *labels), counts, total in values
        ]

    def unreported(self) -> tuple[list[report.Event], list[report.ReplayOutcomes]]:
        """The oldest events and outcomes, as many as go in one report."""
        with self._lock:
            events = list(itertools.islice(self._events, 100))
            outcomes = self._outcomes.oldest()
        return events, outcomes

    def reported(self, sent: report.Report) -> None:
        with self._lock:
            while self._events and sent.events and self._events[0].number <= sent.events[-1].number:
                self._events.popleft()
            self._outcomes.forget(sent.outcomes)
            if self._events or self._outcomes:
                self.news.set()


def _named(names: Iterable[str], values: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, values, strict=True))
