import django_filters
from django.db.models import QuerySet

from controlplane.accounts.models import User
from controlplane.audit.models import AuditEvent
from controlplane.forms import MomentInput


def events_for(actor: User) -> QuerySet[AuditEvent]:
    """Everyone sees what was done to consumers. The rest is for auditors and admins."""
    events = AuditEvent.objects.all()
    return events if actor.is_auditor or actor.is_admin else events.exclude(consumer="")


class AuditEventFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter()
    actor = django_filters.CharFilter()
    action = django_filters.CharFilter(lookup_expr="startswith", label="Action")
    since = django_filters.IsoDateTimeFilter("at", "gte", label="Since (UTC)", widget=MomentInput)
    until = django_filters.IsoDateTimeFilter("at", "lt", label="Until (UTC)", widget=MomentInput)

    class Meta:
        model = AuditEvent
        fields: list[str] = []
