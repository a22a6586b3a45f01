from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.registry.models import Consumer
from consumers.reprocessing import drafts, services
from consumers.reprocessing.filters import BACKFILLS, RESETS, PlanFilter
from consumers.reprocessing.forms import MAX_OFFSET, MAX_RATE
from consumers.reprocessing.meaning import Note
from consumers.reprocessing.models import Backfill, Plan, Reset
from consumers.reprocessing.moves import Move, Stretch
from consumers.reprocessing.progress import Progress, progress_of
from controlplane.api import Input, Named, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer

_RECORD = ["id", "state", "approval", "started_at", "ended_at", "ended_by", "progress"]


class PlanNoteSerializer(serializers.Serializer[Note]):
    tone = serializers.CharField(help_text="`good`, `plain`, `warn` or `bad`.")
    text = serializers.CharField()


class OffsetMoveSerializer(serializers.Serializer[Move]):
    topic = serializers.CharField()
    partition = serializers.IntegerField()
    present = serializers.IntegerField(allow_null=True, help_text="Once it has run: the old one.")
    new = serializers.IntegerField()
    start = serializers.IntegerField()
    end = serializers.IntegerField()
    repeats = serializers.IntegerField()
    skips = serializers.IntegerField()
    gone = serializers.IntegerField(help_text="Unread records that retention has deleted.")


class StretchSerializer(serializers.Serializer[Stretch]):
    topic = serializers.CharField()
    partition = serializers.IntegerField()
    start = serializers.IntegerField()
    end = serializers.IntegerField(help_text="The first offset that is not read.")
    records = serializers.IntegerField()


class PlanProgressSerializer(serializers.Serializer[Progress]):
    sentence = serializers.CharField()
    seconds_left = serializers.FloatField(allow_null=True)
    counts = serializers.DictField(child=serializers.IntegerField())


class Previewed(serializers.ModelSerializer[Any]):
    consumer = name_of()
    notes = PlanNoteSerializer(many=True)


class Recorded(serializers.ModelSerializer[Any]):
    approval = ApprovalSerializer()
    ended_by = name_of(allow_null=True)
    progress = serializers.SerializerMethodField()

    def get_progress(self, plan: Plan) -> PlanProgressSerializer:
        return PlanProgressSerializer(progress_of(plan)).data  # type: ignore[return-value]


class ResetPreviewSerializer(Previewed):
    partitions = OffsetMoveSerializer(source="moves", many=True)
    repeats = serializers.IntegerField()
    skips = serializers.IntegerField()

    class Meta:
        model = Reset
        fields = ["consumer", "group", "aim", "repeats", "skips", "notes", "partitions"]


class ResetSerializer(ResetPreviewSerializer, Recorded):
    planned = OffsetMoveSerializer(source="planned_moves", many=True)

    class Meta:
        model = Reset
        fields = [*_RECORD, "waits_until", "undoes", *ResetPreviewSerializer.Meta.fields, "planned"]


class BackfillPreviewSerializer(Previewed):
    partitions = StretchSerializer(source="stretches", many=True)
    records = serializers.IntegerField()
    seconds = serializers.IntegerField(allow_null=True, help_text="The least that it takes.")

    class Meta:
        model = Backfill
        fields = ["consumer", "aim", "records", "rate", "seconds", "notes", "partitions"]


class BackfillSerializer(BackfillPreviewSerializer, Recorded):
    passed = serializers.IntegerField()

    class Meta:
        model = Backfill
        fields = [
            *(*_RECORD, "group", "passed", "read_at", "cleanup_error"),
            *BackfillPreviewSerializer.Meta.fields,
        ]


def _offset(least: int = 0, help_text: str = "") -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, min_value=least, max_value=MAX_OFFSET, help_text=help_text
    )


