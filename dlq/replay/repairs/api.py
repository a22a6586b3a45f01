from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts.authentication import actor_of
from controlplane.api import Endpoint, Input
from dlq.models import DeadLetter
from dlq.replay.repairs import services


class PayloadChangeSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    before = serializers.CharField(allow_null=True, help_text="Masked JSON. Null if it is new.")
    after = serializers.CharField(allow_null=True, help_text="Masked JSON. Null if it is removed.")


class DiffSerializer(serializers.Serializer[Any]):
    dead_letter = serializers.IntegerField(source="dead_letter.pk")
    changes = PayloadChangeSerializer(many=True, allow_null=True)


class RepairSerializer(serializers.Serializer[Any]):
    payload = serializers.CharField(allow_null=True, help_text="Masked JSON, as text, to edit.")
    refusal = serializers.CharField(allow_null=True, help_text="Why you cannot repair it.")
    changes = PayloadChangeSerializer(many=True, allow_null=True)


class Edited(Input):
    payload = serializers.CharField(
        max_length=services.MAX_TEXT, help_text="As text, so that no number is rounded on the way."
    )


class Repairs(Endpoint[DeadLetter]):
    """The repair of the dead letter with this id."""

    queryset = DeadLetter.objects.all()
    serializer_class = RepairSerializer

    def retrieve(self, request: Request, pk: str) -> Response:
        actor, letter = actor_of(request), self.get_object()
        shown = {
            "payload": services.editable(actor, letter),
            "refusal": services.refusal(actor, letter),
            "changes": next((diff.changes for diff in services.of_letter(actor, letter)), []),
        }
        return Response(RepairSerializer(shown).data)

    @extend_schema(request=Edited)
    def update(self, request: Request, pk: str) -> Response:
        services.save(actor=actor_of(request), letter=self.get_object(), **Edited.read(request))
        return self.retrieve(request, pk)

    def destroy(self, request: Request, pk: str) -> Response:
        services.remove(actor=actor_of(request), letter=self.get_object())
        return Response(status=204)
