import threading

from tests.support import until
from tests.towpath.bank import book, event
from towpath.wire.control import Skip


def test_applied_once_an_abandoned_call_that_wakes_commits_nothing(bank_rig, bank):
    rig, release = bank_rig, threading.Event()
    rig.define(effect="database", concurrency=1, limits={"stuckAfterSeconds": 1})
    rig.approve()
    rig.send([event(n) for n in range(40)])

    @rig.consumer.on()
    def handle(event, ctx):
        book(event, ctx)
        if event["number"] == 30:
            assert release.wait(60)

    instance = rig.start()
    until(lambda: (found := instance.problem("stuck")) and found.offset == 30)
    rig.control(skips=[Skip(topic=rig.topic, partition=0, offset=30, hangs=True)])
    rig.await_commit(40)
    release.set()
    until(lambda: not instance.has_running_handlers)
    assert sorted(bank.entries()) == [n for n in range(40) if n != 30]
    assert len(rig.dead_letters()) == 1
