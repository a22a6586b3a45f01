"""A slow job gives its later records to another worker, and must then leave them alone."""

import threading

import pytest

from tests.support import until
from tests.towpath.bank import book, event

SLOW = 100


@pytest.mark.parametrize("effect", ["external", "database"])
def test_nothing_lost_when_a_slow_job_ends_while_its_recalled_records_run(bank_rig, bank, effect):
    rig, out = bank_rig, bank_rig.kafka.create_topic()
    rig.define(effect=effect, concurrency=2, ordering={"scope": "none"})
    rig.send([event(n) for n in range(400)])
    overtaken, has_ended = threading.Event(), threading.Event()

    @rig.consumer.on()
    def handle(event, ctx):
        ctx.publish(out, event["number"])
        if event["number"] == SLOW:
            assert overtaken.wait(30)
        elif event["number"] == SLOW + 1:
            overtaken.set()
            assert has_ended.wait(30)
        if effect == "database":
            book(event, ctx)

    instance = rig.start()
    until(lambda: rig.committed() == SLOW + 1, 20)
    has_ended.set()
    rig.await_commit(400)
    assert sorted(int(m.value()) for m in rig.kafka.read(out)) == list(range(400))
    assert sorted(bank.entries()) == (list(range(400)) if effect == "database" else [])
    assert instance.count("retries") == 0
