import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.registry.models import Revision
from consumers.waivers import services
from consumers.waivers.models import Waiver
from controlplane.api import Input, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer


class WaiverSerializer(serializers.ModelSerializer[Waiver]):
    consumer = name_of(source="revision.consumer")
    asked_by = name_of()
    approval = ApprovalSerializer(source="revision.approval", help_text="Its revision's.")

    class Meta:
        model = Waiver
        fields = [
            *("id", "consumer", "revision", "rule", "evidence", "reason", "until", "has_expired"),
            *("asked_by", "approval"),
        ]


class NewWaiver(Input):
    revision = serializers.PrimaryKeyRelatedField(
        queryset=Revision.objects.all(), pk_field=serializers.IntegerField(), help_text="Its id."
    )
    rule = serializers.CharField(max_length=100)
    reason = serializers.CharField(max_length=2000)
    until = serializers.DateTimeField(help_text=f"At most {services.MAX_DAYS} days ahead.")


class WaiverFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter("revision__consumer__name")


class Waivers(Resource[Waiver]):
    queryset = Waiver.objects.select_related(
        "asked_by",
        "revision__consumer",
        *(f"revision__approval__{to}" for to in ("cluster", "team", "requested_by", "decided_by")),
    )
    serializer_class = WaiverSerializer
    filterset_class = WaiverFilter

    @extend_schema(request=NewWaiver)
    def create(self, request: Request) -> Response:
        return self.show(services.waive(actor=self.actor, **NewWaiver.read(request)), 201)
