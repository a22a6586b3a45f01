"""What a pause would stop, and whether retention would delete records meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.core.exceptions import ValidationError

from consumers.lag.readings import Reading
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.clusters.models import Topic
from controlplane.wording import count, span


@dataclass(frozen=True)
class Preview:
    scope: str
    also_held: list[str]
    """Retry and replay topics."""
    partitions: int
    instances: int
    lag: int | None
    retention: str
    """`safe`, `at-risk` or `unknown`."""
    retention_sentence: str


def topics_of(consumer: Consumer) -> list[str]:
    """Those that can be paused by name. An observed consumer may read more than it declares."""
    definition = consumer.definition
    return sorted({*definition.topics, *(() if definition.is_managed else consumer.group.topics)})


def check(consumer: Consumer, topic: str, partitions: list[int]) -> None:
    """A misspelt scope would stop nothing, and look as if it did."""
    if not topic:
        if partitions:
            raise ValidationError({"topic": "Name the topic that these partitions belong to."})
        return
    if topic not in (known := topics_of(consumer)):
        raise ValidationError({"topic": f"Name a topic that it reads: {', '.join(known)}."})
    read = (r.partition + 1 for r in consumer.group.readings if r.topic == topic)
    width = max([(consumer.cluster.topics or {}).get(topic, 0), *read])
    if partitions and max(partitions) >= width:
        has = f"partitions 0 to {width - 1}" if width else "no partition that Towpath has seen"
        raise ValidationError({"partitions": f"{topic} has {has}."})


def covered(pause: Pause) -> list[Reading]:
    told = pause.as_told()
    return [r for r in pause.consumer.group.readings if told.covers(r.topic, r.partition)]


def preview(pause: Pause, now: datetime) -> Preview:
    """The pause need not have been saved."""
    definition, readings = pause.consumer.definition, covered(pause)
    lags = [reading.lag for reading in readings]
    shared = [t for t in definition.subscribed_topics if t not in definition.topics]
    return Preview(
        pause.scope,
        [] if pause.is_made_elsewhere else shared,
        len(readings),
        len({reading.owner for reading in readings} - {None}),
        None if not lags or None in lags else sum(lag or 0 for lag in lags),
        *_retention(pause, readings, (pause.deadline - now).total_seconds()),
    )


def _retention(pause: Pause, readings: list[Reading], seconds: float) -> tuple[str, str]:
    consumer = pause.consumer
    rows = Topic.objects.filter(cluster=consumer.cluster, name__in={r.topic for r in readings})
    topics = {row.name: row for row in rows.exclude(retention_ms=None)}
    limits = [(left, r.label) for r in readings for left in _limits(r, topics.get(r.topic))]
    if at_risk := {label for left, label in limits if left <= seconds}:
        left, label = min(limits)
        others = f" and {count(len(at_risk) - 1, 'more partition')}" if len(at_risk) > 1 else ""
        return "at-risk", (
            f"Retention may delete unread records of {label}{others} before the deadline: the "
            f"first in {span(left)}."
        )
    sources = {reading.topic for reading in readings}.intersection(topics_of(consumer))
    if not (consumer.group.is_fresh and sources and sources <= topics.keys()):
        return "unknown", "Towpath cannot tell whether retention would delete unread records."
    if capped := sorted(name for name, topic in topics.items() if _is_capped(topic)):
        return "unknown", (
            f"Retention by age deletes nothing in that time. But {capped[0]} is also limited by "
            "size, and enough traffic would push unread records out."
        )
    lasting = f" for {span(min(limits)[0])}" if limits else ""
    return "safe", f"Retention deletes nothing unread{lasting}."


def _limits(reading: Reading, topic: Topic | None) -> Iterator[float]:
    """Seconds until a record may go. Where none waits yet, one may arrive as the pause begins."""
    if reading.retention_left is not None:
        yield reading.retention_left
    if topic and topic.retention_seconds is not None:
        yield max(0, topic.retention_seconds - reading.waited)
    # A log whose start has moved may be full. Then each record that comes pushes one out.
    if topic and _is_capped(topic) and reading.start and reading.size and reading.arriving:
        yield max(0, reading.size - (reading.lag or 0)) / reading.arriving


def _is_capped(topic: Topic) -> bool:
    is_limited = topic.retention_bytes is not None and topic.retention_bytes >= 0
    return is_limited and topic.is_expiring is not False
