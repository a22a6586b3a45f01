"""What the frame around every page shows."""

from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from controlplane.accounts.role_switch import demo_logins
from controlplane.alerts.models import Alert
from controlplane.approvals.inbox import waiting_for


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool
    badge: int


def frame(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}
    section = request.path.split("/")[1]
    section = settings.TOWPATH_SUBSECTIONS.get(section, section)
    badges = {
        "alerts": Alert.objects.filter(resolved_at=None).count(),
        "approvals": waiting_for(user).count(),
    }
    links = []
    for label, name in settings.TOWPATH_NAVIGATION:
        url = reverse(name)
        is_current = section in (url.strip("/"), label.lower())
        links.append(Link(label, url, is_current, badges.get(name, 0)))
    return {"navigation": links, "demo_logins": demo_logins() if settings.TOWPATH_DEMO else []}
