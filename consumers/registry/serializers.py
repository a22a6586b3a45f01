"""A revision and its review, as the API shows them."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from consumers.registry.models import Revision
from controlplane.api import name_of
from controlplane.approvals.api import ApprovalSerializer
from towpath.review import crash_table


class ChangeSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)
    risk = serializers.CharField(help_text="Empty unless the change deserves a second look.")


class ItemWaiverSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField()
    until = serializers.DateTimeField()
    has_expired = serializers.BooleanField()


class ReviewItemSerializer(serializers.Serializer[Any]):
    rule = serializers.CharField()
    question = serializers.CharField()
    status = serializers.CharField()
    evidence = serializers.CharField()
    risk = serializers.CharField()
    fix = serializers.CharField()
    basis = serializers.CharField()
    field = serializers.CharField()
    takes_answer = serializers.BooleanField()
    waivable = serializers.BooleanField()
    waiver = ItemWaiverSerializer(allow_null=True)
    is_drift = serializers.BooleanField()


class CrashPointSerializer(serializers.Serializer[Any]):
    point = serializers.CharField()
    outcome = serializers.CharField()
    why = serializers.CharField()


class VerdictSerializer(serializers.Serializer[Any]):
    """Of anything that has a definition and its review."""

    summary = serializers.CharField(source="review.summary")
    review = ReviewItemSerializer(many=True, source="review.items")
    crash_table = serializers.SerializerMethodField()

    @extend_schema_field(CrashPointSerializer(many=True))
    def get_crash_table(self, reviewed: Any) -> Any:
        return CrashPointSerializer(crash_table(reviewed.definition), many=True).data


class ListedRevisionSerializer(serializers.ModelSerializer[Revision]):
    """Without its review, which gathers evidence anew for each revision."""

    consumer = name_of()
    definition = serializers.DictField(source="data")
    approval = ApprovalSerializer()

    class Meta:
        model = Revision
        fields = ["id", "consumer", "number", "definition", "approval"]


class RevisionSerializer(VerdictSerializer, ListedRevisionSerializer):
    """With its review."""

    class Meta(ListedRevisionSerializer.Meta):
        fields = [*ListedRevisionSerializer.Meta.fields, "summary", "review", "crash_table"]


class AppliedSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    result = serializers.CharField(help_text="registered, proposed or unchanged.")
    revision = serializers.IntegerField()
    state = serializers.CharField(help_text="Of that revision's approval, or `retired`.")
    comment = serializers.CharField(help_text="What was said when that was decided.")
    waiting = serializers.IntegerField(allow_null=True, help_text="Another revision that waits.")
    url = serializers.CharField()
    blocking = serializers.ListField(child=serializers.CharField())
    changes = ChangeSerializer(many=True)


class ApplyResultsSerializer(serializers.Serializer[Any]):
    results = AppliedSerializer(many=True)
