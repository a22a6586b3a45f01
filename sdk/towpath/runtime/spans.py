"""A backfill's assignment: where each of its spans starts, and where it ends."""

from collections.abc import Collection, Mapping

from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition

from towpath.runtime.assignment import Assignment
from towpath.runtime.commits import is_of_earlier_topic
from towpath.runtime.record import Address
from towpath.runtime.starts import Start
from towpath.wire.control import Span

_NOTHING = Start(OFFSET_END, end=0)


class SpanAssignment(Assignment):
    """The group shares out whole topics, so it also gets partitions that have nothing to read."""

    spans: Mapping[Address, Span]

    def _following(self, addresses: Collection[Address]) -> list[Address]:
        return []  # Retries and replays are the live group's.

    def _watch_ends(self) -> None:
        """A span knows its own."""

    def _find_starts(self, addresses: list[Address]) -> dict[Address, Start]:
        starts = dict.fromkeys(addresses, _NOTHING)
        if not (wanted := [address for address in addresses if address in self.spans]):
            return starts
        firsts = self._around.watch.offsets(wanted, latest=False)
        for found in self._consumer.committed([TopicPartition(*a) for a in wanted], 10):
            if found.error:
                raise KafkaException(found.error)
            span = self.spans[found.topic, found.partition]
            if self._is_gone(span, found.metadata):
                summary = f"{span.topic} was deleted and made again: the backfill cannot go on."
                self._around.problems.raise_("out-of-range", summary, span.address)
            elif span.address in firsts:
                starts[span.address] = self._start(span, found.offset, firsts[span.address])
            else:
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return starts

    def _is_gone(self, span: Span, mark: str | None) -> bool:
        now, cluster_id = self._topics[span.topic].id, self._around.watch.cluster_id
        return span.topic_id not in (None, now) or is_of_earlier_topic(mark, cluster_id, now)

    def _start(self, span: Span, committed: int, first: int) -> Start:
        wanted = max(span.start, committed)
        offset = max(wanted, min(first, span.end))
        if offset > wanted:
            self._around.signals.count("offsets_missing", by=offset - wanted)
            summary = (
                f"Retention has removed offsets {wanted} to {offset - 1} of "
                f"{span.topic}[{span.partition}], so they are not run."
            )
            self._around.signals.event("problem", summary, [span.address])
        return Start(offset, committed if committed >= 0 else None, end=span.end)
