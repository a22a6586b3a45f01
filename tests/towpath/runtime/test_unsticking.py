"""Skips of records that hang, or that fail for long, on a real broker."""

import threading

import pytest

from tests.support import until
from tests.towpath.runtime.rig import stamp_of
from towpath.wire.control import Skip

SOON = {"limits": {"stuckAfterSeconds": 0.3}}


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def skip(rig, instance, kind):
    found = until(lambda: instance.problem(kind))
    place = {"topic": found.topic, "partition": found.partition, "offset": found.offset}
    rig.control(skips=[Skip(**place, hangs=kind == "stuck")])
    return found.offset


def dead(rig):
    return [(stamp.origin_offset, stamp.reason) for stamp in map(stamp_of, rig.dead_letters())]


def test_poison_is_contained_a_hung_record_is_skipped_without_waiting_for_it(rig, release):
    seen, output = [], rig.kafka.create_topic()

    @rig.consumer.on()
    def handle(event: dict, ctx):
        ctx.publish(output, {"n": event["n"]})
        if event["n"] == 2:
            release.wait()
        seen.append(event["n"])

    rig.define(concurrency=1, ordering={"key": "id"}, **SOON)
    rig.approve()
    rig.send([{"n": n} for n in range(5)], key=lambda _: "one")
    instance = rig.start_ready()
    # Under so short a limit, the first output's wait for its connection can show as stuck too.
    until(lambda: (found := instance.problem("stuck")) and found.offset == 2)
    skip(rig, instance, "stuck")
    rig.await_commit(5)
    assert (dead(rig), seen[-2:], instance.problem("stuck")) == ([(2, "stuck")], [3, 4], None)

    release.set()
    until(lambda: not instance.has_running_handlers)
    rig.send([{"n": 5}], key=lambda _: "one")
    rig.await_commit(6)
    published = [message.value() for message in rig.kafka.read(output)]
    assert published == [b'{"n":%d}' % n for n in (0, 1, 3, 4, 5)]


def test_a_skipped_record_that_hangs_is_not_run_after_a_restart(rig):
    seen = []

    @rig.consumer.on()
    def handle(event: dict, ctx):
        seen.append(event["n"])

    rig.define()
    rig.approve()
    rig.control(skips=[Skip(topic=rig.topic, partition=0, offset=1, hangs=True)])
    rig.send([{"n": n} for n in range(3)])
    rig.start_ready()
    rig.await_commit(3)
    assert (sorted(seen), dead(rig)) == ([0, 2], [(1, "stuck")])


def test_after_a_batch_hangs_its_records_run_alone_so_that_the_culprit_is_named(rig, release):
    seen = set()

    @rig.consumer.on_batch()
    def handle(events: list[dict], ctx):
        if {"n": 1} in events:
            release.wait()
        seen.update(event["n"] for event in events)

    rig.define(concurrency=1, **SOON)
    rig.approve()
    rig.send([{"n": n} for n in range(4)])
    instance = rig.start_ready()
    assert skip(rig, instance, "stuck") == 3
    until(lambda: getattr(instance.problem("stuck"), "offset", None) == 1)
    rig.control(skips=[Skip(topic=rig.topic, partition=0, offset=n, hangs=True) for n in (1, 3)])
    rig.await_commit(4)
    assert (seen, dead(rig)) == ({0, 2, 3}, [(1, "stuck")])


def test_the_record_named_for_a_hung_batch_is_dead_lettered_once_it_hangs_alone(rig, release):
    rig.consumer.on_batch(lambda events, ctx: 3 in events and release.wait())
    rig.define(concurrency=1, **SOON)
    rig.approve()
    rig.send(range(4))
    assert skip(rig, rig.start_ready(), "stuck") == 3
    rig.await_commit(4)
    assert dead(rig) == [(3, "stuck")]


def test_a_record_in_a_long_blocking_retry_is_named_and_can_be_skipped(rig):
    @rig.consumer.on()
    def handle(event: dict, ctx):
        if event["n"] == 1:
            raise LookupError

    rig.define(ordering={"key": "id"}, errorHandling={"backoffMs": 50_000}, **SOON)
    rig.approve()
    rig.send([{"n": n} for n in range(3)], key=lambda _: "one")
    instance = rig.start_ready()
    assert skip(rig, instance, "retrying") == 1
    rig.await_commit(3)
    assert (dead(rig), instance.problem("retrying")) == ([(1, "error")], None)


def test_a_record_held_by_an_outage_can_be_skipped_ahead_of_those_never_tried(rig):
    @rig.consumer.on()
    def handle(event: dict, ctx):
        raise ConnectionRefusedError

    rig.define(concurrency=1, **SOON)
    rig.approve()
    rig.send([{"n": n} for n in range(500)])
    assert skip(rig, rig.start_ready(), "retrying") == 0
    rig.await_commit(1)
    assert dead(rig) == [(0, "outage")]
