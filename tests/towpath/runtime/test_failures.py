"""Retries, dead letters and outages."""

import gc
import random
import sys
import time
from collections import defaultdict
from itertools import pairwise

import pytest

from tests.support import until
from tests.support.raw_producer import append_with_header_name
from tests.towpath.runtime.rig import stamp_of
from towpath import Reject, Unavailable
from towpath.runtime.breaker import BUDGET
from towpath.wire.headers import without_stamp

TIERS = {"retryStrategy": "retry-topics"}


def raising(error):
    def handler(event, ctx):
        raise error

    return handler


def test_permanent_failures_are_dead_lettered_at_once_with_their_reason(rig):
    rig.define()
    values = [b"not json", b'"not a number"', b"13", b"14", b"15"]
    rig.kafka.produce(rig.topic, [{"value": value} for value in values])
    calls = []
    rig.consumer.classify(KeyError, "permanent")

    @rig.consumer.on()
    def handle(event: int, ctx):
        calls.append(event)
        if error := {13: Reject("unlucky"), 14: KeyError(14)}.get(event):
            raise error

    instance = rig.start()
    rig.await_commit(5)
    stamps = sorted(map(stamp_of, rig.dead_letters()), key=lambda stamp: stamp.origin_offset)
    assert [stamp.reason for stamp in stamps] == ["undecodable", "invalid", "rejected", "rejected"]
    assert (calls, {stamp.attempts for stamp in stamps}) == ([13, 14, 15], {1})
    assert instance.count("deserialization_failures") == 2


def test_keys_in_order_a_blocking_retry_holds_its_key_and_no_other(rig):
    rig.define(ordering={"key": "id"}, errorHandling={"backoffMs": 500})
    rig.send(["a1", "b1", "a2", "b2"], key=lambda event: event[0])
    calls = []

    @rig.consumer.on()
    def handle(event, ctx):
        calls.append(event)
        if event == "a1" and ctx.attempt == 1:
            raise ValueError

    rig.start()
    rig.await_commit(4)
    assert calls == ["a1", "b1", "b2", "a1", "a2"]


def test_retry_tiers_on_idle_topics_are_never_early_and_do_not_block_the_source(rig):
    rig.define(errorHandling={**TIERS, "backoffMs": 1000, "maxAttempts": 4})
    rig.send(["bad", "good"])
    times = defaultdict(list)

    @rig.consumer.on()
    def handle(event, ctx):
        times[event].append(time.time())
        assert event == "good"

    rig.start()
    (letter,) = until(lambda: len(times["bad"]) == 4 and rig.dead_letters())
    waits = [later - earlier for earlier, later in pairwise(times["bad"])]
    assert [wait >= tier for wait, tier in zip(waits, (1, 2, 4), strict=True)] == [True] * 3
    assert times["good"][0] < times["bad"][1]
    assert [len(rig.kafka.read(topic)) for topic in rig.definition.retry_topics] == [1, 1, 1]
    assert (stamp_of(letter).origin_topic, stamp_of(letter).attempts) == (rig.topic, 4)


def test_byte_for_byte_through_every_retry_tier(rig):
    rig.define(payload={"format": "bytes"}, errorHandling={**TIERS, "maxAttempts": 4})
    headers = [("h", b"\xff"), ("h", None), ("", b"")]
    rig.kafka.produce(rig.topic, [{"key": b"", "value": b"\x00\xff{", "headers": headers}])
    seen = []

    @rig.consumer.on()
    def fail(event: bytes, ctx):
        seen.append((ctx.key, event, list(ctx.headers), ctx.idempotency_key))
        raise ValueError

    rig.start()
    (letter,) = until(lambda: len(seen) == 4 and rig.dead_letters())
    copy = (letter.key(), letter.value(), without_stamp(letter.headers()))
    assert seen == [(*copy, seen[0][3])] * 4
    assert copy == (b"", b"\x00\xff{", headers)


