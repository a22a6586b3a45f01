from contextlib import closing

import msgspec
import pytest

from consumers import control
from consumers.models import Consumer
from controlplane.clusters.models import Cluster
from tests.consumers.test_pauses import pause
from tests.controlplane.world import run_jobs
from tests.support import until
from towpath.definition import Definition
from towpath.names import CONTROL_TOPIC
from towpath.wire.control import ControlRecord


@pytest.fixture
def world(kafka_world):
    return kafka_world


def last_record(kafka, consumer):
    values = [m.value() for m in kafka.read(CONTROL_TOPIC) if m.key() == consumer.name.encode()]
    return ControlRecord.decode(values[-1]) if values and values[-1] else None


def reconcile(world, condition):
    with closing(control.Reconciler(Cluster.objects.get())) as reconciler:
        until(lambda: reconciler.step() or condition())


def test_what_was_approved_is_what_runs_only_it_reaches_the_control_topic(world, kafka):
    consumer = world.approved(concurrency=2)
    world.revise(consumer, concurrency=3)
    held = pause(world, consumer, reason="A private reason").json()
    run_jobs()

    record = last_record(kafka, consumer)
    assert (record.revision, record.definition["concurrency"]) == (1, 2)
    assert [entry.id for entry in record.pauses] == [held["id"]]
    assert b"private" not in record.encode()
    assert set(consumer.definition.own_topics) <= set(kafka.admin.list_topics(timeout=10).topics)


def test_the_control_record_holds_only_what_differs_from_the_defaults(world):
    consumer = world.approved(errorHandling={"maxAttempts": 5, "backoffMs": 1000})
    published = control.record_of(consumer).definition
    stated = world.data(name=consumer.name, errorHandling={"maxAttempts": 5})
    owner = {"owner": stated.pop("owner")}
    assert published == stated
    assert Definition.model_validate(published | owner) == consumer.definition
    assert consumer.approved.data["errorHandling"]["backoffMs"] == 1000


def test_nothing_is_written_to_a_read_only_cluster_until_writes_are_allowed(world, kafka):
    Cluster.objects.update(allow_writes=False)
    consumer = world.approved()
    run_jobs()
    with closing(control.Reconciler(Cluster.objects.get())) as reconciler:
        reconciler.step()
    assert consumer.definition.replay_topic not in kafka.admin.list_topics(timeout=10).topics
    assert "read-only" in Consumer.objects.get().publish_obstacle

    Cluster.objects.update(allow_writes=True)
    reconcile(world, lambda: Consumer.objects.get().published_version)
    assert last_record(kafka, consumer).revision == 1


@pytest.mark.parametrize("version", [0, 1, 9, None], ids=["older", "same", "newer", "deleted"])
def test_a_differing_record_on_the_topic_is_replaced_and_outranked(world, kafka, version):
    consumer = world.approved()
    run_jobs()
    stray = msgspec.structs.replace(last_record(kafka, consumer), version=version, revision=7)
    value = None if version is None else stray.encode()
    kafka.produce(CONTROL_TOPIC, [{"key": consumer.name, "value": value}])

    reconcile(world, lambda: getattr(last_record(kafka, consumer), "revision", None) == 1)
    assert last_record(kafka, consumer).version > (version or 0)
