"""Which group and partitions a plan may touch. It is checked when a plan is asked for, when it is
approved, and at each step of its job."""

import time
from collections.abc import Collection, Mapping
from contextlib import closing

from django.core.exceptions import ValidationError

from consumers.clearance import cleared_topics
from consumers.lag.heads import HeadReader
from consumers.registry.models import Consumer
from consumers.reprocessing.models import Backfill, Plan
from consumers.reprocessing.moves import Place
from consumers.reprocessing.survey import Survey, survey
from controlplane.errors import Conflict

_HEAD_SECONDS = 3


def obstacle(consumer: Consumer, kind: str) -> str | None:
    """Why nobody can ask for a plan of this kind."""
    if consumer.retired_at:
        return "It is retired."
    if not consumer.approved:
        return "No revision of it is approved yet."
    if not consumer.definition.topics:
        return "Its approved revision names no topic."
    if kind == Backfill.kind and not consumer.definition.is_managed:
        return "Only a managed consumer can run a backfill. Reset its offsets instead."
    return consumer.cluster.write_refusal


def topics_of(consumer: Consumer, kind: str) -> list[str]:
    definition, cleared = consumer.definition, cleared_topics(consumer)
    read = definition.topics if kind == Backfill.kind else definition.subscribed_topics
    return [topic for topic in read if topic in cleared]


def lapse(plan: Plan) -> str | None:
    """Why a plan no longer is what its approver saw."""
    if problem := obstacle(plan.consumer, plan.kind):
        return problem
    then, now = plan.revision.definition, plan.consumer.definition
    differences = {
        "group": then.group_id != now.group_id,
        "mode": then.mode != now.mode,
        "effect": then.effect != now.effect,
        "idempotency": then.idempotency != now.idempotency,
        "topics": not set(plan.topic_ids) <= set(topics_of(plan.consumer, plan.kind)),
    }
    if changed := [name for name, differs in differences.items() if differs]:
        return f"A later revision has changed the consumer's {' and '.join(changed)}. Ask again."
    return None


def look(
    consumer: Consumer, kind: str, topics: Collection[str], partitions: Collection[int]
) -> tuple[Survey, list[Place]]:
    """Asks Kafka about the chosen partitions. No topics is every source topic."""
    if problem := obstacle(consumer, kind):
        raise Conflict(problem)
    allowed, chosen = topics_of(consumer, kind), set(topics or consumer.definition.topics)
    if not chosen <= set(allowed):
        raise ValidationError({"topics": f"Choose from {', '.join(allowed)}."})
    if partitions and len(chosen) > 1:
        raise ValidationError({"partitions": "Choose one topic, to choose among its partitions."})
    seen = survey(consumer, consumer.definition.group_id, chosen)
    if absent := sorted(chosen - seen.topic_ids.keys()):
        raise Conflict(f"The cluster has no topic {absent[0]}, or does not let Towpath see it.")
    if partitions and max(partitions) >= len(seen.ends):
        raise ValidationError({"partitions": f"They go from 0 to {len(seen.ends) - 1}."})
    wanted = set(partitions)
    return seen, [place for place in seen.ends if not wanted or place[1] in wanted]


def oldest_age(consumer: Consumer, firsts: Mapping[Place, int]) -> float | None:
    """In seconds, among the records at these offsets. None if any could not be fetched."""
    with closing(HeadReader(consumer.cluster)) as reader:
        until = time.monotonic() + _HEAD_SECONDS
        heads = reader.read(firsts, consumer.definition.isolation_level, until)
    stamps = [head.stamp for head in heads.values() if head.is_record]
    if len(heads) < len(firsts) or None in stamps:
        return None
    return max(0, time.time() - min(filter(None, stamps), default=time.time()))