def test_headers_stay_bounded_through_200_retries_with_a_long_traceback(rig):
    rig.define(errorHandling={**TIERS, "maxAttempts": 200, "backoffMs": 1, "maxBackoffMs": 1})
    rig.send([0])

    def dive(depth):
        try:
            dive(depth - 1) if depth else None
        finally:
            raise ValueError("é" * 5000)

    rig.consumer.on(lambda event, ctx: dive(30))
    instance = rig.start()
    until(lambda: instance.count("dead_letters"), timeout=60)
    (letter,) = rig.dead_letters()
    assert stamp_of(letter).attempts == 200
    for copy in [letter, *rig.kafka.read(rig.definition.retry_topics[0])]:
        assert sum(len(name) + len(value) for name, value in copy.headers()) < 11_000


def test_poison_is_contained_whatever_the_bytes_or_the_handler_do(rig):
    rig.define(ordering={"key": "id"}, errorHandling={"maxAttempts": 1})

    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    records = [
        *({"key": key, "value": b"1"} for key in (None, b"", b"\x00\xff")),
        *({"key": b"k", "value": value} for value in (None, b"", b"[" * 100_000, b"\xff\xfe")),
        *({"key": b"k", "value": value} for value in (b'"exit"', b'"odd"', b'"surrogate"')),
    ]
    rig.kafka.produce(rig.topic, records)
    errors = {"exit": SystemExit(1), "odd": Unprintable(), "surrogate": ValueError("\ud800")}

    @rig.consumer.on()
    def handle(event, ctx):
        if event in errors:
            raise errors[event]

    instance = rig.start()
    rig.await_commit(len(records))
    assert {letter.value() for letter in rig.dead_letters()} == {r["value"] for r in records[3:]}
    assert instance.count("records_processed", outcome="applied") == 3


def test_poison_is_contained_when_a_header_name_is_not_utf8(rig):
    rig.define(payload={"format": "bytes"})
    rig.kafka.produce(rig.topic, [{"value": b"0", "headers": [("warm", b"up")]}] * 2000)
    append_with_header_name(rig.kafka, rig.topic, b"\xff\xfe", 1)
    rig.send([2])
    process = rig.spawn("consumer.on(lambda event, ctx: ctx.headers)")
    rig.await_commit(2002)
    (letter,) = rig.dead_letters()
    assert (letter.value(), stamp_of(letter).not_copied) == (b"value", "headers")
    assert process.poll() is None


def test_nothing_lost_while_the_dead_letter_topic_is_missing(rig):
    rig.define()
    rig.approve(own_topics=False)
    rig.send(["good", "bad", "good"])
    rig.consumer.on(lambda event, ctx: event == "good" or raising(Reject())(event, ctx))
    instance = rig.start()
    problem = until(lambda: instance.problem("unwritable"))
    assert rig.definition.dead_letter_topic in problem.summary
    assert rig.committed() == 1
    rig.kafka.create_topic(rig.definition.dead_letter_topic)
    rig.await_commit(3)
    assert [letter.value() for letter in rig.dead_letters()] == [b'"bad"']
    assert instance.problem("unwritable") is None


def test_nothing_lost_while_the_dead_letter_topic_refuses_writes(rig):
    rig.define()
    rig.kafka.create_topic(rig.definition.dead_letter_topic, cleanup_policy="compact")
    rig.send(["a compacted topic refuses a null key"])
    rig.consumer.on(raising(Reject()))
    instance = rig.start()
    assert "INVALID_RECORD" in until(lambda: instance.problem("unwritable")).summary
    assert rig.committed() == 0


def test_a_record_too_large_to_copy_is_dead_lettered_by_its_coordinates(rig):
    rig.define(payload={"format": "bytes"})
    rig.kafka.create_topic(rig.definition.dead_letter_topic, max_message_bytes=100_000)
    noise = random.Random(1).randbytes
    values = [noise(40_000) for _ in range(4)] + [noise(99_900), b"small"]
    rig.kafka.produce(rig.topic, [{"value": value} for value in values])
    rig.consumer.on(raising(Reject()))
    rig.start()
    rig.await_commit(6)
    letters = {stamp_of(letter).origin_offset: letter for letter in rig.dead_letters()}
    assert [letters[n].value() for n in range(6)] == [*values[:4], None, b"small"]
    assert stamp_of(letters[4]).not_copied == "all"


