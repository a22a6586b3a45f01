import django_filters
from django.conf import settings

from controlplane.approvals.models import Approval

APPROVALS = Approval.objects.select_related("cluster", "team", "requested_by", "decided_by").defer(
    "cluster__topics"
)


class ApprovalFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter()
    state = django_filters.ChoiceFilter(choices=Approval.State.choices, empty_label="Any")
    kind = django_filters.ChoiceFilter(
        choices=[(kind, kind.capitalize()) for kind in settings.TOWPATH_APPROVAL_SUBJECTS],
        empty_label="Any",
    )

    class Meta:
        model = Approval
        fields: list[str] = []
