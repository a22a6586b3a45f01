from rest_framework import serializers

from consumers.lag.models import Group
from consumers.lag.readings import Reading
from controlplane.api import name_of


class ReadingSerializer(serializers.Serializer[Reading]):
    topic = serializers.CharField()
    partition = serializers.IntegerField()
    owner = serializers.CharField(allow_null=True)
    committed = serializers.IntegerField(allow_null=True)
    end = serializers.IntegerField(allow_null=True)
    lag = serializers.IntegerField(allow_null=True)
    lag_seconds = serializers.IntegerField(source="waited", help_text="A lower bound.")


class GroupSerializer(serializers.ModelSerializer[Group]):
    cluster = name_of()
    consumer = name_of(allow_null=True, help_text="Null if it is unowned.")
    retries_for = name_of(source="parent", allow_null=True)
    retry_groups = serializers.ListField(source="hops.all", child=serializers.CharField())
    topics = serializers.ListField(child=serializers.CharField())
    members = serializers.ListField(child=serializers.CharField())
    partitions = ReadingSerializer(many=True, source="readings")

    class Meta:
        model = Group
        fields = [
            *("id", "name", "cluster", "consumer", "state", "members", "lag", "partitions"),
            *("topics", "retries_for", "retry_groups", "sampled_at", "is_fresh"),
        ]
