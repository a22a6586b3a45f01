"""Sends heads and events out of the database. A position is stored only after its lines are out, so
a crash repeats lines and never skips one."""

import logging
from collections.abc import Callable
from datetime import timedelta
from itertools import islice

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from controlplane.audit import chain, outlets
from controlplane.audit.models import Outlet
from towpath.audit import links
from towpath.audit.heads import PublishedHead

logger = logging.getLogger(__name__)

_REPEAT_HEAD_AFTER = timedelta(hours=1)
"""So that a quiet chain's head does not age out of the log."""
_BATCH_EVENTS = 2000

Due = tuple[int, list[str]]
"""Lines to send, and the position that they reach."""


def head_destinations() -> list[str]:
    return list(dict.fromkeys([outlets.LOG, *settings.TOWPATH_AUDIT_HEADS]))


def configured() -> QuerySet[Outlet]:
    heads = Q(carries="heads", destination__in=head_destinations())
    events = Q(carries="events", destination__in=settings.TOWPATH_AUDIT_STREAMS)
    return Outlet.objects.filter(heads | events).order_by("-carries", "pk")


def publish_head() -> None:
    for name in head_destinations():
        _send("heads", name, _head_due)


def stream_events() -> bool:
    """Returns whether more are waiting."""
    sent = [_send("events", name, _events_due) for name in settings.TOWPATH_AUDIT_STREAMS]
    return _BATCH_EVENTS in sent


def _head_due(outlet: Outlet) -> Due:
    head, now = chain.head(), timezone.now()
    is_recent = outlet.sent_at and now - outlet.sent_at < _REPEAT_HEAD_AFTER
    if not head.position or (head.position == outlet.position and is_recent):
        return outlet.position, []
    return head.position, [str(PublishedHead(head.position, head.hash, links.stamp(now)))]


def _events_due(outlet: Outlet) -> Due:
    position, lines = outlet.position, []
    for event in islice(chain.read(position, chain.head().position), _BATCH_EVENTS):
        position = event["position"]
        lines.append(msgspec.json.encode(event).decode())
    return position, lines


def _send(carries: str, name: str, due: Callable[[Outlet], Due]) -> int:
    """The row's lock keeps a second worker from sending out of order."""
    pk = Outlet.objects.get_or_create(carries=carries, destination=name)[0].pk
    with transaction.atomic():
        if not (outlet := Outlet.objects.select_for_update(skip_locked=True).filter(pk=pk).first()):
            return 0
        position, lines = due(outlet)
        if not lines:
            return 0
        try:
            outlets.destination(name).send(lines)
        except outlets.FAILURES as error:
            outlet.error = outlets.explain(error)
            logger.error("Cannot send audit %s: %s", outlet, outlet.error)
        else:
            outlet.position, outlet.sent_at, outlet.error = position, timezone.now(), ""
        outlet.save()
    return 0 if outlet.error else len(lines)
