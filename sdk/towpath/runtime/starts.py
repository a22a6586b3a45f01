"""Where each newly assigned partition is read from."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from towpath.definition import Definition
from towpath.runtime.commits import is_of_earlier_topic, topic_mark
from towpath.runtime.record import Address
from towpath.runtime.signals import Signals
from towpath.runtime.topic_watch import Topic, TopicWatch


class Start(NamedTuple):
    offset: int | None
    """None where the definition forbids choosing one. The partition then holds.
    `OFFSET_BEGINNING` where its leader cannot say yet what the first is."""
    committed: int | None = None
    epoch: int = -1
    end: int | None = None


def find_starts(
    addresses: Collection[Address],
    consumer: Consumer,
    definition: Definition,
    topics: Mapping[str, Topic],
    watch: TopicWatch,
    signals: Signals,
) -> dict[Address, Start]:
    """Raises `KafkaException` if the cluster cannot say."""
    starts: dict[Address, Start] = {}
    earliest, latest, remade = [], [], []
    for found in consumer.committed([TopicPartition(*address) for address in addresses], 10):
        if found.error:
            raise KafkaException(found.error)
        address, topic_id = (found.topic, found.partition), topics[found.topic].id
        if is_of_earlier_topic(found.metadata, watch.cluster_id, topic_id):
            remade.append(address)
        elif found.offset >= 0:
            epoch = -1 if found.leader_epoch is None else found.leader_epoch
            # A reset erases the mark. Taken for uncommitted, the offset gets it back at once.
            is_marked = found.metadata == topic_mark(watch.cluster_id, topic_id)
            starts[address] = Start(found.offset, found.offset if is_marked else None, epoch)
        elif (
            definition.auto_offset_reset == "earliest"
            or found.topic not in definition.topics
            or watch.is_new(address)
        ):
            earliest.append(address)
        elif definition.auto_offset_reset == "latest":
            latest.append(address)
        else:
            starts[address] = Start(None)

    if remade:
        now = watch.describe({topic for topic, _ in remade})
        if any(not topic or topic.id != topics[name].id for name, topic in now.items()):
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_ID))  # We are out of date.
        summary = "The committed offsets belong to a deleted topic: reading from the start."
        signals.event("problem", summary, remade)
    if definition.loss_tolerable:
        _clamp(starts, watch, signals)
    firsts = watch.offsets(earliest + remade, latest=False) | watch.offsets(latest, latest=True)
    # One that has no leader must not keep the others from starting.
    starts |= dict.fromkeys(earliest + remade, Start(OFFSET_BEGINNING))
    starts |= {address: Start(offset) for address, offset in firsts.items()}
    if len(starts) < len(addresses):
        raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
    return starts


def _clamp(starts: dict[Address, Start], watch: TopicWatch, signals: Signals) -> None:
    """Where loss is tolerable, an offset out of range moves to the log's start, and says so."""
    lows, highs = watch.offsets(starts, latest=False), watch.offsets(starts, latest=True)
    for address, (offset, *_) in list(starts.items()):
        known = offset is not None and address in lows and address in highs
        if known and offset is not None and not lows[address] <= offset <= highs[address]:
            starts[address] = Start(lows[address])
            summary = (
                f"Offset {offset} of {address[0]}[{address[1]}] is out of range. "
                f"Loss is tolerable, so reading goes on from {lows[address]}."
            )
            signals.event("problem", summary, [address])
