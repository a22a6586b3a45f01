"""Commits what the engine has settled, by the definition's strategy."""

from collections.abc import Collection
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from towpath.definition import Definition
from towpath.runtime.engine import Engine
from towpath.runtime.record import Address
from towpath.runtime.scheduler import Partition
from towpath.runtime.signals import log
from towpath.runtime.surroundings import Surroundings
from towpath.runtime.transactions import Transactions

_INTERVAL = 0.5
_RETRY_SECONDS = 0.1
_REFRESH_SECONDS = 3600
_REBALANCING = {
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError._ASSIGNMENT_LOST,
}


def topic_mark(cluster_id: str, topic_id: str) -> str:
    """The metadata of each commit. It lets a later owner see that the offset belongs to an
    earlier topic of the same name."""
    return f"towpath:1:{cluster_id}:{topic_id}"


@dataclass
class _Progress:
    committed: int | None
    epoch: int | None = None
    """The leader epoch of the records from `epoch_from` on. With it, the next owner notices a log
    that was truncated below the commit."""
    epoch_from: int = 0


class Committer:
    """Runs on the thread that owns the consumer. At most one background commit is on its way, and
    each is of the offsets as they are then, so a late one never undoes a newer one."""

    def __init__(
        self, consumer: Consumer, definition: Definition, engine: Engine, around: Surroundings
    ) -> None:
        self._consumer, self._engine, self._cluster_id = consumer, engine, around.watch.cluster_id
        self._signals, self._clock = around.signals, around.clock
        is_transactional = definition.ack_mode == "transactional"
        self._transactions = Transactions(consumer, engine, around) if is_transactional else None
        self._automatic = bool(definition.auto_commit)
        self.is_synchronous = definition.ack_mode != "manual" and not self._automatic
        self._progress: dict[Partition, _Progress] = {}
        self._sent: tuple[float, dict[Partition, int]] | None = None
        self._next_round = self._not_before = self._next_refresh = 0.0

    def track(self, partition: Partition, committed: int | None) -> None:
        self._progress[partition] = _Progress(committed)

    def forget(self, partition: Partition) -> None:
        del self._progress[partition]

    def saw_epoch(self, partition: Partition, offset: int, epoch: int | None) -> None:
        progress = self._progress[partition]
        if epoch != progress.epoch:
            progress.epoch, progress.epoch_from = epoch, offset

    def committed(self, partition: Partition) -> int | None:
        return self._progress[partition].committed

    @property
    def is_waiting(self) -> bool:
        return self._sent is not None

    @property
    def rejoin_because(self) -> str | None:
        return self._transactions.rejoin_because if self._transactions else None

    def step(self) -> None:
        now = self._clock.now()
        if self._sent or now < self._not_before:
            return
        if now >= self._next_refresh:
            self._next_refresh = now + _REFRESH_SECONDS
            self._refresh()
        elif self._automatic:
            return
        elif now >= self._next_round:
            self._next_round = now + _INTERVAL
            self._pass_markers()
            self.commit(self._progress, wait=self.is_synchronous)
        elif self.is_synchronous and (due := self._due()):
            self.commit(due, wait=True)

    def commit(self, partitions: Collection[Partition], *, wait: bool) -> bool:
        """Whether all that they have settled is now known to be committed."""
        if self._automatic:
            return True
        with self._engine.lock:
            settled = {p: p.offsets.committable for p in partitions}
            counted = {p.window: p.window.uncommitted for p in partitions if p.window}
        offsets = {
            partition: offset
            for partition, offset in settled.items()
            if offset is not None and offset != self.committed(partition)
        }
        if offsets and not self._send(offsets, wait=wait):
            return False
        if counted:
            with self._engine.lock:
                for window, records in counted.items():
                    window.uncommitted -= records
                for partition in partitions:
                    self._engine.scheduler.reconsider(partition)
        return True

    def on_commit(self, error: KafkaError | None, results: list[TopicPartition]) -> None:
        if self._sent:
            sent, self._sent = self._sent, None
            self._answered(*sent, error, results)
        elif self._automatic and not error:
            self._signals.count("commits", "ok")
            offsets = {(tp.topic, tp.partition): tp.offset for tp in results if tp.offset >= 0}
            for partition, progress in self._progress.items():
                progress.committed = offsets.get(partition.source.address, progress.committed)

    def _refresh(self) -> None:
        """The broker drops old commits on topics that the group does not subscribe to, as on an
        idle retry or replay topic, which would then be read again from its start."""
        if offsets := {
            partition: progress.committed
            for partition, progress in self._progress.items()
            if partition.source.role != "source" and progress.committed is not None
        }:
            self._send(offsets, wait=False)

    def _due(self) -> list[Partition]:
        """Those whose window is full, or has something in it and nothing more on its way."""
        with self._engine.lock:
            busy = {partition.window for partition in self._progress if partition.running}
            return [
                partition
                for partition in self._progress
                if (window := partition.window)
                and window.uncommitted
                and (window.room <= 0 or window not in busy)
            ]

    def _pass_markers(self) -> None:
        """A transaction's marker takes an offset but is never delivered. The client's position
        passes it, and every record below that position has been admitted."""
        owned = {p.source.address: p for p in self._progress if p.offsets.next is not None}
        positions = self._consumer.position([TopicPartition(*address) for address in owned])
        with self._engine.lock:
            for position in positions:
                if position.offset >= 0:
                    owned[position.topic, position.partition].offsets.pass_to(position.offset)

    def _send(self, offsets: dict[Partition, int], *, wait: bool) -> bool:
        request = [self._entry(partition, offset) for partition, offset in offsets.items()]
        started = self._clock.now()
        try:
            if self._transactions:
                self._transactions.commit(offsets, request)
                return self._answered(started, offsets, None, [])
            if not wait:
                self._consumer.commit(offsets=request, asynchronous=True)
                self._sent = (started, offsets)
                return False
            results = self._consumer.commit(offsets=request, asynchronous=False)
        except KafkaException as error:
            return self._answered(started, offsets, error.args[0], [])
        return self._answered(started, offsets, None, results)

    def _entry(self, partition: Partition, offset: int) -> TopicPartition:
        source, progress = partition.source, self._progress[partition]
        mark = topic_mark(self._cluster_id, source.topic_id)
        known = progress.epoch is not None and offset > progress.epoch_from
        return TopicPartition(*source.address, offset, mark, progress.epoch if known else -1)

    def _answered(
        self,
        started: float,
        offsets: dict[Partition, int],
        error: KafkaError | None,
        results: list[TopicPartition],
    ) -> bool:
        now = self._clock.now()
        self._signals.observe("commit_seconds", seconds=now - started)
        refused: dict[Address, KafkaError] = {
            (tp.topic, tp.partition): tp.error for tp in results if tp.error
        }
        for partition, offset in offsets.items():
            progress = self._progress.get(partition)
            if progress and not error and partition.source.address not in refused:
                progress.committed = max(offset, progress.committed or 0)
        error = error or next(iter(refused.values()), None)
        if error is None:
            self._signals.count("commits", "ok")
            return True
        self._not_before = self._next_round = now + _RETRY_SECONDS
        if error.code() in _REBALANCING:
            self._signals.count("commits", "rebalancing")
        else:
            self._signals.count("commits", "failed")
            message = "A commit failed (%s); it will be sent again."
            log.warning(message, error.name(), extra={"event": "commit-failed"})
        return False
