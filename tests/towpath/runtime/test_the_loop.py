"""The plain path, on a real broker: consume, commit, dead-letter, replay, pause."""

import pytest

from tests.support import until
from tests.towpath.runtime.rig import stamp_of
from towpath.wire.control import Pause
from towpath.wire.headers import Stamp, without_stamp

SCOPES = [{"scope": "partition"}, {"key": "id"}, {"scope": "none"}]


@pytest.mark.parametrize("ordering", SCOPES)
@pytest.mark.parametrize("style", ["plain", "async", "batch", "async batch"])
def test_every_record_is_handled_once_and_committed(rig, style, ordering):
    rig.define(partitions=3, concurrency=4, ordering=ordering)
    rig.send(range(3000), key=lambda n: str(n % 30), partition=lambda n: n % 3)
    seen = []

    async def each(event: int, ctx):
        seen.append(event)

    async def batch(events: list[int], ctx):
        seen.extend(events)

    register, handler = {
        "plain": (rig.consumer.on, lambda event, ctx: seen.append(event)),
        "async": (rig.consumer.on, each),
        "batch": (rig.consumer.on_batch, lambda events, ctx: seen.extend(events)),
        "async batch": (rig.consumer.on_batch, batch),
    }[style]
    register(handler)
    instance = rig.start()
    rig.await_commit(3000)
    assert sorted(seen) == list(range(3000))
    assert instance.count("records_processed", outcome="applied") == 3000


def test_byte_for_byte_a_record_that_keeps_failing_is_dead_lettered(rig):
    rig.create_topic(retention_ms=-1)  # Its timestamp is so old that retention could take it.
    rig.define()
    headers = [("a", b"1"), ("null", None), ("a", b"\xff\x00"), ("empty", b"")]
    record = {"key": b"\x00\xfe", "value": b'{"eventId": 7,  "n": 1.10}', "headers": headers}
    rig.kafka.produce(rig.topic, [{**record, "timestamp": 1_700_000_000_000}])
    attempts = []

    @rig.consumer.on()
    def fail(event, ctx):
        attempts.append(ctx.attempt)
        raise ValueError("no such price")

    rig.start()
    rig.await_commit(1)
    (letter,) = rig.dead_letters()
    assert (letter.key(), letter.value()) == (record["key"], record["value"])
    assert without_stamp(letter.headers()) == headers
    stamp = stamp_of(letter)
    assert (stamp.origin_topic, stamp.origin_partition, stamp.origin_offset) == (rig.topic, 0, 0)
    assert (stamp.origin_timestamp, stamp.event_id) == (1_700_000_000_000, "7")
    assert (stamp.error_class, stamp.error_message) == ("ValueError", "no such price")
    assert "in fail" in stamp.error_traceback
    assert (attempts, stamp.attempts) == ([1, 2, 3], 3)


def test_a_replayed_record_shows_its_origin_and_its_outcome_is_reported(rig):
    rig.define()
    rig.approve()
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append((ctx.topic, ctx.offset, list(ctx.headers))))
    stamp = Stamp(origin_topic="orders", origin_offset=41, replay=3, replay_item=9)
    record = {"value": b"{}", "headers": [("own", b"x"), *stamp.as_headers()]}
    rig.kafka.produce(rig.definition.replay_topic, [record])
    instance = rig.start()
    (outcome,) = until(lambda: instance.report().outcomes)
    assert (outcome.replay, outcome.items, outcome.outcome) == (3, [9], "applied")
    assert seen == [("orders", 41, [("own", b"x")])]


def test_no_silent_pause_is_confirmed_only_once_the_running_handler_ends(rig, gate):
    rig.define()
    rig.approve()
    rig.send(range(50))
    seen = []

    @rig.consumer.on()
    def block(event, ctx):
        seen.append(event)
        if event == 20:
            gate.wait()

    instance = rig.start()
    until(lambda: 20 in seen)
    rig.control(pauses=(Pause(id=5),))
    until(lambda: instance.report().control_version == 2)
    assert instance.report().pauses == []
    gate.set()
    until(lambda: instance.report().pauses == [5])
    rig.await_commit(21)
    assert seen == list(range(21))
    rig.control()
    rig.await_commit(50)
    assert seen == list(range(50))
