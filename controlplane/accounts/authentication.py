"""Who is asking."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from controlplane.accounts import tokens
from controlplane.accounts.models import Scope, Token, User


def actor_of(request: HttpRequest | Request) -> User:
    assert isinstance(request.user, User), "the view must require a sign-in"
    return request.user


class Bearer(BaseAuthentication):
    def find(self, secret: str) -> Token | None:
        return tokens.find(secret)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"

    def token_of(self, request: Request) -> Token | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if (token := self.find(secret.strip())) is None:
            raise AuthenticationFailed("This token is unknown, expired or revoked.")
        if token.state == "suspended":
            raise AuthenticationFailed("This token is suspended until its owner signs in again.")
        tokens.note_use(token)
        return token


class PersonalToken(Bearer):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        if (token := self.token_of(request)) is None:
            return None
        if token.consumer:
            raise PermissionDenied("A consumer's token can only send reports.")
        if not token.user.is_active:
            raise AuthenticationFailed("This token's owner is deactivated.")
        if Scope.READ not in token.scopes and request.path != "/metrics":
            raise PermissionDenied("This token can only scrape /metrics.")
        token.user.token = token
        return token.user, token


class ConsumerToken(Bearer):
    """Acts as nobody, and outlives the account of whoever issued it."""

    def find(self, secret: str) -> Token | None:
        return tokens.find_without_owner(secret)

    def authenticate(self, request: Request) -> tuple[AnonymousUser, Token] | None:
        if (token := self.token_of(request)) is None:
            return None
        if not token.consumer:
            raise PermissionDenied("Reports need the consumer's own token, not a person's.")
        return AnonymousUser(), token


class PersonalTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class: Any = PersonalToken
    name = "personalToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class ConsumerTokenScheme(PersonalTokenScheme):  # type: ignore[no-untyped-call]
    target_class = ConsumerToken
    name = "consumerToken"
