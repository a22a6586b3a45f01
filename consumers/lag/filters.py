import django_filters
from django import forms
from django.db.models import OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from consumers.lag.models import Group
from consumers.registry.filters import IS_REGISTERED
from consumers.registry.models import Consumer


def _consumer_of(group: str) -> Subquery:
    return Subquery(Consumer.objects.filter(group=OuterRef(group), retired_at=None).values("name"))


HOPS = Group.objects.filter(~IS_REGISTERED, is_listed=True).order_by("name")
GROUPS = (
    Group.objects.filter(IS_REGISTERED | Q(is_listed=True))
    .annotate(consumer=Coalesce(_consumer_of("pk"), _consumer_of("parent")))
    .select_related("parent")
    .prefetch_related("cluster", Prefetch("hops", HOPS))
)
UNOWNED = Q(consumer__isnull=True, parent=None, is_listed=True)
"""For `GROUPS`. A retry group is adopted with its parent, not by itself."""


class UnownedFilter(django_filters.FilterSet):  # type: ignore[misc]
    search = django_filters.CharFilter(method="containing", label="Group or topic", max_length=255)
    cluster = django_filters.CharFilter("cluster__name", label="Cluster")

    def containing(self, rows: QuerySet[Group], _: str, text: str) -> QuerySet[Group]:
        fields = ("name", "committed_topics", "assigned_topics")
        return rows.filter(Q(_connector=Q.OR, **{f"{name}__icontains": text for name in fields}))


class GroupFilter(UnownedFilter):
    consumer = django_filters.CharFilter("consumer")
    unowned = django_filters.BooleanFilter(method="with_no_owner", widget=forms.NullBooleanSelect)

    def with_no_owner(self, rows: QuerySet[Group], _: str, wanted: bool) -> QuerySet[Group]:
        return rows.filter(UNOWNED if wanted else Q(consumer__isnull=False))