class PlanScope(Input):
    consumer = Named(Consumer)
    topics = serializers.ListField(
        child=serializers.CharField(max_length=255),
        required=False,
        allow_empty=False,
        max_length=200,
        help_text="Leave out for every source topic.",
    )
    partitions = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=2**31 - 1),
        required=False,
        allow_empty=False,
        max_length=10_000,
        help_text="Of one topic. Leave out for all.",
    )


class ResetDraft(PlanScope):
    to = serializers.ChoiceField(drafts.AIMS)
    time = serializers.DateTimeField(required=False, help_text="In UTC, unless it has a zone.")
    offset = _offset()
    shift = _offset(-MAX_OFFSET, "Below zero goes back.")


class BackfillDraft(PlanScope):
    since = serializers.DateTimeField(required=False, help_text="In UTC, unless it has a zone.")
    until = serializers.DateTimeField(required=False, help_text="It is not included.")
    from_offset = _offset()
    to_offset = _offset(help_text="It is included.")
    rate = serializers.IntegerField(
        default=drafts.USUAL_RATE,
        allow_null=True,
        min_value=1,
        max_value=MAX_RATE,
        help_text="Records a second. Null is no limit.",
    )


class PlanReason(Input):
    reason = serializers.CharField(max_length=2000)


class PlanRemark(Input):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class NewReset(ResetDraft, PlanReason):
    pass


class NewBackfill(BackfillDraft, PlanReason):
    pass


class Plans(Resource[Any]):
    filterset_class = PlanFilter

    def made(self, plan: Plan, is_new: bool) -> Response:
        return self.show(plan, 201 if is_new else 200)

    def steer(self, service: Any) -> Response:
        plan, remark = self.get_object(), PlanRemark.read(self.request)
        return self.show(service(actor=self.actor, plan=plan, **remark))

    @extend_schema(request=PlanRemark)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return self.steer(services.cancel)


class Resets(Plans):
    queryset = RESETS
    serializer_class = ResetSerializer

    @extend_schema(request=NewReset, responses={200: ResetSerializer, 201: ResetSerializer})
    def create(self, request: Request) -> Response:
        """Freezes a plan and asks for its approval. A request that is repeated gets 200."""
        return self.made(*services.ask(actor=self.actor, kind=Reset, **NewReset.read(request)))

    @extend_schema(request=ResetDraft, responses=ResetPreviewSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What each partition would repeat or skip. Changes nothing."""
        plan = services.preview(actor=self.actor, kind=Reset, **ResetDraft.read(request))
        return Response(ResetPreviewSerializer(plan).data)

    @extend_schema(request=PlanReason, responses={200: ResetSerializer, 201: ResetSerializer})
    @action(["POST"], detail=True, creates=True)
    def undo(self, request: Request, pk: str) -> Response:
        """Asks for a new reset, to the offsets that this one kept."""
        reset, reason = self.get_object(), PlanReason.read(request)
        return self.made(*services.ask_to_undo(actor=self.actor, reset=reset, **reason))


class Backfills(Plans):
    queryset = BACKFILLS
    serializer_class = BackfillSerializer

    @extend_schema(
        request=NewBackfill, responses={200: BackfillSerializer, 201: BackfillSerializer}
    )
    def create(self, request: Request) -> Response:
        """Freezes a plan and asks for its approval. A request that is repeated gets 200."""
        terms = NewBackfill.read(request)
        return self.made(*services.ask(actor=self.actor, kind=Backfill, **terms))

    @extend_schema(request=BackfillDraft, responses=BackfillPreviewSerializer)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What each partition would read again. Changes nothing."""
        plan = services.preview(actor=self.actor, kind=Backfill, **BackfillDraft.read(request))
        return Response(BackfillPreviewSerializer(plan).data)

    @extend_schema(request=PlanRemark)
    @action(["POST"], detail=True)
    def pause(self, request: Request, pk: str) -> Response:
        return self.steer(services.pause)

    @extend_schema(request=PlanRemark)
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        return self.steer(services.resume)
