"""Backfills, on real Kafka and PostgreSQL."""

import json
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.support import until
from tests.towpath.bank import INBOX, book, event, ordered
from tests.towpath.runtime.rig import stamp_of
from towpath.runtime.pace import RateLimit, Ration
from towpath.wire.control import Backfill, Pause, Span

ROOT = str(Path(__file__).parents[3])


def backfill(rig, *ranges, topic_id=None, **settings):
    """One range for each partition, from the first on."""
    spans = [
        Span(topic=rig.topic, partition=partition, start=start, end=end, topic_id=topic_id)
        for partition, (start, end) in enumerate(ranges)
    ]
    return Backfill(**{"id": 1, "group_id": f"{rig.group}.b", "spans": tuple(spans)} | settings)


def progress(rig, plan):
    return {number: offset for (_, number), offset in rig.kafka.committed(plan.group_id).items()}


def await_end(rig, plan):
    ends = {span.partition: span.end for span in plan.spans}
    until(lambda: progress(rig, plan) == ends, what="the backfill to reach its ends")


def missed(rig, events, *, partitions=1, settings=None, **sending):
    """Sends events that the live group starts after."""
    rig.define(partitions, autoOffsetReset="latest", **(settings or {}))
    rig.approve()
    rig.send(events, **sending)


@pytest.mark.parametrize("settings", [{"ackMode": "record"}, {"rebalancing": "kip-848"}])
def test_instances_share_the_spans_stop_at_their_ends_and_leave_the_live_group_alone(rig, settings):
    missed(rig, range(120), partitions=4, settings=settings, partition=lambda n: n % 4)
    seen, hooks = [], []
    rig.consumer.on(lambda n, ctx: seen.append((ctx.partition, ctx.offset, ctx.group)))
    first, second = rig.start_ready(), rig.start_ready()
    until(lambda: len(first.owned(rig.topic)) == len(second.owned(rig.topic)) == 2)
    rig.await_commit(120)
    rig.consumer.hooks["assign"].append(hooks.append)
    members = {member.member_id for member in rig.members()}

    rig.control(backfills=(backfill(rig, (5, 20), (0, 30), (7, 7), paused=True),))
    until(lambda: len(rig.members(f"{rig.group}.b")) == 2)
    until(lambda: first.backfill().partitions and second.backfill().partitions)
    rig.control(backfills=(plan := backfill(rig, (5, 20), (0, 30), (7, 7)),))
    await_end(rig, plan)

    wanted = [(0, n, rig.group) for n in range(5, 20)] + [(1, n, rig.group) for n in range(30)]
    assert sorted(seen, key=lambda place: place[0]) == wanted
    assert sum(i.backfill().counts.get("applied", 0) for i in (first, second)) == 45
    assert first.count("records_processed") + second.count("records_processed") == 0
    assert (rig.total_committed(), hooks) == (120, [])
    assert {member.member_id for member in rig.members()} == members
    rig.control()
    until(lambda: not (first.report().backfills or second.report().backfills))
    until(lambda: not rig.members(plan.group_id))


@pytest.mark.parametrize(("start", "end", "records"), [(0, 5, [0, 1]), (2, 6, [])])
def test_a_span_ends_in_a_hole_of_markers_and_aborted_records(rig, start, end, records):
    missed(rig, [])
    producer = Producer({"bootstrap.servers": rig.kafka.bootstrap, "transactional.id": rig.name})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(rig.topic, b"1")
        producer.produce(rig.topic, b"2")
        producer.flush()
        finish()
    seen = []
    rig.consumer.on(lambda n, ctx: seen.append(ctx.offset))
    rig.control(backfills=(plan := backfill(rig, (start, end)),))
    rig.start()
    await_end(rig, plan)
    assert seen == records


