"""Runs records from admission to settlement. It knows nothing of Kafka's consumer or of threads,
beyond that they call it at the same time."""

import math
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from itertools import repeat
from typing import Any

from confluent_kafka import Message

from towpath.definition import Definition
from towpath.runtime.accounting import Accounting, describe
from towpath.runtime.blockers import Blockers
from towpath.runtime.breaker import Breaker
from towpath.runtime.clock import Clock
from towpath.runtime.copies import Parcel
from towpath.runtime.hangs import Abandoned, abandon
from towpath.runtime.pace import JOB_SECONDS, RateLimit, Ration
from towpath.runtime.pipeline import Pipeline
from towpath.runtime.problems import Problems
from towpath.runtime.record import Place, Record, Source
from towpath.runtime.result import Failure, Result
from towpath.runtime.routing import Crowded, Slots
from towpath.runtime.scheduler import Job, Partition, Scheduler
from towpath.runtime.screening import OutOfTurn
from towpath.runtime.signals import Signals
from towpath.runtime.verdicts import DeadLetter, Judge, Retry, Stop, Wait
from towpath.wire.control import Skip

_RECALL_SECONDS = 5 * JOB_SECONDS
_OUTAGE_NEWS_SECONDS = 1
_NOT_RUN = (Crowded, OutOfTurn)


