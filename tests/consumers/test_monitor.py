"""Drift and dead letters, as the monitor finds them."""

from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

from confluent_kafka import Consumer as Member
from django.utils import timezone

from consumers.lag.readings import Reading
from consumers.lag.sampling import Sampler
from consumers.models import Activity, Consumer, Group
from consumers.monitor import Monitor
from controlplane.alerts.models import Alert
from tests.consumers.test_evidence import handler_times
from tests.dlq.letters import ingest
from tests.support import until


def alerts(world):
    Monitor(world.cluster).step()
    return [(alert.kind, alert.key, alert.state) for alert in Alert.objects.order_by("pk")]


def later(**span):
    return patch("django.utils.timezone.now", return_value=timezone.now() + timedelta(**span))


def waiting(seconds):
    marks = ((0, 6), (seconds, 9))
    return [Reading(topic="orders", partition=0, owner="one", committed=5, end=9, marks=marks)]


def test_a_slow_handler_is_drift_everywhere_until_the_design_admits_it(world):
    consumer = world.approved(handlerP99Ms=50)
    world.observe(consumer, waiting(1))
    world.report(consumer, histograms=handler_times({0.25: 500}))
    assert alerts(world) == alerts(world) == [("drift", "measured-latency", "firing")]

    shown = world.api(world.viewer).get("/api/v1/consumers/?show=drifted").json()["results"][0]
    assert shown["status"]["state"] == "drifted"
    for url in ("/", "/alerts/", consumer.get_absolute_url()):
        assert shown["drift"][0]["evidence"][:20] in world.browser(world.viewer).get(url).text
    assert consumer.timeline.filter(kind="drift").count() == 1
    assert Alert.objects.get().team == world.team

    Activity.objects.all().delete()  # Silence disproves nothing.
    revision = world.revise(consumer, handlerP99Ms=300)
    assert alerts(world) == [("drift", "measured-latency", "firing")]
    world.approve(revision)
    assert alerts(world) == [("drift", "measured-latency", "resolved")]


def test_an_instance_has_a_minute_to_take_up_a_revision(world):
    consumer = world.approved()
    world.approve(world.revise(consumer, concurrency=2))
    world.report(consumer)
    assert alerts(world) == []
    with later(minutes=2):
        world.report(consumer, sequence=2)
        assert alerts(world) == [("drift", "current-revision", "firing")]
        world.report(consumer, sequence=3, revision=2)
        assert alerts(world) == [("drift", "current-revision", "resolved")]


def test_a_member_that_reads_an_undeclared_topic_is_drift(kafka_world, kafka):
    world, declared, extra = kafka_world, kafka.create_topic(), kafka.create_topic()
    consumer = world.approved(topics=[declared], mode="observed")
    member = Member({"bootstrap.servers": kafka.bootstrap, "group.id": consumer.group.name})
    with closing(member), closing(Sampler(world.cluster)) as sampler:
        member.subscribe([declared, extra])
        until(lambda: member.poll(0.1) or sampler.step() or Group.objects.get().assigned_topics)
    assert alerts(world) == [("drift", "declared-topics", "firing")]
    assert extra in Alert.objects.get().summary


def test_new_dead_letters_alert_for_a_while_unless_the_definition_says_not_to(kafka_world, kafka):
    world = kafka_world
    for wanted in (True, False):
        topic = kafka.create_topic()
        world.approved(errorHandling={"dltTopic": topic}, observability={"dltAlert": wanted})
        kafka.produce(topic, [{"value": b"4111"}])
    ingest(world, 2)
    assert alerts(world) == [("dead-letters", "", "firing")]
    assert Consumer.objects.get(
        name=Alert.objects.get().consumer
    ).definition.observability.dlt_alert
    with later(minutes=16):
        assert alerts(world) == [("dead-letters", "", "resolved")]
