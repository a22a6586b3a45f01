"""Adds, tests and removes the places where alerts are sent."""

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from controlplane.accounts import policy
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission
from controlplane.alerts import deliveries, destinations
from controlplane.alerts.firing import take_turn
from controlplane.alerts.models import Channel, Delivery
from controlplane.audit import chain
from controlplane.encryption import seal
from controlplane.errors import Conflict

LONGEST_URL = 2000
_MOST_TO_AN_OWNER = 20


def refusal(actor: User, channel: Channel) -> str | None:
    """Why the actor may not add, test or remove the channel."""
    if channel.team:
        # It hears of every environment.
        place = policy.Place(channel.team, policy.EVERY_ENVIRONMENT)
        return policy.refusal(actor, Permission.MANAGE_CHANNELS, place)
    if channel.person == actor:
        return policy.refusal_everywhere(actor, Permission.ANSWER_ALERTS)
    if policy.refusal(actor, Permission.ADMINISTER):
        return f"Only {channel.person} or an admin can change it."
    return None


def add_channel(
    *, actor: User, name: str, url: str, team: Team | None = None, allow_private: bool = False
) -> Channel:
    """With no team, the channel is the actor's own."""
    person = None if team else actor
    channel = Channel(name=name, team=team, person=person, allow_private=allow_private)
    _require(actor, channel)
    if allow_private and policy.refusal(actor, Permission.ADMINISTER):
        raise PermissionDenied("Only an admin can point a channel at a private address.")
    try:
        destination = destinations.parse(url)
        if not allow_private:
            destination.require_public()
    except destinations.Unusable as error:
        raise ValidationError({"url": str(error)}) from None
    channel.service, channel.sealed_url = destination.service.name, seal(url.encode())
    _store(actor, channel)
    return channel


@transaction.atomic
def _store(actor: User, channel: Channel) -> None:
    take_turn()
    others = Channel.objects.filter(team=channel.team, person=channel.person)
    if others.filter(name=channel.name).exists():
        raise ValidationError({"name": f"{channel.team or actor} has a channel of this name."})
    if others.count() >= _MOST_TO_AN_OWNER:
        raise Conflict(f"A team or person has at most {_MOST_TO_AN_OWNER} channels.")
    channel.save()
    details = chain.values(channel, ("service", "allow_private"))
    chain.append(actor, "channel.added", channel, details=details)


@transaction.atomic
def send_test(*, actor: User, channel: Channel) -> Delivery:
    channel = _claim(actor, channel)
    if channel.deliveries.filter(event=Delivery.Event.TEST, delivered_at=None).exists():
        raise Conflict("A test is still on its way. It is tried again until it is delivered.")
    delivery = Delivery(channel=channel, event=Delivery.Event.TEST)
    deliveries.queue([delivery])
    chain.append(actor, "channel.tested", channel)
    return delivery


@transaction.atomic
def remove_channel(*, actor: User, channel: Channel) -> None:
    """Its address goes, and so does whatever still waits for it."""
    channel = _claim(actor, channel)
    details = {"undelivered": channel.deliveries.filter(delivered_at=None).count()}
    Channel.objects.filter(pk=channel.pk).delete()
    chain.append(actor, "channel.removed", channel, details=details)


def _claim(actor: User, channel: Channel) -> Channel:
    _require(actor, channel)
    take_turn()
    if not Channel.objects.filter(pk=channel.pk).exists():
        raise Conflict("The channel has been removed.")
    return channel


def _require(actor: User, channel: Channel) -> None:
    if reason := refusal(actor, channel):
        raise PermissionDenied(reason)
