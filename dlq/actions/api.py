from typing import Any

from django.http import QueryDict, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action as route
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts.models import User
from controlplane.api import Input, Named, Resource, name_of
from controlplane.exports import Format
from dlq.actions import export, notes, services
from dlq.actions.filters import ACTIONS, ActionFilter
from dlq.actions.rules import EXPORT, RULES, Verb
from dlq.actions.scope import Choice, scope_of
from dlq.filters import OF_THE_PAGE
from dlq.models import Action, DeadLetter, FailureGroup

_TAKES: dict[str, str] = {
    Verb.ASSIGN: "assignee",
    Verb.NOTE: "note",
    Verb.DISCARD: "reason",
    Verb.RESTORE: "reason",
}
BULK_VERBS = list(_TAKES)
PREVIEWED_VERBS = [*_TAKES, "export"]


def _id(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**63 - 1, **options)


class ActionSerializer(serializers.ModelSerializer[Action]):
    actor = name_of()
    assignee = name_of(allow_null=True)
    filter = serializers.DictField(source="criteria", child=serializers.CharField())
    left_out = serializers.DictField(child=serializers.IntegerField(), help_text="By why.")
    seconds_left = serializers.FloatField(allow_null=True)
    obstacle = serializers.CharField(source="job.obstacle", default="")

    class Meta:
        model = Action
        exclude = ["job", "sealed_note", "purged", "criteria"]


class Chosen(Input):
    dead_letters = serializers.ListField(
        child=_id(), required=False, allow_empty=False, max_length=10_000
    )
    filter = serializers.DictField(
        child=serializers.CharField(),
        required=False,
        help_text="All that match these filters of `dead-letters/`.",
    )
    _WAYS: tuple[str, ...] = ("dead_letters", "filter")

    def validate_filter(self, given: dict[str, str]) -> dict[str, str]:
        if stray := sorted(given.keys() & OF_THE_PAGE):
            raise serializers.ValidationError(f"Not a filter, so leave it out: {', '.join(stray)}.")
        return given

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(attrs.keys() & self._WAYS) != 1:
            raise serializers.ValidationError(f"Give one of: {', '.join(self._WAYS)}.")
        return attrs


class Preview(Chosen):
    verb = serializers.ChoiceField(PREVIEWED_VERBS)


class Held(Chosen):
    up_to = _id(required=False, help_text="From the preview. Later arrivals are left alone.")
    expected = _id(required=False, help_text="The preview's `total`. More than this is refused.")


class NewAction(Held):
    verb = serializers.ChoiceField(BULK_VERBS)
    group = _id(required=False, help_text="Assigns or notes the failure group itself.")
    assignee = Named(User, "username", required=False, allow_null=True)
    note = serializers.CharField(max_length=2000, required=False)
    reason = serializers.CharField(max_length=2000, required=False)
    _WAYS = ("dead_letters", "filter", "group")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        verb, taken = attrs["verb"], _TAKES[attrs["verb"]]
        if taken not in attrs and verb != Verb.RESTORE:
            raise serializers.ValidationError({taken: f"To {verb}, give this."})
        if stray := attrs.keys() & set(_TAKES.values()) - {taken}:
            raise serializers.ValidationError(dict.fromkeys(stray, f"To {verb}, leave this out."))
        if "group" in attrs and taken == "reason":
            hint = f"To {verb} a group's dead letters, name the group in `filter`."
            raise serializers.ValidationError({"group": hint})
        return super().validate(attrs)


class NewExport(Held):
    format = serializers.ChoiceField(Format.choices, default=Format.JSON_LINES)
    reason = serializers.CharField(max_length=2000)


class ScopeSerializer(serializers.Serializer[Any]):
    total = serializers.IntegerField()
    up_to = serializers.IntegerField()
    consumers = serializers.DictField(source="counts", child=serializers.IntegerField())
    left_out = serializers.DictField(child=serializers.IntegerField(), help_text="By why.")


class Subject(Input):
    dead_letter = _id(required=False)
    group = _id(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(attrs) != 1:
            raise serializers.ValidationError("Give one of: dead_letter, group.")
        return attrs


class EntrySerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    author = serializers.CharField(help_text="Empty when Towpath itself acted.")
    verb = serializers.CharField()
    deed = serializers.CharField()
    text = serializers.CharField(
        allow_null=True, help_text="The reason or the note. Null if that is hidden or purged."
    )
    action = serializers.IntegerField(source="action.pk", default=None, allow_null=True)


class Actions(Resource[Action]):
    """What people do to dead letters and failure groups. A large action runs in the background."""

    queryset = ACTIONS
    serializer_class = ActionSerializer
    filterset_class = ActionFilter

    @extend_schema(request=NewAction, responses={201: ActionSerializer})
    def create(self, request: Request) -> Response:
        asked = NewAction.read(request)
        if "group" not in asked:
            choice = self._choice(asked)
            return self.show(services.act(actor=self.actor, choice=choice, **asked), 201)
        group = get_object_or_404(FailureGroup, pk=asked["group"])
        if asked["verb"] == Verb.NOTE:
            done = services.note_group(actor=self.actor, group=group, note=asked["note"])
        else:
            done = services.assign_group(actor=self.actor, group=group, assignee=asked["assignee"])
        return self.show(done, 201)

    @extend_schema(request=Preview, responses=ScopeSerializer)
    @route(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        asked = Preview.read(request)
        scope = scope_of(self.actor, RULES.get(asked["verb"], EXPORT), self._choice(asked).letters)
        return Response(ScopeSerializer(scope).data)

    @extend_schema(
        request=NewExport,
        responses={
            (200, media): OpenApiTypes.STR for media in ("application/x-ndjson", "text/csv")
        },
    )
    @route(["post"], detail=False)
    def export(self, request: Request) -> StreamingHttpResponse:
        asked = NewExport.read(request)
        choice = self._choice(asked)
        return export.download(actor=self.actor, choice=choice, **asked)

    @extend_schema(request=None)
    @route(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        return self.show(services.cancel(actor=self.actor, action=self.get_object()))

    @extend_schema(parameters=[Subject], responses=EntrySerializer(many=True))
    @route(["get"], detail=False, filterset_class=None, pagination_class=None)
    def history(self, request: Request) -> Response:
        """What was done to one dead letter or failure group, with its notes."""
        (asked := Subject(data=request.query_params.dict())).is_valid(raise_exception=True)
        [(kind, pk)] = asked.validated_data.items()
        subject: Any = get_object_or_404(FailureGroup if kind == "group" else DeadLetter, pk=pk)
        return Response(EntrySerializer(notes.history_of(self.actor, subject), many=True).data)

    def _choice(self, asked: dict[str, Any]) -> Choice:
        """Takes the choice out of the request."""
        query = QueryDict(mutable=True)
        query.update(asked.pop("filter", {}))
        if ids := asked.pop("dead_letters", None):
            query["ticked"] = "1"
            query.setlist("pick", list(map(str, ids)))
        return Choice.of(self.actor, query)
