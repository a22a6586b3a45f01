from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Input, Resource, name_of
from controlplane.approvals import services
from controlplane.approvals.filters import APPROVALS, ApprovalFilter
from controlplane.approvals.models import Approval


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    cluster = name_of()
    team = name_of()
    requested_by = name_of()
    decided_by = name_of(allow_null=True)

    class Meta:
        model = Approval
        fields = "__all__"


class Consent(Input):
    digest = serializers.CharField(required=False, help_text="Refuses if the request's differs.")
    comment = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Objection(Input):
    comment = serializers.CharField(max_length=2000)


class Approvals(Resource[Approval]):
    queryset = APPROVALS
    serializer_class = ApprovalSerializer
    filterset_class = ApprovalFilter

    @extend_schema(request=Consent)
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        approval, consent = self.get_object(), Consent.read(request)
        return self.show(services.approve(actor=self.actor, approval=approval, **consent))

    @extend_schema(request=Objection)
    @action(["POST"], detail=True, url_path="send-back")
    def send_back(self, request: Request, pk: str) -> Response:
        approval, objection = self.get_object(), Objection.read(request)
        return self.show(services.send_back(actor=self.actor, approval=approval, **objection))
