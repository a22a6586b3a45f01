import math
from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.evidence import gather
from consumers.lag.census import Census
from consumers.lag.models import Rebalance
from consumers.lag.sampling import Sampler
from controlplane.clusters.models import Topic
from controlplane.clusters.survey import Survey
from controlplane.clusters.topic_survey import TopicSurvey
from tests.consumers.test_adoption import commit, watch
from towpath.definition import Definition
from towpath.review import Evidence, GroupFacts, TopicFacts
from towpath.wire.report import BUCKETS, Counter, Histogram


def handler_times(counts):
    """From a bucket's upper bound to the calls in it."""
    spread = [counts.get(bound, 0) for bound in (*BUCKETS, math.inf)]
    return [Histogram(name="handler_seconds", counts=spread, sum=1)]


def evidence_of(consumer):
    return gather(consumer.cluster, consumer.definition, consumer, consumer.current)


def test_what_nobody_has_looked_at_is_unknown(world):
    assert evidence_of(world.approved()) == Evidence()


def test_the_cluster_gives_sizes_settings_arrivals_and_the_groups_topics(kafka_world, kafka):
    world, settings = kafka_world, {"retention_ms": 3_600_000, "max_message_bytes": 5000}
    topic, other = kafka.create_topic(partitions=2, **settings), kafka.create_topic()
    kafka.produce(topic, [{"value": b"old", "partition": 0}] * 3)
    consumer = world.register(topics=[topic, "absent"])
    commit(kafka, consumer.group.name, other)
    watch(world, Survey, TopicSurvey, Sampler, Census)
    kafka.produce(topic, [{"value": b"new", "partition": 1}] * 2)
    watch(world, TopicSurvey)

    evidence = gather(world.cluster, consumer.definition)
    assert evidence.topics == {topic: TopicFacts(2, 5, 3_600_000, 5000, is_compacted=False)}
    assert evidence.telemetry.arrivals == {topic: [0, 2]}
    assert evidence.group == GroupFacts([other], [], 0)
    assert gather(world.cluster, Definition.model_validate(world.data())).group == GroupFacts()

    Topic.objects.update(surveyed_at=timezone.now() - timedelta(hours=1))
    assert gather(world.cluster, consumer.definition).topics == {topic: TopicFacts(2)}


@pytest.mark.parametrize(
    ("one", "two", "p99"),
    [
        ({0.01: 995}, {1.0: 5}, (5, 10)),
        ({0.01: 900}, {1.0: 100}, (500, 1000)),
        ({0.01: 90}, {math.inf: 10}, (300_000, math.inf)),
        ({0.01: 9}, {1.0: 1}, None),
    ],
)
def test_the_p99_is_that_of_all_instances_together(world, one, two, p99):
    consumer, rebalances = world.approved(), [Counter(name="rebalances", value=3)]
    for name, counts in {"one": one, "two": two}.items():
        world.report(consumer, instance=name, histograms=handler_times(counts), counters=rebalances)
    telemetry = evidence_of(consumer).telemetry
    assert (telemetry.handler_p99_ms, telemetry.rebalances) == (p99, 3)


def test_an_observed_groups_rebalances_are_evidence(world):
    consumer = world.approved(mode="observed")
    world.observe(consumer, [])
    for minutes in (5, 50, 70):
        began = timezone.now() - timedelta(minutes=minutes)
        Rebalance.objects.create(group=consumer.group, began_at=began)
    assert evidence_of(consumer).telemetry.rebalances == 2
