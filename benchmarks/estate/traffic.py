"""Moves the fleet's ends and commits on the broker."""

from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.estate import fleet
from benchmarks.row import expect


class Traffic:
    def __init__(self, bootstrap: str, size: int) -> None:
        self._admin = AdminClient({"bootstrap.servers": bootstrap})
        self._producer = Producer({"bootstrap.servers": bootstrap})
        self._topics = {fleet.name_of(number): fleet.topic_of(number) for number in range(size)}

    def advance(self) -> int:
        """Adds a record to each partition, commits all but that one, and returns the new end."""
        first = {TopicPartition(fleet.topic_of(0), 0): OffsetSpec.latest()}
        (answer,) = self._admin.list_offsets(first, request_timeout=30).values()
        end, partitions = answer.result().offset, range(fleet.PARTITIONS)
        for topic in set(self._topics.values()):
            for partition in partitions:
                self._producer.produce(topic, b"{}", partition=partition)
        expect("records not delivered", self._producer.flush(60), 0)
        commits = {}
        for group, topic in self._topics.items():
            offsets = [TopicPartition(topic, partition, end) for partition in partitions]
            commits |= self._admin.alter_consumer_group_offsets(
                [ConsumerGroupTopicPartitions(group, offsets)], request_timeout=60
            )
        for commit in commits.values():
            commit.result()
        return end + 1
