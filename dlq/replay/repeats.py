"""A request for a replay that comes twice, as by a double click or a retry, gives one replay.

Holding its dead letters is not enough: the same filter would choose those that have come since.
"""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.digests import keyed_digest_of
from dlq import access
from dlq.models import Replay
from dlq.replay import plans

_RETRIED_WITHIN = timedelta(minutes=5)


def earlier(actor: User, request: object) -> Replay | None:
    """What the same request made, if that still waits, or is under way and only just asked for."""
    is_fresh = Q(
        state__in=(Replay.State.SENDING, Replay.State.SENT),
        approval__requested_at__gt=timezone.now() - _RETRIED_WITHIN,
    )
    alike = Replay.objects.filter(request_digest=_digest(actor, request))
    return alike.filter(Q(state=Replay.State.PENDING) | is_fresh).first()


@transaction.atomic
def ask_once(
    *, actor: User, consumer: Consumer, request: object, **terms: Any
) -> tuple[Replay, bool]:
    """Also says whether it is new. `request` is all that was sent, as JSON data."""
    consumer = plans.take_turn(consumer)
    access.require(actor, Permission.OPERATE, consumer)
    if repeated := earlier(actor, request):
        return repeated, False
    digest = _digest(actor, request)
    return plans.ask(actor=actor, consumer=consumer, request_digest=digest, **terms), True


def _digest(actor: User, request: object) -> str:
    return keyed_digest_of([actor.pk, request])
