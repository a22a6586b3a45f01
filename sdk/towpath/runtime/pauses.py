"""Applies the control record's pauses and skips to the partitions that an instance owns."""

from collections.abc import Collection
from datetime import datetime

from towpath.runtime.engine import Engine
from towpath.runtime.scheduler import Partition
from towpath.runtime.surroundings import Surroundings
from towpath.wire.control import ControlRecord, Pause


def active_pauses(record: ControlRecord, now: datetime) -> tuple[Pause, ...]:
    return tuple(p for p in record.pauses if p.resume_at is None or now < p.resume_at)


def drained_for(pauses: Collection[Pause], busy: Collection[Partition]) -> list[int]:
    return [p.id for p in pauses if not any(p.covers(*b.source.address) for b in busy)]


class Pauses:
    def __init__(self, engine: Engine, around: Surroundings) -> None:
        self._engine, self._around = engine, around
        self._partitions = engine.scheduler.partitions.values()
        self._record: ControlRecord | None = None
        self._active: tuple[Pause, ...] = ()
        self.version = 0
        """Of the control record that has been applied."""

    def apply(self) -> None:
        record = self._around.desired()
        active = active_pauses(record, self._around.clock.datetime())
        new = [partition for partition in self._partitions if "new" in partition.holds]
        if record is self._record and active == self._active and not new:
            return
        self._announce(active)
        self._record, self._active, self.version = record, active, record.version
        self._engine.skip(record.skips)
        for partition in self._partitions:
            if any(pause.covers(*partition.source.address) for pause in active):
                self._engine.hold(partition, "paused")
            else:
                self._engine.release(partition, "paused")
        around = self._around
        around.abandoned = [partition for partition in around.abandoned if partition.running]
        still_running = {partition.source.address for partition in around.abandoned}
        for partition in new:
            if partition.source.address not in still_running:
                self._engine.release(partition, "new")

    def is_paused(self, partition: Partition) -> bool:
        if "paused" not in partition.holds or partition.running:
            return False
        return all(other.source.address != partition.source.address for other in self._others())

    def confirmed(self) -> list[int]:
        """The pauses under which no handler is running here, or can start."""
        running = [partition for partition in self._partitions if partition.running]
        return drained_for(self._active, running + self._others())

    def _others(self) -> list[Partition]:
        """Where else in this process a handler is running, or may start. A backfill applies pauses
        on its own thread, perhaps later."""
        around = self._around
        backfilling = [p for p in around.backfilling() if p.running or "paused" not in p.holds]
        return backfilling + [partition for partition in around.abandoned if partition.running]

    def _announce(self, active: tuple[Pause, ...]) -> None:
        before, now = {p.id for p in self._active}, {p.id for p in active}
        for pause in sorted(now - before):
            self._around.signals.event("paused", f"Holding for pause {pause}.")
        for pause in sorted(before - now):
            self._around.signals.event("resumed", f"Pause {pause} has ended.")
