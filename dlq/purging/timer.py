"""Purges the payloads that have been closed for as long as their consumer keeps them."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from consumers.models import Consumer
from controlplane.audit import chain
from dlq.actions.running import BATCH_SIZE
from dlq.models import DeadLetter
from dlq.purging.erasing import erase
from towpath.definition import Definition

State = DeadLetter.State

_RUN_SECONDS = 20
_AWAITING = DeadLetter.objects.filter(
    closed_at__isnull=False,
    purged_at=None,
    state__in=[State.RESOLVED, State.FAILED_AGAIN, State.DISCARDED],
)


def kept_days(consumer: Consumer) -> int:
    """A revision that nobody approved must not be able to destroy anything."""
    if consumer.approved:
        return consumer.approved.definition.purge_after_days
    return int(Definition.model_fields["purge_after_days"].default)


def purge_expired(seconds: float = _RUN_SECONDS) -> None:
    """Gives each consumer a batch in turn. What the time does not allow waits for the next run."""
    deadline = time.monotonic() + seconds
    consumers = list(Consumer.objects.filter(Exists(_AWAITING.filter(consumer=OuterRef("pk")))))
    while consumers := [each for each in consumers if _purge_batch(each) == BATCH_SIZE]:
        if time.monotonic() >= deadline:
            return


@transaction.atomic
def _purge_batch(consumer: Consumer) -> int:
    consumer = consumer.locked()
    days = kept_days(consumer)
    due = _AWAITING.filter(consumer=consumer, closed_at__lt=timezone.now() - timedelta(days))
    if ids := list(due.order_by("closed_at").values_list("pk", flat=True)[:BATCH_SIZE]):
        erase(consumer, ids)
        details = {"records": len(ids), "after_days": days}
        chain.append(None, "dead-letters.purged", consumer, consumer=consumer.name, details=details)
    return len(ids)
