"""Accepts a report. One that comes twice or late counts nothing."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from consumers.lag import rebalances
from consumers.registry.models import Consumer
from consumers.telemetry.history import HISTOGRAMS
from consumers.telemetry.models import Instance
from consumers.timeline import TimelineEvent
from towpath.wire.report import Report

_COUNTERS = (
    *("records_received", "records_processed", "retries", "downstream_errors"),
    *("dead_letters", "commits", "rebalances"),
)
_MAX_COUNT = 2**63 - 1
_MAX_REBALANCES = 50
_MAX_AGE = timedelta(days=30)


# A fleet sends hundreds of reports a second, and building these two statements through the ORM
# would cost more than all the rest.
_LOCK = """
    SELECT instance.* FROM consumers_instance AS instance
    WHERE consumer_id = (SELECT id FROM consumers_consumer WHERE name = %s) AND name = %s
    FOR NO KEY UPDATE
"""
_STORE = """
    WITH instance AS (
        UPDATE consumers_instance SET encoded_report = %s, reported_at = %s, last_event = %s
        WHERE id = %s RETURNING consumer_id, id, reported_at
    )
    INSERT INTO consumers_activity (consumer_id, instance_id, at, {columns})
    SELECT *, {values} FROM instance
"""


@transaction.atomic
def accept(report: Report) -> None:
    kept = msgspec.json.encode(msgspec.structs.replace(report, events=[], outcomes=[]))
    instance, created = _locked_instance(report, kept)
    previous = _before_start(report) if created else instance.report
    if report.sequence <= previous.sequence:
        return
    # Its other columns are loaded if they are asked for, and for most reports they are not.
    consumer = Consumer.from_db(connection.alias, ["id"], [instance.consumer_id])
    instance.encoded_report, instance.reported_at = kept, timezone.now()
    _note_events(consumer, instance, report)
    if created:
        _note_deploy(consumer, instance, report)
    _store(instance, _difference(previous, report))
    for path in settings.TOWPATH_REPORT_READERS:
        import_string(path)(consumer, report)


def _locked_instance(report: Report, kept: bytes) -> tuple[Instance, bool]:
    for instance in Instance.objects.raw(_LOCK, [report.consumer, report.instance]):
        return instance, False
    return Instance.objects.select_for_update().get_or_create(
        consumer=Consumer.objects.get(name=report.consumer),
        name=report.instance,
        defaults={"encoded_report": kept},
    )


def _store(instance: Instance, activity: dict[str, Any]) -> None:
    statement = _STORE.format(columns=", ".join(activity), values=", ".join(["%s"] * len(activity)))
    own: list[Any] = [
        instance.encoded_report,
        instance.reported_at,
        instance.last_event,
        instance.pk,
    ]
    with connection.cursor() as cursor:
        cursor.execute(statement, [*own, *activity.values()])


def _before_start(report: Report) -> Report:
    return msgspec.structs.replace(
        report, sequence=-1, sent_at=report.started_at, counters=[], histograms=[]
    )


def _difference(before: Report, after: Report) -> dict[str, Any]:
    return {
        "seconds": max(0, (after.sent_at - before.sent_at).total_seconds()),
        "handler_time": max(0, _handler_time(after) - _handler_time(before)),
        "failed_commits": _rise(_failed_commits(before), _failed_commits(after)),
        **{name: _rise(before.total(name), after.total(name)) for name in _COUNTERS},
        **{n: list(map(_rise, before.buckets(n), after.buckets(n))) for n in HISTOGRAMS},
    }


def _rise(before: int, after: int) -> int:
    return min(max(0, after - before), _MAX_COUNT)


def _handler_time(report: Report) -> float:
    return min(sum(h.sum for h in report.histograms if h.name == "handler_seconds"), _MAX_COUNT)


def _failed_commits(report: Report) -> int:
    commits = (counter for counter in report.counters if counter.name == "commits")
    return sum(counter.value for counter in commits if counter.labels.get("status") == "failed")


def _moment(instance: Instance, report: Report, at: datetime) -> datetime:
    """An age is measured on the instance's clock, which need not agree with ours."""
    return instance.reported_at - min(abs(report.sent_at - at), _MAX_AGE)


def _note_events(consumer: Consumer, instance: Instance, report: Report) -> None:
    events = [event for event in report.events if event.number > instance.last_event]
    if not events:
        return
    TimelineEvent.objects.bulk_create(
        TimelineEvent(
            consumer=consumer,
            at=_moment(instance, report, event.at),
            kind=event.kind,
            summary=event.summary,
            instance=instance.name,
        )
        for event in events
    )
    for event in [event for event in events if event.kind == "assigned"][-_MAX_REBALANCES:]:
        at = _moment(instance, report, event.at)
        rebalances.note_reported(consumer.group_id, at, event.seconds)
    instance.last_event = max(event.number for event in events)


def _note_deploy(consumer: Consumer, instance: Instance, report: Report) -> None:
    """Notes the first instance of an application version that the one before it did not run."""
    last = Instance.objects.filter(consumer=consumer, pk__lt=instance.pk).order_by("pk").last()
    if last and report.app_version and report.app_version != last.report.app_version:
        TimelineEvent.objects.create(
            consumer=consumer,
            at=_moment(instance, report, report.started_at),
            kind="deploy",
            summary=f"Version {report.app_version} began to run.",
            instance=instance.name,
        )
