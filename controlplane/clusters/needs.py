"""The ACLs that Towpath needs on a cluster, for the consumers that it has now."""

from collections.abc import Iterator

from controlplane.clusters.authorization import Need
from controlplane.clusters.models import Cluster
from towpath.definition import Definition
from towpath.kafka.acls import Acl
from towpath.names import CONTROL_TOPIC

Wanted = Iterator[tuple[Acl, str]]

_REPLAYS = "towpath.replay.*"


def needs(cluster: Cluster, *, occasional: bool) -> list[Need]:
    """`occasional` adds those of replays and resets, which name their own when they are tried."""
    found = [Need(Acl("Describe", "group", "*"), "find the groups that nobody has registered")]
    if cluster.allow_writes:
        found += (Need(*wanted) for wanted in _to_write(occasional))
    for consumer in cluster.consumers.filter(retired_at=None).select_related("approved", "latest"):
        wanted = list(_to_watch(consumer.definition))
        if cluster.allow_writes and consumer.approved:
            wanted += _to_manage(consumer.definition, occasional)
        found += (Need(acl, purpose, consumer.name) for acl, purpose in wanted)
    return found


def _to_write(occasional: bool) -> Wanted:
    for operation in ("Create", "Read", "Write"):
        yield Acl(operation, "topic", CONTROL_TOPIC), "publish revisions and pauses"
    if occasional:
        yield Acl("Write", "transactional id", _REPLAYS), "send replays"
        yield Acl("Read", "group", _REPLAYS), "send replays"


def _to_watch(definition: Definition) -> Wanted:
    name, dead_letters = definition.name, definition.dead_letter_topic
    yield Acl("Describe", "group", definition.group_id), f"measure the lag of {name}"
    for topic in (*definition.topics, *definition.own_topics):
        yield Acl("DescribeConfigs", "topic", topic), "know that topic's retention"
    for topic in definition.subscribed_topics:
        yield Acl("Read", "topic", topic), f"watch that topic of {name}, or fetch its records"
    if dead_letters:
        yield Acl("Read", "topic", dead_letters), f"read the dead letters of {name}"


def _to_manage(definition: Definition, occasional: bool) -> Wanted:
    name = definition.name
    for topic in definition.own_topics if definition.is_managed else ():
        yield Acl("Create", "topic", topic), f"make that topic for {name}"
    if occasional:
        yield Acl("Read", "group", definition.group_id), f"reset the offsets of {name}"
        if definition.replay_topic:
            yield Acl("Write", "topic", definition.replay_topic), f"replay to {name}"
