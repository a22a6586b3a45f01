"""Applies the control record's pauses and skips to the partitions that an instance owns."""

from towpath.runtime.engine import Engine
from towpath.runtime.scheduler import Partition
from towpath.runtime.surroundings import Surroundings
from towpath.wire.control import ControlRecord, Pause


class Pauses:
    def __init__(self, engine: Engine, around: Surroundings) -> None:
        self._engine, self._around = engine, around
        self._partitions = engine.scheduler.partitions.values()
        self._record: ControlRecord | None = None
        self._active: tuple[Pause, ...] = ()
        self.version = 0
        """Of the control record that has been applied."""

    def apply(self) -> None:
        record, now = self._around.desired(), self._around.clock.datetime()
        active = tuple(p for p in record.pauses if p.resume_at is None or now < p.resume_at)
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
        return "paused" in partition.holds and not self._is_running(partition)

    def confirmed(self) -> list[int]:
        """The pauses under which no handler is running here, or can start."""
        partitions = [*self._partitions, *self._around.abandoned]
        running = [partition.source.address for partition in partitions if partition.running]
        return [p.id for p in self._active if not any(p.covers(*address) for address in running)]

    def _is_running(self, partition: Partition) -> bool:
        earlier = (
            p for p in self._around.abandoned if p.source.address == partition.source.address
        )
        return any(p.running for p in (partition, *earlier))

    def _announce(self, active: tuple[Pause, ...]) -> None:
        before, now = {p.id for p in self._active}, {p.id for p in active}
        for pause in sorted(now - before):
            self._around.signals.event("paused", f"Holding for pause {pause}.")
        for pause in sorted(before - now):
            self._around.signals.event("resumed", f"Pause {pause} has ended.")
