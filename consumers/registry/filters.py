import django_filters
from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet

from consumers.registry.models import Consumer

CONSUMERS = Consumer.objects.select_related(
    "team", "group", "approved__approval", "latest__approval"
).prefetch_related("cluster")

IS_REGISTERED = Exists(Consumer.objects.filter(group=OuterRef("pk"), retired_at=None))
"""Said of a group."""

_SEARCHED = (
    *("name", "group__name", "team__name"),
    *(f"{r}__data__{key}" for r in ("approved", "latest") for key in ("topics", "description")),
)


class ConsumerFilter(django_filters.FilterSet):  # type: ignore[misc]
    search = django_filters.CharFilter(
        method="with_words",
        label="Search",
        max_length=200,
        widget=forms.TextInput({"placeholder": "Name, topic, group…"}),
    )
    consumer = django_filters.CharFilter("name", widget=forms.HiddenInput)
    team = django_filters.CharFilter("team__name", label="Team")
    cluster = django_filters.CharFilter("cluster__name", label="Cluster")
    show = django_filters.ChoiceFilter(
        method="showing",
        label="Show",
        empty_label="In use",
        choices=[(key, key.capitalize()) for key in ("drifted", "unapproved", "retired", "all")],
    )

    class Meta:
        model = Consumer
        fields: list[str] = []

    def filter_queryset(self, queryset: QuerySet[Consumer]) -> QuerySet[Consumer]:
        asked = self.form.cleaned_data
        if asked.get("show") not in ("retired", "all") and not asked.get("consumer"):
            queryset = queryset.filter(retired_at=None)
        return super().filter_queryset(queryset)  # type: ignore[no-any-return]

    def with_words(self, rows: QuerySet[Consumer], _: str, text: str) -> QuerySet[Consumer]:
        for word in text.split():
            found = {f"{field}__icontains": word for field in _SEARCHED}
            rows = rows.filter(Q(_connector=Q.OR, **found))
        return rows

    def showing(self, rows: QuerySet[Consumer], _: str, which: str) -> QuerySet[Consumer]:
        choices = {"drifted": ~Q(drift=[]), "unapproved": Q(approved=None)}
        return rows.filter({**choices, "retired": ~Q(retired_at=None), "all": Q()}[which])


class OfConsumerFilter(django_filters.FilterSet):  # type: ignore[misc]
    """The base of every list whose rows belong to a consumer."""

    consumer = django_filters.CharFilter("consumer__name", label="Consumer")
