"""What the audit tests share, a forger with the database's password included."""

import json
from datetime import timedelta

import pgtrigger
from django.utils import timezone

from consumers.pauses import services as pauses
from controlplane.audit.models import AuditEvent, Head
from towpath.audit.links import link_of


def unguarded():
    return pgtrigger.ignore("audit.AuditEvent:append_only")


def recompute():
    """Renumbers and rehashes whatever is left, the head row too."""
    events, previous = list(AuditEvent.objects.order_by("position")), ""
    with unguarded():
        AuditEvent.objects.all().delete()
    for position, event in enumerate(events, 1):
        event.position = position
        event.hash = previous = link_of(event.canonical()).hash_after(previous)
    AuditEvent.objects.bulk_create(events)
    Head.objects.update(position=len(events), hash=previous)


def last(action):
    return AuditEvent.objects.filter(action=action).latest("position")


def body(response):
    assert response.status_code == 200
    return b"".join(response.streaming_content).decode()


def lines(response):
    return [json.loads(line) for line in body(response).splitlines()]


def pause(world, consumer, reason="The ledger is down"):
    made, _ = pauses.pause(
        actor=world.on_call,
        consumer=consumer,
        reason=reason,
        resume_plan="When it is back",
        deadline=timezone.now() + timedelta(minutes=30),
    )
    return made
