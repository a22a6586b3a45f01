import django_filters
from django import forms

from consumers.registry.filters import OfConsumerFilter
from controlplane.forms import MomentInput
from dlq.models import DeadLetter, Replay

DEAD_LETTERS = DeadLetter.objects.defer("sealed_record").prefetch_related(
    "consumer__cluster", "consumer__team", "consumer__approved"
)
REPLAYS = Replay.objects.select_related(
    "job", "approval__requested_by", "approval__decided_by", "approval__team"
).prefetch_related("consumer__cluster", "approval__cluster")


class IdFilter(django_filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField


class IdsFilter(django_filters.BaseInFilter, IdFilter):  # type: ignore[misc]
    pass


class DeadLetterFilter(OfConsumerFilter):
    """Chooses dead letters for a list and for a replay alike."""

    state = django_filters.ChoiceFilter(choices=DeadLetter.State.choices, empty_label="Any")
    error_class = django_filters.CharFilter(lookup_expr="icontains", label="Exception")
    event_type = django_filters.CharFilter(label="Event type")
    since = django_filters.IsoDateTimeFilter(
        "failed_at", "gte", label="Since (UTC)", widget=MomentInput
    )
    ids = IdsFilter("id", help_text="Ids, with commas between them.", widget=forms.HiddenInput)

    class Meta:
        model = DeadLetter
        fields: list[str] = []


class ReplayFilter(OfConsumerFilter):
    state = django_filters.ChoiceFilter(choices=Replay.State.choices, empty_label="Any")


class ReplayItemFilter(django_filters.FilterSet):  # type: ignore[misc]
    replay = IdFilter("replay_id")
    dead_letter = IdFilter("dead_letter_id")
    outcome = django_filters.CharFilter()
