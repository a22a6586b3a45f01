import time
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import Consumer, TopicPartition

from consumers.reprocessing.models import Backfill, Reset
from tests.controlplane.world import run_jobs
from tests.support import until


class Site:
    """An approved consumer, whose topic has ten records on each of two partitions, a minute apart.
    Its group has committed 6 on both."""

    def __init__(self, world, kafka, **settings):
        self.world, self.kafka = world, kafka
        self.topic = kafka.create_topic(partitions=2)
        self.began = int(time.time()) - 3600
        self.produce(10)
        self.consumer = world.approved(topics=[self.topic], **settings)
        self.group, self.api = self.consumer.definition.group_id, world.api(world.on_call)
        self.commit(6, 6)

    def produce(self, each):
        stamps = [(self.began + 60 * n) * 1000 for n in range(each)]
        records = [{"value": "{}", "partition": p, "timestamp": t} for p in (0, 1) for t in stamps]
        self.kafka.produce(self.topic, records)

    def client(self, group=None):
        settings = {"bootstrap.servers": self.kafka.bootstrap, "enable.auto.commit": False}
        return closing(Consumer({**settings, "group.id": group or self.group}))

    def commit(self, *offsets, group=None):
        with self.client(group) as client:
            wanted = [TopicPartition(self.topic, n, offset) for n, offset in enumerate(offsets)]
            client.commit(offsets=wanted, asynchronous=False)

    def offsets(self, group=None):
        with self.client(group) as client:
            found = client.committed([TopicPartition(self.topic, n) for n in (0, 1)], timeout=30)
        return [p.offset for p in found if p.offset >= 0]

    @contextmanager
    def member(self):
        with self.client() as client:
            client.subscribe([self.topic])
            until(lambda: client.poll(0.05) or client.assignment())
            yield

    def delete_before(self, offset):
        asked = self.kafka.admin.delete_records([TopicPartition(self.topic, 0, offset)])
        next(iter(asked.values())).result()

    def post(self, path, **body):
        return self.api.post(f"/api/v1/{path}/", body, format="json")

    def preview(self, kind, **terms):
        return self.post(f"{kind}s/preview", consumer=self.consumer.name, **terms)

    def ask(self, kind, reason="A bad deploy", **terms):
        answer = self.post(f"{kind}s", consumer=self.consumer.name, reason=reason, **terms)
        assert answer.status_code == 201, answer.json()
        return {"reset": Reset, "backfill": Backfill}[kind].objects.get(pk=answer.json()["id"])

    def approved(self, kind, **terms):
        plan = self.ask(kind, **terms)
        self.world.approve(plan)
        return self.fresh(plan)

    def fresh(self, plan):
        return type(plan).objects.get(pk=plan.pk)

    def step(self, plan):
        run_jobs()
        return self.fresh(plan)

    def run(self, plan):
        until(lambda: self.step(plan).ended_at)
        return self.fresh(plan)

    def shown(self, plan):
        return self.api.get(f"/api/v1/{plan.kind}s/{plan.pk}/").json()


@pytest.fixture
def observed(kafka_world, kafka):
    return Site(kafka_world, kafka, mode="observed", autoCommit=False)


@pytest.fixture
def managed(kafka_world, kafka):
    return Site(kafka_world, kafka)
