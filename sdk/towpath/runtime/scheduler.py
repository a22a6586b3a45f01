"""Cuts the waiting records into jobs, fairly and in order. It has no threads and no clock."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, length_hint

from towpath.definition import Definition, OrderScope
from towpath.runtime.lanes import LANES, KeyLanes, Lanes
from towpath.runtime.offsets import OffsetTracker
from towpath.runtime.outbox import Outgoing
from towpath.runtime.pace import CommitWindow, JobSize
from towpath.runtime.record import Address, Record, Source

_position = attrgetter("position")
_running = attrgetter("running")


@dataclass(eq=False, slots=True)
class Partition:
    """One assignment of a partition. If it is revoked and comes back, that is a new one, so work
    from before cannot touch the new offsets."""

    source: Source
    offsets: OffsetTracker
    lanes: Lanes
    job_size: JobSize
    window: CommitWindow | None
    parked_lanes: Lanes = field(default_factory=KeyLanes)
    """For records back from parking. Their key's lane may be closed by one that waits for them."""
    unparked: dict[int, int] = field(default_factory=dict)
    """The positions and sizes of those that have not settled."""
    outputs: list[tuple[int, Outgoing]] = field(default_factory=list)
    """Under the transactional strategy, what goes out with the commit of each offset."""
    stopped_at: set[Record] = field(default_factory=set)
    """While there is one, only retries and parked records start."""
    woken: deque["Job"] = field(default_factory=deque)
    holds: set[str] = field(default_factory=set)
    """Why no job may start: a pause, a shutdown, an unwritable dead-letter topic."""
    suspects: int = 0
    """How many records are yet to run one at a time, after a call hung on all of them."""
    running: int = 0
    forwarding: int = 0
    """Records on their way to a retry or dead-letter topic."""

    @property
    def is_drained(self) -> bool:
        return not (self.running or self.forwarding)


@dataclass(eq=False, slots=True)
class Job:
    """Records of one partition that a worker runs in order. It keeps their lanes closed while it
    runs, and while it sleeps before a retry."""

    partition: Partition
    records: list[Record]
    is_retry: bool = False
    is_probe: bool = False
    started: float = 0
    cursor: Iterator[Record] = field(init=False)
    """The worker draws each record from here just before running it. The scheduler may drain it
    at any time to take back the rest: each step of a list's iterator is atomic."""
    recalled: bool = False
    is_skipped: bool = False
    """An operator waits for it, so it goes before any other of its partition."""

    def __post_init__(self) -> None:
        self.cursor = iter(self.records)

    @property
    def is_new(self) -> bool:
        """Whether its records reach the pipeline for the first time."""
        return not (self.is_retry or (self.records and self.records[0].is_unparked))

    @property
    def lanes(self) -> Lanes:
        return self.partition.parked_lanes if self.records[0].is_unparked else self.partition.lanes

    @property
    def current(self) -> Record:
        return self.records[max(0, len(self.records) - length_hint(self.cursor) - 1)]


