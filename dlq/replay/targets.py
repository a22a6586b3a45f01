"""The only topics that a consumer's replays may be written to."""

import re
from typing import NamedTuple

from django.core.exceptions import ValidationError

from consumers.models import Consumer
from consumers.registry.models import Claim
from controlplane.errors import Conflict

_NEVER = re.compile(r"__.*|_schemas|_confluent.*|.*[._-](dlt|dlq)", re.IGNORECASE)
"""Kafka's own topics, and the dead-letter topics of consumers that nobody has registered."""


class Target(NamedTuple):
    topic: str
    to_origin: bool
    """It is a source topic, and each record returns to its partition."""


def choices(consumer: Consumer) -> list[Target]:
    """What the approved definition allows, the one that fewest others read first. An admin's word
    for a waiting revision lets Towpath read a topic, but never write to it."""
    if consumer.retired_at or not consumer.approved:
        return []
    definition = consumer.approved.definition
    own = [Target(definition.replay_topic, to_origin=False)] if definition.replay_topic else []
    sources = () if definition.is_managed else definition.topics
    return [*own, *(Target(topic, to_origin=True) for topic in sources)]


def obstacle(consumer: Consumer) -> str | None:
    """Why the consumer can take no replay at all."""
    if consumer.retired_at:
        return f"{consumer} is retired, so nothing would read a replay."
    if not consumer.approved:
        return "Only an approved consumer can take a replay."
    if not choices(consumer):
        return f"The definition of {consumer} names no topic that a replay could go to."
    return None


def named(consumer: Consumer, topic: str) -> Target:
    allowed = {target.topic: target for target in choices(consumer)}
    if topic not in allowed:
        only = " or ".join(allowed)
        raise ValidationError({"target": f"A replay to {consumer} can go only to {only}."})
    return allowed[topic]


def refusal(consumer: Consumer, target: Target) -> str | None:
    """Why nothing may be written there now."""
    if target not in choices(consumer):
        return obstacle(consumer) or f"{target.topic} is no longer a topic of {consumer}."
    if consumer.definition.is_managed:
        return None
    topic = target.topic
    claims = Claim.objects.filter(cluster=consumer.cluster_id, kind=Claim.Kind.TOPIC, name=topic)
    if claim := claims.exclude(consumer=consumer).first():
        return f"{topic} holds the retries, replays or dead letters of {claim.consumer}."
    if _NEVER.fullmatch(topic):
        return f"{topic} is named as a dead-letter or internal topic, which takes no replay."
    if not target.to_origin and topic not in consumer.group.topics:
        return f"The group {consumer.group} does not read {topic}. Subscribe it first."
    return None


def require(consumer: Consumer, target: Target) -> None:
    if problem := refusal(consumer, target):
        raise Conflict(problem)
