from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.models import Consumer
from consumers.registry.filters import OfConsumerFilter
from controlplane.accounts.models import User
from controlplane.api import Input, Named, Resource, name_of
from dlq.privacy.grants import services
from dlq.privacy.grants.models import Grant


class GrantSerializer(serializers.ModelSerializer[Grant]):
    consumer = name_of()
    user = name_of()
    given_by = name_of()

    class Meta:
        model = Grant
        fields = [
            *("id", "consumer", "user", "reason", "state"),
            *("given_by", "given_at", "expires_at", "revoked_at"),
        ]


class NewGrant(Input):
    consumer = Named(Consumer)
    user = Named(User, "username")
    reason = serializers.CharField(max_length=2000)
    expires_at = serializers.DateTimeField(help_text=f"At most {services.MAX_DAYS} days ahead.")


class Grants(Resource[Grant]):
    """Each lets one person see one consumer's payloads for a while."""

    queryset = Grant.objects.select_related("consumer", "user", "given_by")
    serializer_class = GrantSerializer
    filterset_class = OfConsumerFilter

    @extend_schema(request=NewGrant)
    def create(self, request: Request) -> Response:
        return self.show(services.give(actor=self.actor, **NewGrant.read(request)), 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: str) -> Response:
        return self.show(services.revoke(actor=self.actor, grant=self.get_object()))
