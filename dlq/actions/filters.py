import django_filters
from django.db.models import Q, QuerySet

from dlq.models import Action, ActionBatch

ACTIONS = Action.objects.select_related("actor", "assignee", "job")


class ActionFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter(method="of_consumer", label="Consumer")
    actor = django_filters.CharFilter("actor__username", label="Asked by")
    verb = django_filters.ChoiceFilter(
        choices=Action.Verb.choices, label="Action", empty_label="Any"
    )
    state = django_filters.ChoiceFilter(
        choices=Action.State.choices, label="State", empty_label="Any"
    )

    def of_consumer(self, actions: QuerySet[Action], _: str, name: str) -> QuerySet[Action]:
        batches = ActionBatch.objects.filter(consumer__name=name)
        return actions.filter(Q(group__consumer__name=name) | Q(pk__in=batches.values("action")))
