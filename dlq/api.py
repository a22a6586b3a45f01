from base64 import b64encode
from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.api import Resource, name_of
from dlq.content import Content, content_of, glances_of
from dlq.filters import DEAD_LETTERS, DeadLetterFilter
from dlq.models import DeadLetter
from dlq.records import Glance


class Base64Field(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return b64encode(value).decode()


class HeaderSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    value = Base64Field(allow_null=True)


class ContentSerializer(serializers.Serializer[Content]):
    """The key, the value and each header's value are in base64."""

    error_message = serializers.CharField(allow_null=True)
    traceback = serializers.CharField(allow_null=True)
    event_id = serializers.CharField(allow_null=True)
    key = Base64Field(allow_null=True)
    value = Base64Field(allow_null=True)
    headers = serializers.SerializerMethodField()
    masks = serializers.ListField(child=serializers.CharField())
    is_withheld = serializers.BooleanField(help_text="The masks cannot be applied to this record.")

    @extend_schema_field(HeaderSerializer(many=True))
    def get_headers(self, content: Content) -> Any:
        headers = [{"name": name, "value": value} for name, value in content.headers]
        return HeaderSerializer(headers, many=True).data


class DeadLetterSerializer(serializers.ModelSerializer[DeadLetter]):
    consumer = name_of()
    error_message = serializers.SerializerMethodField(
        help_text="Its beginning. Null if you may not see payloads."
    )

    class Meta:
        model = DeadLetter
        exclude = ["sealed_record", "sealed_glance"]

    def get_error_message(self, letter: DeadLetter) -> str | None:
        glance = self._glances.get(letter)
        return glance.error_message if glance else None

    @cached_property
    def _glances(self) -> dict[DeadLetter, Glance]:
        """For the whole page at once."""
        shown: Any = self.root.instance
        return glances_of(self._actor, shown if self.parent else [shown])

    @property
    def _actor(self) -> User:
        return actor_of(self.context["request"])


class DeadLetterDetailSerializer(DeadLetterSerializer):
    content = serializers.SerializerMethodField(help_text="Null if you may not see payloads.")

    @extend_schema_field(ContentSerializer(allow_null=True))
    def get_content(self, letter: DeadLetter) -> Any:
        content = content_of(self._actor, letter)
        return content and ContentSerializer(content).data


class DeadLetters(Resource[DeadLetter]):
    queryset = DEAD_LETTERS
    filterset_class = DeadLetterFilter

    def get_serializer_class(self) -> type[DeadLetterSerializer]:
        return DeadLetterDetailSerializer if self.detail else DeadLetterSerializer
