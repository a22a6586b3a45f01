from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from dlq.filters import DeadLetterFilter
from dlq.models import DeadLetter, FailureGroup, Tally
from dlq.privacy.staleness import rebuilding

FAILURE_GROUPS = (
    FailureGroup.objects.filter(total__gt=0)
    .select_related("assignee")
    .prefetch_related("consumer__cluster", "consumer__team", "consumer__approved")
)

OF_THE_GROUP = {
    "consumer": "consumer__name",
    "team": "consumer__team__name",
    "group": "pk",
    "error_class": "error_class__icontains",
}
"""These hold for all of a group's dead letters, or for none."""


class FailureGroupFilter(DeadLetterFilter):
    """The groups that have a dead letter which matches."""

    class Meta:
        model = FailureGroup
        fields: list[str] = []

    def filter_queryset(self, groups: QuerySet[FailureGroup]) -> QuerySet[FailureGroup]:
        given = self.given
        own = {lookup: given.pop(name) for name, lookup in OF_THE_GROUP.items() if name in given}
        signs = [sign for name, value in given.items() if (sign := _sign(name, value))]
        groups = groups.filter(*signs, **own)
        if len(given) == len(signs) <= 1:
            return groups
        letters = super().filter_queryset(DeadLetter.objects.all())
        return groups.filter(Exists(letters.filter(group=OuterRef("pk"))))


def _sign(name: str, value: Any) -> Q | None:
    """How a group's own row shows that some dead letter of it meets this one filter."""
    match name, value:
        case "state", DeadLetter.State.OPEN:
            return Q(open__gt=0)
        case "event_type", _ if not rebuilding().exists():  # Tallies follow the masks only later.
            tally = Tally.objects.filter(facet=Tally.Facet.EVENT_TYPE, value=value)
            return Q(Exists(tally.filter(group=OuterRef("pk"))))
        case "since", _:
            return Q(last_seen__gte=value)
        case "until", _:
            return Q(first_seen__lt=value)
    return None
