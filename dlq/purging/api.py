from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.models import Consumer
from controlplane.accounts.authentication import actor_of
from controlplane.api import Endpoint, Input, Named
from dlq.actions.api import ActionSerializer
from dlq.purging import by_key


class Key(Input):
    consumer = Named(Consumer)
    key = serializers.CharField(max_length=10_000, trim_whitespace=False)
    encoding = serializers.ChoiceField(by_key.ENCODINGS, default="text")
    reason = serializers.CharField(max_length=2000)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs["key"] = by_key.read_key(attrs["key"], attrs.pop("encoding"))
        return attrs


class NewPurge(Key):
    total = serializers.IntegerField(min_value=0, help_text="From the preview. More is refused.")
    open = serializers.IntegerField(
        min_value=0, default=0, help_text="How many open dead letters may be discarded."
    )


class HoldingsSerializer(serializers.Serializer[by_key.Holdings]):
    total = serializers.IntegerField()
    open = serializers.IntegerField()
    in_replay = serializers.IntegerField()
    blocking_copies = serializers.IntegerField()
    notes = serializers.IntegerField(help_text="Those that name the key.")
    unread = serializers.IntegerField(help_text="Dead letters whose original is not yet fetched.")
    obstacle = serializers.CharField(allow_null=True)


class Purges(Endpoint[Any]):
    """Purges the payloads of one key. It cannot be undone."""

    @extend_schema(request=NewPurge, responses={201: ActionSerializer})
    def create(self, request: Request) -> Response:
        done = by_key.purge(actor=actor_of(request), **NewPurge.read(request))
        return Response(ActionSerializer(done).data, 201)

    @extend_schema(request=Key, responses=HoldingsSerializer)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        found = by_key.look_up(actor=actor_of(request), **Key.read(request))
        return Response(HoldingsSerializer(found).data)