class Engine:
    def __init__(
        self,
        definition: Definition,
        pipeline: Pipeline,
        *,
        submit: Callable[[Coroutine[Any, Any, None]], None],
        forward: Callable[[Parcel], None],
        signals: Signals,
        problems: Problems,
        clock: Clock,
        host: "Engine | None" = None,
    ) -> None:
        """Neither `submit` nor `forward` may block, or call back before it returns. A backfill's
        engine has the live one as its `host`: it shares its lock, and runs on what it leaves."""
        self._host = host
        self._definition = definition
        self._pipeline = pipeline
        self._submit, self._forward = submit, forward
        self._problems, self._clock = problems, clock
        self._accounting = Accounting(signals)
        self.lock: threading.Lock = host.lock if host else threading.Lock()
        """Guards the scheduler, its partitions, and all below."""
        self.scheduler: Scheduler = Scheduler(
            definition, whole_batches=pipeline.has_batches, host=host.scheduler if host else None
        )
        self.breaker = Breaker(definition.error_handling.outage_limit_seconds, clock.now())
        self._judge = Judge(definition, self.breaker)
        rate = definition.limits.records_per_second
        own_rate = RateLimit(rate, clock.now()) if rate else None
        self._rate: RateLimit | None = host._rate if host else own_rate
        self._crowded: dict[Slots, deque[Job]] = {}
        self._blockers = Blockers(problems, definition.limits.stuck_after_seconds)
        self.skips: frozenset[Skip] = frozenset()
        self._skipped: frozenset[Place] = frozenset()
        self._hanging: frozenset[Place] = frozenset()
        self._on_trial: frozenset[Place] = frozenset()
        """Skipped for hanging in company. Each gets to run alone before it is blamed."""
        self.dead_rows: set[int] = set()
        """Parked records that have been dead-lettered, until the keeper has removed them."""
        self.gauges: dict[str, float] = {}
        self.progress = threading.Event()
        """Set when records settle that a synchronous commit or a drain may be waiting for."""

    def assign(self, source: Source, start: int | None, end: int | None = None) -> Partition:
        with self.lock:
            return self.scheduler.assign(source, start, end)

    def ration(self, per_second: float) -> None:
        """Sets a backfill's rate in this process."""
        assert self._host
        if not (isinstance(self._rate, Ration) and self._rate.per_second == per_second):
            with self.lock:
                self._rate = Ration(per_second, self._clock.now(), within=self._host._rate)

    def close(self) -> None:
        with self.lock:
            self.scheduler.leave_host()

    def remove(self, partition: Partition) -> None:
        self.hold(partition, "revoked")
        with self.lock:
            self.scheduler.remove(partition)
            self._blockers.remove(partition)
        self._problems.clear_at(partition.source.address)

    def admit(self, partition: Partition, messages: Sequence["Message[Any, Any]"]) -> None:
        """Takes a run of a partition's messages. Any that it has had before are dropped."""
        offsets: list[Any] = list(map(Message.offset, messages))
        seen = partition.offsets.next or 0
        if offsets[0] < seen:
            messages = [m for m, offset in zip(messages, offsets, strict=True) if offset >= seen]
            if messages:
                self.admit(partition, messages)
            return
        records = list(map(Record, messages, repeat(partition.source), offsets))
        due = list(map(self._resume, records)) if partition.source.role == "retry" else ()
        with self.lock:
            self.scheduler.add(partition, records, list(map(len, messages)), due)

    def _resume(self, record: Record) -> float:
        """Carries a retried record's attempts over, and says when it is due."""
        record.failures, record.budgeted = record.stamp.attempts or 0, bool(record.stamp.budgeted)
        wait = (record.stamp.retry_at or 0) / 1000 - self._clock.epoch()
        return self._clock.now() + min(wait, self._judge.longest_backoff)

    def hold(self, partition: Partition, reason: str) -> None:
        """No handler call starts for this partition until every reason is released."""
        with self.lock:
            if reason not in partition.holds:
                partition.holds.add(reason)
                for job in self.scheduler.running:
                    if job.partition is partition:
                        self._recall(job)

    def release(self, partition: Partition, reason: str) -> None:
        with self.lock:
            if reason in partition.holds:
                partition.holds.remove(reason)
                self.scheduler.reconsider(partition)

    def skip(self, skips: Iterable[Skip]) -> None:
        with self.lock:
            before, self.skips = self.skips, frozenset(skips)
            self._skipped = frozenset(skip.place for skip in self.skips)
            self._hanging = frozenset(skip.place for skip in self.skips if skip.hangs)
            self._pipeline.hung = self._hanging - self._on_trial
            for skip in self.skips - before:
                if partition := self.scheduler.partitions.get((skip.topic, skip.partition)):
                    self.scheduler.wake_early(partition, skip.offset)

    def tick(self) -> float:
        """Starts what can start, and says in how many seconds a retry falls due."""
        with self.lock:
            now = self._clock.now()
            self.scheduler.wake_due(now)
            self._watch_jobs(now)
            self._watch_breaker(now)
            self._blockers.report(now)
            self._dispatch(now)
            return self.scheduler.next_wake - now

    def forwarded(self, parcel: Parcel) -> None:
        """The broker has acknowledged the copy."""
        self._accounting.forwarded(parcel)
        with self.lock:
            parcel.partition.forwarding -= 1
            self.scheduler.settle(parcel.partition, [parcel.record])
            if parcel.record.is_unparked:
                self.dead_rows.add(-parcel.record.position)
        self.progress.set()

    async def _work(self, job: Job | None) -> None:
        while job:
            try:
                result = await self._pipeline.run(job.records, job.cursor)
            except Abandoned:
                return
            with self.lock:
                if job not in self.scheduler.running:
                    return  # It was abandoned after its handler had returned.
                now = self._clock.now()
                self._finish(job, result, now)
                waited_for = job.partition.window or job.partition.holds
                jobs = self._start_jobs(now)
                job = jobs.pop() if jobs else None
                for other in jobs:
                    self._submit(self._work(other))
            if waited_for:
                self.progress.set()

    def _dispatch(self, now: float) -> None:
        for job in self._start_jobs(now):
            self._submit(self._work(job))

    def _start_jobs(self, now: float) -> list[Job]:
        if self._host:
            self._host._dispatch(now)  # Live records always go first.
        for slots, waiting in self._crowded.items():
            for _ in range(min(slots.free, len(waiting))):
                self.scheduler.wake(waiting.popleft())
        jobs: list[Job] = []
        probe = self.breaker.is_open
        while not probe or self.breaker.may_probe(now):
            most = min(
                1 if probe else math.inf, self._rate.available(now) if self._rate else math.inf
            )
            if most < 1 or not (job := self.scheduler.start(now, most, probe=probe)):
                break
            if probe:
                self.breaker.probe_started()
            if self._rate:
                self._rate.spend(len(job.records))
            jobs.append(job)
        return jobs

    def _finish(self, job: Job, result: Result, now: float) -> None:
        partition, tally = job.partition, result.tally()
        seconds = now - job.started
        self._accounting.ran(job, result, tally, seconds)
        partition.job_size.learn(
            handled=len(result.done), seconds=seconds, failed=bool(result.failures)
        )
        for route, records in tally.items():
            if route.handler:
                self.breaker.succeeded(route.handler, records, job.started)
        if job.is_probe:
            self.breaker.probe_ended(_worked(result), now)
        if job.recalled:
            self._problems.clear("stuck", partition.source.address, about=job)
        if not self.scheduler.owns(partition):
            self.scheduler.finish(job)
            return
        partition.outputs += result.outputs
        self.scheduler.settle(partition, result.done)
        self._blockers.forget(partition, result.done)
        unrun, kept = [], []
        if len(result.done) != len(job.records) or result.failures or job.recalled:
            reached = {*result.done, *(failure.record for failure in result.failures)}
            unrun = [record for record in job.records if record not in reached]
            kept = self._settle_failures(job, result, now)
        if self._rate:
            self._rate.spend(-len(unrun))
        if partition.stopped_at:
            self._unstop(job, kept)
        self.scheduler.finish(job, unrun=unrun, kept=kept)

    def _settle_failures(self, job: Job, result: Result, now: float) -> list[Record]:
        """Sends each failed record on its way, and returns those that stay to be run again."""
        partition = job.partition
        if result.failures and isinstance(crowded := result.failures[0].error, Crowded):
            again = Job(partition, [result.failures[0].record], is_retry=job.is_retry)
            self._crowded.setdefault(crowded.slots, deque()).append(again)
            return again.records
        kept, wait = [], 0.0
        for failure in result.failures:
            failure.record.skipped = failure.record.coordinates in self._skipped
            verdict = self._judge(failure, now, together=result.together)
            self._accounting.failed(job, failure, verdict)
            if isinstance(verdict, Wait):
                self._blockers.waits(partition, failure)
            else:
                self._blockers.forget(partition, [failure.record])
            match verdict:
                case Wait(seconds) | Stop(seconds):
                    kept.append(failure.record)
                    wait = max(wait, seconds)
                    if isinstance(verdict, Stop):
                        self._stop(partition, failure)
                case Retry() | DeadLetter():
                    partition.forwarding += 1
                    self._forward(self._parcel(partition, failure, verdict))
        if kept:
            self.scheduler.sleep(Job(partition, kept, is_retry=True), now + wait)
        return kept

    def _stop(self, partition: Partition, failure: Failure) -> None:
        record, error = failure.record, failure.error
        partition.stopped_at.add(record)
        if isinstance(error, OutOfTurn):
            why = f"{error}. Replay what is missing, or skip"
        else:
            why = f"it failed with {describe(error)}. Fix the cause and restart, or skip it"
        self._problems.raise_at("stopped", f"Stopped at {record!r}: {why}.", record, about=record)

    def _unstop(self, job: Job, kept: Sequence[Record]) -> None:
        for record in job.partition.stopped_at.intersection(job.records).difference(kept):
            job.partition.stopped_at.remove(record)
            self._problems.clear("stopped", record.source.address, about=record)

    def _parcel(
        self, partition: Partition, failure: Failure, verdict: Retry | DeadLetter
    ) -> Parcel:
        topic = self._definition.dead_letter_topic
        assert topic, "a managed consumer always has one"
        parcel = Parcel(partition, failure.record, topic, topic, verdict.reason, failure.error)
        if isinstance(verdict, Retry):
            parcel.topic = verdict.topic
            parcel.retry_at = math.ceil((self._clock.epoch() + verdict.seconds) * 1000)
        return parcel

    def _recall(self, job: Job) -> None:
        unrun = self.scheduler.recall(job, stepwise=self._pipeline.is_stepwise)
        if self._rate:
            self._rate.spend(-unrun)

    def _watch_jobs(self, now: float) -> None:
        """A job that overruns gives back what it has not reached, for other workers to take."""
        hung = []
        for job in self.scheduler.running:
            age = now - job.started
            if age < _RECALL_SECONDS:
                break
            self._recall(job)
            limit = self._definition.limits.stuck_after_seconds
            if age > limit and job.records:
                summary = f"A handler has been running for over {limit:g} s on {job.current!r}."
                self._problems.raise_at("stuck", summary, job.current, about=job)
                if any(record.coordinates in self._hanging for record in job.records):
                    hung.append(job)
        for job in hung:
            self._abandon(job, now)

    def _abandon(self, job: Job, now: float) -> None:
        """Frees the job's worker and lanes. None of its records has settled, so all wait again."""
        partition = job.partition
        self._problems.clear("stuck", partition.source.address, about=job)
        self._blockers.forget(partition, job.records)
        self._unstop(job, kept=())
        if job.is_probe:
            self.breaker.probe_ended(None, now)
        if self._pipeline.has_batches:
            partition.suspects = len(job.records)
            named = self._hanging.intersection(record.coordinates for record in job.records)
            is_alone = len(job.records) == 1
            self._on_trial = self._on_trial - named if is_alone else self._on_trial | named
            self._pipeline.hung = self._hanging - self._on_trial
        self.scheduler.finish(job, unrun=abandon(job.records))
        self.progress.set()

    def _watch_breaker(self, now: float) -> None:
        if not self.scheduler.unsettled:
            self.breaker.close()  # There is nothing to hold, or to probe with.
        opened = self.breaker.opened_at
        if opened is None:
            self._problems.clear("outage")
        elif now - opened >= _OUTAGE_NEWS_SECONDS:
            summary = f"The breaker is open after {self.breaker.cause}: holding, and probing."
            self._problems.raise_("outage", summary)


def _worked(probe: Result) -> bool | None:
    for failure in probe.failures:
        if failure.kind in ("retryable", "outage") and not isinstance(failure.error, _NOT_RUN):
            return False
    return any(route.outcome != "skipped" for route in probe.routes) or None
