import django_filters
from django import forms

from consumers.registry.filters import OfConsumerFilter
from consumers.registry.models import Consumer
from consumers.reprocessing.models import Backfill, Plan, Reset

_JOINED = ("approval__requested_by", "approval__decided_by", "ended_by", "job")
_OF_CONSUMER = ("consumer__cluster", "consumer__approved", "consumer__team")

RESETS = Reset.objects.select_related(*_JOINED).prefetch_related(*_OF_CONSUMER)
BACKFILLS = Backfill.objects.select_related(*_JOINED).prefetch_related(*_OF_CONSUMER)


def live_plans(consumer: Consumer) -> list[Plan]:
    own = {"consumer": consumer, "ended_at": None}
    return [*RESETS.filter(**own), *BACKFILLS.filter(**own)]


class PlanFilter(OfConsumerFilter):
    live = django_filters.BooleanFilter(
        "ended_at",
        "isnull",
        label="State",
        widget=forms.Select(choices=[("", "Any"), ("true", "Live"), ("false", "Ended")]),
    )
