"""Commits what the engine has settled, by the definition's strategy."""

import time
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
_AUTOMATIC_INTERVAL = 5
_RETRY_SECONDS = 0.1
_CLIENT_RETRY_SECONDS = 1  # Longer than the client's own retries of a commit take.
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


def is_of_earlier_topic(mark: str | None, cluster_id: str, topic_id: str) -> bool:
    is_ours = mark is not None and mark.startswith(topic_mark(cluster_id, ""))
    return is_ours and mark != topic_mark(cluster_id, topic_id)


@dataclass
class _Progress:
    committed: int | None
    epoch: int | None = None
    """The leader epoch of the records from `epoch_from` on. With it, the next owner notices a log
    that was truncated below the commit."""
    epoch_from: int = 0
    failing_since: float | None = None


class Committer:
    """Runs on the thread that owns the consumer. At most one commit is on its way, and each is of
    the offsets as they are then, so a late one never undoes a newer one.

    Under `autoCommit`, background commits are of what has been fetched. The last one, on giving a
    partition up, goes back to what has settled, so that only a crash loses records."""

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
        self.latest_error = ""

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

    def failing_seconds(self, now: float) -> float:
        """The longest that every commit of some partition has been failing."""
        times = (progress.failing_since for progress in self._progress.values())
        return max((now - since for since in times if since is not None), default=0)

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
        elif now >= self._next_round:
            self._next_round = now + (_AUTOMATIC_INTERVAL if self._automatic else _INTERVAL)
            self._pass_markers()
            self.commit(self._progress, wait=self.is_synchronous)
        elif self.is_synchronous and (due := self._due()):
            self.commit(due, wait=True)

    def commit(self, partitions: Collection[Partition], *, wait: bool) -> bool:
        """Whether all that they have settled is now known to be committed."""
        if wait and not self._outwait_background(partitions):
            return False
        is_ahead, goes_back = self._automatic and not wait, self._automatic and wait
        with self._engine.lock:
            reached = {p: p.offsets.next if is_ahead else p.offsets.committable for p in partitions}
            counted = {p.window: p.window.uncommitted for p in partitions if p.window}
        offsets = {
            partition: offset
            for partition, offset in reached.items()
            if offset is not None and (goes_back or offset != self.committed(partition))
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

    def _outwait_background(self, partitions: Collection[Partition]) -> bool:
        """The client may retry an unanswered commit, and so send it after a newer one. No answer
        is served during a revoke. So: reach the coordinator, then let the retries run out."""
        if not self._sent or not (unsure := self._sent[1].keys() & partitions):
            return True
        try:
            self._consumer.committed([TopicPartition(*p.source.address) for p in unsure], 10)
        except KafkaException:
            return False
        time.sleep(_CLIENT_RETRY_SECONDS)
        return True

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
        self._signals.observe(("commit_seconds",), [(now - started, 1)])
        refused: dict[Address, KafkaError] = {
            (tp.topic, tp.partition): tp.error for tp in results if tp.error
        }
        for partition in offsets.keys() & self._progress.keys():
            progress = self._progress[partition]
            if not error and partition.source.address not in refused:
                progress.committed, progress.failing_since = offsets[partition], None
            elif progress.failing_since is None:
                progress.failing_since = now
        error = error or next(iter(refused.values()), None)
        if error is None:
            self._signals.count("commits", "ok")
            if not self.failing_seconds(now):
                self.latest_error = ""
            return True
        is_news, self.latest_error = error.name() != self.latest_error, error.name()
        self._not_before = self._next_round = now + _RETRY_SECONDS
        if error.code() in _REBALANCING:
            self._signals.count("commits", "rebalancing")
        else:
            self._signals.count("commits", "failed")
            if is_news:
                message = "A commit failed (%s); it will be sent again."
                log.warning(message, error.name(), extra={"event": "commit-failed"})
        return False
