"""Outcomes for a consumer that reports none. A committed offset is not a success: the record may
have gone to a retry topic, or its dead letter may not have been read yet."""

from contextlib import closing
from datetime import datetime, timedelta

from confluent_kafka import TopicPartition
from django.db import connection
from django.utils import timezone

from consumers.models import Consumer
from controlplane.clusters import kafka
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from dlq.models import PartitionCursor, Replay
from dlq.replay import outcomes
from dlq.replay.outcomes import Outcome
from dlq.replay.transitions import locked

Place = tuple[int, int, int]
"""An item's number, and its partition and offset in the target."""

_LONGEST_BLIND = timedelta(minutes=1)
_PLACE = """
    UPDATE dlq_replayitem AS item SET partition = place.partition, "offset" = place.at
    FROM unnest(%s::int[], %s::int[], %s::bigint[]) AS place (number, partition, at)
    WHERE item.replay_id = %s AND item.number = place.number
"""


def keep_places(replay: Replay, places: list[Place]) -> None:
    """Before the commit, so that none is lost. A batch that is sent again overwrites them."""
    with connection.cursor() as cursor:
        cursor.execute(_PLACE, [*map(list, zip(*places, strict=True)), replay.pk])


def follow(replay: Replay, lease: Lease) -> None:
    if not (outcomes.awaited(replay) or replay.counts.get(Outcome.UNCONFIRMED)):
        return
    committed, read_until = _committed(replay), _read_until(replay.consumer)
    with locked(replay, lease):
        unconsumed = replay.items.filter(number__lt=replay.sent, consumed_at=None)
        now, cleared = timezone.now(), 0
        consumed = sum(
            unconsumed.filter(partition=at.partition, offset__lt=at.offset).update(consumed_at=now)
            for at in committed
            if at.offset > 0
        )
        if read_until:
            horizon = timedelta(seconds=replay.consumer.definition.retry_horizon_seconds)
            past = replay.items.filter(
                consumed_at__lte=read_until - horizon, outcome__in=["", Outcome.UNCONFIRMED]
            )
            cleared = outcomes.settle(replay, past, Outcome.NO_FAILURE_SEEN)
        if consumed or cleared:
            replay.consumed += consumed
            outcomes.keep(replay, successes=consumed)


def require_sight(consumer: Consumer) -> None:
    """While ingest is behind, records could be failing again unseen."""
    read_until = _read_until(consumer)
    if not read_until or read_until < timezone.now() - _LONGEST_BLIND:
        raise Conflict("It waits until Towpath has read the dead-letter topic to its end.")


def _committed(replay: Replay) -> list[TopicPartition]:
    cluster, group_id = replay.consumer.cluster, replay.consumer.definition.group_id
    target = kafka.describe_topics(cluster, [replay.target]).get(replay.target)
    if not (target and group_id):
        return []
    partitions = [TopicPartition(replay.target, number) for number in range(target.partitions)]
    with closing(kafka.reader(cluster, group_id)) as group:
        return group.committed(partitions, kafka.TIMEOUT)


def _read_until(consumer: Consumer) -> datetime | None:
    """Every dead letter that was written before this time has been stored."""
    name = consumer.definition.dead_letter_topic
    if not (name and (topic := kafka.describe_topics(consumer.cluster, [name]).get(name))):
        return None
    cursors = PartitionCursor.objects.filter(
        cluster=consumer.cluster, topic=name, topic_id=topic.id
    )
    times = [at for at in cursors.values_list("reached_end_at", flat=True) if at]
    return min(times) if len(times) == topic.partitions else None
