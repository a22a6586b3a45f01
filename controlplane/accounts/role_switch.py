"""The demo's one-click change of login. It is routed only when `TOWPATH_DEMO` is set."""

from django.conf import settings
from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from controlplane.accounts.models import User

_LOGINS = ("owner", "reviewer", "on-call", "auditor", "admin")


def demo_logins() -> list[User]:
    users = User.objects.filter(username__in=_LOGINS, is_active=True)
    return sorted(users, key=lambda user: _LOGINS.index(user.username))


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    user = {user.username: user for user in demo_logins()}.get(request.POST.get("username", ""))
    if user is None:
        raise Http404
    login(request, user, backend=settings.AUTHENTICATION_BACKENDS[0])
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_ours else "home")
