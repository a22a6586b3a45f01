"""News that is told once, over the channels that alerts use."""

from collections.abc import Collection

from django.db.models import Q

from controlplane.accounts.models import Team, User
from controlplane.alerts.destinations import PAGERDUTY
from controlplane.alerts.models import Channel, Notice


def post(
    *,
    team: Team | None,
    people: Collection[User],
    title: str,
    prose: str,
    url: str,
    is_urgent: bool,
    facts: dict[str, str],
) -> None:
    """Joins the caller's transaction and takes no lock, so a slow caller holds up no alert.
    Only urgent news goes to a pager."""
    owners = Q(person__in=people, person__is_active=True) | (Q(team=team) if team else Q())
    channels = Channel.objects.filter(owners)
    if not is_urgent:
        channels = channels.exclude(service=PAGERDUTY.name)
    if owed_to := list(channels.values_list("pk", flat=True)):
        Notice.objects.create(
            title=title, prose=prose, url=url, is_urgent=is_urgent, facts=facts, owed_to=owed_to
        )
