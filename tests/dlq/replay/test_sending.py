import random
from unittest.mock import patch

import pytest
from django.db import transaction
from django.db.models.functions import Now

from consumers.models import Group
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from controlplane.jobs import leases
from controlplane.jobs.models import Job
from dlq.replay import pacing, running, steps
from dlq.replay.sending import Sender, sender_for
from tests.controlplane.world import run_jobs
from tests.dlq.letters import ingest, stamp
from tests.dlq.replay.underway import (
    begin,
    fail,
    letter_states,
    managed,
    numbers,
    observed,
    received,
    step,
    step_until,
    tally,
    tell,
)
from towpath.wire.headers import Stamp, without_stamp

VALUES = numbers(7)


class Killed(BaseException):
    """Passes every `except Exception`, as a killed process would."""


@pytest.fixture
def replay(kafka_world, monkeypatch):
    """Seven records, approved and ready to go in transactions of three."""
    monkeypatch.setattr(pacing, "BATCH_RECORDS", 3)
    consumer = managed(kafka_world)
    fail(consumer, VALUES)
    return begin(kafka_world, consumer)


def die_before_the_checkpoint():
    with patch.object(steps, "_checkpoint", side_effect=Killed), pytest.raises(Killed):
        run_jobs()


def test_byte_for_byte_from_the_dead_letter_topic_to_the_replay_topic(kafka_world, kafka):
    consumer = managed(kafka_world)
    odd = [("twice", b"1"), ("null", None), ("empty", b""), ("twice", b"\xff\x00"), ("é", b"2")]
    records = [
        (None, None, []),
        (b"", b"", odd),
        (b"\x00\xff", b"\x00\xc3\x28", odd),
        (b"large", bytes(range(256)) * 8000, []),
    ]
    failure = stamp(attempts=3, origin_timestamp=None)
    kafka.produce(
        consumer.definition.dead_letter_topic,
        [{"key": k, "value": v, "headers": [*h, *failure]} for k, v, h in records],
    )
    ingest(kafka_world, len(records))
    replay = begin(kafka_world, consumer)
    step_until(replay, "sent")

    sent = kafka.read(replay.target)
    assert [(m.key(), m.value(), without_stamp(m.headers())) for m in sent] == records
    origin = {"origin_topic": "orders", "origin_partition": 0, "origin_offset": 7}
    assert Stamp.read(sent[0].headers()) == Stamp(**origin, replay=replay.pk, replay_item=0)


def test_a_managed_replay_follows_the_source_partition_and_spares_its_other_readers(
    kafka_world, kafka
):
    source = kafka.create_topic(partitions=14)
    consumer = managed(kafka_world, topics=[source])
    fail(consumer, [b"3", b"13"], partition=[3, 13].__getitem__)
    replay = begin(kafka_world, consumer)
    step_until(replay, "sent")
    assert {m.value(): m.partition() for m in kafka.read(replay.target)} == {b"3": 3, b"13": 1}
    assert kafka.read(source) == []


def test_an_observed_consumers_record_returns_to_its_own_partition(kafka_world, kafka):
    consumer = observed(kafka_world, kafka)
    fail(consumer, numbers(4), key=lambda _: b"same", partition=lambda n: n % 2)
    replay = begin(kafka_world, consumer)
    step_until(replay, "sent")
    sent = kafka.read(consumer.definition.topics[0])
    assert [(m.partition(), m.value()) for m in sent] == [
        (0, b"0"),
        (0, b"2"),
        (1, b"1"),
        (1, b"3"),
    ]


def test_on_a_named_topic_a_key_goes_to_the_partition_that_java_would_choose(kafka_world, kafka):
    named = kafka.create_topic(partitions=12)
    consumer = observed(kafka_world, kafka, replay={"topic": named})
    Group.objects.update(assigned_topics=[named])
    fail(consumer, [b"{}"], key=lambda _: b"foobar")
    step_until(begin(kafka_world, consumer), "sent")
    murmur2 = -790332482
    assert kafka.read(named)[0].partition() == (murmur2 & 0x7FFFFFFF) % 12


