from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from consumers.registry.filters import OfConsumerFilter
from controlplane.accounts.authentication import actor_of
from controlplane.api import Resource, name_of
from dlq.blocking.models import BlockingRecord
from dlq.privacy.api import ContentSerializer
from dlq.privacy.content import blocking_content


class BlockingRecordSerializer(serializers.ModelSerializer[BlockingRecord]):
    consumer = name_of()

    class Meta:
        model = BlockingRecord
        exclude = ["sealed_record"]


class BlockingRecordDetailSerializer(BlockingRecordSerializer):
    content = serializers.SerializerMethodField(
        help_text="Null if you may not see payloads, or if `absence` says why there is no copy."
    )

    @extend_schema_field(ContentSerializer(allow_null=True))
    def get_content(self, blocking: BlockingRecord) -> Any:
        content = blocking_content(actor_of(self.context["request"]), blocking)
        return content and ContentSerializer(content).data


class BlockingRecords(Resource[BlockingRecord]):
    """The records that consumers' problems name now, and that a skip would get past."""

    queryset = BlockingRecord.objects.select_related("consumer").defer("sealed_record")
    filterset_class = OfConsumerFilter

    def get_serializer_class(self) -> type[BlockingRecordSerializer]:
        return BlockingRecordDetailSerializer if self.detail else BlockingRecordSerializer
