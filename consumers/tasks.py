from typing import Any

from django.db.models import Count, QuerySet
from django.utils import timezone

from consumers.models import Activity, Group, Instance, LagSample, Rebalance, Rollup, TimelineEvent
from consumers.telemetry.points import FINE_FOR, KEPT_FOR, roll_up
from controlplane.alerts.models import Alert, Notice
from controlplane.celery import app

MAX_ROWS = 10_000
"""For one consumer, of each kind that a crash loop multiplies."""


@app.task
def prune() -> None:
    """Rolls up old readings, then drops them. What people did stays in the history."""
    roll_up()
    day_ago, month_ago = timezone.now() - FINE_FOR, timezone.now() - KEPT_FOR
    LagSample.objects.filter(at__lt=day_ago).delete()
    Activity.objects.filter(at__lt=day_ago).delete()
    Group.objects.filter(is_listed=False, consumers=None).delete()
    Rollup.objects.filter(at__lt=month_ago).delete()
    Rebalance.objects.filter(began_at__lt=month_ago).delete()
    Instance.objects.filter(reported_at__lt=month_ago).delete()
    TimelineEvent.objects.filter(at__lt=month_ago).delete()
    Alert.objects.filter(resolved_at__lt=month_ago).delete()
    Notice.objects.filter(posted_at__lt=month_ago).delete()
    _keep_latest(Instance.objects.all(), "consumer", "-reported_at")
    _keep_latest(Rebalance.objects.all(), "group", "-began_at")
    _keep_latest(TimelineEvent.objects.exclude(instance=""), "consumer", "-at")


def _keep_latest(rows: QuerySet[Any], owner: str, order: str) -> None:
    crowded = rows.values(owner).annotate(rows=Count("pk")).filter(rows__gt=MAX_ROWS)
    for pk in crowded.values_list(owner, flat=True):
        surplus = rows.filter(**{owner: pk}).order_by(order)[MAX_ROWS:]
        rows.filter(pk__in=surplus.values("pk")).delete()
