import django_filters
from django.db.models import Count, Max, Prefetch, Q, QuerySet

from controlplane.alerts.kinds import KINDS
from controlplane.alerts.models import Alert, Channel, Delivery

ALERTS = Alert.objects.select_related(
    "team", "person", "acknowledged_by", "silenced_by"
).prefetch_related("cluster")
DELIVERIES = Delivery.objects.select_related("channel__team", "channel__person", "job", "alert")
CHANNELS = (
    Channel.objects.select_related("team", "person")
    .annotate(
        undelivered=Count("deliveries", filter=Q(deliveries__delivered_at=None)),
        delivered_at=Max("deliveries__delivered_at"),
    )
    .prefetch_related(
        Prefetch(
            "deliveries",
            Delivery.objects.filter(delivered_at=None, job__failures__gt=0).select_related("job"),
            to_attr="retried",
        )
    )
)


class AlertFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(
        method="in_state",
        label="State",
        empty_label="Any",
        choices=[("firing", "Firing"), ("resolved", "Resolved")],
    )
    consumer = django_filters.CharFilter("consumer", label="Consumer")
    team = django_filters.CharFilter("team__name", label="Team")
    kind = django_filters.ChoiceFilter(
        "kind",
        label="Kind",
        empty_label="Any",
        choices=[(name, kind.title) for name, kind in KINDS.items()],
    )

    def in_state(self, rows: QuerySet[Alert], _: str, state: str) -> QuerySet[Alert]:
        return rows.filter(resolved_at__isnull=state == "firing")


class ChannelFilter(django_filters.FilterSet):  # type: ignore[misc]
    team = django_filters.CharFilter("team__name")


class DeliveryFilter(django_filters.FilterSet):  # type: ignore[misc]
    alert = django_filters.NumberFilter("alert")
    channel = django_filters.NumberFilter("channel")
    consumer = django_filters.CharFilter("alert__consumer")
