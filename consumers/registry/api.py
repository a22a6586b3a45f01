from types import SimpleNamespace
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.diagnosis.causes import NEXT_STEPS
from consumers.diagnosis.current import Diagnosis
from consumers.registry import applying, exports, returning, services
from consumers.registry.filters import CONSUMERS, ConsumerFilter, OfConsumerFilter
from consumers.registry.models import Consumer, Revision
from consumers.registry.parsing import parse_definition
from consumers.registry.reviews import review_unsaved
from consumers.registry.serializers import (
    ApplyResultsSerializer,
    ListedRevisionSerializer,
    RevisionSerializer,
    VerdictSerializer,
)
from consumers.status import Status, status_of, with_readings
from consumers.telemetry.api import ChartsSerializer, ProblemSerializer
from consumers.telemetry.charts import charts_of
from consumers.telemetry.periods import PeriodQuery
from consumers.telemetry.problems import troubles_of
from controlplane.accounts.api import IssuedSerializer, NewToken, TokenSerializer
from controlplane.accounts.models import Token
from controlplane.api import Input, Resource, name_of
from controlplane.approvals.api import ApprovalSerializer
from towpath import files


class DiagnosisSerializer(serializers.Serializer[Diagnosis]):
    cause = serializers.ChoiceField(list(NEXT_STEPS))
    sentence = serializers.CharField()
    evidence = serializers.ListField(child=serializers.CharField())
    next_step = serializers.CharField()
    runbook = serializers.CharField(allow_null=True)
    change = serializers.CharField(allow_null=True, help_text="What the trouble began with.")


class StatusSerializer(serializers.Serializer[Status]):
    state = serializers.CharField()
    sentence = serializers.CharField()
    diagnosis = DiagnosisSerializer(allow_null=True)


class DriftSerializer(serializers.Serializer[Any]):
    rule = serializers.CharField()
    evidence = serializers.CharField()
    risk = serializers.CharField()
    fix = serializers.CharField()
    since = serializers.DateTimeField()


class ConsumerSerializer(serializers.ModelSerializer[Consumer]):
    cluster = name_of()
    environment = name_of(source="cluster.environment")
    team = name_of()
    group = name_of()
    status = serializers.SerializerMethodField()
    problems = serializers.SerializerMethodField(help_text="The most urgent first.")
    drift = DriftSerializer(many=True)
    lag = serializers.IntegerField(source="group.lag", allow_null=True)
    definition = serializers.DictField(source="current.data")
    approved_revision = serializers.IntegerField(source="approved.number", allow_null=True)
    latest_revision = serializers.IntegerField(source="latest.number")
    approval = ApprovalSerializer(source="latest.approval", help_text="The latest revision's.")

    class Meta:
        model = Consumer
        fields = [
            *("name", "cluster", "environment", "team", "group", "status", "problems", "lag"),
            *("open_dead_letters", "approved_revision", "latest_revision", "approval"),
            *("drift", "unread_dead_letters", "masks", "show_only"),
            *("retired_at", "retirement_reason"),
            "definition",
        ]

    def get_status(self, consumer: Consumer) -> StatusSerializer:
        return StatusSerializer(status_of(consumer)).data  # type: ignore[return-value]

    @extend_schema_field(ProblemSerializer(many=True))
    def get_problems(self, consumer: Consumer) -> Any:
        return [ProblemSerializer(trouble).data for trouble in troubles_of(consumer)]


class Reasoned(Input):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class Urgent(Input):
    reason = serializers.CharField(max_length=2000)


class Defined(Input):
    definition = serializers.DictField()

    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        body = super().read(request)
        return {**body, "definition": parse_definition(body["definition"])}


class NewConsumer(Defined, Reasoned):
    pass


class NewRevision(NewConsumer):
    base = serializers.IntegerField(
        required=False,
        min_value=1,
        help_text="The number of the revision that was edited. Later ones are merged in.",
    )


class Application(Reasoned):
    definitions = serializers.ListField(
        child=serializers.DictField(), min_length=1, max_length=applying.MAX_DEFINITIONS
    )
    dry_run = serializers.BooleanField(required=False)


class ClientFile(Input):
    text = serializers.CharField(trim_whitespace=False, help_text="It is not stored.")
    filename = serializers.CharField(default="", max_length=255, help_text="Tells its format.")
    profiles = serializers.ListField(
        child=serializers.CharField(max_length=100), default=[], max_length=20
    )


class ImportedSerializer(serializers.Serializer[Any]):
    definitions = serializers.ListField(child=serializers.DictField())
    notes = serializers.ListField(child=serializers.CharField())


class NewConsumerToken(NewToken):
    name = serializers.CharField(max_length=100, required=False)


def _with_people(rows: QuerySet[Any], approval: str) -> QuerySet[Any]:
    related = ("cluster", "team", "requested_by", "decided_by")
    return rows.prefetch_related(*(f"{approval}__{name}" for name in related))


