"""What is known of a consumer beyond its definition. It reads stored rows and never Kafka, so a
form can ask on each keystroke. What is stale or was never seen is None."""

from datetime import timedelta
from typing import TYPE_CHECKING

from django.db.models import Sum
from django.utils import timezone

from consumers.lag.models import Group, Rebalance
from consumers.telemetry.histograms import quantile_bounds
from consumers.waivers.models import waivers_for
from controlplane.clusters.models import FRESH_FOR, Cluster, Topic, is_recent
from towpath.definition import Definition
from towpath.review import Evidence, GroupFacts, Telemetry, TopicFacts
from towpath.wire.report import BUCKETS

if TYPE_CHECKING:
    from consumers.registry.models import Consumer, Revision

WINDOW = timedelta(hours=1)
TAKE_UP = timedelta(minutes=1)
"""How long instances have to start running a revision."""
_FEW_CALLS = 100


def gather(
    cluster: Cluster | None,
    definition: Definition,
    consumer: "Consumer | None" = None,
    revision: "Revision | None" = None,
) -> Evidence:
    waivers = waivers_for(revision) if revision else {}
    if cluster is None:
        return Evidence(waivers=waivers)
    names = {*definition.topics, *definition.own_topics}
    rows = Topic.objects.filter(cluster=cluster, name__in=names)
    surveyed = {row.name: row for row in rows if row.is_fresh}
    arrivals = {
        name: counts
        for name in definition.topics
        if name in surveyed and (counts := surveyed[name].arrivals) is not None
    }
    p99, reported = _measured(consumer) if consumer else (None, None)
    return Evidence(
        topics=_topics(cluster, names, surveyed),
        group=_group(cluster, definition.group_id),
        telemetry=Telemetry(
            handler_p99_ms=p99,
            rebalances=_rebalances(consumer.group, reported) if consumer else None,
            arrivals=arrivals or None,
            outdated_instances=_outdated(consumer) if consumer else None,
        ),
        waivers=waivers,
    )


def _topics(
    cluster: Cluster, names: set[str], surveyed: dict[str, Topic]
) -> dict[str, TopicFacts] | None:
    if cluster.topics is None:
        return None
    facts = {}
    for name in names & cluster.topics.keys():
        row = surveyed.get(name, Topic())
        facts[name] = TopicFacts(
            partitions=cluster.topics[name],
            records=row.records,
            retention_ms=row.retention_ms,
            max_message_bytes=row.max_message_bytes,
            is_compacted=row.is_compacted,
        )
    return facts


def _group(cluster: Cluster, name: str) -> GroupFacts | None:
    group = Group.objects.filter(cluster=cluster, name=name).defer("partitions", "trend").first()
    if group and group.is_fresh:
        return GroupFacts(group.committed_topics, group.assigned_topics, len(group.members))
    is_absent = is_recent(cluster.groups_listed_at) and not (group and group.is_listed)
    return GroupFacts() if name and is_absent else None


def _measured(consumer: "Consumer") -> tuple[tuple[float, float] | None, int | None]:
    """The handler's p99 in milliseconds, and the rebalances."""
    recent = consumer.activity.filter(at__gt=timezone.now() - WINDOW)
    if not recent.exists():  # Far cheaper than building the query below.
        return None, None
    buckets = [Sum(f"handler_seconds__{n}", default=0) for n in range(len(BUCKETS) + 1)]
    instances = (
        recent.values("instance_id")
        .annotate(total=Sum("rebalances"), **{f"b{n}": total for n, total in enumerate(buckets)})
        .values_list("total", *(f"b{n}" for n in range(len(buckets))))
    )
    histograms = [row[1:] for row in instances]
    bounds = quantile_bounds(histograms, 0.99) if sum(map(sum, histograms)) >= _FEW_CALLS else None
    # Every instance counts the same rebalance, so their counts must not be added.
    rebalances = max((int(row[0]) for row in instances), default=None)
    return bounds and (bounds[0] * 1000, bounds[1] * 1000), rebalances


def _rebalances(group: Group, reported: int | None) -> int | None:
    """The watcher sees any group's, and only managed instances report their own."""
    if not group.is_fresh:
        return reported
    seen = Rebalance.objects.filter(group=group, began_at__gt=timezone.now() - WINDOW).count()
    return max(seen, reported or 0)


def _outdated(consumer: "Consumer") -> list[str] | None:
    approved, now = consumer.approved, timezone.now()
    if not approved or not consumer.instances.model.objects.filter(consumer=consumer).exists():
        return None
    if now - (approved.approval.decided_at or now) < TAKE_UP:
        return []
    recent = consumer.instances.filter(reported_at__gt=now - FRESH_FOR)
    return sorted(i.name for i in recent if i.is_live and i.report.revision != approved.number)
