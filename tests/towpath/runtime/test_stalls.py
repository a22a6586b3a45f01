"""An instance whose poll loop is blocked."""

import pytest
from confluent_kafka import Consumer

from tests.support import until
from towpath.runtime import member
from towpath.runtime.stalls import StallWatch


def test_a_commit_that_waits_for_a_dead_broker_fails_readiness_and_is_a_problem(
    own_rig, monkeypatch
):
    rig, deaths = own_rig, []

    class Unlucky(Consumer):
        def commit(self, **arguments):
            if deaths:
                deaths.pop()()  # Too late for the loop to hear of it.
            return super().commit(**arguments)

    monkeypatch.setattr(member, "Consumer", Unlucky)
    rig.define(ackMode="record", sessionTimeoutMs=120_000)
    rig.consumer.on(lambda event, ctx: deaths.append(rig.kafka.kill) if event == 5 else None)
    instance = rig.start_ready()
    rig.send(range(10))
    assert "waiting for Kafka" in until(lambda: instance.problem("kafka")).summary
    assert not instance.is_ready
    rig.kafka.start()
    rig.await_commit(10)
    until(lambda: instance.is_ready and not instance.problem("kafka"))


@pytest.mark.parametrize("is_too_long", [False, True])
def test_a_rebalance_fails_readiness_only_past_the_limit(rig, gate, monkeypatch, is_too_long):
    rig.define(rebalancing="eager", shutdownGraceSeconds=30)
    verdicts, trouble = [], StallWatch._trouble

    def judge(watch):
        if is_too_long:
            watch._limit = lambda: 1
        verdicts.append(verdict := trouble(watch))
        return verdict

    monkeypatch.setattr(StallWatch, "_trouble", judge)
    rig.consumer.on(lambda event, ctx: None)
    rig.consumer.on_revoke(lambda *_: gate.wait())
    draining = rig.start_ready()
    rig.start()
    until(lambda: draining.problem("kafka") if is_too_long else len(verdicts) > 2)
    assert draining.is_ready != is_too_long
    assert any(verdicts) == is_too_long
    gate.set()
    until(lambda: draining.is_ready and not draining.problem("kafka"))
