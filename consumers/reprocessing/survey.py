"""What the broker says now of some topics, and of a group on them."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from consumers.lag.groups import GroupReader, GroupView, Place
from consumers.registry.models import Consumer
from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster
from controlplane.errors import Conflict

_GROUP_SECONDS = 4
"""The group is asked for first, so a silent cluster costs a page no more than this."""


@dataclass(frozen=True)
class Survey:
    """A topic that does not exist has no id and no places. No partition of the rest is missing."""

    consumer: Consumer
    members: list[str]
    committed: dict[Place, int]
    topic_ids: dict[str, str]
    starts: dict[Place, int]
    ends: dict[Place, int]
    """As far as the consumer may read."""

    def offsets_at(self, at: datetime, places: Collection[Place]) -> dict[Place, int]:
        """Of the first record stamped at or after that time, or the end where there is none."""
        spec = OffsetSpec.for_timestamp(max(0, int(at.timestamp() * 1000)))
        asked = kafka.admin(self.consumer.cluster).list_offsets(
            {TopicPartition(*place): spec for place in places},
            isolation_level=IsolationLevel[self.consumer.definition.isolation_level.upper()],
            request_timeout=kafka.TIMEOUT,
        )
        found = {(p.topic, p.partition): future.result().offset for p, future in asked.items()}
        return {p: min(n, self.ends[p]) if n >= 0 else self.ends[p] for p, n in found.items()}

    def remade(self, topic_ids: dict[str, str]) -> str | None:
        """Says so if a topic is no longer the one that had that id."""
        for topic, known in topic_ids.items():
            if self.topic_ids.get(topic) != known:
                return f"{topic} has been deleted since, so the plan's offsets mean nothing."
        return None


def read_group(cluster: Cluster, group: str) -> GroupView:
    with closing(GroupReader(cluster.connection, _GROUP_SECONDS)) as reader:
        view = reader.read([group]).get(group)
    if view is None:
        raise Conflict(
            f"Kafka did not answer for the group {group}. Check the cluster {cluster}, and the ACL "
            "Describe on that group."
        )
    return view


def survey(consumer: Consumer, group: str, topics: Collection[str]) -> Survey:
    # Commits are read before ends, so that none lies beyond its end.
    view, admin = read_group(consumer.cluster, group), kafka.admin(consumer.cluster)
    found = kafka.describe_topics(consumer.cluster, topics)
    places = [(name, n) for name in sorted(found) for n in range(found[name].partitions)]
    starts = offsets.starts(admin, places)
    ends = offsets.ends(admin, starts, consumer.definition.isolation_level)
    if silent := next((place for place in places if place not in ends), None):
        raise Conflict(f"Kafka did not answer for partition {silent[1]} of {silent[0]}.")
    ids = {name: topic.id for name, topic in found.items()}
    return Survey(consumer, view.members, dict(view.committed), ids, starts, ends)
