from contextlib import closing

import msgspec
import pytest

from consumers import control
from consumers.models import Consumer
from controlplane.clusters.models import Cluster
from tests.consumers.test_pauses import act, pause, soon
from tests.controlplane.world import run_jobs
from tests.support import until
from towpath.definition import Definition
from towpath.names import CONTROL_TOPIC
from towpath.wire.control import ControlRecord, Pause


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


def restored_behind(world, kafka, consumer, **newer):
    """Kafka gets a later record than the database knows of. Gives the one that replaces it."""
    run_jobs()
    lost = msgspec.structs.replace(last_record(kafka, consumer), version=9, **newer)
    kafka.produce(CONTROL_TOPIC, [{"key": consumer.name, "value": lost.encode()}])
    reconcile(world, lambda: last_record(kafka, consumer).version > 9)
    return last_record(kafka, consumer)


def test_no_silent_pause_one_that_a_restore_forgot_is_kept_and_overdue(world, kafka):
    consumer = world.approved()
    known = Pause(id=pause(world, consumer).json()["id"])
    forgotten = Pause(id=known.id + 50, topic="orders", partitions=(1,))
    lapsed = Pause(id=known.id + 51, resume_at=soon(-1))

    record = restored_behind(world, kafka, consumer, revision=2, pauses=(known, forgotten, lapsed))
    assert [(p.topic, p.partitions, p.resume_at) for p in record.pauses] == [
        (None, None, None),
        ("orders", (1,), None),
    ]
    kept = consumer.pauses.get(pk=record.pauses[1].id)
    until(lambda: kept.is_overdue)
    assert (kept.owner, kept.asked_by) == (world.owner, None)
    browser = world.browser(world.auditor)
    assert "Its reason is lost" in browser.get("/history/pauses/").text
    assert "Revision 1 is in force again" in browser.get(consumer.get_absolute_url()).text
    assert act(world, kept.pk, "resume").status_code == 200
    reconcile(world, lambda: last_record(kafka, consumer).pauses == (known,))


def test_no_silent_pause_an_extension_that_a_restore_forgot_is_kept(world, kafka):
    consumer, later = world.approved(), soon(50)
    known = pause(world, consumer, resumes_itself=True).json()["id"]
    record = restored_behind(world, kafka, consumer, pauses=(Pause(id=known, resume_at=later),))
    assert max(each.resume_at for each in record.pauses) == later
