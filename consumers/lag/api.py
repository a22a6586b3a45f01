from typing import Any

import django_filters
from rest_framework import serializers

from consumers.lag.models import Group, Move, Rebalance
from consumers.lag.readings import Reading
from controlplane.api import Resource, name_of


class ReadingSerializer(serializers.Serializer[Reading]):
    topic = serializers.CharField()
    partition = serializers.IntegerField()
    owner = serializers.CharField(allow_null=True)
    committed = serializers.IntegerField(allow_null=True)
    end = serializers.IntegerField(allow_null=True)
    lag = serializers.IntegerField(allow_null=True)
    start = serializers.IntegerField(allow_null=True)
    lag_seconds = serializers.IntegerField(source="waited", allow_null=True)
    is_lower_bound = serializers.BooleanField(help_text="Whether `lag_seconds` may be far more.")
    arriving = serializers.FloatField(allow_null=True, help_text="Records a second.")
    leaving = serializers.FloatField(allow_null=True, help_text="Records a second.")
    catch_up_seconds = serializers.IntegerField(source="catch_up", allow_null=True)
    still_seconds = serializers.IntegerField(source="still_for")
    retention_seconds_left = serializers.IntegerField(source="retention_left", allow_null=True)
    lost = serializers.IntegerField(help_text="Deleted before they were read.")
    hidden = serializers.IntegerField(help_text="Behind an open transaction.")

    def to_representation(self, instance: Reading) -> dict[str, Any]:
        return _with_unknown_age(super().to_representation(instance))


def _with_unknown_age(shown: dict[str, Any]) -> dict[str, Any]:
    return shown if shown["lag"] is not None else {**shown, "lag_seconds": None}


class GroupSerializer(serializers.ModelSerializer[Group]):
    cluster = name_of()
    consumer = name_of(allow_null=True, help_text="Null if it is unowned.")
    retries_for = name_of(source="parent", allow_null=True)
    retry_groups = serializers.ListField(source="hops.all", child=serializers.CharField())
    topics = serializers.ListField(child=serializers.CharField())
    members = serializers.ListField(child=serializers.CharField())
    partitions = ReadingSerializer(many=True, source="readings")
    lag_seconds = serializers.IntegerField(source="waited", allow_null=True)
    catch_up_seconds = serializers.IntegerField(source="catch_up", allow_null=True)
    retention_seconds_left = serializers.IntegerField(source="retention_left", allow_null=True)

    class Meta:
        model = Group
        fields = [
            *("id", "name", "cluster", "consumer", "state", "members", "lag", "partitions"),
            *("topics", "retries_for", "retry_groups", "sampled_at", "is_fresh"),
            *("lag_seconds", "catch_up_seconds", "retention_seconds_left", "rebalances"),
        ]

    def to_representation(self, instance: Group) -> dict[str, Any]:
        return _with_unknown_age(super().to_representation(instance))


class MoveSerializer(serializers.Serializer[Move]):
    topic = serializers.CharField()
    partition = serializers.IntegerField()
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField(allow_null=True)


class RebalanceSerializer(serializers.ModelSerializer[Rebalance]):
    group = name_of()
    seconds = serializers.FloatField(allow_null=True)
    moves = MoveSerializer(many=True)

    class Meta:
        model = Rebalance
        fields = ["id", "group", "began_at", "ended_at", "seconds", "members", "moves"]


class RebalanceFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter("group__consumers__name")


class Rebalances(Resource[Rebalance]):
    queryset = Rebalance.objects.select_related("group").defer("group__partitions", "group__trend")
    serializer_class = RebalanceSerializer
    filterset_class = RebalanceFilter
