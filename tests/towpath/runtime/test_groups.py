"""Rebalances: who handles and commits what while partitions move."""

import signal
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka.admin import NewPartitions

from tests.support import until
from towpath import Consumer
from towpath.runtime.assignment import HookFailed
from towpath.wire.control import Pause

PROTOCOLS = ["cooperative", "eager", "kip-848"]


def recording(rig, seen):
    consumer = Consumer(rig.name)
    consumer.on(lambda event, ctx: seen.append(event))
    return consumer


def share(rig, *instances):
    until(lambda: all(i.owned(rig.topic) for i in instances), what="each to own a partition")


@pytest.mark.parametrize("rebalancing", PROTOCOLS)
def test_members_join_and_leave_under_load_and_each_record_is_handled_once(rig, rebalancing):
    rig.define(partitions=6, rebalancing=rebalancing, limits={"recordsPerSecond": 500})
    rig.consumer.on(lambda event, ctx: seen.append(event))
    seen, sent = [], 0

    def feed():
        nonlocal sent
        rig.send(range(sent, sent + 600), partition=lambda n: n % 6)
        sent += 600

    for _ in range(3):
        feed()
        rig.start()
        share(rig, *rig.instances)
    feed()
    rig.instances[0].shut_down()
    rig.await_commit(sent)
    assert Counter(seen) == Counter(range(sent))
    assert not any(instance.events("lost") for instance in rig.instances)


@pytest.mark.parametrize("limit", [40_000, 40], ids=["queued", "under backpressure"])
def test_queued_records_of_a_revoked_partition_are_neither_run_nor_committed(rig, gate, limit):
    rig.define(partitions=2, concurrency=2, limits={"inFlightRecords": limit})
    rig.send(range(400), partition=lambda n: n % 2)
    first, second, revoked = [], [], []

    @rig.consumer.on()
    def slowly(event, ctx):
        gate.wait(0.1)
        first.append((ctx.partition, event))

    @rig.consumer.on_revoke
    def note(partitions, lost):
        revoked.extend((p, len(first)) for topic, p in partitions if topic == rig.topic)

    instance = rig.start()
    until(lambda: first)
    rig.start(recording(rig, second))
    until(lambda: second)
    gate.set()
    rig.await_commit(400)
    ((moved, moment),) = revoked
    assert moved not in {partition for partition, _ in first[moment:]}
    assert sorted([event for _, event in first] + second) == list(range(400))
    assert instance.report().gauges["in_flight_records"] < 400


def test_partitions_gained_during_a_backoff_are_all_handled(rig):
    rig.define(partitions=2, errorHandling={"backoffMs": 60_000})
    seen = []

    @rig.consumer.on()
    def handle(event, ctx):
        seen.append(event)
        if event == "bad":
            raise ValueError

    staying, leaving = rig.start(), rig.start()
    share(rig, staying, leaving)
    ((kept,), (gained,)) = staying.owned(rig.topic), leaving.owned(rig.topic)
    rig.send(["bad"], partition=lambda _: kept)
    until(lambda: staying.count("retries"))
    leaving.shut_down()
    rig.send(range(20), partition=lambda _: gained)
    until(lambda: rig.committed(gained) == 20)
    assert (seen, rig.committed(kept)) == (["bad", *range(20)], 0)


def test_a_handler_slower_than_the_poll_interval_causes_no_rebalance_and_shows_as_stuck(rig, gate):
    limits = {"stuckAfterSeconds": 3}
    rig.define(sessionTimeoutMs=2000, maxPollIntervalMs=2000, limits=limits)
    rig.send(range(5))
    seen = []

    @rig.consumer.on()
    def hang(event, ctx):
        seen.append(event)
        if event == 3:
            gate.wait()

    instance = rig.start()
    problem = until(lambda: instance.problem("stuck"))
    assert (problem.topic, problem.partition, problem.offset) == (rig.topic, 0, 3)
    assert instance.is_alive
    assert rig.committed() == 3
    gate.set()
    rig.await_commit(5)
    assert (seen, instance.count("rebalances")) == ([0, 1, 2, 3, 4], 1)
    assert instance.problem("stuck") is None