def test_a_record_too_large_for_the_target_is_left_out_with_the_rest_of_its_key(kafka_world, kafka):
    noise = random.Random(1).randbytes
    consumer = observed(kafka_world, kafka, kafka.create_topic(max_message_bytes=10_000))
    values = [noise(6000), noise(6000), noise(20_000), b"later", b"a" * 20_000, b"last"]
    fail(consumer, values, key=[b"a", b"b", b"b", b"b", b"c", b"a"].__getitem__)
    replay = begin(kafka_world, consumer)
    step_until(replay, "sent")
    assert received(kafka, replay) == values[:2] + values[4:]
    assert tally(replay) == {"sent": 4, "refused": 1, "held-back": 1}
    assert letter_states(replay)[2:4] == ["open", "open"]


def test_replayed_once_when_a_worker_dies_between_kafka_and_its_checkpoint(replay, kafka):
    for _ in range(3):
        die_before_the_checkpoint()
    step_until(replay, "sent")
    run_jobs()
    assert received(kafka, replay) == VALUES
    assert AuditEvent.objects.filter(action="replay.sent").count() == 1


def test_replayed_once_when_a_worker_freezes_inside_a_transaction(replay, kafka):
    produce, frozen = Sender._produce, []

    def freeze_while_another_finishes(sender, record, **options):
        if record.number == 4 and not frozen:
            frozen.append(record)
            step_until(replay, "sent")
        produce(sender, record, **options)

    with patch.object(Sender, "_produce", freeze_while_another_finishes):
        step_until(replay, "sent")
    assert frozen
    assert received(kafka, replay) == VALUES


def test_replayed_once_a_worker_that_lost_its_lease_cannot_take_over(replay, kafka):
    stale = leases.take(replay.job_id)
    Job.objects.update(due_at=Now())
    leases.take(replay.job_id)
    with sender_for(replay, stale) as sender, pytest.raises(leases.LeaseLost):
        sender.take_over()


def test_replayed_once_after_a_restore_which_halts_it(replay, kafka_world, kafka):
    backup = transaction.savepoint()
    die_before_the_checkpoint()
    transaction.savepoint_rollback(backup)
    assert (step(replay).state, replay.sent) == ("halted", 3)
    assert "restore" in replay.why

    running.resume(actor=kafka_world.on_call, replay=replay, reason="It was restored")
    step_until(replay, "sent")
    assert received(kafka, replay) == VALUES


def test_cancel_releases_only_what_kafka_says_was_not_sent(replay, kafka_world, kafka):
    die_before_the_checkpoint()
    running.cancel(actor=kafka_world.on_call, replay=replay, reason="Wrong records")
    step_until(replay, "cancelled")
    assert received(kafka, replay) == VALUES[:3]
    assert letter_states(replay) == ["in-replay"] * 3 + ["open"] * 4

    tell(kafka_world, replay, applied=range(7))
    assert tally(replay) == {"applied": 3, "not-sent": 4}
    assert step(replay).job.finished_at
    assert begin(kafka_world, replay.consumer).total == 4


def test_replayed_once_a_restore_does_not_undo_a_cancellation(replay, kafka_world, kafka):
    backup = transaction.savepoint()
    running.cancel(actor=kafka_world.on_call, replay=replay, reason="Wrong records")
    step_until(replay, "cancelled")
    transaction.savepoint_rollback(backup)
    step_until(replay, "cancelled")
    assert received(kafka, replay) == []


def test_a_replay_to_a_read_only_cluster_says_so_and_can_be_cancelled(replay, kafka_world, kafka):
    Cluster.objects.update(allow_writes=False)
    assert "read-only" in running.progress(step(replay)).sentence
    running.cancel(actor=kafka_world.on_call, replay=replay, reason="Not now")
    step_until(replay, "cancelled")
    assert (received(kafka, replay), letter_states(replay)) == ([], ["open"] * 7)
