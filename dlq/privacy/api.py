from base64 import b64encode
from types import SimpleNamespace
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api import Input, Resource
from dlq.models import DeadLetter
from dlq.privacy import revealing
from dlq.privacy.shapes import Content, Part
from dlq.privacy.views import attachment


class Base64Field(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return b64encode(value).decode()


class HeaderSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    value = Base64Field(allow_null=True)


class PartSerializer(serializers.Serializer[Any]):
    """The key, the value and each header's value are in base64."""

    key = Base64Field(allow_null=True)
    value = Base64Field(allow_null=True, help_text="As JSON, if it was decoded with a schema.")
    headers = serializers.SerializerMethodField()
    header_count = serializers.IntegerField()
    format = serializers.CharField()
    size = serializers.IntegerField(help_text="Of the whole value, in bytes.")
    is_cut = serializers.BooleanField(help_text="Only a download gives the whole value.")
    is_withheld = serializers.BooleanField(help_text="Only a reveal shows an undecodable value.")
    awaited_schema = serializers.CharField()

    @extend_schema_field(HeaderSerializer(many=True))
    def get_headers(self, part: Part) -> Any:
        headers = [{"name": name, "value": value} for name, value in part.headers]
        return HeaderSerializer(headers, many=True).data


class DifferenceSerializer(serializers.Serializer[Any]):
    part = serializers.CharField()
    path = serializers.CharField()
    change = serializers.CharField(help_text="What the copy did to it.")


class ContentSerializer(PartSerializer):
    """The record that failed, and its error. Bytes are in base64."""

    error_message = serializers.CharField()
    traceback = serializers.CharField()
    error_notice = serializers.CharField(help_text="Why the error is not shown.")
    event_id = serializers.CharField()
    event_type = serializers.CharField()
    copy = PartSerializer(allow_null=True, help_text="Set if the rest is of the original.")
    differences = DifferenceSerializer(many=True)
    masks = serializers.ListField(child=serializers.CharField())
    show_only = serializers.ListField(child=serializers.CharField())

    def to_representation(self, instance: Content) -> Any:
        return super().to_representation(SimpleNamespace(**vars(instance), **vars(instance.record)))


class Reveal(Input):
    reason = serializers.CharField(max_length=2000)


class Download(Reveal):
    part = serializers.ChoiceField(list(revealing.PARTS.items()), required=False)


class Revealing(Resource[DeadLetter]):
    """The actions of the dead letters' resource that go past the masks."""

    @extend_schema(request=Reveal, responses=ContentSerializer)
    @action(detail=True, methods=["post"], url_name="reveal-content")
    def reveal(self, request: Request, pk: str) -> Response:
        content = revealing.reveal(
            actor=self.actor, letter=self.get_object(), **Reveal.read(request)
        )
        return Response(ContentSerializer(content).data)

    @extend_schema(
        request=Download, responses={(200, "application/octet-stream"): OpenApiTypes.BINARY}
    )
    @action(detail=True, methods=["post"], url_name="download-content")
    def download(self, request: Request, pk: str) -> HttpResponse:
        letter, asked = self.get_object(), Download.read(request)
        return attachment(revealing.download(actor=self.actor, letter=letter, **asked))
