"""What names alone can say of a group."""

import re
from collections.abc import Iterator

from consumers.lag.models import Group


def consumer_name(group: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", group).strip("._-")[:100] or "consumer"


def dead_letter_topics(group: Group) -> list[str]:
    """Those on the cluster that a framework would have named so, the likeliest first."""
    existing = group.cluster.topics or {}
    names = dict.fromkeys(_conventional_names(group))
    return [name for name in names if name in existing and name not in group.topics]


def _conventional_names(group: Group) -> Iterator[str]:
    for hop in group.hops.all():
        if hop.name.endswith("-dlt"):
            yield from hop.topics
    # Spring Cloud Stream.
    yield from (f"error.{topic}.{group.name}" for topic in group.topics)
    # A name made from the group's is its own. One made from a topic's may be another reader's.
    for stem in (group.name, group.name.removeprefix("connect-"), *group.topics):
        # Spring Kafka, since and before 3.3; Quarkus, whose channel is often named as its topic.
        yield from (f"{stem}-dlt", f"{stem}.DLT", f"dead-letter-topic-{stem}")
        # Connect, Streams and Karafka have no default, and people choose these.
        yield from (f"{stem}.dlt", f"{stem}-dlq", f"{stem}.dlq", f"dlq-{stem}", f"dlq.{stem}")