class Consumers(Resource[Consumer]):
    queryset = Consumer.objects.none()
    serializer_class = ConsumerSerializer
    filterset_class = ConsumerFilter
    lookup_field = "name"

    def get_queryset(self) -> QuerySet[Consumer]:
        return _with_people(with_readings(CONSUMERS), "latest__approval")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        """A retired consumer leaves the list, but keeps its address."""
        return queryset if self.detail else super().filter_queryset(queryset)

    @extend_schema(request=NewConsumer)
    def create(self, request: Request) -> Response:
        return self.show(services.register(actor=self.actor, **NewConsumer.read(request)), 201)

    @extend_schema(request=Application, responses=ApplyResultsSerializer)
    @action(["POST"], detail=False)
    def apply(self, request: Request) -> Response:
        results = applying.apply(actor=self.actor, **Application.read(request))
        return Response(ApplyResultsSerializer({"results": results}).data)

    @extend_schema(request=Defined, responses=VerdictSerializer)
    @action(["POST"], detail=False)
    def review(self, request: Request) -> Response:
        definition = Defined.read(request)["definition"]
        reviewed = SimpleNamespace(definition=definition, review=review_unsaved(definition))
        return Response(VerdictSerializer(reviewed).data)

    @extend_schema(request=ClientFile, responses=ImportedSerializer)
    @action(["POST"], detail=False, url_path="import")
    def import_file(self, request: Request) -> Response:
        """The definitions that a client's configuration amounts to. Changes nothing."""
        try:
            found = files.read_text(**ClientFile.read(request))
        except files.DefinitionError as error:
            raise serializers.ValidationError({"text": str(error)}) from None
        definitions = [definition.as_data() for definition in found.definitions]
        return Response({"definitions": definitions, "notes": found.notes})

    @extend_schema(request=NewRevision, responses={201: RevisionSerializer})
    @action(["POST"], detail=True, creates=True)
    def revisions(self, request: Request, name: str) -> Response:
        consumer, proposal = self.get_object(), NewRevision.read(request)
        revision = services.revise(actor=self.actor, consumer=consumer, **proposal)
        return Response(RevisionSerializer(revision).data, 201)

    @extend_schema(request=NewConsumerToken, responses={201: IssuedSerializer})
    @action(["POST"], detail=True, creates=True)
    def tokens(self, request: Request, name: str) -> Response:
        consumer, options = self.get_object(), NewConsumerToken.read(request)
        issued = services.issue_token(actor=self.actor, consumer=consumer, **options)
        return Response(IssuedSerializer(issued).data, 201)

    @extend_schema(parameters=[PeriodQuery], responses=ChartsSerializer)
    @action(["GET"], detail=True)
    def charts(self, request: Request, name: str) -> Response:
        charts = charts_of(self.get_object(), PeriodQuery(data=request.query_params).period)
        return Response(ChartsSerializer(charts).data)


class Revisions(Resource[Revision]):
    queryset = _with_people(
        Revision.objects.prefetch_related("consumer__cluster", "waivers"), "approval"
    )
    filterset_class = OfConsumerFilter

    def get_serializer_class(self) -> type[ListedRevisionSerializer]:
        return ListedRevisionSerializer if self.action == "list" else RevisionSerializer

    @extend_schema(request=Reasoned, responses={201: RevisionSerializer})
    @action(["POST"], detail=True, url_path="propose-again", creates=True)
    def propose_again(self, request: Request, pk: str) -> Response:
        old, options = self.get_object(), Reasoned.read(request)
        return self.show(services.propose_again(actor=self.actor, revision=old, **options), 201)

    @extend_schema(request=Urgent, responses={201: RevisionSerializer})
    @action(["POST"], detail=True, url_path="return-now", creates=True)
    def return_now(self, request: Request, pk: str) -> Response:
        """Puts an earlier approved revision back in force, by break-glass."""
        old, options = self.get_object(), Urgent.read(request)
        return self.show(returning.return_now(actor=self.actor, revision=old, **options), 201)

    @extend_schema(responses={(200, "text/markdown"): str})
    @action(["GET"], detail=True)
    def markdown(self, request: Request, pk: str) -> HttpResponse:
        return exports.review_as_markdown(self.get_object())

    @extend_schema(responses={(200, "application/yaml"): dict})
    @action(["GET"], detail=True)
    def yaml(self, request: Request, pk: str) -> HttpResponse:
        return exports.definition_as_yaml(self.get_object())


class ConsumerTokens(Resource[Token]):
    queryset = Token.objects.exclude(consumer="").select_related("user")
    serializer_class = TokenSerializer
    filterset_fields = ["consumer"]

    def destroy(self, request: Request, pk: str) -> Response:
        services.revoke_token(actor=self.actor, token=self.get_object())
        return Response(status=204)
