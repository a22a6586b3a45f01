"""The watcher's duty that keeps each consumer's baseline, and notes each new cause."""

from collections import Counter
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from consumers.diagnosis.causes import diagnose
from consumers.diagnosis.current import baseline_of, diagnosis_of, symptoms_of
from consumers.diagnosis.models import Baseline
from consumers.lag.models import Group
from consumers.registry.filters import CONSUMERS
from consumers.registry.models import Consumer
from consumers.status import status_of, with_readings
from consumers.telemetry.history import Totals, totals
from consumers.timeline import TimelineEvent
from controlplane.watcher import Duty

_WINDOW = timedelta(seconds=20)
_CALM_SECONDS = 3
_SAMPLES = 60
_QUICK_SAMPLES = 6
_SAMPLE_SECONDS = 60
_LASTING = ("paused", "catching-up", "unclear")
"""These are on the timeline already, or say too little to be worth a line."""


class Learner(Duty):
    interval = 3

    def step(self) -> None:
        now = timezone.now()
        consumers = list(with_readings(CONSUMERS.filter(cluster=self.cluster, retired_at=None)))
        recent, retrying = totals(consumers, now - _WINDOW), self._retrying()
        events = []
        for consumer in consumers:
            consumer.baseline = baseline = baseline_of(consumer)
            baseline.at = now
            baseline.rates = _rates(recent.get(consumer.pk))
            baseline.rates["retrying"] = retrying[consumer.group_id]
            _note_changes(consumer, baseline, now)
            _sample(consumer, baseline, now)
            baseline.state = status_of(consumer).state
            found = diagnosis_of(consumer)
            cause, before = found.cause if found else "", baseline.cause
            if cause not in _LASTING:
                baseline.cause = cause
            if found and baseline.cause != before and not found.is_reported:
                events.append(
                    TimelineEvent(consumer=consumer, kind="diagnosis", summary=found.sentence)
                )
        fields = [field.name for field in Baseline._meta.fields if not field.primary_key]
        with transaction.atomic():
            Baseline.objects.bulk_create(
                [consumer.baseline for consumer in consumers],
                batch_size=200,
                update_conflicts=True,
                unique_fields=["pk"],
                update_fields=fields,
            )
            TimelineEvent.objects.bulk_create(events)

    def _retrying(self) -> Counter[int]:
        """What comes to the retry topics of each group that has groups for them, as Spring's do."""
        rates: Counter[int] = Counter()
        for hop in Group.objects.filter(cluster=self.cluster, parent__isnull=False):
            if hop.parent_id and hop.is_fresh and not hop.name.endswith("-dlt"):
                rates[hop.parent_id] += round(sum(r.arriving or 0 for r in hop.readings))
        return rates


def _rates(recent: Totals | None) -> dict[str, float | None]:
    if recent is None or not recent.seconds:
        return {}
    calls = sum(recent.handler_seconds)
    return {
        "settled": recent.records_processed / recent.seconds,
        "retries": recent.retries / recent.seconds,
        "outages": recent.downstream_errors / recent.seconds,
        "failed_commits": recent.failed_commits,
        "busy": recent.handler_time / recent.seconds,
        "handler_ms": recent.handler_time / calls * 1000 if calls else None,
    }


def _note_changes(consumer: Consumer, baseline: Baseline, now: datetime) -> None:
    reports = [instance.report for instance in consumer.instances.all() if instance.is_live]
    if not reports:
        return
    versions = sorted({report.app_version for report in reports if report.app_version})
    revision = max(report.revision for report in reports)
    if baseline.revision is not None:
        changes = [f"version {version}" for version in versions if version not in baseline.versions]
        changes += [f"revision {revision}"] * (revision != baseline.revision)
        if changes:
            baseline.change, baseline.changed_at = " and ".join(changes[:3]), now
    baseline.versions, baseline.revision = versions, revision


def _sample(consumer: Consumer, baseline: Baseline, now: datetime) -> None:
    """Only a consumer that keeps up shows what is usual for it. The first samples come quickly,
    and the rest cover about an hour."""
    symptoms = symptoms_of(consumer)
    found, readings = diagnose(symptoms), symptoms.readings
    is_troubled = found is not None and found.cause != "idle-members"
    calm = max(_CALM_SECONDS, symptoms.limit / 10)
    if is_troubled or not readings or any(reading.waited > calm for reading in readings):
        return
    baseline.calm_at, usual = now, baseline.usual
    is_due = len(usual) < _QUICK_SAMPLES or now.timestamp() - usual[-1][0] >= _SAMPLE_SECONDS
    if is_due and symptoms.members and all(reading.arriving is not None for reading in readings):
        handler_ms = symptoms.work.handler_ms if symptoms.work else None
        baseline.usual = [*usual, [now.timestamp(), symptoms.arriving, handler_ms]][-_SAMPLES:]
