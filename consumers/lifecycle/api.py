from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.lifecycle import services
from consumers.registry import api as registry
from controlplane.accounts.models import Team
from controlplane.api import Input, Named


class Retirement(Input):
    reason = serializers.CharField(max_length=2000)


class Handover(Retirement):
    team = Named(Team)


class Consumers(registry.Consumers):
    @extend_schema(request=Handover)
    @action(["POST"], detail=True, url_path="hand-over")
    def hand_over(self, request: Request, name: str) -> Response:
        """Proposes a revision that the receiving team must approve."""
        consumer = self.get_object()
        services.hand_over(actor=self.actor, consumer=consumer, **Handover.read(request))
        return self.show(consumer)

    @extend_schema(request=Retirement)
    @action(["POST"], detail=True)
    def retire(self, request: Request, name: str) -> Response:
        consumer = self.get_object()
        services.retire(actor=self.actor, consumer=consumer, **Retirement.read(request))
        return self.show(consumer)