def test_a_frozen_member_discards_what_it_lost_and_commits_none_of_it(rig):
    rig.define(sessionTimeoutMs=1500)
    rig.send(range(300))
    frozen = rig.spawn("""
        @consumer.on()
        def handle(event, ctx):
            note(event)
            time.sleep(0.05)

        @consumer.on_revoke
        def revoked(partitions, lost):
            note(f"lost: {lost}")
    """)
    until(lambda: len(rig.notes()) > 3)
    frozen.send_signal(signal.SIGSTOP)
    rig.start(recording(rig, []))
    rig.await_commit(300)
    frozen.send_signal(signal.SIGCONT)
    until(lambda: "lost: True" in rig.notes())
    frozen.terminate()
    assert frozen.wait(30) == 0
    assert rig.notes()[-1].startswith("lost")
    assert len(rig.notes()) < 100
    assert rig.committed() == 300


def test_keys_in_order_a_partition_that_comes_back_waits_for_its_old_handler(rig, gate):
    rig.define(rebalancing="eager", shutdownGraceSeconds=1)
    rig.approve()
    rig.send([0])
    calls = []

    @rig.consumer.on()
    def hang(event, ctx):
        calls.append(gate.is_set())
        gate.wait()

    instance = rig.start()
    until(lambda: calls)
    rig.define(rebalancing="eager", concurrency=2)
    rig.approve()
    until(lambda: instance.report().revision == 2 and instance.owned(rig.topic))
    until(lambda: None not in [p.lag for p in instance.report().partitions])
    gate.set()
    rig.await_commit(1)
    assert calls == [False, True]


def test_a_static_member_restarts_without_moving_a_partition(rig):
    rig.define(partitions=2, staticMembership=True, sessionTimeoutMs=30_000)
    rig.consumer.on(lambda event, ctx: None)
    other, restarting = rig.start(host="a"), rig.start(host="b")
    share(rig, other, restarting)
    owned, rebalances = restarting.owned(rig.topic), other.count("rebalances")
    restarting.shut_down()
    restarted = rig.start(host="b")
    until(lambda: restarted.owned(rig.topic) == owned)
    assert other.count("rebalances") == rebalances


def test_two_static_members_with_one_name_get_a_message_that_says_the_fix(rig):
    rig.define(staticMembership=True)
    rig.consumer.on(lambda event, ctx: None)
    first = rig.start_ready(host="a")
    rig.start(host="a")
    assert "TOWPATH_INSTANCE_NAME" in str(first.failure())


def test_joining_an_eager_group_cooperatively_is_reported_with_the_fix(rig):
    rig.define(rebalancing="eager")
    rig.consumer.on(lambda event, ctx: None)
    rig.start_ready()
    rig.define(rebalancing="cooperative")
    instance = rig.start()
    assert "`rebalancing`" in until(lambda: instance.problem("kafka")).summary
    assert not instance.is_ready


def test_hooks_run_around_the_records_and_before_the_last_commit(rig):
    rig.define()
    rig.send([1])
    story, threads = [], set()

    async def note(what):
        story.append(what)
        threads.add(threading.current_thread())

    consumer = rig.consumer

    @consumer.on_start
    async def start():
        await note("start")

    @consumer.on_assign
    async def assign(partitions):
        await note(("assign", (rig.topic, 0) in partitions))

    @consumer.on()
    async def handle(event, ctx):
        await note(event)

    @consumer.on_revoke
    async def revoke(partitions, lost):
        await note(("revoke", lost))

    @consumer.on_stop
    async def stop():
        await note("stop")

    instance = rig.start()
    until(lambda: 1 in story)
    instance.shut_down()
    assert story == ["start", ("assign", True), 1, ("revoke", False), "stop"]
    assert (len(threads), rig.committed()) == (1, 1)


def test_a_failed_assign_hook_ends_the_instance_before_any_record(rig):
    rig.define()
    rig.send([1])
    rig.consumer.on(lambda event, ctx: None)
    rig.consumer.on_assign(lambda partitions: 1 / 0)
    instance = rig.start()
    assert isinstance(instance.failure(), HookFailed)
    assert (instance.count("records_received"), rig.committed()) == (0, None)


