"""Where Kafka's client could skip records, or give up."""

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
    problem = until(lambda: "last" in seen or instance.problem("stuck"))
    rig.send(["other"], partition=lambda _: 1)
    until(lambda: rig.committed(1) == 1)
    assert (seen, rig.committed()) == (["first", "other"], 1)
    assert (problem.partition, problem.offset) == (0, 1)
    overwrite(rig, b"DAMAGED", b"damaged")
    rig.await_commit(4)
    assert seen == ["first", "other", "damaged", "last"]
    assert instance.problem("stuck") is None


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
