from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.registry.filters import OfConsumerFilter
from consumers.registry.models import Consumer
from consumers.skips import services
from consumers.skips.models import Skip
from controlplane.api import Input, Named, Resource, name_of


class SkipSerializer(serializers.ModelSerializer[Skip]):
    consumer = name_of()
    asked_by = name_of()

    class Meta:
        model = Skip
        fields = "__all__"


class NewSkip(Input):
    consumer = Named(Consumer)
    topic = serializers.CharField(max_length=255)
    partition = serializers.IntegerField(min_value=0)
    offset = serializers.IntegerField(min_value=0)
    reason = serializers.CharField(max_length=2000)


class Skips(Resource[Skip]):
    queryset = Skip.objects.select_related("consumer", "asked_by")
    serializer_class = SkipSerializer
    filterset_class = OfConsumerFilter

    @extend_schema(request=NewSkip)
    def create(self, request: Request) -> Response:
        """For the record of a `stopped`, `retrying`, `stuck` or `gap` problem. One that has failed
        gets one more try, then goes to the dead-letter topic; one whose handler hangs goes there
        at once. At a gap, the events that it waits for are given up."""
        return self.show(services.skip(actor=self.actor, **NewSkip.read(request)), 201)
