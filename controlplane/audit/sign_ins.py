"""Failed sign-ins and sign-outs."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.signals import user_logged_out, user_login_failed
from django.db import transaction
from django.dispatch import receiver

from controlplane.accounts.models import User
from controlplane.audit import chain, refusals

_FAILED = "user.sign-in-failed"


@receiver(user_login_failed)
def record_failure(credentials: Mapping[str, Any], **kwargs: Any) -> None:
    """What was typed is kept only if it names an account: it may be a password in the wrong box.
    Each account is a source of its own, so that a flood cannot hide guesses at a real one."""
    if user := User.objects.filter(username__iexact=credentials.get("username", "")).first():
        refusals.record(f"sign-ins as {user}", None, _FAILED, user)
    else:
        unknown = chain.Subject("user", "an unknown person")
        refusals.record(refusals.OUTSIDERS, None, _FAILED, unknown)


@receiver(user_logged_out)
@transaction.atomic
def record_sign_out(user: User | None, **kwargs: Any) -> None:
    if user:
        chain.append(user, "user.signed-out", user)
