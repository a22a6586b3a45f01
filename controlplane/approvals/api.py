from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Input, Resource, name_of
from controlplane.approvals import break_glass, consents, services
from controlplane.approvals.filters import APPROVALS, CONSENTS, ApprovalFilter, ConsentFilter
from controlplane.approvals.models import Approval, BreakGlassReview, Consent


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    """As it stands inside its subject."""

    cluster = name_of()
    team = name_of()
    requested_by = name_of()
    decided_by = name_of(allow_null=True)

    class Meta:
        model = Approval
        exclude = ["coauthors"]


class ConsentSerializer(serializers.ModelSerializer[Consent]):
    team = name_of(allow_null=True, help_text="Null when an admin must agree.")
    decided_by = name_of(allow_null=True)

    class Meta:
        model = Consent
        fields = "__all__"


class BreakGlassReviewSerializer(serializers.ModelSerializer[BreakGlassReview]):
    reviewed_by = name_of()

    class Meta:
        model = BreakGlassReview
        fields = ["reviewed_by", "reviewed_at", "comment"]


class FullApprovalSerializer(ApprovalSerializer):
    consents = ConsentSerializer(many=True)
    review = BreakGlassReviewSerializer(allow_null=True)


class Bound(Input):
    digest = serializers.CharField(required=False, help_text="Refuses if the request's differs.")


class Assent(Bound):
    comment = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Emergency(Bound):
    reason = serializers.CharField(max_length=2000)


class Remark(Input):
    comment = serializers.CharField(max_length=2000)


class Approvals(Resource[Approval]):
    queryset = APPROVALS
    serializer_class = FullApprovalSerializer
    filterset_class = ApprovalFilter

    @extend_schema(request=Assent)
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        approval, assent = self.get_object(), Assent.read(request)
        return self.show(services.approve(actor=self.actor, approval=approval, **assent))

    @extend_schema(request=Remark)
    @action(["POST"], detail=True, url_path="send-back")
    def send_back(self, request: Request, pk: str) -> Response:
        approval, remark = self.get_object(), Remark.read(request)
        return self.show(services.send_back(actor=self.actor, approval=approval, **remark))

    @extend_schema(request=Emergency)
    @action(["POST"], detail=True, url_path="break-glass")
    def break_glass(self, request: Request, pk: str) -> Response:
        """Approves the caller's own request, where the team allows that in an emergency."""
        approval, emergency = self.get_object(), Emergency.read(request)
        return self.show(break_glass.use(actor=self.actor, approval=approval, **emergency))

    @extend_schema(request=Remark)
    @action(["POST"], detail=True)
    def review(self, request: Request, pk: str) -> Response:
        """Reviews someone else's use of break-glass."""
        approval, remark = self.get_object(), Remark.read(request)
        return self.show(break_glass.review(actor=self.actor, approval=approval, **remark))


class Consents(Resource[Consent]):
    queryset = CONSENTS
    serializer_class = ConsentSerializer
    filterset_class = ConsentFilter

    @extend_schema(request=Assent)
    @action(["POST"], detail=True)
    def agree(self, request: Request, pk: str) -> Response:
        consent, assent = self.get_object(), Assent.read(request)
        return self.show(consents.agree(actor=self.actor, consent=consent, **assent))

    @extend_schema(request=Remark)
    @action(["POST"], detail=True)
    def refuse(self, request: Request, pk: str) -> Response:
        """Sends the whole request back."""
        consent, remark = self.get_object(), Remark.read(request)
        return self.show(consents.refuse(actor=self.actor, consent=consent, **remark))
