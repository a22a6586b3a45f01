"""What a consumer's team is alerted to. Each kind is a function of stored readings."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from consumers.registry.models import Consumer
from consumers.status import lateness
from controlplane.clusters.models import Topic
from controlplane.wording import count

NEW_FOR = timedelta(minutes=15)
"""How long a dead letter counts as new."""


class Look(NamedTuple):
    """A consumer that was loaded `with_readings`, at one moment."""

    consumer: Consumer
    now: datetime
    unread_topic: Topic | None
    """Its dead-letter topic, where only the offsets are known."""


class Finding(NamedTuple):
    summary: str | None
    """None is unknown."""
    key: str = ""


def _lag_age(look: Look) -> Iterator[Finding]:
    consumer, group = look.consumer, look.consumer.group
    if consumer.pauses.all():
        return
    if group.is_fresh and (sentence := lateness(consumer)):
        yield Finding(sentence)
    elif not group.is_fresh or any(reading.end is None for reading in group.readings):
        yield Finding(None)


def _dead_letters(look: Look) -> Iterator[Finding]:
    consumer, topic, since = look.consumer, look.unread_topic, look.now - NEW_FOR
    if not consumer.definition.observability.dlt_alert:
        return
    if topic and (not topic.is_fresh or topic.records is None):
        yield Finding(None)
    elif topic and topic.records and topic.grew_at and topic.grew_at > since:
        yield Finding(f"New dead letters: {topic} holds {count(topic.records, 'record')}.")
    elif consumer.open_dead_letters and (consumer.dead_lettered_at or since) > since:
        yield Finding(f"New dead letters: {consumer.open_dead_letters:,} open in all.")


def _drift(look: Look) -> Iterator[Finding]:
    return (Finding(drift["evidence"], drift["rule"]) for drift in look.consumer.drift)


KINDS: dict[str, Callable[[Look], Iterator[Finding]]] = {
    "lag-age": _lag_age,
    "dead-letters": _dead_letters,
    "drift": _drift,
}
