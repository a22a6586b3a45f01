"""One membership of a backfill's group. It is the live loop, bounded and on borrowed workers."""

from bisect import bisect_left
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from towpath.runtime import clients
from towpath.runtime.engine import Engine
from towpath.runtime.member import Member, Messages
from towpath.runtime.record import Address
from towpath.runtime.revision import Revision
from towpath.runtime.scheduler import Partition
from towpath.runtime.spans import SpanAssignment
from towpath.runtime.surroundings import Surroundings
from towpath.wire.control import Backfill, Span

_LOOK_SECONDS = 2


class BackfillMember(Member):
    _assignment_type = SpanAssignment

    def __init__(
        self, backfill: Backfill, revision: Revision, around: Surroundings, host: Engine
    ) -> None:
        self._backfill = backfill
        self._spans: Mapping[Address, Span] = {span.address: span for span in backfill.spans}
        topics = tuple(dict.fromkeys(span.topic for span in backfill.spans))
        super().__init__(revision.for_backfill(topics), around, host)
        assert isinstance(self._assignment, SpanAssignment)
        self._assignment.spans = self._spans
        self._next_look = 0.0

    def _settings(self) -> clients.Settings:
        ours = {"group.id": self._backfill.group_id, "enable.partition.eof": True}
        return super()._settings() | ours

    def _obey(self) -> None:
        partitions = list(self._assignment.owned.values())
        if self._definition.ordering.sequence_field:
            self._stay_behind(partitions)
        named = [b for b in self._around.desired().backfills if b.id == self._backfill.id]
        for partition in partitions:
            if not named or named[0].paused:
                self.engine.hold(partition, "backfill-paused")
            else:
                self.engine.release(partition, "backfill-paused")
        if self._backfill.rate:
            self.engine.ration(self._backfill.rate * self._share())
        super()._obey()

    def _share(self) -> float:
        """By the length of its spans, so that all instances end at about the same time."""
        lengths = {a: max(span.end - span.start, 0) for a, span in self._spans.items()}
        return sum(lengths.get(a, 0) for a in self._assignment.owned) / (sum(lengths.values()) or 1)

    def _stay_behind(self, partitions: list[Partition]) -> None:
        """A key that has no position yet starts at the first number seen. Ahead of the live group,
        a backfill would make stale all that the live group has still to read of that key."""
        for partition in partitions:
            has_work = len(partition.offsets) or not partition.offsets.is_complete
            if has_work and "new" in partition.holds:
                self.engine.hold(partition, "ahead")
        waiting = [partition for partition in partitions if "ahead" in partition.holds]
        if not waiting or self._around.clock.now() < self._next_look:
            return
        live = self._live_offsets()
        self._next_look = self._around.clock.now() + _LOOK_SECONDS
        for partition in waiting:
            address = partition.source.address
            if live.get(address, -1) >= (end := self._spans[address].end):
                self.engine.release(partition, "ahead")
                self._around.problems.clear("ahead", address)
            else:
                summary = (
                    f"{partition.source} waits until the live group has reached offset {end}, to "
                    "keep its keys in sequence."
                )
                self._around.problems.raise_("ahead", summary, address)

    def _live_offsets(self) -> dict[Address, int]:
        """A consumer that never joins asks. The admin client's call can crash the interpreter."""
        settings = {"group.id": self._definition.group_id, "enable.auto.commit": False}
        with closing(clients.open_client(Consumer, self._around.connection | settings)) as reader:
            try:
                found = reader.committed([TopicPartition(*address) for address in self._spans], 3)
            except KafkaException:
                return {}
        return {(entry.topic, entry.partition): entry.offset for entry in found}

    def _admit(self, messages: Messages) -> None:
        super()._admit(messages)
        # The log's end counts only now that all before it is admitted. It closes a span whose last
        # offsets are a hole with no record behind it.
        for message in filter(_is_end_of_log, messages):
            if partition := self._reading(message):
                with self.engine.lock:
                    partition.offsets.pass_to(message.offset() or 0)

    def _admit_run(self, address: Address, run: Messages) -> None:
        partition = self._assignment.owned.get(address)
        if partition is None or address in self._assignment.taken:
            super()._admit_run(address, run)
        elif not partition.offsets.is_complete:
            end = self._spans[address].end
            if within := bisect_left(run, end, key=lambda message: message.offset() or 0):
                super()._admit_run(address, run[:within])
            if within < len(run):
                with self.engine.lock:
                    partition.offsets.pass_to(end)

    def _on_error(self, message: "Message[Any, Any]", error: KafkaError) -> None:
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            if self._reading(message):  # Its next start passes what is gone, and tells of it.
                self._assignment.rejoin_because = "an offset is out of range"
        elif not _is_end_of_log(message):
            super()._on_error(message, error)

    def _reading(self, message: "Message[Any, Any]") -> Partition | None:
        address = message.topic() or "", message.partition() or 0
        partition = self._assignment.owned.get(address)
        if partition is None or address in self._assignment.taken or partition.offsets.is_complete:
            return None
        return partition


def _is_end_of_log(message: "Message[Any, Any]") -> bool:
    error = message.error()
    return error is not None and error.code() == KafkaError._PARTITION_EOF