def test_what_retention_has_removed_is_told_and_the_rest_is_run(rig):
    missed(rig, range(20), partitions=2, partition=lambda n: n % 2)
    rig.delete_before(4, partition=0)
    rig.delete_before(8, partition=1)
    seen = []
    rig.consumer.on(lambda n, ctx: seen.append(ctx.offset))
    rig.control(backfills=(plan := backfill(rig, (1, 6), (0, 5)),))
    instance = rig.start()
    await_end(rig, plan)
    assert (seen, instance.backfill().missing) == ([4, 5], 8)
    told = instance.events("problem")[0].summary
    assert told.startswith("Backfill 1: Retention has removed offsets")


@pytest.mark.parametrize(
    ("fault", "told"), [("topic_id", "made again"), ("group_id", "names the live group")]
)
def test_a_backfill_that_cannot_be_right_runs_nothing_and_says_why(rig, fault, told):
    missed(rig, range(3))
    seen = []
    rig.consumer.on(lambda n, ctx: seen.append(n))
    rig.control(backfills=(backfill(rig, (0, 3), **{fault: rig.group}),))
    instance = rig.start_ready()
    assert told in until(lambda: instance.backfill().problems)[0].summary
    rig.await_commit(3)
    rig.send([3])
    rig.await_commit(4)
    assert (seen, instance.report().problems) == ([3], [])


def test_applied_once_a_killed_backfill_goes_on_and_makes_only_the_missing_effects(bank_rig, bank):
    rig = bank_rig
    missed(rig, map(event, range(200)), settings=INBOX)
    bank.query("INSERT INTO towpath_inbox (consumer, event) VALUES (%s, 'id:a199')", rig.name)
    rig.control(backfills=(plan := backfill(rig, (0, 200), rate=20),))
    process = rig.spawn("from tests.towpath.bank import book; consumer.on(book)", PYTHONPATH=ROOT)
    reached = until(lambda: progress(rig, plan).get(0))
    process.kill()
    process.wait()
    assert len(bank.entries()) < 199
    rig.control(backfills=(backfill(rig, (0, 200)),))
    rig.consumer.on(book)
    instance = rig.start()
    await_end(rig, plan)
    assert bank.entries() == list(range(199))
    counts = instance.backfill().counts
    assert counts["duplicate"] >= 1
    assert counts["applied"] + counts["duplicate"] <= 200 - reached


def test_no_silent_pause_waits_for_a_backfills_handler_and_then_holds_it(rig, gate):
    missed(rig, range(5), settings={"concurrency": 2})
    seen = []
    rig.consumer.on(lambda n, ctx: (seen.append(n), gate.wait()))
    rig.control(backfills=(plan := backfill(rig, (0, 5)),))
    instance = rig.start_ready()
    until(lambda: seen)
    rig.control(backfills=(backfill(rig, (0, 5), paused=True),), pauses=(Pause(id=7),))
    until(lambda: instance.report().control_version == 3)
    report = instance.report()
    assert (report.pauses, report.backfills[0].paused) == ([], False)
    assert not next(p.paused for p in report.partitions if p.topic == rig.topic)
    rig.control(backfills=(plan,), pauses=(Pause(id=7),))
    until(lambda: instance.report().control_version == 4)
    gate.set()
    until(lambda: instance.report().pauses == [7] and progress(rig, plan) == {0: 1})
    rig.control(backfills=(backfill(rig, (0, 5), paused=True),))
    until(lambda: instance.backfill().paused and not instance.report().pauses)
    rig.send([5])
    rig.await_commit(6)
    assert seen == [0, 5]
    rig.control(backfills=(plan,))
    await_end(rig, plan)
    assert seen == [0, 5, 1, 2, 3, 4]


