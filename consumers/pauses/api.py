from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.pauses import services
from consumers.pauses.effect import Effect, effect_of
from consumers.pauses.filters import PAUSES, PauseFilter
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.api import Input, Named, Resource, name_of


class EffectSerializer(serializers.Serializer[Effect]):
    state = serializers.CharField(help_text="`asked`, `in-effect` or `ended`.")
    sentence = serializers.CharField()
    confirmed = serializers.IntegerField()
    instances = serializers.IntegerField()


class PauseSerializer(serializers.ModelSerializer[Pause]):
    consumer = name_of()
    owner = name_of()
    asked_by = name_of()
    ended_by = name_of(allow_null=True)
    overdue = serializers.BooleanField(source="is_overdue")
    effect = serializers.SerializerMethodField()

    class Meta:
        model = Pause
        fields = "__all__"

    def get_effect(self, pause: Pause) -> EffectSerializer:
        return EffectSerializer(effect_of(pause)).data  # type: ignore[return-value]


class NewPause(Input):
    consumer = Named(Consumer)
    reason = serializers.CharField(max_length=2000)
    resume_plan = serializers.CharField(max_length=2000)
    deadline = serializers.DateTimeField()
    owner = Named(User, "username", required=False)


class Resumption(Input):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Pauses(Resource[Pause]):
    queryset = PAUSES
    serializer_class = PauseSerializer
    filterset_class = PauseFilter

    @extend_schema(request=NewPause)
    def create(self, request: Request) -> Response:
        return self.show(services.pause(actor=self.actor, **NewPause.read(request)), 201)

    @extend_schema(request=Resumption)
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        pause, options = self.get_object(), Resumption.read(request)
        return self.show(services.resume(actor=self.actor, pause=pause, **options))
