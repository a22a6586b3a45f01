from collections.abc import Iterator

from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily

from controlplane.alerts.models import Alert, Delivery
from controlplane.alerts.vigil import quiet_duties
from controlplane.clusters.models import Cluster
from controlplane.metrics import gauge


def collect() -> Iterator[GaugeMetricFamily]:
    labels = ("cluster", "consumer", "team", "kind", "key", "urgent", "state")
    firing = gauge("alert_firing", "1 for each alert that has not resolved.", *labels)
    rows = Alert.objects.filter(resolved_at=None).select_related("team", "cluster")
    for alert in rows.defer("cluster__topics"):
        about = [alert.cluster.name, alert.consumer, str(alert.team or ""), alert.kind, alert.key]
        answered = "acknowledged" if alert.acknowledged_at else "unanswered"
        state = "silenced" if alert.is_silenced else answered
        firing.add_metric([*about, str(alert.nature.is_urgent).lower(), state], 1)
    yield firing

    quiet = gauge("watcher_quiet_duties", "Duties of the watcher that are overdue.", "cluster")
    duties = quiet_duties()
    for pk, name in Cluster.objects.values_list("pk", "name"):
        quiet.add_metric([name], len(duties.get(pk, [])))
    yield quiet

    owed = Delivery.objects.filter(delivered_at=None).aggregate(
        number=Count("pk"), oldest=Min("created_at")
    )
    now = timezone.now()
    waiting = gauge("notifications_waiting", "Notifications that are not yet delivered.")
    waiting.add_metric([], owed["number"])
    delay = gauge("notification_delay_seconds", "How long the oldest of those has waited.")
    delay.add_metric([], (now - (owed["oldest"] or now)).total_seconds())
    yield from (waiting, delay)