def test_a_record_just_under_the_size_limit_fits_the_topic_that_we_make(rig):
    rig.define(payload={"format": "bytes"})
    value = random.Random(2).randbytes(1_048_400)
    rig.kafka.produce(rig.topic, [{"value": value}])
    rig.consumer.on(raising(Reject()))
    rig.start()
    rig.await_commit(1)
    assert [letter.value() == value for letter in rig.dead_letters()] == [True]


@pytest.mark.parametrize("strategy", ["blocking", "retry-topics"])
@pytest.mark.parametrize("ordering", [{}, {"scope": "none"}])
def test_an_outage_is_not_poison_however_long_it_outlasts_the_retries(rig, strategy, ordering):
    errors = {"retryStrategy": strategy, "maxAttempts": 2}
    rig.define(partitions=2, concurrency=4, ordering=ordering, errorHandling=errors)
    rig.send(range(200), partition=lambda n: n % 2)
    down, applied = True, []

    @rig.consumer.on()
    def call(event, ctx):
        if down:
            raise RuntimeError("wrapped by a client library") from ConnectionRefusedError()
        applied.append(event)

    instance = rig.start()
    until(lambda: instance.problem("outage") and instance.count("downstream_errors") >= 7)
    assert instance.count("downstream_errors") < 20
    down = False
    rig.await_commit(200)
    assert (sorted(applied), rig.dead_letters()) == (list(range(200)), [])
    until(lambda: instance.events("breaker-closed"))


def test_a_record_that_times_out_while_others_succeed_is_poison(rig):
    rig.define(ordering={"key": "id"}, limits={"recordsPerSecond": 200})
    rig.send(range(200), key=str)
    rig.consumer.on(lambda event, ctx: event or raising(TimeoutError())(event, ctx))
    rig.start()
    rig.await_commit(200)
    assert [(m.value(), stamp_of(m).reason) for m in rig.dead_letters()] == [(b"0", "outage")]


def test_with_no_evidence_a_lone_record_alerts_and_goes_after_the_limit(rig):
    rig.define(errorHandling={"outageLimitSeconds": 2})
    rig.send([0, 1])
    rig.consumer.on(lambda event, ctx: event or raising(Unavailable())(event, ctx))
    instance = rig.start()
    rig.await_commit(2)
    assert instance.events("breaker-opened")
    assert [letter.value() for letter in rig.dead_letters()] == [b"0"]


def test_a_bad_deploy_costs_a_handful_of_records(rig):
    rig.define(ordering={"key": "id"}, errorHandling={"maxAttempts": 1})
    rig.send(range(500), key=str)
    broken = True
    rig.consumer.on(lambda event, ctx: broken and 1 / 0)
    instance = rig.start()
    until(lambda: instance.problem("outage"))
    assert len(rig.dead_letters()) == BUDGET
    broken = False
    rig.await_commit(500)
    assert len(rig.dead_letters()) == BUDGET


def test_memory_levels_off_while_half_of_the_keys_fail_for_good(rig, caplog):
    caplog.set_level("ERROR", "towpath")  # pytest would keep every line.
    rig.define(
        concurrency=4,
        ordering={"key": "id"},
        limits={"inFlightRecords": 1000},
        errorHandling={"maxAttempts": 2, "backoffMs": 1},
    )

    @rig.consumer.on()
    def handle(event, ctx):
        if event % 2:
            raise Reject if event % 4 == 1 else ValueError

    rig.start()
    blocks = []
    for sent in (3000, 6000, 9000):
        rig.send(range(sent - 3000, sent), key=str)
        until(lambda sent=sent: rig.committed() == sent, timeout=90)
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[2] - blocks[1] < 1500, "something is kept for each record"
