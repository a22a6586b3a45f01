"""A real broker, with short timers and the calls that tests make on it."""

from contextlib import closing
from functools import cached_property

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from controlplane.stack.kafka import Kafka
from tests.support.wait import unique, until


class Broker(Kafka):
    settings = {
        **Kafka.settings,
        "group.min.session.timeout.ms": 1000,
        "group.consumer.min.session.timeout.ms": 1000,
        "group.consumer.session.timeout.ms": 6000,
        "group.consumer.min.heartbeat.interval.ms": 100,
        "group.consumer.heartbeat.interval.ms": 500,
        "log.retention.check.interval.ms": 1000,
        "log.initial.task.delay.ms": 1000,
        "log.cleaner.backoff.ms": 1000,
    }

    @property
    def _client(self):
        return {"bootstrap.servers": self.bootstrap, "reconnect.backoff.max.ms": 500}

    @cached_property
    def admin(self):
        return AdminClient({**self._client, "log_level": 0})

    def create_topic(self, name=None, partitions=1, **config):
        """Settings are spelt `retention_ms=...` or `**{"retention.ms": ...}`."""
        name = name or unique("topic")
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        until(lambda: self._leaders_answer(name, partitions), what=f"the leaders of {name}")
        return name

    def _leaders_answer(self, topic, partitions):
        if len(self.admin.list_topics(topic, timeout=10).topics[topic].partitions) < partitions:
            return False
        ends = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(partitions)}
        answers = self.admin.list_offsets(ends, request_timeout=10)
        return not any(answer.exception() for answer in answers.values())

    def produce(self, topic, records):
        """Each record is a dict of `Producer.produce` keywords."""
        producer = Producer(
            {
                **self._client,
                "enable.idempotence": True,
                "message.max.bytes": 2**26,
                "queue.buffering.max.messages": 0,
            }
        )
        errors = []
        for record in records:
            producer.produce(topic, on_delivery=lambda error, _: errors.append(error), **record)
        assert producer.flush(60) == 0, f"Records for {topic} were not delivered"
        assert not any(errors), next(filter(None, errors))

    def read(self, topic):
        """Every committed record that is on the topic now, by partition and offset."""
        metadata = self.admin.list_topics(topic, timeout=30).topics[topic]
        if metadata.error:
            raise KafkaException(metadata.error)
        unread, messages = set(metadata.partitions), []
        consumer = Consumer(
            {
                **self._client,
                "group.id": unique("reader"),
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 10,
            }
        )
        try:
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
            while unread:
                message = consumer.poll(30)
                assert message is not None, f"Partitions {unread} of {topic} did not answer"
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        finally:
            consumer.close()
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))

    def committed(self, group):
        # Not the admin client's call: that segfaults while the group's coordinator is starting.
        topics = self.admin.list_topics(timeout=30).topics
        everything = [TopicPartition(name, n) for name in topics for n in topics[name].partitions]
        with closing(Consumer({**self._client, "group.id": group})) as consumer:
            offsets = consumer.committed(everything, timeout=30)
        return {(p.topic, p.partition): p.offset for p in offsets if p.offset >= 0}

    def start(self):
        super().start()
        # Wait for the group coordinator here, so that no test has to.
        with closing(Consumer({**self._client, "group.id": "warm-up"})) as consumer:
            until(lambda: _coordinator_answers(consumer), what="the group coordinator")


def _coordinator_answers(consumer):
    try:
        return consumer.committed([TopicPartition("warm-up", 0)], timeout=10)
    except KafkaException:
        return False
