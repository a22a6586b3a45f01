from datetime import timedelta

from django.utils import timezone

from consumers.models import Activity, Group, Instance, LagSample, TimelineEvent
from controlplane.alerts.models import Alert
from controlplane.celery import app


@app.task
def prune() -> None:
    """Drops old readings. What people did stays in the history."""
    day_ago, month_ago = (timezone.now() - timedelta(days=days) for days in (1, 30))
    LagSample.objects.filter(at__lt=day_ago).delete()
    Activity.objects.filter(at__lt=day_ago).delete()
    Group.objects.filter(is_listed=False, consumers=None).delete()
    Instance.objects.filter(reported_at__lt=month_ago).delete()
    TimelineEvent.objects.filter(at__lt=month_ago).delete()
    Alert.objects.filter(resolved_at__lt=month_ago).delete()
