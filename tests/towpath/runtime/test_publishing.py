"""`ctx.publish`, with and without Kafka transactions."""

import random
import signal
from collections import Counter

import pytest

from tests.support import unique, until
from tests.towpath.bank import INBOX, book, event
from tests.towpath.runtime.rig import stamp_of
from towpath import Reject
from towpath.review import review

TRACE = b"00-" + b"a" * 32 + b"-" + b"b" * 16 + b"-01"
MODES = ["manual", "transactional"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("style", ["plain", "async"])
def test_output_carries_an_idempotency_key_and_a_failed_record_has_none(rig, mode, style):
    rig.define(ackMode=mode)
    out, keys = rig.kafka.create_topic(), []
    records = [{"value": b"%d" % n, "headers": [("traceparent", TRACE)]} for n in range(3)]
    rig.kafka.produce(rig.topic, records)

    def handle(event, ctx):
        ctx.publish(out, {"n": event}, key="k", headers={"h": "v"})
        ctx.publish(out, None)
        keys.append(ctx.idempotency_key.encode())
        if event == 1:
            raise Reject

    async def on_the_loop(event, ctx):
        handle(event, ctx)

    rig.consumer.on(handle if style == "plain" else on_the_loop)
    rig.start()
    rig.await_commit(3)
    outputs = until(lambda: rig.kafka.read(out))
    assert [m.value() for m in outputs] == [b'{"n":0}', None, b'{"n":2}', None]
    assert outputs[0].headers() == [
        ("h", b"v"),
        ("idempotency-key", keys[0]),
        ("traceparent", TRACE),
    ]
    assert dict(outputs[3].headers())["idempotency-key"] == keys[2] + b".1"


def test_nothing_lost_the_database_commits_only_once_the_broker_has_the_output(bank_rig, bank):
    rig, out = bank_rig, unique("out")
    rig.define(**INBOX)
    rig.send([event(n) for n in range(5)])
    rig.consumer.on(lambda event, ctx: (book(event, ctx), ctx.publish(out, event["number"])))
    instance = rig.start()
    until(lambda: instance.problem("outage"))
    assert (bank.entries(), bank.count("towpath_inbox")) == ([], 0)
    rig.kafka.create_topic(out)
    rig.await_commit(5)
    assert [int(m.value()) for m in rig.kafka.read(out)] == bank.entries() == list(range(5))


def test_transactional_output_waits_for_its_topic_and_says_so(rig):
    rig.define(ackMode="transactional")
    out, calls = unique("out"), []
    rig.send(range(5))
    rig.consumer.on(lambda event, ctx: (calls.append(event), ctx.publish(out, event)))
    instance = rig.start()
    assert out in until(lambda: instance.problem("unwritable")).summary
    rig.kafka.create_topic(out)
    rig.await_commit(5)
    assert [int(m.value()) for m in until(lambda: rig.kafka.read(out))] == calls == list(range(5))


@pytest.mark.parametrize("mode", MODES)
def test_poison_is_contained_when_a_records_output_is_too_large(rig, mode):
    rig.define(ackMode=mode)
    out, huge = rig.kafka.create_topic(max_message_bytes=50_000), random.Random(1).randbytes(90_000)
    rig.send(range(40))
    rig.consumer.on(lambda event, ctx: ctx.publish(out, huge if event == 20 else event))
    rig.start()
    rig.await_commit(40)
    assert [stamp_of(letter).origin_offset for letter in rig.dead_letters()] == [20]
    until(lambda: {int(m.value()) for m in rig.kafka.read(out)} == set(range(40)) - {20})


def test_transactional_output_appears_once_through_a_kill_and_a_zombie(rig):
    limits = {"recordsPerSecond": 400}
    rig.define(partitions=2, ackMode="transactional", sessionTimeoutMs=1500, limits=limits)
    out = rig.kafka.create_topic()
    rig.send(range(2000), partition=lambda n: n % 2)
    service = f"consumer.on(lambda event, ctx: (ctx.publish({out!r}, event), note(event)))"
    for fault in (signal.SIGKILL, signal.SIGSTOP):
        handled, process = len(rig.notes()), rig.spawn(service)
        until(lambda handled=handled: len(rig.notes()) > handled + 300, timeout=90)
        process.send_signal(fault)
    handled = len(rig.notes())
    rig.spawn(service)
    until(lambda: len(rig.notes()) > handled + 100, timeout=90)
    process.send_signal(signal.SIGCONT)
    until(lambda: len(rig.kafka.read(out)) >= 2000 and rig.total_committed() == 2000, timeout=90)
    assert Counter(int(m.value()) for m in rig.kafka.read(out)) == Counter(range(2000))


@pytest.mark.parametrize("clash", [INBOX, {"ordering": {"sequenceField": "n"}}])
def test_the_review_and_the_runtime_refuse_transactions_beside_what_skips_records(rig, clash):
    rig.define(ackMode="transactional", **clash)
    rig.consumer.on(lambda event, ctx: None)
    assert [item.rule for item in review(rig.definition).blocking] == ["transactional-commits"]
    assert "relies on redelivery" in str(rig.start().failure())
