from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.pauses import scope, services
from consumers.pauses.effect import Effect, effect_of
from consumers.pauses.filters import PAUSES, PauseFilter
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.api import Input, Named, Resource, name_of


class EffectSerializer(serializers.Serializer[Effect]):
    state = serializers.CharField(help_text="`asked`, `in-effect`, `resuming` or `ended`.")
    sentence = serializers.CharField()
    confirmed = serializers.IntegerField()
    instances = serializers.IntegerField()


class PausePreviewSerializer(serializers.Serializer[scope.Preview]):
    scope = serializers.CharField()
    also_held = serializers.ListField(child=serializers.CharField())
    partitions = serializers.IntegerField()
    instances = serializers.IntegerField()
    lag = serializers.IntegerField(allow_null=True)
    retention = serializers.CharField(help_text="`safe`, `at-risk` or `unknown`.")
    retention_sentence = serializers.CharField()


class PauseSerializer(serializers.ModelSerializer[Pause]):
    consumer = name_of()
    owner = name_of()
    asked_by = name_of(allow_null=True)
    ended_by = name_of(allow_null=True)
    overdue = serializers.BooleanField(source="is_overdue")
    effect = serializers.SerializerMethodField()

    class Meta:
        model = Pause
        exclude = ["commits"]

    def get_effect(self, pause: Pause) -> EffectSerializer:
        return EffectSerializer(effect_of(pause)).data  # type: ignore[return-value]


class PauseDraft(Input):
    consumer = Named(Consumer)
    topic = serializers.CharField(required=False, max_length=255, help_text="Leave out for all.")
    partitions = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=2**31 - 1),
        required=False,
        allow_empty=False,
        max_length=10_000,
        help_text="Leave out for all.",
    )
    deadline = serializers.DateTimeField()


class PauseTerms(Input):
    reason = serializers.CharField(max_length=2000)
    deadline = serializers.DateTimeField()
    owner = Named(User, "username", required=False)
    accept_loss = serializers.BooleanField(
        default=False, help_text="Needed if retention may delete unread records by the deadline."
    )


class NewPause(PauseDraft, PauseTerms):
    resume_plan = serializers.CharField(max_length=2000)
    resumes_itself = serializers.BooleanField(default=False)


class Resumption(Input):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Pauses(Resource[Pause]):
    queryset = PAUSES
    serializer_class = PauseSerializer
    filterset_class = PauseFilter

    @extend_schema(request=NewPause, responses={200: PauseSerializer, 201: PauseSerializer})
    def create(self, request: Request) -> Response:
        """For an observed consumer, it records a pause made elsewhere. A request that is repeated
        gets 200, and the pause that it made."""
        pause, is_new = services.pause(actor=self.actor, **NewPause.read(request))
        return self.show(pause, 201 if is_new else 200)

    @extend_schema(request=PauseDraft, responses=PausePreviewSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What such a pause would stop, and what retention would do meanwhile. Changes nothing."""
        draft = services.draft(**PauseDraft.read(request))
        return Response(PausePreviewSerializer(scope.preview(draft, timezone.now())).data)

    @extend_schema(request=PauseTerms)
    @action(["POST"], detail=True)
    def extend(self, request: Request, pk: str) -> Response:
        pause, terms = self.get_object(), PauseTerms.read(request)
        return self.show(services.extend(actor=self.actor, pause=pause, **terms))

    @extend_schema(request=Resumption)
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        pause, options = self.get_object(), Resumption.read(request)
        return self.show(services.resume(actor=self.actor, pause=pause, **options))
