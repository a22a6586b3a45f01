from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from consumers.adoption import services, suggestions
from consumers.lag.api import GroupSerializer
from consumers.lag.filters import GROUPS, GroupFilter
from consumers.lag.models import Group
from controlplane.accounts.models import Team
from controlplane.api import Input, Named, Resource, name_of


class FoundGroupSerializer(GroupSerializer):
    likely_dead_letter_topics = serializers.SerializerMethodField()

    class Meta(GroupSerializer.Meta):
        fields = [*GroupSerializer.Meta.fields, "likely_dead_letter_topics"]

    def get_likely_dead_letter_topics(self, group: Group) -> list[str]:
        return suggestions.dead_letter_topics(group)


class GroupToAdopt(Input):
    id = serializers.PrimaryKeyRelatedField(
        source="group",
        queryset=Group.objects.all(),
        pk_field=serializers.IntegerField(),
    )
    name = serializers.CharField(required=False, help_text="Left out, it follows the group's.")
    dead_letter_topic = serializers.CharField(
        required=False, allow_blank=True, help_text="Left out, the likeliest. Empty for none."
    )


class Adoption(Input):
    team = Named(Team)
    groups = serializers.ListField(child=GroupToAdopt(), max_length=services.MAX_GROUPS)
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)


class AdoptedSerializer(serializers.Serializer[Any]):
    group = name_of()
    consumer = name_of(allow_null=True)
    refusal = serializers.CharField(allow_null=True)


class Groups(Resource[Group]):
    queryset = GROUPS
    serializer_class = FoundGroupSerializer
    filterset_class = GroupFilter

    @extend_schema(request=Adoption, responses=AdoptedSerializer(many=True), filters=False)
    @action(["POST"], detail=False, pagination_class=None)
    def adopt(self, request: Request) -> Response:
        """Says for each group which consumer it became, or why it did not."""
        body = Adoption.read(request)
        wishes = [services.Wish(**wish) for wish in body.pop("groups")]
        outcomes = services.adopt(actor=self.actor, wishes=wishes, **body)
        return Response(AdoptedSerializer(outcomes, many=True).data)
