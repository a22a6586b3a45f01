from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts import mappings, services, tokens
from controlplane.accounts.models import (
    AcrossTeams,
    GroupMapping,
    Membership,
    Role,
    Scope,
    Team,
    Token,
    User,
)
from controlplane.api import Input, Named, Resource, name_of
from controlplane.clusters.models import Cluster


def _environment(**options: Any) -> serializers.ChoiceField:
    return serializers.ChoiceField(
        Cluster.Environment.choices,
        allow_blank=True,
        help_text="Empty for every environment.",
        **options,
    )


class UserSerializer(serializers.ModelSerializer[User]):
    from_provider = serializers.BooleanField(
        source="identity", help_text="Signs in by OIDC, and has the roles that their groups give."
    )

    class Meta:
        model = User
        fields = ["username", *User.FLAGS, "from_provider"]


class UserChange(Input):
    password = serializers.CharField(max_length=200, trim_whitespace=False)
    is_active = serializers.BooleanField(required=False)
    is_on_call = serializers.BooleanField(required=False)
    is_auditor = serializers.BooleanField(required=False)
    is_admin = serializers.BooleanField(required=False)


class NewUser(UserChange):
    username = serializers.CharField()


class Users(Resource[User]):
    queryset = User.objects.all()
    serializer_class = UserSerializer
    lookup_field = "username"
    filterset_fields = User.FLAGS

    @extend_schema(request=NewUser)
    def create(self, request: Request) -> Response:
        return self.show(services.create_user(actor=self.actor, **NewUser.read(request)), 201)

    @extend_schema(request=UserChange)
    def partial_update(self, request: Request, username: str) -> Response:
        changes = UserChange.read(request)
        return self.show(services.update_user(actor=self.actor, user=self.get_object(), **changes))


class TeamSerializer(serializers.ModelSerializer[Team]):
    class Meta:
        model = Team
        fields = ["name", "allow_break_glass"]


class NewTeam(Input):
    name = serializers.CharField()


class TeamChange(Input):
    allow_break_glass = serializers.BooleanField()


class Teams(Resource[Team]):
    queryset = Team.objects.all()
    serializer_class = TeamSerializer
    lookup_field = "name"

    @extend_schema(request=NewTeam)
    def create(self, request: Request) -> Response:
        return self.show(services.create_team(actor=self.actor, **NewTeam.read(request)), 201)

    @extend_schema(request=TeamChange)
    def partial_update(self, request: Request, name: str) -> Response:
        changes = TeamChange.read(request)
        return self.show(services.update_team(actor=self.actor, team=self.get_object(), **changes))


class MembershipSerializer(serializers.ModelSerializer[Membership]):
    team = name_of()
    user = name_of()
    environment = _environment()

    class Meta:
        model = Membership
        fields = ["id", "team", "user", "role", "environment"]


class NewMembership(Input):
    team = Named(Team)
    user = Named(User, "username")
    role = serializers.ChoiceField(Role.choices)
    environment = _environment(required=False)


class MembershipFilter(django_filters.FilterSet):  # type: ignore[misc]
    team = django_filters.CharFilter("team__name")
    user = django_filters.CharFilter("user__username")
    role = django_filters.ChoiceFilter(choices=Role.choices)


class Memberships(Resource[Membership]):
    queryset = Membership.objects.select_related("team", "user")
    serializer_class = MembershipSerializer
    filterset_class = MembershipFilter

    @extend_schema(request=NewMembership)
    def create(self, request: Request) -> Response:
        """Adds a person to a team, or changes their role in one or all of its environments."""
        return self.show(services.grant_role(actor=self.actor, **NewMembership.read(request)), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        services.remove_member(actor=self.actor, membership=self.get_object())
        return Response(status=204)


MAPPED_ROLES = [*Role.values, *AcrossTeams.values]


class MappingSerializer(serializers.ModelSerializer[GroupMapping]):
    team = name_of(allow_null=True)
    role = serializers.ChoiceField(MAPPED_ROLES)
    environment = _environment()

    class Meta:
        model = GroupMapping
        fields = ["id", "group", "role", "team", "environment"]


class NewMapping(Input):
    group = serializers.CharField(max_length=255)
    role = serializers.ChoiceField(MAPPED_ROLES)
    team = Named(Team, required=False, allow_null=True)
    environment = _environment(required=False)


class GroupMappings(Resource[GroupMapping]):
    queryset = GroupMapping.objects.select_related("team")
    serializer_class = MappingSerializer

    @extend_schema(request=NewMapping)
    def create(self, request: Request) -> Response:
        """Gives a role to the members of one of the identity provider's groups."""
        return self.show(mappings.add(actor=self.actor, **NewMapping.read(request)), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        mappings.remove(actor=self.actor, mapping=self.get_object())
        return Response(status=204)


class TokenSerializer(serializers.ModelSerializer[Token]):
    user = name_of()
    team = name_of(allow_null=True)
    environment = _environment()

    class Meta:
        model = Token
        fields = [
            "id",
            "name",
            "user",
            "consumer",
            "is_service",
            "scopes",
            "team",
            "environment",
            "state",
            "created_at",
            "expires_at",
            "last_used_at",
        ]


class IssuedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="token.pk")
    token = serializers.CharField(source="secret", help_text="Shown only now.")
    expires_at = serializers.DateTimeField(source="token.expires_at")


class NewToken(Input):
    name = serializers.CharField(max_length=100)
    days = serializers.IntegerField(required=False)


class NewPersonalToken(NewToken):
    scopes = serializers.ListField(
        child=serializers.ChoiceField(Scope.choices), default=[Scope.READ.value], min_length=1
    )
    is_service = serializers.BooleanField(required=False)
    team = Named(Team, required=False, allow_null=True)
    environment = _environment(required=False)


class Tokens(Resource[Token]):
    queryset = Token.objects.none()
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens.personal_tokens(self.actor)

    @extend_schema(request=NewPersonalToken, responses={201: IssuedSerializer})
    def create(self, request: Request) -> Response:
        issued = tokens.issue_personal(actor=self.actor, **NewPersonalToken.read(request))
        return Response(IssuedSerializer(issued).data, 201)

    def destroy(self, request: Request, pk: str) -> Response:
        tokens.revoke_personal(actor=self.actor, token=self.get_object())
        return Response(status=204)
