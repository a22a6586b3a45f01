"""Each consumer's readings as gauges. One that is stale or unknown has no sample."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from consumers.diagnosis.current import diagnosis_of
from consumers.lag.models import Group
from consumers.pauses.quiet import is_quiet
from consumers.registry.filters import CONSUMERS, IS_REGISTERED
from consumers.registry.models import Consumer
from consumers.reprocessing.quiet import absence, rereading
from consumers.status import with_readings
from controlplane.clusters.models import is_recent
from controlplane.metrics import gauge

_PARTITION = ("topic", "partition")
GAUGES: dict[str, tuple[str, ...]] = {
    "lag_records": ("Offsets between the commit and the end.", *_PARTITION),
    "lag_seconds": ("The age of the oldest unhandled record.", *_PARTITION),
    "lag_limit_seconds": ("The age beyond which the consumer is behind.",),
    "lag_expected": (
        "1 under a pause or reset, in its catch-up, or on a retry topic.",
        *_PARTITION,
    ),
    "stalled_seconds": ("The longest that a commit has stood still while records wait.", "topic"),
    "arriving_records_per_second": ("The rate at which the ends advance.", "topic"),
    "committed_records_per_second": ("The rate at which the commits advance.", "topic"),
    "catch_up_seconds": ("Time until the lag is gone. Absent if it is not falling.",),
    "retention_left_seconds": ("Time until retention may delete an unread record.", "topic"),
    "lost_records": ("Records that retention deleted before they were read.", "topic"),
    "group_members": ("Members of the group, as the broker lists them.",),
    "recent_rebalances": ("Rebalances in the last five minutes.",),
    "reading_age_seconds": ("Time since the broker last told of the group.",),
    "open_dead_letters": ("Dead letters that wait for a decision.",),
    "active_pauses": ("Pauses that have not ended.",),
    "overdue_pauses": ("Pauses that are past their deadline.",),
    "diagnosis": ("1 for the cause of the consumer's trouble, if it has any.", "cause"),
}
"""Each one's meaning, and its labels after cluster, consumer and team."""

Sample = tuple[str, float | None, tuple[str, ...]]


def collect() -> Iterator[GaugeMetricFamily]:
    families = {
        name: gauge(name, meaning, "cluster", "consumer", "team", *labels)
        for name, (meaning, *labels) in GAUGES.items()
    }
    for consumer in with_readings(CONSUMERS.filter(retired_at=None)):
        own = [consumer.cluster.name, consumer.name, consumer.team.name]
        measured = _measured(consumer) if consumer.group.is_fresh else ()
        for name, value, labels in (*_recorded(consumer), *measured):
            if value is not None:
                families[name].add_metric([*own, *labels], value)
    yield from families.values()
    yield _unowned()


def _recorded(consumer: Consumer) -> Iterator[Sample]:
    now, sampled_at = timezone.now(), consumer.group.sampled_at
    pauses = [pause for pause in consumer.pauses.all() if not pause.end(now)]
    yield "lag_limit_seconds", consumer.definition.observability.lag_alert_seconds, ()
    yield "reading_age_seconds", (now - sampled_at).total_seconds() if sampled_at else None, ()
    yield "open_dead_letters", consumer.open_dead_letters, ()
    yield "active_pauses", len(pauses), ()
    yield "overdue_pauses", sum(pause.is_overdue for pause in pauses), ()
    if diagnosis := diagnosis_of(consumer):
        yield "diagnosis", 1, (diagnosis.cause,)


def _measured(consumer: Consumer) -> Iterator[Sample]:
    group, now, sources = consumer.group, timezone.now(), consumer.definition.topics
    yield "group_members", len(group.members), ()
    yield "recent_rebalances", group.rebalances, ()
    yield "catch_up_seconds", group.catch_up, ()
    is_absent, reread = absence(consumer), rereading(consumer)
    known = sorted((r for r in group.readings if r.lag is not None), key=lambda r: r.topic)
    for r in known:
        place = (r.topic, str(r.partition))
        yield "lag_records", r.lag, place
        yield "lag_seconds", r.waited, place
        is_reset = is_absent or (r.topic, r.partition) in reread
        is_retry = sources and r.topic not in sources
        if is_reset or is_retry or is_quiet(consumer, r.topic, r.partition, now):
            yield "lag_expected", 1, place
    for topic, found in groupby(known, lambda reading: reading.topic):
        readings = list(found)
        left = (r.retention_left for r in readings if r.retention_left is not None)
        yield "stalled_seconds", max(r.still_for for r in readings), (topic,)
        yield "arriving_records_per_second", _total(r.arriving for r in readings), (topic,)
        yield "committed_records_per_second", _total(r.leaving for r in readings), (topic,)
        yield "retention_left_seconds", min(left, default=None), (topic,)
        yield "lost_records", sum(r.lost for r in readings), (topic,)


def _total(rates: Iterable[float | None]) -> float | None:
    known = [rate for rate in rates if rate is not None]
    return sum(known) if known else None


def _unowned() -> GaugeMetricFamily:
    family = gauge("unowned_lag_records", "The lag of a group with no owner.", "cluster", "group")
    groups = Group.objects.filter(~IS_REGISTERED, is_listed=True)
    for cluster, name, lag, at in groups.values_list("cluster__name", "name", "lag", "sampled_at"):
        if lag is not None and is_recent(at):
            family.add_metric([cluster, name], lag)
    return family
