"""Leaving the group for an offset reset, and coming back."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.support import until
from towpath.wire.control import Pause, StepOut


def request(seconds=600):
    return StepOut(id=4, until=datetime.now(UTC) + timedelta(seconds=seconds))


def mark(rig):
    settings = {"bootstrap.servers": rig.kafka.bootstrap, "group.id": rig.group}
    with closing(Consumer(settings)) as reader:
        return reader.committed([TopicPartition(rig.topic, 0)], 30)[0].metadata


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"staticMembership": True, "sessionTimeoutMs": 290_000},
        {"staticMembership": True, "rebalancing": "kip-848"},
    ],
)
def test_an_instance_drains_leaves_and_comes_back_at_the_new_offsets(rig, gate, settings):
    rig.define(**settings)
    rig.approve()
    rig.send(range(4))
    seen = []
    rig.consumer.on(lambda n, ctx: (seen.append(n), n == 3 and gate.wait()))
    instance = rig.start_ready()
    until(lambda: 3 in seen)
    rig.control(step_out=request())
    until(lambda: instance.report().control_version == 2)
    assert (instance.report().stepped_out, rig.reset(1)) == (None, False)
    gate.set()
    until(lambda: instance.report().stepped_out == 4)
    assert (rig.committed(), instance.is_ready, instance.is_alive) == (4, True, True)
    until(lambda: rig.reset(1), what="the group to be empty")
    rig.control()
    rig.await_commit(4)
    assert (seen, instance.report().stepped_out) == ([0, 1, 2, 3, 1, 2, 3], None)


def test_one_that_starts_meanwhile_stays_out_and_confirms_pauses(rig):
    rig.define()
    rig.approve()
    rig.send(range(3))
    seen = []
    rig.consumer.on(lambda n, ctx: seen.append(n))
    rig.control(step_out=request(), pauses=(Pause(id=9),))
    instance = rig.start_ready()
    report = instance.report()
    assert (report.state, report.stepped_out, report.pauses) == ("running", 4, [9])
    until(lambda: rig.reset(3))
    rig.control()
    until(lambda: mark(rig), what="the erased mark of the topic to be written again")
    assert (seen, rig.committed()) == ([], 3)


def test_off_the_data_path_it_comes_back_at_the_deadline_and_a_late_reset_is_refused(rig):
    rig.define()
    rig.approve()
    rig.send(range(3))
    rig.consumer.on(lambda n, ctx: None)
    rig.control(step_out=request())
    instance = rig.start_ready()
    rig.control(step_out=request(seconds=1))
    rig.await_commit(3)
    assert "has expired" in instance.events("resumed")[0].summary
    assert (rig.reset(0), rig.committed()) == (False, 3)


def test_a_reset_clears_the_hold_of_an_offset_that_is_out_of_range(rig):
    rig.define()
    rig.approve()
    rig.send(range(6))
    until(lambda: rig.reset(1))
    rig.delete_before(4)
    seen = []
    rig.consumer.on(lambda n, ctx: seen.append(n))
    instance = rig.start_ready()
    until(lambda: instance.problem("out-of-range"))
    rig.control(step_out=request())
    until(lambda: instance.report().stepped_out)
    until(lambda: rig.reset(4))
    rig.control()
    rig.await_commit(6)
    assert (seen, instance.report().problems) == ([4, 5], [])
