from typing import Any

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.promotions import services
from consumers.promotions.models import Promotion
from consumers.registry.models import Consumer
from consumers.registry.serializers import ChangeSerializer
from controlplane.api import Input, Named, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer
from controlplane.clusters.models import Cluster


class PromotionSerializer(serializers.ModelSerializer[Promotion]):
    consumer = name_of(source="source.consumer")
    revision = serializers.IntegerField(source="source.number")
    copy = name_of(source="copy.consumer")
    copy_revision = serializers.IntegerField(source="copy.number")
    approval = ApprovalSerializer(source="copy.approval")

    class Meta:
        model = Promotion
        fields = ["id", "consumer", "revision", "copy", "copy_revision", "approval"]


class PromotionPlanSerializer(serializers.Serializer[Any]):
    definition = serializers.DictField(source="definition.as_data")
    changes = ChangeSerializer(many=True)
    kept = ChangeSerializer(many=True, help_text="The copy's own settings, which stay.")
    digest = serializers.CharField()


class PromotionTarget(Input):
    consumer = Named(Consumer)
    cluster = Named(Cluster)
    name = serializers.CharField(required=False, max_length=100, help_text="The copy's.")
    settings = serializers.DictField(required=False, help_text="Taken in place of the source's.")


class NewPromotion(PromotionTarget):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)
    digest = serializers.CharField(required=False, help_text="Refuses if the preview's differs.")


class PromotionFilter(django_filters.FilterSet):  # type: ignore[misc]
    consumer = django_filters.CharFilter("source__consumer__name")


class Promotions(Resource[Promotion]):
    queryset = Promotion.objects.select_related(
        "source__consumer",
        "copy__consumer",
        *(f"copy__approval__{to}" for to in ("cluster", "team", "requested_by", "decided_by")),
    )
    serializer_class = PromotionSerializer
    filterset_class = PromotionFilter

    @extend_schema(request=NewPromotion)
    def create(self, request: Request) -> Response:
        return self.show(services.promote(actor=self.actor, **NewPromotion.read(request)), 201)

    @extend_schema(request=PromotionTarget, responses=PromotionPlanSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        plan = services.plan(**PromotionTarget.read(request))
        return Response(PromotionPlanSerializer(plan).data)
