"""Refusals and failed sign-ins, each in a transaction of its own.

A source gets `LISTED` events in a `WINDOW`. The rest are counted, and the count becomes one event.
Everyone who has not signed in is one source, since an outsider can have any number of addresses.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.audit import chain
from controlplane.audit.models import RefusalCount

LISTED = 30
WINDOW = timedelta(hours=1)
OUTSIDERS = "people who had not signed in"


@transaction.atomic
def record(
    source: str,
    actor: User | None,
    action: str,
    subject: Model | chain.Subject,
    *,
    consumer: str = "",
    details: chain.Details | None = None,
) -> None:
    tally, _ = RefusalCount.objects.select_for_update().get_or_create(source=source)
    tally.count += 1
    tally.save()
    if tally.count <= LISTED:
        chain.append(actor, action, subject, consumer=consumer, details=details)


@transaction.atomic
def close_windows() -> None:
    ended = RefusalCount.objects.filter(since__lte=timezone.now() - WINDOW)
    tallies = list(ended.select_for_update(skip_locked=True))
    RefusalCount.objects.filter(pk__in=[tally.pk for tally in tallies]).delete()
    for tally in tallies:
        if tally.count > LISTED:
            details = {"since": tally.since, "not_listed": tally.count - LISTED}
            subject = chain.Subject("source", tally.source)
            chain.append(None, "refusals.counted", subject, details=details)
