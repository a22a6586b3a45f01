from rest_framework import serializers

from consumers.lag.models import Group
from consumers.lag.readings import Reading
from consumers.registry.filters import OfConsumerFilter
from controlplane.api import Resource, name_of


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
    consumer = name_of()
    members = serializers.ListField(child=serializers.CharField())
    partitions = ReadingSerializer(many=True, source="readings")

    class Meta:
        model = Group
        fields = [
            *("id", "name", "cluster", "consumer", "state", "members", "lag", "partitions"),
            *("sampled_at", "is_fresh"),
        ]


class Groups(Resource[Group]):
    queryset = Group.objects.exclude(consumers=None).prefetch_related("cluster")
    serializer_class = GroupSerializer
    filterset_class = OfConsumerFilter
