from base64 import b64encode
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from controlplane.accounts.authentication import actor_of
from controlplane.api import Resource, name_of
from dlq.access import may_read
from dlq.filters import DEAD_LETTERS, DeadLetterFilter
from dlq.models import DeadLetter


class Base64Field(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return b64encode(value).decode()


class HeaderSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    value = Base64Field(allow_null=True)


class ContentSerializer(serializers.Serializer[DeadLetter]):
    """The key, the value and each header's value are in base64."""

    error_message = serializers.CharField(source="failure.stamp.error_message", allow_null=True)
    traceback = serializers.CharField(source="failure.stamp.error_traceback", allow_null=True)
    event_id = serializers.CharField(source="failure.stamp.event_id", allow_null=True)
    key = Base64Field(source="record.key", allow_null=True)
    value = Base64Field(source="record.value", allow_null=True)
    headers = serializers.SerializerMethodField()

    @extend_schema_field(HeaderSerializer(many=True))
    def get_headers(self, letter: DeadLetter) -> Any:
        headers = [{"name": name, "value": value} for name, value in letter.record.headers]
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
        return letter.glance.error_message if self.is_readable(letter) else None

    def is_readable(self, letter: DeadLetter) -> bool:
        return may_read(actor_of(self.context["request"]), letter.consumer)


class DeadLetterDetailSerializer(DeadLetterSerializer):
    content = serializers.SerializerMethodField(help_text="Null if you may not see payloads.")

    @extend_schema_field(ContentSerializer(allow_null=True))
    def get_content(self, letter: DeadLetter) -> Any:
        return ContentSerializer(letter).data if self.is_readable(letter) else None


class DeadLetters(Resource[DeadLetter]):
    queryset = DEAD_LETTERS
    filterset_class = DeadLetterFilter

    def get_serializer_class(self) -> type[DeadLetterSerializer]:
        return DeadLetterDetailSerializer if self.detail else DeadLetterSerializer
