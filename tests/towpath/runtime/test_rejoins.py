"""A member that cannot start one of its partitions."""

import pytest

from tests.support import until
from towpath.runtime.rejoins import Rejoins
from towpath.runtime.topic_watch import TopicWatch


@pytest.fixture
def leaderless(monkeypatch):
    """One broker leads all partitions or none, so those in this set only give no first offset."""
    addresses, offsets = set(), TopicWatch.offsets
    monkeypatch.setattr(
        TopicWatch,
        "offsets",
        lambda watch, asked, *, latest: offsets(watch, set(asked) - addresses, latest=latest),
    )
    return addresses


def test_the_wait_doubles_up_to_a_limit_and_is_forgotten_after_a_quiet_minute():
    rejoins, now = Rejoins(), 0
    for longest in (0, 1, 2, 4, 8, 16, 30, 30):
        seconds = rejoins.delay(now)
        assert 0.8 * longest <= seconds <= longest
        now += seconds + 15
    assert rejoins.delay(now + 60) == 0


def test_a_leaderless_partition_that_starts_at_its_beginning_causes_no_rejoin(rig, leaderless):
    rig.define(partitions=2)
    leaderless.add((rig.topic, 1))
    rig.send(range(10), partition=lambda n: n % 2)
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    instance = rig.start()
    rig.await_commit(10)
    assert (sorted(seen), instance.count("rebalances")) == (list(range(10)), 1)


def test_a_member_that_keeps_rejoining_waits_and_says_why(rig, leaderless):
    rig.define(autoOffsetReset="latest")
    leaderless.add((rig.topic, 0))
    rig.consumer.on(lambda event, ctx: None)
    instance = rig.start()
    assert "first offsets are unknown" in until(lambda: instance.problem("kafka")).summary
    leaderless.clear()
    until(lambda: rig.committed() == 0)
    assert instance.problem("kafka") is None