@pytest.mark.parametrize("rebalancing", PROTOCOLS)
def test_no_silent_pause_holds_through_a_new_member_and_a_restart_of_all(rig, rebalancing):
    rig.define(partitions=4, rebalancing=rebalancing)
    rig.approve()
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    first = rig.start_ready()
    rig.control(pauses=(Pause(id=1),))
    until(lambda: first.report().pauses == [1])
    rig.send(range(40), partition=lambda n: n % 4)
    share(rig, first, second := rig.start())
    first.shut_down()
    second.shut_down()
    share(rig, *(restarted := [rig.start(), rig.start()]))

    def paused_lag():
        return sum(p.lag or 0 for i in restarted for p in i.report().partitions if p.paused)

    until(lambda: paused_lag() == 40)
    assert seen == []
    rig.control()
    rig.await_commit(40)
    assert sorted(seen) == list(range(40))


def test_overlapping_pauses_hold_their_own_partitions_and_one_resumes_by_itself(rig):
    rig.define(partitions=3)
    rig.approve()
    rig.send(range(3), partition=lambda n: n)
    handled = {}
    rig.consumer.on(lambda event, ctx: handled.setdefault(event, time.time()))
    soon = datetime.now(UTC) + timedelta(seconds=2)
    timed = Pause(id=1, topic=rig.topic, partitions=(0, 1), resume_at=soon)
    rig.control(pauses=(timed, Pause(id=2, topic=rig.topic, partitions=(1,))))
    instance = rig.start()
    until(lambda: rig.committed(0) == 1)
    assert handled.keys() == {0, 2}
    assert handled[0] >= soon.timestamp()
    assert instance.report().pauses == [2]


@pytest.mark.parametrize("rebalancing", ["cooperative", "kip-848"])
def test_every_partition_moves_again_after_the_broker_restarts(own_rig, rebalancing):
    rig = own_rig
    rig.define(partitions=4, rebalancing=rebalancing)
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    rig.send(range(40), partition=lambda n: n % 4)
    instance = rig.start()
    rig.await_commit(40)
    rig.kafka.kill()
    until(lambda: instance.problem("kafka") and not instance.is_ready)
    rig.kafka.start()
    rig.send(range(40, 80), partition=lambda n: n % 4)
    rig.await_commit(80)
    assert set(seen) == set(range(80))
    until(lambda: instance.is_ready and not instance.problem("kafka"))


@pytest.mark.parametrize("rebalancing", PROTOCOLS)
def test_retry_and_replay_partitions_go_with_their_source_and_take_nobodys_share(rig, rebalancing):
    errors = {"retryStrategy": "retry-topics"}
    rig.define(partitions=2, rebalancing=rebalancing, errorHandling=errors)
    rig.consumer.on(lambda event, ctx: seen.append(event))
    seen, first = [], rig.start_ready()
    share(rig, first, second := rig.start())
    for topic in (*rig.definition.retry_topics, rig.definition.replay_topic):
        assert [i.owned(topic) for i in (first, second)] == [
            i.owned(rig.topic) for i in (first, second)
        ]
    second.shut_down()
    replay = rig.definition.replay_topic
    rig.kafka.produce(replay, [{"value": b"%d" % n, "partition": n} for n in range(2)])
    until(lambda: [rig.kafka.committed(rig.group).get((replay, n)) for n in range(2)] == [1, 1])
    assert sorted(seen) == [0, 1]


def test_a_partition_that_is_added_is_read_from_its_start_even_under_latest(rig):
    rig.define(autoOffsetReset="latest")
    rig.consumer.on(lambda event, ctx: seen.append(event))
    seen = []
    rig.start_ready()
    rig.kafka.admin.create_partitions([NewPartitions(rig.topic, 2)])[rig.topic].result()
    until(lambda: len(rig.kafka.admin.list_topics(rig.topic).topics[rig.topic].partitions) == 2)
    rig.send([1], partition=lambda _: 1)
    until(lambda: seen == [1])
