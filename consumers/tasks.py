from datetime import timedelta

from django.utils import timezone

from consumers.models import Activity, Instance, LagSample, TimelineEvent
from controlplane.celery import app


@app.task
def prune() -> None:
    """Drops old readings. What people did stays in the history."""
    day_ago, month_ago = (timezone.now() - timedelta(days=days) for days in (1, 30))
    LagSample.objects.filter(at__lt=day_ago).delete()
    Activity.objects.filter(at__lt=day_ago).delete()
    Instance.objects.filter(reported_at__lt=month_ago).delete()
    TimelineEvent.objects.filter(at__lt=month_ago).delete()
