"""Sign-in by password, through allauth. Nobody signs up, and sign-ins go on the record."""

from typing import Any

from allauth.account import views as allauth
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.signals import user_logged_in
from django.core.exceptions import ValidationError
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from controlplane import requests
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.audit import chain

_TOO_MANY = (
    "There were too many failed sign-ins for this account or from your address. "
    "Wait five minutes, then try again."
)


class Backend(AuthenticationBackend):  # type: ignore[misc]
    def get_user(self, user_id: int) -> User | None:
        """Switching off a way to sign in ends the sessions that began that way."""
        user: User | None = super().get_user(user_id)
        if user and user.identity:
            return user if settings.TOWPATH_OIDC_ISSUER else None
        return user if settings.TOWPATH_PASSWORD_SIGN_IN else None


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {"too_many_login_attempts": _TOO_MANY}

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The frame already shows who is signed in."""

    def get_client_ip(self, request: HttpRequest) -> str:
        return requests.source_address(request)

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """The database compares names in upper case, where some other letters become ASCII ones.
        Every spelling of a name must share its count."""
        try:
            super().pre_authenticate(request, username=credentials.get("username", "").upper())
        except ValidationError:
            requests.current().refusal = _TOO_MANY
            raise

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        requests.current().refusal = f"{user} is deactivated."
        messages.error(request, "This account is deactivated. Ask an admin.")
        return redirect("account_login")

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/"

    @transaction.atomic
    def set_password(self, user: User, password: str) -> None:
        user.set_password(password)
        user.save(update_fields=["password"])
        chain.append(user, "user.changed", user, details={"password": "changed"})


class SignIn(allauth.LoginView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context: dict[str, Any] = super().get_context_data(**kwargs)
        return context | {
            "takes_passwords": settings.TOWPATH_PASSWORD_SIGN_IN,
            "provider": settings.TOWPATH_OIDC_ISSUER and settings.TOWPATH_OIDC_NAME,
        }

    def post(self, request: HttpRequest) -> Any:
        if settings.TOWPATH_PASSWORD_SIGN_IN:
            response = super().post(request)
            if requests.current().refusal == _TOO_MANY:
                response.status_code = 429
            return response
        messages.error(request, "Password sign-in is switched off.")
        return redirect("account_login")


sign_in = login_not_required(SignIn.as_view())


def change_password(request: HttpRequest) -> HttpResponse:
    if not actor_of(request).has_usable_password():
        messages.error(request, "You have no password here: change it at your identity provider.")
        return redirect("home")
    response: HttpResponse = allauth.password_change(request)
    return response


@receiver(user_logged_in)
@transaction.atomic
def record_sign_in(user: User, **kwargs: Any) -> None:
    details: chain.Details = {"sign_in": "oidc" if user.identity else "password"}
    if keyholders := user.keyholder_names():
        details["password_chosen_by"] = keyholders
    chain.append(user, "user.signed-in", user, details=details)
