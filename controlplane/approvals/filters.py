import django_filters
from django.conf import settings
from django.db.models import Prefetch, QuerySet

from controlplane.accounts.authentication import actor_of
from controlplane.approvals import inbox
from controlplane.approvals.models import Approval, Consent

CONSENTS = Consent.objects.select_related("team", "decided_by")
APPROVALS = (
    Approval.objects.select_related(
        "cluster", "team", "requested_by", "decided_by", "review__reviewed_by"
    )
    .prefetch_related(Prefetch("consents", CONSENTS))
    .defer("cluster__topics")
)


class ApprovalFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter()
    state = django_filters.ChoiceFilter(choices=Approval.State.choices, empty_label="Any")
    kind = django_filters.ChoiceFilter(
        choices=[(kind, kind.capitalize()) for kind in settings.TOWPATH_APPROVAL_SUBJECTS],
        empty_label="Any",
    )
    only = django_filters.ChoiceFilter(
        label="Show",
        method="narrow",
        choices=[
            ("mine", "Waiting for me"),
            ("break-glass", "Break-glass"),
            ("unreviewed", "Unreviewed break-glass"),
        ],
        empty_label="All",
    )

    class Meta:
        model = Approval
        fields: list[str] = []

    def narrow(self, rows: QuerySet[Approval], name: str, value: str) -> QuerySet[Approval]:
        if value == "mine":
            return rows.filter(pk__in=inbox.waiting_for(actor_of(self.request)))
        if value == "unreviewed":
            return rows.filter(inbox.UNREVIEWED)
        return rows.filter(broke_glass=True)


class ConsentFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter("approval__consumer")
    team = django_filters.CharFilter("team__name")
    state = django_filters.ChoiceFilter(choices=Consent.State.choices)

    class Meta:
        model = Consent
        fields: list[str] = []
