from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.models import Consumer
from controlplane.api import Input, Named, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer
from dlq.filters import REPLAYS, ReplayFilter, ReplayItemFilter
from dlq.models import DeadLetter, Replay, ReplayItem
from dlq.replay import plans
from dlq.replay.outcomes import tallies


class ReplaySerializer(serializers.ModelSerializer[Replay]):
    consumer = name_of()
    approval = ApprovalSerializer()
    outcomes = serializers.SerializerMethodField()
    obstacle = serializers.CharField(source="job.obstacle", default="")

    class Meta:
        model = Replay
        exclude = ["job", "key"]

    def get_outcomes(self, replay: Replay) -> dict[str, int]:
        return tallies([replay])[replay.pk]


class NewReplay(Input):
    consumer = Named(Consumer)
    reason = serializers.CharField(max_length=2000)
    dead_letters = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        allow_empty=False,
        max_length=10_000,
        help_text="Exactly these.",
    )
    filter = serializers.DictField(
        child=serializers.CharField(),
        required=False,
        help_text="All open dead letters that match these filters of `dead-letters/`.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("dead_letters" in attrs) == ("filter" in attrs):
            raise serializers.ValidationError("Give either `dead_letters` or `filter`.")
        if "filter" in attrs:
            return attrs
        ids = set(attrs.pop("dead_letters"))
        return {**attrs, "letters": DeadLetter.objects.filter(pk__in=ids), "expected": len(ids)}


class Replays(Resource[Replay]):
    queryset = REPLAYS
    serializer_class = ReplaySerializer
    filterset_class = ReplayFilter

    @extend_schema(request=NewReplay)
    def create(self, request: Request) -> Response:
        asked = NewReplay.read(request)
        if "filter" in asked:
            asked["letters"] = plans.matching(self.actor, asked["consumer"], asked.pop("filter"))
        return self.show(plans.ask(actor=self.actor, **asked), 201)


class ReplayItemSerializer(serializers.ModelSerializer[ReplayItem]):
    outcome = serializers.CharField(source="fate")

    class Meta:
        model = ReplayItem
        fields = ["id", "replay", "number", "dead_letter", "outcome"]


class ReplayItems(Resource[ReplayItem]):
    queryset = ReplayItem.objects.select_related("replay")
    serializer_class = ReplayItemSerializer
    filterset_class = ReplayItemFilter
