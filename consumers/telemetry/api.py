from typing import Any

from django.core.exceptions import PermissionDenied
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.registry.filters import OfConsumerFilter
from consumers.telemetry.charts import Charts, Mark
from consumers.telemetry.models import Instance
from consumers.telemetry.problems import Trouble
from consumers.telemetry.reports import accept
from consumers.timeline import TimelineEvent
from controlplane.accounts.authentication import ConsumerToken
from controlplane.accounts.models import Token
from controlplane.api import Resource, name_of
from controlplane.parsing import read_json
from towpath.wire.report import Report


class HasToken(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.auth is not None


class Reports(viewsets.ViewSet):
    authentication_classes = [ConsumerToken]
    permission_classes = [HasToken]

    @extend_schema(request=OpenApiTypes.OBJECT, responses={204: None})
    def create(self, request: Request) -> Response:
        """An instance's report, with its consumer's token."""
        assert isinstance(request.auth, Token)
        report: Report = read_json(request.stream, Report)
        if report.consumer != request.auth.consumer:
            raise PermissionDenied(f"This token reports only for {request.auth.consumer}.")
        accept(report)
        return Response(status=204)


class ProblemSerializer(serializers.Serializer[Trouble]):
    kind = serializers.CharField(source="problem.kind")
    summary = serializers.CharField(source="problem.summary")
    since = serializers.DateTimeField(source="problem.since")
    topic = serializers.CharField(source="problem.topic", allow_null=True)
    partition = serializers.IntegerField(source="problem.partition", allow_null=True)
    offset = serializers.IntegerField(source="problem.offset", allow_null=True)
    instances = serializers.ListField(child=serializers.CharField())


class InstanceSerializer(serializers.ModelSerializer[Instance]):
    consumer = name_of()
    revision = serializers.IntegerField(source="report.revision")
    app_version = serializers.CharField(source="report.app_version", allow_null=True)
    started_at = serializers.DateTimeField(source="report.started_at")
    pauses = serializers.ListField(source="report.pauses", child=serializers.IntegerField())

    class Meta:
        model = Instance
        fields = [
            *("id", "name", "consumer", "state", "revision", "app_version", "pauses"),
            *("started_at", "reported_at"),
        ]


class Instances(Resource[Instance]):
    queryset = Instance.objects.select_related("consumer")
    serializer_class = InstanceSerializer
    filterset_class = OfConsumerFilter


class TimelineEventSerializer(serializers.ModelSerializer[TimelineEvent]):
    consumer = name_of()

    class Meta:
        model = TimelineEvent
        fields = "__all__"


class TimelineEvents(Resource[TimelineEvent]):
    queryset = TimelineEvent.objects.select_related("consumer")
    serializer_class = TimelineEventSerializer
    filterset_class = OfConsumerFilter


def _series(unit: str) -> serializers.DictField:
    values = serializers.ListField(child=serializers.FloatField(allow_null=True))
    return serializers.DictField(child=values, help_text=f"In {unit}, for each of `times`.")


class MarkSerializer(serializers.Serializer[Mark]):
    at = serializers.IntegerField()
    kind = serializers.CharField()


class ChartsSerializer(serializers.Serializer[Charts]):
    times = serializers.ListField(child=serializers.IntegerField(), help_text="Unix time.")
    step = serializers.IntegerField(help_text="Seconds from one of `times` to the next.")
    lag = _series("records")
    lag_seconds = _series("seconds")
    failures = _series("records a second")
    handler_latency = _series("milliseconds")
    throughput = _series("records a second")
    commit_latency = _series("milliseconds")
    marks = MarkSerializer(many=True)
