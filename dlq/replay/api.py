from typing import Any

from django.core.exceptions import ValidationError
from django.http import QueryDict
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.models import Consumer
from controlplane.api import Input, Named, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer, FullApprovalSerializer
from dlq.api import DeadLetterSerializer
from dlq.filters import DEAD_LETTERS, REPLAYS, ReplayFilter, ReplayItemFilter, chosen
from dlq.models import DeadLetter, Replay, ReplayItem
from dlq.replay import drafts, plans, repeats, running
from dlq.replay.outcomes import tallies
from dlq.replay.preview import Preview
from dlq.replay.repairs import services as repairs
from dlq.replay.repairs.api import DiffSerializer


class ReplaySerializer(serializers.ModelSerializer[Replay]):
    consumer = name_of()
    approval = ApprovalSerializer()
    outcomes = serializers.SerializerMethodField(help_text="How many records have each outcome.")
    obstacle = serializers.CharField(source="job.obstacle", default="")

    class Meta:
        model = Replay
        fields = [
            *("id", "consumer", "approval", "target", "to_origin", "total", "rate", "canary"),
            *("state", "why", "obstacle", "sent", "outcomes", "started_at", "finished_at"),
        ]

    def get_outcomes(self, replay: Replay) -> dict[str, int]:
        return tallies([replay])[replay.pk]


class ProgressSerializer(serializers.Serializer[running.Progress]):
    phase = serializers.CharField(help_text="The state, or `canary`.")
    sentence = serializers.CharField(help_text="Why it waits, has slowed or has stopped.")
    rate = serializers.FloatField(allow_null=True)
    seconds_left = serializers.FloatField(allow_null=True)


class ReplayDetailSerializer(ReplaySerializer):
    approval = FullApprovalSerializer()
    progress = serializers.SerializerMethodField()

    class Meta(ReplaySerializer.Meta):
        fields = [*ReplaySerializer.Meta.fields, "progress"]

    @extend_schema_field(ProgressSerializer)
    def get_progress(self, replay: Replay) -> Any:
        return ProgressSerializer(running.progress(replay)).data


class ReplayNoteSerializer(serializers.Serializer[Any]):
    tone = serializers.CharField(help_text="`bad`, `warn`, `plain` or `good`.")
    text = serializers.CharField()


class ReplayCauseSerializer(serializers.Serializer[drafts.Cause]):
    group = serializers.IntegerField(allow_null=True)
    error_class = serializers.CharField()
    count = serializers.IntegerField()


class ReceiverSerializer(serializers.Serializer[Any]):
    group = serializers.CharField()
    consumer = name_of(allow_null=True)
    team = name_of(allow_null=True)
    needs_consent = serializers.BooleanField()
    why = serializers.CharField()


class PreviewSerializer(serializers.Serializer[Preview]):
    total = serializers.IntegerField(source="facts.total")
    target = serializers.CharField(source="target.topic")
    to_origin = serializers.BooleanField(source="target.to_origin")
    rate = serializers.IntegerField(allow_null=True)
    canary = serializers.IntegerField(source="canary_size")
    seconds = serializers.FloatField(allow_null=True, help_text="The least that it takes.")
    causes = ReplayCauseSerializer(source="facts.causes", many=True)
    left_out = serializers.DictField(source="facts.left_out", child=serializers.IntegerField())
    copies = serializers.IntegerField(source="facts.copies")
    idempotency = ReplayNoteSerializer()
    warnings = ReplayNoteSerializer(many=True)
    receivers = ReceiverSerializer(many=True)


class FullPreviewSerializer(serializers.Serializer[Any]):
    plan = PreviewSerializer()
    samples = DeadLetterSerializer(many=True)
    repairs = DiffSerializer(many=True)
    up_to = serializers.IntegerField(required=False, help_text="The newest id that matched.")
    obstacle = serializers.CharField(required=False, allow_null=True)