@pytest.mark.parametrize(("concurrency", "most_borrowed"), [(1, 1), (4, 2)])
def test_live_records_go_first_within_the_declared_concurrency(rig, concurrency, most_borrowed):
    settings = {"concurrency": concurrency, "ordering": {"scope": "none"}}
    missed(rig, ["old"] * 20_000, settings=settings)
    running, most, lock = Counter(), Counter(), threading.Lock()

    @rig.consumer.on
    def handle(age, ctx):
        with lock:
            running.update([age, "all"])
            most.update(running - most)
        time.sleep(0.005)
        with lock:
            running.subtract([age, "all"])

    rig.control(backfills=(plan := backfill(rig, (0, 20_000)),))
    instance = rig.start_ready()
    rig.await_commit(20_000)
    until(lambda: most["old"] == most_borrowed)
    rig.send(["new"] * 100)
    rig.await_commit(20_100)
    rig.control()
    until(lambda: not instance.report().backfills)
    assert (most["all"], most["old"]) == (concurrency, most_borrowed)
    assert 0 < progress(rig, plan)[0] < 20_000


def test_a_ration_keeps_to_its_rate_and_to_that_of_its_process():
    process = RateLimit(100, now=0)
    slow, fast = Ration(20, 0, within=process), Ration(1000, 0, within=process)
    taken = Counter()
    for step in range(1000):
        for ration in (slow, fast):
            ration.spend(records := ration.available(step / 100))
            taken[ration] += records
    assert (taken[slow], taken.total()) == (pytest.approx(200, abs=2), pytest.approx(1000, abs=2))


def test_failures_are_retried_in_the_process_and_go_to_the_consumers_dead_letter_topic(rig):
    missed(rig, range(3), settings={"errorHandling": {"retryStrategy": "retry-topics"}})
    rig.consumer.on(lambda n, ctx: 1 / (n - 1))
    rig.control(backfills=(plan := backfill(rig, (0, 3)),))
    instance = rig.start()
    await_end(rig, plan)
    (stamp,) = map(stamp_of, rig.dead_letters())
    assert (stamp.origin_offset, stamp.attempts, stamp.group) == (1, 3, rig.group)
    assert rig.kafka.read(rig.definition.retry_topics[0]) == []
    assert instance.backfill().counts == {"applied": 2, "failed": 1}
    assert instance.count("dead_letters") == 0


def test_a_transactional_backfill_does_not_fence_the_live_producer(rig):
    missed(rig, range(3), settings={"ackMode": "transactional"})
    output = rig.kafka.create_topic()
    rig.consumer.on(lambda n, ctx: ctx.publish(output, n))
    instance = rig.start_ready()
    rig.await_commit(3)
    rig.control(backfills=(plan := backfill(rig, (0, 3)),))
    await_end(rig, plan)
    rig.send([3])
    rig.await_commit(4)
    assert [json.loads(message.value()) for message in rig.kafka.read(output)] == [0, 1, 2, 3]
    assert instance.count("commits", status="failed") == 0


def test_keys_in_order_old_events_are_stale_and_early_ones_are_not_parked(bank_rig, bank):
    rig = bank_rig
    events = [event(1), event(2), event(1, "b"), event(3, "b")]
    missed(rig, events, settings=ordered(), key=lambda event: event["account"])
    rig.consumer.on(book)
    instance = rig.start_ready()
    rig.await_commit(4)
    rig.send([event(3)], key=lambda event: "a")
    rig.await_commit(5)
    rig.control(backfills=(plan := backfill(rig, (0, 5)),))
    await_end(rig, plan)
    state = instance.backfill()
    assert (state.counts, state.early) == (
        {"stale": 2, "applied": 1, "skipped": 1, "duplicate": 1},
        1,
    )
    assert (bank.entries(), bank.entries("b"), bank.count("towpath_parked")) == ([3], [1], 0)


def test_nothing_lost_a_backfill_does_not_overtake_live_keys_in_sequence(bank_rig, bank):
    rig = bank_rig
    rig.define(**ordered())
    rig.approve()
    rig.send(map(event, range(6)), key=lambda event: "a")
    plan = backfill(rig, (3, 6))
    rig.control(backfills=(plan,), pauses=(Pause(id=1),))
    rig.consumer.on(book)
    instance = rig.start_ready()
    assert until(lambda: instance.backfill().problems)[0].kind == "ahead"
    rig.control(backfills=(plan,))
    await_end(rig, plan)
    assert (bank.entries(), instance.backfill().counts) == (list(range(6)), {"duplicate": 3})
