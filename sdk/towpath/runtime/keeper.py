"""Looks after the runtime's tables: brings parked records back, reports gaps, prunes the inbox.

A parked record is run by the instance that owns the partition that it came from, so pauses and
rebalances cover it like any other.
"""

import threading

from confluent_kafka import Message

from towpath.definition import Definition
from towpath.runtime.accounting import describe
from towpath.runtime.clock import Clock
from towpath.runtime.engine import Engine
from towpath.runtime.problems import MOST_OF_A_KIND, Problems
from towpath.runtime.record import Address, Record
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import log
from towpath.runtime.workers import run_to_end
from towpath.stores import inbox, parking
from towpath.stores.database import Database, Session
from towpath.wire.control import Skip

_MOST_IN_HAND = 2000
_MOST_OF_A_KEY = 250  # So that a key whose handler keeps failing leaves room for the others.
_PRUNE_SECONDS = 60


class Keeper:
    def __init__(
        self,
        definition: Definition,
        database: Database,
        engine: Engine,
        problems: Problems,
        clock: Clock,
    ) -> None:
        self._definition, self._name = definition, definition.name
        self._database, self._engine = database, engine
        self._problems, self._clock = problems, clock
        self._reported: set[parking.Gap] = set()
        self._next_prune = 0.0

    def run(self, stopped: threading.Event) -> None:
        wait, was_failing = 0.0, False
        while not stopped.wait(wait):
            try:
                wait, was_failing = 0.01 if self.step() else min(2 * wait + 0.01, 0.5), False
            except Exception as error:
                if not was_failing:
                    message = "The runtime's tables cannot be looked after: %s."
                    log.warning(message, describe(error), extra={"event": "database"})
                wait, was_failing = 1, True
        self._report([])
        self._database.close()

    def step(self) -> bool:
        """Whether there may be more to do at once."""
        has_more = bool(self._definition.ordering.sequence_field) and run_to_end(self._unpark())
        if self._definition.idempotency.has_inbox and self._clock.now() >= self._next_prune:
            if run_to_end(self._prune()) == inbox.PRUNE_STEP:
                return True
            self._next_prune = self._clock.now() + _PRUNE_SECONDS
        return has_more

    async def _prune(self) -> int:
        days = self._definition.idempotency.retention_days
        async with self._database.transaction() as session:
            return await inbox.prune(session, self._name, days)

    async def _unpark(self) -> bool:
        engine = self._engine
        with engine.lock:
            owned = dict(engine.scheduler.partitions)
            flowing = {address: p for address, p in owned.items() if not p.holds}
            in_hand = {-position for p in flowing.values() for position in p.unparked}
            dead = set(engine.dead_rows)
        async with self._database.transaction() as session:
            await session.query("SELECT set_config('lock_timeout', '2s', true)")
            if dead:
                await parking.remove(session, dead)
            found = await parking.runnable(
                session,
                self._name,
                flowing,
                other_than=in_hand,
                most_of_a_key=_MOST_OF_A_KEY,
                most_records=max(0, _MOST_IN_HAND - len(in_hand)),
                most_bytes=self._bytes_to_spare(flowing),
            )
            gaps = await self._gaps(session, owned)
            skipped = [skip for skip in map(_as_skip, gaps) if skip in engine.skips]
            for skip in skipped:
                await parking.skip_gap(session, self._name, skip)
        with engine.lock:
            engine.dead_rows -= dead
            for row, parked in found:
                address = (parked.stamp.origin_topic or "", parked.stamp.origin_partition or 0)
                if (partition := flowing.get(address)) and engine.scheduler.owns(partition):
                    engine.scheduler.unpark(partition, _record(row, parked, partition))
        self._report(gaps[:MOST_OF_A_KIND])
        return bool(found or skipped)

    def _bytes_to_spare(self, owned: dict[Address, Partition]) -> int:
        with self._engine.lock:
            held = sum(sum(partition.unparked.values()) for partition in owned.values())
        return self._definition.limits.in_flight_bytes // 4 - held

    async def _gaps(self, session: Session, owned: dict[Address, Partition]) -> list[parking.Gap]:
        gaps, records = await parking.gaps(session, self._name, owned)
        self._engine.gauges = {"parked_keys": len(gaps), "parked_records": records}
        return gaps

    def _report(self, gaps: list[parking.Gap]) -> None:
        for gap in self._reported.difference(gaps):
            self._problems.clear("gap", (gap.topic, gap.partition), about=gap)
        self._reported = set(gaps)
        for gap in gaps:
            summary = (
                f"The key of {gap.topic}[{gap.partition}]@{gap.offset} is parked: it expects "
                f"number {gap.expected}, and has {gap.sequence}. Replay the missing event, or "
                "skip the gap."
            )
            address = (gap.topic, gap.partition)
            self._problems.raise_("gap", summary, address, offset=gap.offset, about=gap)


def _as_skip(gap: parking.Gap) -> Skip:
    return Skip(topic=gap.topic, partition=gap.partition, offset=gap.offset)


def _record(row: int, parked: parking.Parked, partition: Partition) -> Record:
    message = Message(key=parked.key, value=parked.value, headers=parked.headers)  # type: ignore[arg-type]
    return Record(
        message, partition.source, -row, headers_lost=parked.headers_lost, _stamp=parked.stamp
    )
