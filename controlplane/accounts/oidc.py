"""Sign-in at an OpenID Connect provider. allauth speaks the protocol; `mappings` decides who gets
in, so none of allauth's sign-up or account linking is ever reached."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.openid_connect import views as allauth
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_GET
from requests import RequestException

from controlplane.accounts import mappings
from controlplane.audit import chain, refusals

PROVIDER = "oidc"

_NOT_SET_UP = "Single sign-on is not set up here."
_NO_ANSWER = "The identity provider does not answer. Try again, or tell an admin."

logger = logging.getLogger(__name__)


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    """Reached by a link. Browsers hold a form's redirects to the policy's `form-action`, which
    would have to name every host through which the provider might pass someone."""
    if not settings.TOWPATH_OIDC_ISSUER:
        return _turn_away(request, _NOT_SET_UP)
    provider = get_adapter(request).get_provider(request, PROVIDER)
    try:
        onward: HttpResponse = provider.redirect(
            request, AuthProcess.LOGIN, get_next_redirect_url(request)
        )
    except (RequestException, KeyError) as error:
        logger.warning("The identity provider's configuration could not be read: %r", error)
        return _turn_away(request, _NO_ANSWER)
    return onward


@login_not_required
@require_GET
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.TOWPATH_OIDC_ISSUER or provider_id != PROVIDER:
        return _turn_away(request, _NOT_SET_UP)
    try:
        response: HttpResponse = allauth.callback(request, provider_id)
    except RequestException:
        return _turn_away(request, _NO_ANSWER)
    return response


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, *args: Any, **kwargs: Any) -> list[SocialApp]:
        app = SocialApp(
            provider="openid_connect",
            provider_id=PROVIDER,
            name=settings.TOWPATH_OIDC_NAME,
            client_id=settings.TOWPATH_OIDC_CLIENT_ID,
            secret=settings.TOWPATH_OIDC_CLIENT_SECRET,
            settings={
                "server_url": settings.TOWPATH_OIDC_ISSUER,
                "scope": ["openid", *set(settings.TOWPATH_OIDC_SCOPES.split()) - {"openid"}],
                "oauth_pkce_enabled": True,
            },
        )
        return [app] if settings.TOWPATH_OIDC_ISSUER else []

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return False

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        raise ImmediateHttpResponse(_sign_in(request, sociallogin))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Exception | None = None, **_: Any
    ) -> NoReturn:
        if exception:
            # Its text may quote the provider's answer, and so a token.
            cause = type(exception.__cause__ or exception).__name__
            logger.warning("Single sign-on failed after the provider's redirect: %s", cause)
        why = "Single sign-on did not finish. Try again, or tell an admin."
        raise ImmediateHttpResponse(_refuse(request, "an unknown person", why))


def _sign_in(request: HttpRequest, sociallogin: SocialLogin) -> HttpResponse:
    token, info = (sociallogin.account.extra_data.get(k, {}) for k in ("id_token", "userinfo"))
    if not token.get("sub") or info.get("sub") != token["sub"]:
        why = "The identity provider's answers do not name one person. Tell an admin."
        return _refuse(request, "an unknown person", why)
    claims = info | token
    name = str(claims.get("preferred_username") or claims.get("email") or token["sub"])
    groups = claims.get(settings.TOWPATH_OIDC_GROUPS_CLAIM)
    listed = groups if isinstance(groups, list) else [groups]
    try:
        user = mappings.admit(
            identity=f"{token['iss']} {token['sub']}",
            name=name,
            groups=[group for group in listed if isinstance(group, str)],
        )
    except PermissionDenied as error:
        return _refuse(request, f"{name} at the identity provider", str(error))
    login(request, user, backend=settings.AUTHENTICATION_BACKENDS[0])
    # A moment, not a duration: nothing that they do prolongs it.
    ends = timezone.now() + timedelta(hours=settings.TOWPATH_OIDC_SESSION_HOURS)
    request.session.set_expiry(ends)
    return redirect(sociallogin.get_redirect_url(request) or "/")


def _refuse(request: HttpRequest, who: str, why: str) -> HttpResponse:
    subject = chain.Subject("user", who)
    refusals.record("single sign-on", None, "user.sign-in-failed", subject, details={"why": why})
    return _turn_away(request, why)


def _turn_away(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("account_login")
