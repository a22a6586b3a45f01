"""Turns what the broker says of many groups into their readings."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec
from django.utils import timezone

from consumers.lag.groups import GroupReader, GroupView, Place
from consumers.lag.models import Group
from consumers.lag.readings import Reading
from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster
from towpath.definition import Definition
from towpath.topics import leading_partition

FIELDS = ("state", "members", "partitions", "lag", "trend", "committed_topics", "assigned_topics")
_TREND_READINGS = 90


def read(cluster: Cluster, reader: GroupReader, groups: Mapping[Group, Definition | None]) -> None:
    """Updates the rows of the groups that the broker answered for, writing only what changed."""
    admin = kafka.admin(cluster)
    # Commits are read before ends, so that none lies beyond its end.
    views = reader.read([group.name for group in groups])
    before = {group: _stored(group) for group in groups if group.name in views}
    for group in before:
        _note_members(group, views[group.name])
    places = _places(cluster, {group: _topics(group, groups[group]) for group in before})
    by_isolation = defaultdict(set)
    for group, own in places.items():
        by_isolation[_isolation(groups[group])].update(own)
    starts = offsets.starts(admin, set().union(*by_isolation.values()))
    ends = {level: offsets.ends(admin, found, level) for level, found in by_isolation.items()}

    for group, own in places.items():
        view, definition = views[group.name], groups[group]
        owners, committed = dict(view.owners), dict(view.committed)
        readings = [
            Reading(
                topic=place[0],
                partition=place[1],
                owner=owners.get(_listed_as(place, definition, own)),
                committed=committed.get(place),
                start=starts.get(place),
                end=ends[_isolation(definition)].get(place),
            )
            for place in own
        ]
        _advance(group, readings, keeps_trend=definition is not None)
    _store(before)


def _stored(group: Group) -> bytes:
    return msgspec.json.encode([getattr(group, field) for field in FIELDS], order="sorted")


def _note_members(group: Group, view: GroupView) -> None:
    group.state, group.members = view.state, view.members
    group.committed_topics = sorted({topic for (topic, _), _ in view.committed})
    group.assigned_topics = sorted({topic for (topic, _), _ in view.owners})


def _topics(group: Group, definition: Definition | None) -> list[str]:
    return list(definition.subscribed_topics) if definition and definition.topics else group.topics


def _isolation(definition: Definition | None) -> str:
    """Behind an open transaction, the stable end never blames a group for what it cannot read."""
    return definition.isolation_level if definition else "read_committed"


def _places(cluster: Cluster, topics: dict[Group, list[str]]) -> dict[Group, list[Place]]:
    found = kafka.describe_topics(cluster, set().union(*topics.values()))
    return {
        group: [(name, n) for name in names if name in found for n in range(found[name].partitions)]
        for group, names in topics.items()
    }


def _listed_as(place: Place, definition: Definition | None, places: list[Place]) -> Place:
    """The broker lists no owner for a retry or replay partition, which follows a source one."""
    if not (definition and definition.is_managed) or place[0] in definition.topics:
        return place
    width = sum(topic == definition.topics[0] for topic, _ in places)
    return leading_partition(definition, place[1], width) if width else place


def _advance(group: Group, readings: list[Reading], *, keeps_trend: bool) -> None:
    now = timezone.now()
    trend = group.trend if group.is_fresh else []
    previous = {reading.label: reading for reading in group.readings}
    group.readings = [r.after(previous.get(r.label), now.timestamp()) for r in readings]
    group.partitions, group.sampled_at = msgspec.to_builtins(group.readings), now
    lags = [reading.lag for reading in readings]
    known = sum(lag for lag in lags if lag)
    # A sum with unknown parts is a lower bound, which is worth showing unless it is zero.
    group.lag = known if known or (lags and None not in lags) else None
    has_trend = keeps_trend and group.lag is not None
    group.trend = [*trend, group.lag][-_TREND_READINGS:] if has_trend else []


def _store(before: dict[Group, bytes]) -> None:
    changed = [group for group, stored in before.items() if _stored(group) != stored]
    # An upsert spares the CASE for each row and column that `bulk_update` would build.
    Group.objects.bulk_create(
        changed, batch_size=200, update_fields=FIELDS, update_conflicts=True, unique_fields=["pk"]
    )
    Group.objects.filter(pk__in=[group.pk for group in before]).update(sampled_at=timezone.now())
