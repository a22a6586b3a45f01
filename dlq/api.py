from functools import cached_property
from typing import Any

from django_filters.utils import translate_validation
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.registry.filters import OfConsumerFilter
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.api import Resource, name_of
from dlq import originals
from dlq.filters import DEAD_LETTERS, DeadLetterFilter
from dlq.groups import counts
from dlq.ingest.models import Loss
from dlq.lists import COLUMNS, slices_of
from dlq.models import DeadLetter
from dlq.privacy.api import ContentSerializer, Revealing
from dlq.privacy.content import content_of, glances_of
from dlq.records import Glance

_PRIVATE = "Null if you may not see payloads, or it is purged."


class DeadLetterSerializer(serializers.ModelSerializer[DeadLetter]):
    consumer = name_of()
    assignee = name_of(allow_null=True)
    event_type = serializers.CharField(source="shown_event_type")
    key = serializers.SerializerMethodField(help_text=f"Its beginning, as text. {_PRIVATE}")
    error_message = serializers.SerializerMethodField(help_text=f"Its beginning. {_PRIVATE}")

    class Meta:
        model = DeadLetter
        fields = [
            *("id", "consumer", "state", "group", "assignee", "failed_at", "closed_at"),
            *("purged_at", "key", "event_type", "error_class", "error_message", "reason"),
            *("attempts", "origin_topic", "origin_partition", "origin_offset", "topic", "topic_id"),
            *("partition", "offset", "format", "source", "is_whole", "size"),
        ]

    def get_key(self, letter: DeadLetter) -> str | None:
        glance = self._glances.get(letter)
        return glance.key if glance else None

    def get_error_message(self, letter: DeadLetter) -> str | None:
        glance = self._glances.get(letter)
        return glance.error_message if glance else None

    @cached_property
    def _glances(self) -> dict[DeadLetter, Glance]:
        """For the whole page at once."""
        shown: Any = self.root.instance
        return glances_of(self._actor, shown if self.parent else [shown])

    @property
    def _actor(self) -> User:
        return actor_of(self.context["request"])


class DeadLetterDetailSerializer(DeadLetterSerializer):
    content = serializers.SerializerMethodField(help_text=_PRIVATE)
    unfit = serializers.SerializerMethodField(help_text="Why its record cannot be replayed.")

    class Meta(DeadLetterSerializer.Meta):
        fields = [*DeadLetterSerializer.Meta.fields, "unfit", "content"]

    def get_unfit(self, letter: DeadLetter) -> str | None:
        return originals.unfit(letter)

    @extend_schema_field(ContentSerializer(allow_null=True))
    def get_content(self, letter: DeadLetter) -> Any:
        content = content_of(self._actor, letter)
        return content and ContentSerializer(content).data


class CountSerializer(serializers.Serializer[counts.Count]):
    count = serializers.IntegerField(source="number")
    is_exact = serializers.BooleanField(help_text="False if there are more.")


class Cut(serializers.Serializer[Any]):
    by = serializers.ChoiceField(list(COLUMNS), default="event-type")


class SliceSerializer(serializers.Serializer[Any]):
    value = serializers.CharField(allow_null=True, help_text="Null for those that have none.")
    count = serializers.IntegerField()
    newest = serializers.IntegerField(source="newest.pk")
    filter = serializers.DictField(
        child=serializers.CharField(), allow_null=True, help_text="Add these to list them."
    )


class BreakdownSerializer(serializers.Serializer[Any]):
    results = SliceSerializer(many=True)
    is_sample = serializers.BooleanField(help_text=f"Only the newest {counts.CAP:,} were counted.")


class DeadLetters(Revealing):
    """Records that a consumer gave up on."""

    queryset = DEAD_LETTERS
    filterset_class = DeadLetterFilter

    def get_serializer_class(self) -> type[DeadLetterSerializer]:
        return DeadLetterDetailSerializer if self.detail else DeadLetterSerializer

    @extend_schema(responses=CountSerializer, filters=True)
    @action(detail=False)
    def count(self, request: Request) -> Response:
        filters = DeadLetterFilter(request.query_params, DEAD_LETTERS, actor=self.actor)
        if not filters.is_valid():
            raise translate_validation(filters.errors)
        return Response(CountSerializer(filters.count()).data)

    @extend_schema(parameters=[Cut], responses=BreakdownSerializer, filters=True)
    @action(detail=False)
    def breakdown(self, request: Request) -> Response:
        """The event types, keys or partitions that most of the matching dead letters have."""
        cut = Cut(data=request.query_params)
        cut.is_valid(raise_exception=True)
        letters = self.filter_queryset(self.get_queryset())
        slices, is_sample = slices_of(self.actor, letters, COLUMNS[cut.validated_data["by"]])
        return Response(BreakdownSerializer({"results": slices, "is_sample": is_sample}).data)


class LossSerializer(serializers.ModelSerializer[Loss]):
    consumer = name_of()

    class Meta:
        model = Loss
        fields = "__all__"


class Losses(Resource[Loss]):
    """Dead letters that Kafka's retention removed before Towpath read them."""

    queryset = Loss.objects.select_related("consumer")
    serializer_class = LossSerializer
    filterset_class = OfConsumerFilter
