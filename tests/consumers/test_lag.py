from contextlib import closing

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition

from consumers.lag.progress import advance
from consumers.lag.readings import Reading
from consumers.lag.sampling import Sampler
from consumers.models import Consumer, Group
from tests.support import until


def reading(**fields):
    return Reading(**{"topic": "orders", "partition": 0, "start": 0, **fields})


def test_a_dead_consumers_lag_is_read_at_the_broker_and_unknown_is_not_zero(kafka_world, kafka):
    world, topic = kafka_world, kafka.create_topic(partitions=3)
    kafka.produce(topic, [{"value": b"{}", "partition": n % 2} for n in range(20)])
    consumer = world.approved(topics=[topic])
    commit = ConsumerGroupTopicPartitions(consumer.group.name, [TopicPartition(topic, 0, 4)])
    kafka.admin.alter_consumer_group_offsets([commit])[consumer.group.name].result()

    with closing(Sampler(world.cluster)) as sampler:
        sampler.step()

    api = world.api(world.viewer)
    [group] = api.get(f"/api/v1/groups/?consumer={consumer}").json()["results"]
    assert [partition["lag"] for partition in group["partitions"]] == [6, None, 0]
    assert api.get(f"/api/v1/consumers/{consumer}/").json()["status"]["state"] == "down"
    assert f'partition="0",team="payments",topic="{topic}"}} 6.0' in api.get("/metrics").text
    assert 6 in api.get(f"/api/v1/consumers/{consumer}/charts/").json()["lag"]["partition 0"]


def test_a_crash_while_reading_groups_is_an_error_that_the_next_sampler_outlives(kafka_world):
    kafka_world.approved()
    with closing(Sampler(kafka_world.cluster)) as sampler:
        sampler._gauge.groups.process.kill()
        with pytest.raises(KafkaException, match="ended with status -9"):
            sampler.step()
    with closing(Sampler(kafka_world.cluster)) as sampler:
        until(lambda: sampler.step() or Group.objects.get().is_fresh)


@pytest.mark.parametrize(("rate", "least", "most"), [(10, 0, 2), (5, 450, 500), (0, 999, 999)])
def test_the_wait_is_that_of_the_oldest_unhandled_record(rate, least, most):
    last = None
    for second in range(1000):
        now = reading(committed=rate * second, end=10 * second + 1)
        last = advance(last, now, second - 1, second)
    assert least <= last.waited <= most
    assert len(last.marks) <= 32


@pytest.mark.parametrize(
    ("fields", "age", "letters", "state"),
    [
        ({}, 0, 0, "healthy"),
        ({}, 60, 0, "unknown"),
        ({}, 0, 3, "failing"),
        ({"owner": None}, 0, 3, "down"),
        ({"owner": None, "committed": None}, 0, 0, "not-started"),
        ({"marks": ((0, 6), (400, 9))}, 0, 3, "behind"),
    ],
)
def test_the_status_names_the_most_urgent_trouble(world, fields, age, letters, state):
    consumer = world.approved()
    world.observe(consumer, [reading(**{"owner": "one", "committed": 5, "end": 9, **fields})], age)
    Consumer.objects.update(open_dead_letters=letters)
    shown = world.api(world.viewer).get(f"/api/v1/consumers/{consumer}/").json()
    assert shown["status"]["state"] == state
