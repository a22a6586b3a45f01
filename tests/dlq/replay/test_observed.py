from contextlib import closing
from datetime import timedelta

import pytest
from confluent_kafka import Consumer, TopicPartition
from django.db.models import F

from controlplane.stack.processes import Launcher
from dlq.ingest.duty import Ingest
from dlq.models import DeadLetter, Replay
from dlq.records import Record
from dlq.replay import running
from tests.dlq.letters import ingest, stamp, store_all
from tests.dlq.originals import fetch_originals, spring, texts
from tests.dlq.replay.underway import (
    begin,
    fail,
    letter_states,
    numbers,
    observed,
    step,
    step_until,
    tally,
)
from tests.support import java, until
from tests.support.java.spring import SpringConsumer


@pytest.fixture
def replay(kafka_world, kafka):
    """Three records, at offsets 0 to 2 of partition 0."""
    consumer = observed(kafka_world, kafka, replay={"retryHorizonSeconds": 60})
    fail(consumer, numbers(3))
    return step(begin(kafka_world, consumer))


def commit(kafka, replay, offset):
    settings = {
        "bootstrap.servers": kafka.bootstrap,
        "group.id": replay.consumer.definition.group_id,
    }
    with closing(Consumer(settings)) as group:
        group.commit(offsets=[TopicPartition(replay.target, 0, offset)], asynchronous=False)


def ingest_until(world, condition):
    with closing(Ingest(world.cluster)) as duty:
        until(lambda: (duty.step(), condition())[1])


def pass_the_horizon(replay):
    replay.items.update(consumed_at=F("consumed_at") - timedelta(seconds=60))


def test_no_failure_is_seen_only_after_commit_horizon_and_ingest(replay, kafka_world, kafka):
    commit(kafka, replay, 2)
    assert step(replay).consumed == 2
    pass_the_horizon(replay)
    assert tally(step(replay)) == {"sent": 3}

    commit(kafka, replay, 3)
    step(replay)
    ingest_until(kafka_world, lambda: step(replay).counts)
    assert (replay.consumed, tally(replay)) == (3, {"no-failure-seen": 2, "sent": 1})
    assert letter_states(replay) == ["resolved", "resolved", "in-replay"]

    store_all(replay.consumer, [Record(None, b"", stamp(replay=replay.pk, replay_item=0))])
    assert tally(replay) == {"no-failure-seen": 1, "failed": 1, "sent": 1}
    assert letter_states(replay)[0] == "failed-again"


def test_it_sends_no_more_while_ingest_could_not_see_a_failure(kafka_world, kafka):
    consumer = observed(kafka_world, kafka)
    fail(consumer, numbers(3))
    replay = step(begin(kafka_world, consumer, canary=1))
    Replay.objects.update(canary_from=None)
    assert "dead-letter topic" in running.progress(step(replay)).sentence
    assert replay.sent == 1
    ingest_until(kafka_world, lambda: step(replay).state == "sent")


def test_a_new_dead_letter_is_linked_by_our_headers_or_by_its_origin(replay):
    named = [*texts("towpath.", replay=replay.pk, **{"replay-item": 0}), *spring()]
    unnamed = spring(topic=replay.target, partition=0, offset=2)
    store_all(replay.consumer, [Record(None, b"", named), Record(None, b"", unnamed)])
    first, last = DeadLetter.objects.filter(state="open").order_by("pk")
    assert [item.failed_as for item in replay.items.order_by("number")] == [first, None, last]
    assert tally(replay) == {"failed": 2, "sent": 1}


def test_headers_count_only_for_the_same_consumers_sent_records(kafka_world, kafka):
    consumer = observed(kafka_world, kafka)
    fail(consumer, numbers(3))
    replay = step(begin(kafka_world, consumer, canary=1))
    for owner, item in ((kafka_world.approved(), 0), (consumer, 1), (consumer, 10**17)):
        store_all(owner, [Record(None, b"", stamp(replay=replay.pk, replay_item=item))])
    assert tally(replay) == {"sent": 1, "not-sent": 2}


def test_spring_halts_a_replay_while_broken_and_takes_one_with_the_field_it_had_dropped(
    kafka_world, kafka, tmp_path
):
    world, mode = kafka_world, "retryable"
    orders = [b'{"id": "o-%d", "amount": 5, "coupon": "SPRING"}' % n for n in range(3)]
    with closing(Launcher(tmp_path)) as launcher:
        app = SpringConsumer(kafka, launcher)
        topic, dead = app.topics[mode], app.dead_letter_topics[mode]
        kafka.produce(topic, [{"key": b"o", "value": order, "partition": 1} for order in orders])
        java.await_records(kafka, app.process, dead, 3)
        horizon = {"retryHorizonSeconds": 3}
        consumer = observed(world, kafka, topic, dead, groupId=app.groups[mode], replay=horizon)
        assert not any(b"coupon" in letter.record.value for letter in ingest(world, 3))
        fetch_originals(world)

        broken = begin(world, consumer, canary=1)
        ingest_until(world, lambda: step(broken).state == "halted")
        assert tally(broken) == {"failed": 1, "not-sent": 2}
        assert broken.items.get(number=0).failed_as.format == "spring-retryable"
        running.cancel(actor=world.on_call, replay=broken, reason="Still broken")
        step_until(broken, "cancelled")
        fetch_originals(world)

        with app.fixed():
            replay = begin(world, consumer)
            ingest_until(world, lambda: step(replay).state == "finished")
        accepted = sorted((order["id"], order["coupon"]) for order in app.accepted(mode))
    assert accepted == [(f"o-{n}", "SPRING") for n in range(3)]
    shown = world.api(world.viewer).get(f"/api/v1/replays/{replay.pk}/").json()
    assert shown["outcomes"] == {"no-failure-seen": 3}
    page = world.browser(world.viewer).get(replay.get_absolute_url())
    assert "consumed, no failure seen" in page.text.lower()
