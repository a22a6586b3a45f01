import django_filters
from django import forms

from consumers.registry.models import Consumer

CONSUMERS = Consumer.objects.select_related(
    "team", "group", "approved__approval", "latest__approval"
).prefetch_related("cluster")


class ConsumerFilter(django_filters.FilterSet):  # type: ignore[misc]
    search = django_filters.CharFilter("name", "icontains", label="Name")
    consumer = django_filters.CharFilter("name", widget=forms.HiddenInput)
    team = django_filters.CharFilter("team__name", label="Team")
    cluster = django_filters.CharFilter("cluster__name", label="Cluster")

    class Meta:
        model = Consumer
        fields: list[str] = []


class OfConsumerFilter(django_filters.FilterSet):  # type: ignore[misc]
    """The base of every list whose rows belong to a consumer."""

    consumer = django_filters.CharFilter("consumer__name", label="Consumer")
