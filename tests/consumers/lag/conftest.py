from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition

from consumers.lag.sampling import Sampler
from consumers.models import Group
from tests.controlplane.world import World
from tests.support import unique, until


class Bench:
    """An observed consumer on a real broker, and the sampler that watches it."""

    def __init__(self, kafka, stack):
        self.kafka, self.stack, self.world = kafka, stack, World(kafka.bootstrap)
        self.sampler = stack.enter_context(closing(Sampler(self.world.cluster)))
        self.name, self.members = unique("group"), []

    def register(self, *topics, **settings):
        self.consumer = self.world.approved(
            name=self.name, topics=list(topics), mode="observed", **settings
        )

    def send(self, topic, count=1, **fields):
        self.kafka.produce(topic, [{"value": b"{}", "partition": 0, **fields}] * count)

    def commit(self, topic, *offsets):
        places = [TopicPartition(topic, number, offset) for number, offset in enumerate(offsets)]
        commit = ConsumerGroupTopicPartitions(self.name, places)
        self.kafka.admin.alter_consumer_group_offsets([commit])[commit.group_id].result()

    def commit_many(self, topic, count):
        """Makes that many groups, each past the first record."""
        asked = {}
        for number in range(count):
            commit = ConsumerGroupTopicPartitions(f"many-{number}", [TopicPartition(topic, 0, 1)])
            asked |= self.kafka.admin.alter_consumer_group_offsets([commit])
        for answer in asked.values():
            answer.result()

    def transaction(self, topic, count):
        settings = {"bootstrap.servers": self.kafka.bootstrap, "transactional.id": unique("tx")}
        producer = Producer(settings)
        producer.init_transactions(30)
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(topic, b"{}", partition=0)
        assert producer.flush(30) == 0
        return producer

    def join(self, client, *topics):
        member = Consumer(
            {
                "bootstrap.servers": self.kafka.bootstrap,
                "group.id": self.name,
                "client.id": client,
                "enable.auto.commit": False,
                "heartbeat.interval.ms": 100,
            }
        )
        member.subscribe(list(topics))
        self.members.append(self.stack.enter_context(closing(member)))

    def read(self, condition=lambda group: True):
        """Samples until the condition holds of the group, and gives the group."""

        def sampled():
            for member in self.members:
                member.poll(0)
            self.sampler.step()
            group = Group.objects.get(name=self.name)
            return group.is_fresh and condition(group) and group

        return until(sampled)

    def page(self):
        return self.world.browser(self.world.viewer).get(self.consumer.get_absolute_url()).text

    def get(self, path):
        return self.world.api(self.world.viewer).get(f"/api/v1/{path}").json()


@pytest.fixture
def bench(db, kafka):
    with ExitStack() as stack:
        yield Bench(kafka, stack)
