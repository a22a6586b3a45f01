"""Notes when each partition was last read to its end, also one that is idle or never at rest."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from datetime import datetime
from typing import Any, NamedTuple

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from django.db import transaction
from django.utils import timezone

from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from dlq.ingest.cursors import Source
from dlq.ingest.models import PartitionCursor

Place = tuple[str, str, int]
"""A topic's name and id, and a partition."""


class _Goal(NamedTuple):
    asked_at: datetime
    end: Future[Any]
    """It lies past any open transaction, whose records may yet be committed."""


class Ends:
    """It never waits for Kafka: each round uses the answers to an earlier one."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._goals: dict[Place, _Goal] = {}

    def answered(self) -> set[Place]:
        return {place for place, goal in self._goals.items() if goal.end.done()}

    def note(self, sources: Mapping[str, Source], answered: set[Place]) -> None:
        """The sources were described after the answers came, so those are of the same topics."""
        rows = PartitionCursor.objects.filter(cluster=self._cluster, topic__in=sources)
        earlier, self._goals = self._goals, {}
        reached, to_ask = defaultdict(list), {}
        for pk, offset, name, topic_id, partition in rows.values_list(
            "pk", "offset", "topic", "topic_id", "partition"
        ):
            if topic_id != sources[name].topic.id:
                continue
            place = (name, topic_id, partition)
            goal = earlier.get(place)
            has_failed = goal and place in answered and goal.end.exception()
            if goal and not has_failed:
                if place not in answered or offset < goal.end.result().offset:
                    self._goals[place] = goal
                    continue
                reached[goal.asked_at].append(pk)
            to_ask[TopicPartition(name, partition)] = place
        for asked_at, ids in reached.items():
            _mark(ids, asked_at)
        self._ask(to_ask)

    def _ask(self, places: dict[TopicPartition, Place]) -> None:
        if not places:
            return
        spec: OffsetSpec = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        now, latest = timezone.now(), dict.fromkeys(places, spec)
        answers = kafka.admin(self._cluster).list_offsets(latest, request_timeout=kafka.TIMEOUT)
        self._goals |= {places[partition]: _Goal(now, end) for partition, end in answers.items()}


@transaction.atomic
def _mark(ids: list[int], at: datetime) -> None:
    """Passing over a locked cursor avoids a deadlock, and only leaves its time earlier."""
    free = PartitionCursor.objects.filter(pk__in=ids).select_for_update(skip_locked=True)
    PartitionCursor.objects.filter(pk__in=free).exclude(reached_end_at__gte=at).update(
        reached_end_at=at
    )
