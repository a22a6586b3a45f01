"""Measures every topic, in a few bulk calls, and writes only the rows that changed."""

from datetime import datetime
from typing import Any

from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]
from django.forms import model_to_dict
from django.utils import timezone

from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster, Topic
from controlplane.watcher import Duty

_MEASURED = (
    *("records", "ends", "marks", "grew_at"),
    *("retention_ms", "retention_bytes", "max_message_bytes", "is_compacted", "is_expiring"),
)
_MARK_SECONDS = 900
_MARKS = 5
_CONFIGS_A_STEP = 100


class TopicSurvey(Duty):
    interval = 5

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._turn = 0

    def step(self) -> None:
        admin = kafka.admin(self.cluster)
        listed = kafka.leaders(self.cluster)
        starts = offsets.starts(admin, offsets.led(listed))
        ends = offsets.ends(admin, starts, "read_uncommitted")

        rows, now = Topic.objects.filter(cluster=self.cluster), timezone.now()
        rows.exclude(name__in=listed).delete()
        new = listed.keys() - set(rows.values_list("name", flat=True))
        Topic.objects.bulk_create(Topic(cluster=self.cluster, name=name) for name in new)
        topics = list(rows.order_by("pk"))
        configs = self._configs(topics)
        changed = []
        for topic in topics:
            before = model_to_dict(topic, _MEASURED)
            own = [(topic.name, n) for n in range(len(listed[topic.name]))]
            if own and all(place in starts and place in ends for place in own):
                measure(topic, [starts[p] for p in own], [ends[p] for p in own], now)
            else:
                topic.records = None
            if topic.name in configs:
                _configure(topic, configs[topic.name])
            if model_to_dict(topic, _MEASURED) != before:
                changed.append(topic)
        Topic.objects.bulk_create(
            changed,
            batch_size=500,
            update_conflicts=True,
            update_fields=_MEASURED,
            unique_fields=["pk"],
        )
        rows.update(surveyed_at=now)

    def _configs(self, topics: list[Topic]) -> dict[str, dict[str, Any]]:
        """Those of new topics, and of a share of the rest in turn: settings seldom change."""
        self._turn += 1
        shares = len(topics) // _CONFIGS_A_STEP + 1
        due = {*topics[self._turn % shares :: shares], *(t for t in topics if not t.surveyed_at)}
        if not due:
            return {}
        resources = [ConfigResource(ResourceType.TOPIC, topic.name) for topic in due]
        asked = kafka.admin(self.cluster).describe_configs(resources, request_timeout=kafka.TIMEOUT)
        return {resource.name: config for resource, config in kafka.answered(asked).items()}


def measure(topic: Topic, starts: list[int], ends: list[int], now: datetime) -> None:
    if any(end < before for end, before in zip(ends, topic.ends, strict=False)):
        topic.marks = []  # It was made again.
    elif topic.ends and sum(ends) > sum(topic.ends):
        topic.grew_at = now
    if not topic.marks or now.timestamp() - topic.marks[-1][0] >= _MARK_SECONDS:
        recent = (m for m in topic.marks if now.timestamp() - m[0] < _MARKS * _MARK_SECONDS)
        topic.marks = [*recent, [now.timestamp(), ends]]
    topic.ends, topic.records = ends, max(0, sum(ends) - sum(starts))


def _configure(topic: Topic, config: dict[str, Any]) -> None:
    """A service that speaks Kafka's protocol need not have all of its settings."""
    values = {name: entry.value for name, entry in config.items() if entry.value}
    retention, limit = values.get("retention.ms"), values.get("max.message.bytes")
    policy = values.get("cleanup.policy")
    topic.retention_ms = retention and int(retention)
    most_bytes = values.get("retention.bytes")
    topic.retention_bytes = most_bytes and int(most_bytes)
    topic.max_message_bytes = limit and int(limit)
    topic.is_compacted = policy and "compact" in policy
    topic.is_expiring = policy and "delete" in policy
