from typing import Any, ClassVar

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Endpoint, Input, Resource
from controlplane.audit import access, checking, exporting, registers, roles
from controlplane.audit.models import AuditEvent, Check
from controlplane.audit.serializers import CheckSerializer, HeldRoleSerializer
from controlplane.exports import Format
from controlplane.forms import cleaned

_FILE = {
    (200, "application/x-ndjson"): OpenApiTypes.BINARY,
    (200, "text/csv"): OpenApiTypes.BINARY,
}


class FormatQuery(serializers.Serializer[Any]):
    format = serializers.ChoiceField(Format.choices, default=Format.JSON_LINES)

    @classmethod
    def read(cls, request: Request) -> str:
        (query := cls(data=request.query_params)).is_valid(raise_exception=True)
        return str(query.validated_data["format"])


class EvidenceQuery(serializers.Serializer[Any]):
    consumer = serializers.CharField(required=False)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class RolesQuery(serializers.Serializer[Any]):
    at = serializers.DateTimeField(required=False, help_text="Now, unless given.")
    person = serializers.CharField(required=False)
    team = serializers.CharField(required=False)


class RegisterResource(Resource[AuditEvent]):
    queryset = AuditEvent.objects.none()
    register: ClassVar[registers.Register]

    def __init_subclass__(cls) -> None:
        cls.serializer_class = cls.register.serializer
        cls.filterset_class = cls.register.filterset  # type: ignore[attr-defined]

    def get_queryset(self) -> QuerySet[AuditEvent]:
        return self.register.events(self.actor)

    def paginate_queryset(self, queryset: Any) -> Any:
        return self.register.entries(self.actor, super().paginate_queryset(queryset) or [])

    def get_object(self) -> Any:
        return self.register.entries(self.actor, [super().get_object()])[0]

    @extend_schema(parameters=[FormatQuery], filters=True, responses=_FILE)
    @action(detail=False)
    def export(self, request: Request) -> StreamingHttpResponse:
        """All that match, oldest first."""
        query, format = request.query_params, FormatQuery.read(request)
        return exporting.of_register(
            actor=self.actor, register=self.register, query=query, format=format
        )


class AuditEvents(RegisterResource):
    """Who did what, and why. Only auditors and admins see more than what was done to consumers."""

    register = registers.EVENTS

    @extend_schema(parameters=[EvidenceQuery], responses=_FILE)
    @action(detail=False)
    def evidence(self, request: Request) -> StreamingHttpResponse:
        """A file for `towpath verify-audit`, for auditors and admins."""
        return exporting.as_evidence(actor=self.actor, query=request.query_params)


class Interventions(RegisterResource):
    """The registers of pauses and of replays, as one."""

    register = registers.INTERVENTIONS


class PauseRegister(RegisterResource):
    """Who paused what, why, and for how long."""

    register = registers.PAUSES


class ReplayRegister(RegisterResource):
    """Replays, backfills and resets: who asked, who approved, and what came of it."""

    register = registers.REPLAYS


class Exceptions(RegisterResource):
    """Break-glass, self-approvals, waivers, repairs, discards, purges, skips and reveals."""

    register = registers.EXCEPTIONS


class HeldRoles(Endpoint[AuditEvent]):
    """Who held which role at a given time, as the history tells it."""

    queryset = AuditEvent.objects.none()
    serializer_class = HeldRoleSerializer
    pagination_class = None

    @extend_schema(parameters=[RolesQuery])
    def list(self, request: Request) -> Response:
        held = roles.held(self.actor, **cleaned(roles.RolesForm(request.query_params)))
        return Response(HeldRoleSerializer(held, many=True).data)

    @extend_schema(parameters=[RolesQuery, FormatQuery], responses=_FILE)
    @action(detail=False)
    def export(self, request: Request) -> StreamingHttpResponse:
        format = FormatQuery.read(request)
        return exporting.of_roles(actor=self.actor, query=request.query_params, format=format)


class NewCheck(Input):
    heads = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=checking.LONGEST_PASTE,
        help_text="Log lines that hold published heads.",
    )


class Checks(Resource[Check]):
    """Checks that the history is whole."""

    queryset = Check.objects.none()
    serializer_class = CheckSerializer

    def get_queryset(self) -> QuerySet[Check]:
        access.require_whole(self.actor)
        return Check.objects.all()

    @extend_schema(request=NewCheck)
    def create(self, request: Request) -> Response:
        return self.show(checking.start(actor=self.actor, **NewCheck.read(request)), 201)
