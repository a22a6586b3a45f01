from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from controlplane.accounts.authentication import actor_of
from controlplane.api import Resource, name_of
from dlq.groups.filters import FAILURE_GROUPS, FailureGroupFilter
from dlq.groups.ranking import Cause, causes_of
from dlq.models import FailureGroup


class FailureGroupSerializer(serializers.ModelSerializer[FailureGroup]):
    consumer = name_of()
    assignee = name_of(allow_null=True)
    is_new = serializers.BooleanField(read_only=True)
    message = serializers.SerializerMethodField(help_text="Null if you may not see payloads.")
    trend = serializers.SerializerMethodField(help_text="Failures by hour, up to the present one.")
    event_types = serializers.SerializerMethodField(help_text="The commonest, with their counts.")

    class Meta:
        model = FailureGroup
        fields = [
            *("id", "consumer", "error_class", "frame", "message", "total", "open", "keys"),
            *("first_seen", "last_seen", "is_new", "came_back_at", "trend", "event_types"),
            *("assignee", "fingerprint", "version"),
        ]

    def get_message(self, group: FailureGroup) -> str | None:
        return self._causes[group].message

    def get_trend(self, group: FailureGroup) -> list[int]:
        return self._causes[group].summary.trend

    @extend_schema_field(serializers.DictField(child=serializers.IntegerField()))
    def get_event_types(self, group: FailureGroup) -> dict[str, int]:
        return dict(self._causes[group].summary.event_types)

    @cached_property
    def _causes(self) -> dict[FailureGroup, Cause]:
        """For the whole page at once."""
        shown: Any = self.root.instance
        causes = causes_of(actor_of(self.context["request"]), shown if self.parent else [shown])
        return {cause.group: cause for cause in causes}


class FailureGroups(Resource[FailureGroup]):
    """A consumer's dead letters that share a cause. A group is listed if one of them matches."""

    queryset = FAILURE_GROUPS
    serializer_class = FailureGroupSerializer
    filterset_class = FailureGroupFilter
