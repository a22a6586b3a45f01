"""One life of an instance, on the calling thread, over topics that are lists."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

from towpath.consumer import Consumer, Moment, is_async
from towpath.definition import Definition
from towpath.runtime.clock import Clock
from towpath.runtime.copies import Parcel
from towpath.runtime.engine import Engine
from towpath.runtime.facilities import Facilities
from towpath.runtime.keeper import Keeper
from towpath.runtime.outbox import Outgoing
from towpath.runtime.problems import Problems
from towpath.runtime.publisher import Refusal
from towpath.runtime.record import Address
from towpath.runtime.revision import Revision
from towpath.runtime.signals import Signals
from towpath.runtime.workers import run_to_end
from towpath.testing.fuse import Fuse
from towpath.wire.control import Skip


class StillClock(Clock):
    """Moves only when it is told to."""

    def __init__(self) -> None:
        self.seconds, self._began = 0.0, super().epoch()

    def now(self) -> float:
        return self.seconds

    def epoch(self) -> float:
        return self._began + self.seconds


@dataclass
class World:
    """All that outlives a crash, but for the database."""

    clock: StillClock = field(default_factory=StillClock)
    topics: defaultdict[Address, list["Message[Any, Any]"]] = field(
        default_factory=lambda: defaultdict(list)
    )
    commits: dict[Address, int] = field(default_factory=dict)
    published: list[Outgoing] = field(default_factory=list)
    failed: list[Parcel] = field(default_factory=list)
    skips: set[Skip] = field(default_factory=set)

    def append(self, record: Outgoing, partition: int = 0) -> None:
        log = self.topics[record.topic, partition]
        timestamp = (TIMESTAMP_CREATE_TIME, int(self.clock.epoch() * 1000))
        place = {"topic": record.topic, "partition": partition, "offset": len(log)}
        content = {"key": record.key, "value": record.value, "headers": record.headers}
        log.append(Message(**place, **content, timestamp=timestamp))  # type: ignore[arg-type]


class Process:
    def __init__(
        self, consumer: Consumer, definition: Definition, world: World, signals: Signals, fuse: Fuse
    ) -> None:
        self._consumer, self._definition = consumer, definition
        self._world, self._fuse = world, fuse
        self._facilities = Facilities(consumer, None, self._publish)
        self._revision = Revision.of(self._facilities, definition)
        self._work: deque[Coroutine[Any, Any, None]] = deque()
        self._parcels: deque[Parcel] = deque()
        self._loop = asyncio.Runner()
        self.problems = Problems(signals, world.clock)
        self._engine = Engine(
            definition,
            self._revision.pipeline,
            submit=self._work.append,
            forward=self._parcels.append,
            signals=signals,
            problems=self.problems,
            clock=world.clock,
        )
        self._owned = self._engine.scheduler.partitions
        self._keeper = None
        if definition.needs_tables:
            database = self._facilities.plain_database
            self._keeper = Keeper(definition, database, self._engine, self.problems, world.clock)
        self._run_hooks("start")

    def run(self, seconds: float) -> None:
        """Until nothing more can happen within that much time. Raises `Crash` if the fuse blows."""
        clock, scheduler = self._world.clock, self._engine.scheduler
        deadline = clock.now() + seconds
        while True:
            self._engine.skip(self._world.skips)
            while self._fetch() | self._work_off() or self._keep():
                pass
            self._commit()
            if not scheduler.unsettled or clock.now() >= deadline:
                return
            # Short steps, since the breaker's probes and the rate limit keep their own time.
            clock.seconds += min(max(scheduler.next_wake - clock.now(), 1e-3), 1)

    @property
    def unsettled(self) -> int:
        return self._engine.scheduler.unsettled

    def close(self) -> None:
        if not self._fuse.is_blown:
            self._run_hooks("revoke", self._sources(), False)
            self._run_hooks("stop")
        self._facilities.close()
        self._loop.close()

    def _fetch(self) -> bool:
        fetched = False
        for address, log in list(self._world.topics.items()):
            if address[0] not in self._definition.subscribed_topics:
                continue
            if address not in self._owned:
                if address[0] in self._definition.topics:
                    self._run_hooks("assign", [address])
                source = self._revision.source(address[0], "test", address[1])
                self._engine.assign(source, self._world.commits.get(address, 0))
            partition = self._owned[address]
            if messages := log[partition.offsets.next :]:
                self._engine.admit(partition, messages)
                fetched = True
                if self._definition.auto_commit:
                    self._world.commits[address] = len(log)
        return fetched

    def _work_off(self) -> bool:
        self._engine.tick()
        worked = bool(self._work)
        while self._work:
            work = self._work.popleft()
            self._loop.run(work) if self._consumer.is_async else run_to_end(work)
        self._fuse.check()
        while self._parcels:
            parcel = self._parcels.popleft()
            self._world.append(parcel.copies()[0])
            if parcel.is_dead_letter:
                self._world.failed.append(parcel)
            self._engine.forwarded(parcel)
        if worked:
            self._commit()
        return worked

    def _keep(self) -> bool:
        return self._keeper is not None and self._keeper.step()

    def _commit(self) -> None:
        offsets = {address: p.offsets.committable or 0 for address, p in self._owned.items()}
        if not self._definition.auto_commit and offsets != self._world.commits:
            self._fuse.reach("before the offset commit, after {}")
            self._world.commits |= offsets
        for address, partition in self._owned.items():
            self._world.published += [o for at, o in partition.outputs if at < offsets[address]]
            partition.outputs = [held for held in partition.outputs if held[0] >= offsets[address]]
            if partition.window:
                partition.window.uncommitted = 0
                self._engine.scheduler.reconsider(partition)

    def _publish(self, outputs: Sequence[Outgoing]) -> Future[Refusal | None]:
        if not self._fuse.is_blown:
            self._world.published += outputs
        answer: Future[Refusal | None] = Future()
        answer.set_result(None)
        return answer

    def _sources(self) -> list[Address]:
        return sorted(address for address in self._owned if address[0] in self._definition.topics)

    def _run_hooks(self, moment: Moment, *arguments: Any) -> None:
        for hook in self._consumer.hooks[moment]:
            returned = hook(*arguments)
            if is_async(hook):
                self._loop.run(returned)
