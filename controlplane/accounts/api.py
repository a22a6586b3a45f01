from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts import services, tokens
from controlplane.accounts.models import Membership, Role, Team, Token, User
from controlplane.api import Input, Named, Resource, name_of


class UserSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = ["username", *User.FLAGS]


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

    class Meta:
        model = Membership
        fields = ["id", "team", "user", "role"]


class NewMembership(Input):
    team = Named(Team)
    user = Named(User, "username")
    role = serializers.ChoiceField(Role.choices)


class Memberships(Resource[Membership]):
    queryset = Membership.objects.select_related("team", "user")
    serializer_class = MembershipSerializer

    @extend_schema(request=NewMembership)
    def create(self, request: Request) -> Response:
        """Adds a person to a team, or changes their role in it."""
        return self.show(services.grant_role(actor=self.actor, **NewMembership.read(request)), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        services.remove_member(actor=self.actor, membership=self.get_object())
        return Response(status=204)


class TokenSerializer(serializers.ModelSerializer[Token]):
    user = name_of()

    class Meta:
        model = Token
        fields = ["id", "name", "user", "consumer", "state", "created_at", "expires_at"]


class IssuedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="token.pk")
    token = serializers.CharField(source="secret", help_text="Shown only now.")
    expires_at = serializers.DateTimeField(source="token.expires_at")


class NewToken(Input):
    name = serializers.CharField(max_length=100)
    days = serializers.IntegerField(required=False)


class Tokens(Resource[Token]):
    queryset = Token.objects.none()
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens.personal_tokens(self.actor)

    @extend_schema(request=NewToken, responses={201: IssuedSerializer})
    def create(self, request: Request) -> Response:
        issued = tokens.issue_personal(actor=self.actor, **NewToken.read(request))
        return Response(IssuedSerializer(issued).data, 201)

    def destroy(self, request: Request, pk: str) -> Response:
        tokens.revoke_personal(actor=self.actor, token=self.get_object())
        return Response(status=204)
