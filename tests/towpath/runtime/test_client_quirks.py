"""Where Kafka's client could skip records, or give up."""

import math
import time

from confluent_kafka import Consumer, TopicPartition

from tests.support import until
from towpath.runtime import member


def overwrite(rig, old, new):
    """Changes the bytes of a record in the broker's own file, as a failing disk would."""
    (segment,) = (rig.kafka.folder / "data" / f"{rig.topic}-0").glob("*.log")
    place = segment.read_bytes().index(old)
    with segment.open("r+b") as file:
        file.seek(place)
        file.write(new)


def test_nothing_lost_to_a_corrupt_batch_which_holds_its_partition_until_it_is_whole(rig):
    rig.define(partitions=2, limits={"stuckAfterSeconds": 1})
    for event in ("first", "damaged", "last"):
        rig.send([event])
    overwrite(rig, b"damaged", b"DAMAGED")
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    instance = rig.start()
    problem = until(lambda: "last" in seen or instance.problem("fetch"))
    rig.send(["other"], partition=lambda _: 1)
    until(lambda: rig.committed(1) == 1)
    assert (seen, rig.committed()) == (["first", "other"], 1)
    assert (problem.partition, problem.offset) == (0, 1)
    overwrite(rig, b"DAMAGED", b"damaged")
    rig.await_commit(4)
    assert seen == ["first", "other", "damaged", "last"]
    assert instance.problem("fetch") is None


def test_nothing_lost_to_a_position_left_over_from_an_earlier_assignment(rig, monkeypatch):
    """A transaction's marker that is collected just before a revocation moves the client's position
    just after it. That race cannot be staged, so the first client starts in the state it leaves."""
    clients = []

    class WithLeftover(Consumer):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            clients.append(self)

        def position(self, partitions):
            if self is not clients[0]:
                return super().position(partitions)
            return [
                TopicPartition(p.topic, p.partition, 5) if p.topic == rig.topic else p
                for p in super().position(partitions)
            ]

    monkeypatch.setattr(member, "Consumer", WithLeftover)
    rig.define()
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    rig.start()
    until(lambda: rig.committed() is not None)
    rig.send(range(10))
    rig.await_commit(10)
    assert seen == list(range(10))


def test_a_retried_background_commit_does_not_undo_the_one_made_on_revoke(rig, monkeypatch):
    """The broker cannot be made to ask for a retry. So this client keeps its first background
    commit, and sends it when a retry would be due: 0.3 s after the revoke has begun."""
    held, landed, retry_at = [], [], [math.inf]

    class Retrying(Consumer):
        def commit(self, offsets, asynchronous):
            if landed:
                return super().commit(offsets=offsets, asynchronous=asynchronous)
            if asynchronous:
                return held.append(offsets)
            is_due = time.monotonic() >= retry_at[0]
            for request in [held[0], offsets] if is_due else [offsets, held[0]]:
                results = super().commit(offsets=request, asynchronous=False)
                landed.extend(p.offset for p in request if p.topic == rig.topic)
            return results

    monkeypatch.setattr(member, "Consumer", Retrying)
    rig.define(rebalancing="eager", shutdownGraceSeconds=1)
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    rig.consumer.on_revoke(lambda *_: retry_at.insert(0, time.monotonic() + 0.3))
    first = rig.start()
    until(lambda: held)
    rig.send(range(10))
    until(lambda: len(seen) == 10)
    joiner = Consumer(
        {"bootstrap.servers": rig.kafka.bootstrap, "group.id": rig.group, "log_level": 0}
    )
    joiner.subscribe([rig.topic])
    until(lambda: first.events("revoked"))
    joiner.close()
    assert landed == [0, 10]


def test_a_static_kip_848_member_waits_for_the_session_of_its_killed_predecessor(rig):
    rig.define(rebalancing="kip-848", staticMembership=True)
    rig.send([1])
    killed = rig.spawn("consumer.on(lambda event, ctx: None)", TOWPATH_INSTANCE_NAME="a")
    rig.await_commit(1)
    killed.kill()
    rig.consumer.on(lambda event, ctx: None)
    successor = rig.start(host="a")
    assert "TOWPATH_INSTANCE_NAME" in until(lambda: successor.problem("kafka")).summary
    assert not successor.is_ready
    rig.send([2])
    rig.await_commit(2)
    until(lambda: successor.is_ready and not successor.problem("kafka"))
