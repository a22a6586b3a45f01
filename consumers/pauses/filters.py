import django_filters
from django import forms

from consumers.pauses.models import Pause
from consumers.registry.filters import OfConsumerFilter

PAUSES = Pause.objects.select_related("owner", "asked_by", "ended_by").prefetch_related(
    "consumer__cluster", "consumer__approved", "consumer__group", "consumer__team"
)


class PauseFilter(OfConsumerFilter):
    active = django_filters.BooleanFilter(
        "ended_at",
        "isnull",
        label="State",
        widget=forms.Select(choices=[("", "Any"), ("true", "Active"), ("false", "Ended")]),
    )