class Scheduler:
    def __init__(
        self,
        definition: Definition,
        *,
        whole_batches: bool = False,
        host: "Scheduler | None" = None,
    ) -> None:
        """With a `host`, it has no workers but those that it borrows: at most half, or one."""
        self._host = host
        self._lent = 0
        self._definition = definition
        self._concurrency = definition.concurrency
        self._fixed_size = definition.batch_size if whole_batches else None
        # Output waits in memory for its offset's commit, so nothing may settle far ahead of that.
        is_transactional = definition.ack_mode == "transactional"
        self._scope: OrderScope = (
            "partition" if is_transactional else definition.ordering.effective_scope
        )
        self._shared_window = CommitWindow(definition.batch_size)
        self.partitions: dict[Address, Partition] = {}
        self.running: dict[Job, None] = {}
        """Oldest first."""
        self._turns: dict[Partition, None] = {}  # Those that may have work, longest waiting first.
        self._sleeping: list[tuple[float, int, Job]] = []
        self._early: list[tuple[float, int, Partition, Record]] = []
        self._tickets = itertools.count()
        self.unsettled = 0

    def assign(self, source: Source, start: int | None, end: int | None = None) -> Partition:
        partition = self.partitions[source.address] = Partition(
            source,
            OffsetTracker(start, end),
            LANES[self._scope](),
            JobSize(self._definition.batch_size),
            self._window(),
        )
        return partition

    def _window(self) -> CommitWindow | None:
        match None if self._definition.auto_commit else self._definition.ack_mode:
            case "record":
                return CommitWindow(1)
            case "partition":
                return CommitWindow(self._definition.batch_size)
            case "batch" | "transactional":
                return self._shared_window
        return None

    def remove(self, partition: Partition) -> None:
        """Drops a partition with all that waits in it. Its running jobs end unheeded."""
        partition.holds.add("removed")
        del self.partitions[partition.source.address]
        self.unsettled -= len(partition.offsets) + len(partition.unparked)
        self._sleeping = [entry for entry in self._sleeping if entry[2].partition is not partition]
        self._early = [entry for entry in self._early if entry[2] is not partition]
        heapq.heapify(self._sleeping)
        heapq.heapify(self._early)

    def owns(self, partition: Partition) -> bool:
        return "removed" not in partition.holds

    def add(
        self,
        partition: Partition,
        records: Sequence[Record],
        sizes: Sequence[int],
        due: Sequence[float] = (),
    ) -> None:
        """Records from a retry topic each have a time before which they may not run."""
        partition.offsets.deliver(list(map(_position, records)), sizes)
        self.unsettled += len(records)
        if due:
            for moment, record in zip(due, records, strict=True):
                heapq.heappush(self._early, (moment, next(self._tickets), partition, record))
        else:
            partition.lanes.add(records)
            self.reconsider(partition)

    def unpark(self, partition: Partition, record: Record) -> None:
        partition.unparked[record.position] = len(record.message)
        partition.parked_lanes.add([record])
        self.unsettled += 1
        self.reconsider(partition)

    def reconsider(self, partition: Partition) -> None:
        """Something has changed that may let a job of this partition start."""
        self._turns[partition] = None

    @property
    def has_idle_worker(self) -> bool:
        if host := self._host:
            return host.has_idle_worker and host._lent < max(1, self._concurrency // 2)
        return len(self.running) + self._lent < self._concurrency

    def leave_host(self) -> None:
        """A handler that is still running no longer counts against the host."""
        if self._host:
            self._host._lent -= len(self.running)
            self._host, self._concurrency = None, 0

    def start(self, now: float, most: float = math.inf, *, probe: bool = False) -> Job | None:
        """The next job, from the partition with the fewest running: a slow one cannot take all
        the workers from one that has work."""
        while self._turns and self.has_idle_worker:
            partition = min(self._turns, key=_running)
            del self._turns[partition]
            if job := self._take(partition, most, probe):
                job.started, job.is_probe = now, probe
                partition.running += 1
                if self._host:
                    self._host._lent += 1
                self.running[job] = self._turns[partition] = None
                return job
        return None

    def _take(self, partition: Partition, most: float, probe: bool) -> Job | None:
        if partition.window:
            most = min(most, partition.window.room)
        if partition.holds or most < 1:
            return None
        if partition.woken and partition.woken[0].is_skipped:
            return partition.woken.popleft()
        if partition.suspects:
            most = 1
        # A retry goes first, unless this is a probe: a record that has not failed tells more.
        if probe or not partition.woken:
            share = self.unsettled // (self._concurrency if self._scope != "partition" else 1)
            size = int(min(self._fixed_size or partition.job_size.next(share), most))
            if partition.unparked and (records := partition.parked_lanes.take(size)):
                return Job(partition, records)
            if not partition.stopped_at and (records := partition.lanes.take(size)):
                partition.suspects = max(0, partition.suspects - 1)
                return Job(partition, records)
        return partition.woken.popleft() if partition.woken else None

    def finish(
        self, job: Job, *, unrun: Sequence[Record] = (), kept: Sequence[Record] = ()
    ) -> None:
        """`unrun` records wait again. The lanes of `kept` ones stay closed, for `sleep`."""
        del self.running[job]
        job.partition.running -= 1
        if self._host:
            self._host._lent -= 1
        if job.records:
            job.lanes.release(job.records, unrun, kept)
        self.reconsider(job.partition)

    def recall(self, job: Job, *, stepwise: Callable[[], bool]) -> int:
        """Takes back the records that a running job has not reached, and counts them.

        If it is `stepwise`, each record's effect is durable before the next starts. Then those
        before the current one settle now, and need not wait for a handler that may hang.
        """
        if job.recalled:
            return 0
        job.recalled = True
        unrun = list(job.cursor)
        reached = job.records[: len(job.records) - len(unrun)]
        kept = reached[-1:] if stepwise() else reached
        self.settle(job.partition, reached[: len(reached) - len(kept)])
        job.lanes.release(job.records, unrun, kept)
        job.records = kept
        self.reconsider(job.partition)
        return len(unrun)

    def settle(self, partition: Partition, records: Sequence[Record]) -> None:
        if not self.owns(partition):
            return
        before = len(partition.offsets)
        partition.offsets.settle(map(_position, records))
        settled = before - len(partition.offsets)
        self.unsettled -= settled
        if partition.unparked:
            self.unsettled -= sum(partition.unparked.pop(r.position, -1) >= 0 for r in records)
        if partition.window:
            partition.window.uncommitted += settled

    def sleep(self, job: Job, until: float) -> None:
        heapq.heappush(self._sleeping, (until, next(self._tickets), job))

    def wake(self, job: Job) -> None:
        job.partition.woken.append(job)
        self.reconsider(job.partition)

    def wake_due(self, now: float) -> None:
        while self._sleeping and self._sleeping[0][0] <= now:
            self.wake(heapq.heappop(self._sleeping)[2])
        while self._early and self._early[0][0] <= now:
            *_, partition, record = heapq.heappop(self._early)
            partition.lanes.add([record])
            self.reconsider(partition)

    def wake_early(self, partition: Partition, offset: int) -> None:
        """Puts the job in which that record waits to be retried first, if there is one."""
        asleep = (job for *_, job in self._sleeping if job.partition is partition)
        waiting = itertools.chain(partition.woken, asleep)
        job = next((j for j in waiting if any(r.place == offset for r in j.records)), None)
        if job is None:
            return
        self._sleeping = [entry for entry in self._sleeping if entry[2] is not job]
        heapq.heapify(self._sleeping)
        partition.woken = deque([job, *(other for other in partition.woken if other is not job)])
        job.is_skipped = True
        self.reconsider(partition)

    @property
    def next_wake(self) -> float:
        return min((heap[0][0] for heap in (self._sleeping, self._early) if heap), default=math.inf)
