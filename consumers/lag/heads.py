"""Fetches the next record of a few partitions for its timestamp. Nothing else of it is kept."""

import time
from collections.abc import Mapping

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Consumer, KafkaError, Message, TopicPartition

from consumers.lag.groups import Place
from consumers.lag.readings import Head
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster

_TUNING = {
    # A broker sends one batch even so, for the first partition of a fetch that has any.
    "max.partition.fetch.bytes": 16_384,
    "queued.min.messages": 1,
    "fetch.wait.max.ms": 10,
    "auto.offset.reset": "error",
}


class HeadReader:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._clients: dict[str, Consumer] = {}

    def read(self, wanted: Mapping[Place, int], isolation: str, until: float) -> dict[Place, Head]:
        """Leaves out what is refused, or has not come by `until` on the monotonic clock."""
        if isolation not in self._clients:
            tuning = {**_TUNING, "isolation.level": isolation}
            self._clients[isolation] = kafka.reader(self._cluster, tuning=tuning)
        client, waiting, heads = self._clients[isolation], dict(wanted), {}
        client.assign([TopicPartition(*place, offset) for place, offset in wanted.items()])
        while waiting and (left := until - time.monotonic()) > 0:
            if (message := client.poll(left)) is None:
                break
            place = (message.topic() or "", message.partition() or 0)
            if place in waiting:
                client.incremental_unassign([TopicPartition(*place)])
                if head := _head(waiting.pop(place), message):
                    heads[place] = head
        client.unassign()
        return heads

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


def _head(since: int, message: Message) -> Head | None:
    offset = max(since, message.offset() or 0)
    if error := message.error():
        is_end = error.code() == KafkaError._PARTITION_EOF
        return Head(since, offset, None, is_record=False) if is_end else None
    kind, stamp = message.timestamp()
    has_stamp = kind != TIMESTAMP_NOT_AVAILABLE and stamp > 0
    return Head(since, offset, stamp / 1000 if has_stamp else None)
