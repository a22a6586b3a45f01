"""Sends an approved replay, so that a `read_committed` reader gets each record once.

The cursor is a group offset that commits in the same Kafka transaction as the records. A worker
first fences every earlier producer, then checks that it still holds the lease, and only then reads
the cursor: whoever else wakes up can commit nothing.
"""

import time
from contextlib import closing

import msgspec
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from django.db import transaction
from django.db.models.functions import Greatest

from controlplane.audit import chain
from controlplane.clusters import kafka
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from dlq.models import Replay, ReplayItem
from dlq.replay import outcomes
from towpath.wire.headers import Headers, Stamp

STEP_SECONDS = 5
BATCH_RECORDS = 500
_BATCH_BYTES = 8 * 1024 * 1024


def run_job(lease: Lease) -> bool:
    replay = Replay.objects.select_related("consumer__cluster").get(pk=lease.job.subject_id)
    if replay.state != Replay.State.SENDING:
        return True
    cluster, name = replay.consumer.cluster, f"towpath.replay.{replay.key}"
    producer = kafka.transactional_producer(cluster, name)
    if not kafka.describe_topics(cluster, [replay.target]):
        raise Conflict(f"The topic {replay.target} does not exist.")
    with closing(kafka.reader(cluster, name)) as group:
        producer.init_transactions(kafka.TIMEOUT)
        lease.renew()
        cursor = _read_cursor(group, replay)
        deadline = time.monotonic() + STEP_SECONDS
        while cursor < replay.total:
            cursor = _send_batch(producer, group, replay, cursor)
            _checkpoint(replay, cursor)
            lease.renew()
            if cursor < replay.total and time.monotonic() >= deadline:
                return False
    _mark_sent(replay)
    return True


def _read_cursor(group: Consumer, replay: Replay) -> int:
    [found] = group.committed([TopicPartition(replay.target, 0)], kafka.TIMEOUT)
    if found.error:
        raise KafkaException(found.error)
    # Kafka forgets an idle group's offsets after a week. The checkpoint is never ahead of them.
    return max(found.offset, replay.sent)


def _send_batch(producer: Producer, group: Consumer, replay: Replay, cursor: int) -> int:
    items = _batch(replay, cursor)
    producer.begin_transaction()
    for item in items:
        record = item.dead_letter.failed_record
        producer.produce(replay.target, record.value, record.key, headers=list(_headers(item)))
    cursor += len(items)
    offsets = [TopicPartition(replay.target, 0, cursor)]
    producer.send_offsets_to_transaction(offsets, group.consumer_group_metadata(), kafka.TIMEOUT)
    producer.commit_transaction(kafka.TIMEOUT)
    return cursor


def _batch(replay: Replay, cursor: int) -> list[ReplayItem]:
    rest = replay.items.filter(number__gte=cursor).order_by("number")
    length = total = 0
    for size in rest.values_list("dead_letter__size", flat=True)[:BATCH_RECORDS]:
        length, total = length + 1, total + size
        if total > _BATCH_BYTES:
            break
    return list(rest.select_related("dead_letter")[:length])


def _headers(item: ReplayItem) -> Headers:
    failure = item.dead_letter.failure
    fields = msgspec.structs.asdict(failure.stamp)
    origin = {name: value for name, value in fields.items() if name.startswith("origin_")}
    stamp = Stamp(**origin, replay=item.replay_id, replay_item=item.number)
    return [*item.dead_letter.failed_record.headers, *stamp.as_headers()]


def _checkpoint(replay: Replay, cursor: int) -> None:
    Replay.objects.filter(pk=replay.pk).update(sent=Greatest("sent", cursor))


@transaction.atomic
def _mark_sent(replay: Replay) -> None:
    consumer = replay.consumer.locked()
    sending = Replay.objects.filter(pk=replay.pk, state=Replay.State.SENDING)
    if sending.update(state=Replay.State.SENT, sent=replay.total):
        details = {"records": replay.total, "target": replay.target}
        # Outcomes may all have come already. From here on, only rows that are locked change.
        chain.append(None, "replay.sent", replay, consumer=consumer.name, details=details)
        outcomes.finish_if_confirmed(replay)
