import django_filters
from django.db.models import QuerySet

from controlplane.alerts.models import Alert

ALERTS = Alert.objects.select_related("team").prefetch_related("cluster")


class AlertFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(
        method="in_state",
        label="State",
        empty_label="Any",
        choices=[("firing", "Firing"), ("resolved", "Resolved")],
    )
    consumer = django_filters.CharFilter("consumer", label="Consumer")
    team = django_filters.CharFilter("team__name", label="Team")
    kind = django_filters.CharFilter("kind", label="Kind")

    def in_state(self, rows: QuerySet[Alert], _: str, state: str) -> QuerySet[Alert]:
        return rows.filter(resolved_at__isnull=state == "firing")