class ReplayDraft(Input):
    consumer = Named(Consumer)
    dead_letters = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        allow_empty=False,
        max_length=10_000,
        help_text="Exactly these.",
    )
    filter = serializers.DictField(
        child=serializers.CharField(),
        required=False,
        help_text="All open dead letters that match these filters of `dead-letters/`.",
    )
    target = serializers.CharField(default="", max_length=255, help_text="One of its own topics.")
    rate = serializers.IntegerField(
        default=plans.DEFAULT_RATE,
        min_value=1,
        max_value=plans.MAX_RATE,
        allow_null=True,
        help_text="Records a second. Null is no limit.",
    )
    canary = serializers.IntegerField(
        default=plans.DEFAULT_CANARY, min_value=1, max_value=plans.MAX_CANARY
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("dead_letters" in attrs) == ("filter" in attrs):
            raise serializers.ValidationError("Give either `dead_letters` or `filter`.")
        return attrs


class NewReplay(ReplayDraft):
    reason = serializers.CharField(max_length=2000)
    expected = serializers.IntegerField(
        required=False, min_value=0, help_text="The preview's total. Any other is refused."
    )
    up_to = serializers.IntegerField(
        required=False, min_value=0, max_value=2**63 - 1, help_text="From the preview."
    )


class Steering(Input):
    reason = serializers.CharField(max_length=2000)


class Replays(Resource[Replay]):
    queryset = REPLAYS
    filterset_class = ReplayFilter

    def get_serializer_class(self) -> type[ReplaySerializer]:
        return ReplaySerializer if self.action == "list" else ReplayDetailSerializer

    @extend_schema(
        request=NewReplay, responses={200: ReplayDetailSerializer, 201: ReplayDetailSerializer}
    )
    def create(self, request: Request) -> Response:
        """Freezes a plan and asks for its approval. A request that is repeated gets 200."""
        asked = NewReplay.read(request)
        if "dead_letters" in asked:
            asked.setdefault("expected", len(set(asked["dead_letters"])))
        asked["letters"] = self._take_choice(asked)
        replay, is_new = repeats.ask_once(actor=self.actor, request=request.data, **asked)
        return self.show(replay, 201 if is_new else 200)

    @extend_schema(request=ReplayDraft, responses=FullPreviewSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What asking would plan. It changes nothing."""
        asked = ReplayDraft.read(request)
        consumer = asked["consumer"]
        draft = plans.draft_for(consumer, self._take_choice(asked), asked["target"])
        preview = Preview(consumer, draft.target, draft.facts, asked["rate"], asked["canary"])
        shown = self._previewed(preview, draft.samples, repairs.of_draft(self.actor, draft))
        obstacle = plans.refusal(self.actor, consumer) or draft.obstacle
        return Response(shown | {"up_to": draft.up_to, "obstacle": obstacle})

    @extend_schema(responses=FullPreviewSerializer)
    @action(["GET"], detail=True)
    def plan(self, request: Request, pk: str) -> Response:
        """The preview of a replay that was asked for."""
        replay = self.get_object()
        first = replay.items.filter(number__lt=drafts.SAMPLES).values("dead_letter")
        samples = list(DEAD_LETTERS.filter(pk__in=first).order_by("pk"))
        diffs = repairs.of_replay(self.actor, replay)
        return Response(self._previewed(Preview.of(replay), samples, diffs))

    @extend_schema(request=Steering)
    @action(["POST"], detail=True)
    def pause(self, request: Request, pk: str) -> Response:
        replay = self.get_object()
        return self.show(running.pause(actor=self.actor, replay=replay, **Steering.read(request)))

    @extend_schema(request=Steering)
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        replay = self.get_object()
        return self.show(running.resume(actor=self.actor, replay=replay, **Steering.read(request)))

    @extend_schema(request=Steering)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        replay = self.get_object()
        return self.show(running.cancel(actor=self.actor, replay=replay, **Steering.read(request)))

    def _take_choice(self, asked: dict[str, Any]) -> drafts.Letters:
        if "dead_letters" in asked:
            return DeadLetter.objects.filter(pk__in=asked.pop("dead_letters"))
        query = QueryDict(mutable=True)
        query.update(asked.pop("filter"))
        try:
            return chosen(self.actor, query)
        except ValidationError as error:
            raise ValidationError({"filter": error.messages}) from None

    def _previewed(
        self, preview: Preview, samples: list[DeadLetter], diffs: list[repairs.Diff]
    ) -> dict[str, Any]:
        context = self.get_serializer_context()
        return {
            "plan": PreviewSerializer(preview).data,
            "samples": DeadLetterSerializer(samples, many=True, context=context).data,
            "repairs": DiffSerializer(diffs, many=True).data,
        }


class ReplayItemSerializer(serializers.ModelSerializer[ReplayItem]):
    outcome = serializers.CharField(source="fate")

    class Meta:
        model = ReplayItem
        fields = ["id", "replay", "number", "dead_letter", "outcome", "failed_as", "is_repaired"]


class ReplayItems(Resource[ReplayItem]):
    queryset = ReplayItem.objects.select_related("replay")
    serializer_class = ReplayItemSerializer
    filterset_class = ReplayItemFilter
